"""Writes GGUF files of random blocks. One long run of blocks repeats, so that this is quick."""

import fcntl
import itertools
import math
import os
import string
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np

from cases import Generation, GgufModel
from job import Job
from pumice._language.checkpoint import count_bytes
from pumice._language.gguf_files import GgufFile
from pumice._support.files import replacing
from tensors import Array, fingerprint

ROPE_THETA, EPSILON = 5e5, 1e-5
CHECKED_TOKENS = 100
# Weights come in pieces of this many, which is whole blocks in every encoding.
PIECE = 256
_DISTINCT_PIECES = 4096
# A prime above any matrix's rows, so that few of them are equal.
_PERIOD = 131071
# A layer with a gain above 1 would magnify the rounding errors of all those before it.
_DEVIATION = 0.0125
_SPECIAL = ["<|begin_of_text|>", "<|eot_id|>"]
_TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|eot_id|>{% endfor %}assistant:"


@contextmanager
def turn_to_make(path: Path) -> Iterator[bool]:
    """Gives whether `path` is still to be made. Jobs that want the same one wait here."""
    with path.with_name(f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield not path.exists()


def name_file(job: Job[Generation]) -> Path:
    model = job.case.work.model
    return job.folder.parent / f"{model.architecture}-{fingerprint(model):08x}.gguf"


def find_file(job: Job[Generation]) -> Path:
    with turn_to_make(path := name_file(job)) as is_missing:
        if is_missing:
            with replacing(path) as draft:
                _write(draft, job.case.work.model)
    return path


def list_shapes(model: GgufModel) -> dict[str, tuple[int, ...]]:
    queries, keys = model.heads * model.depth, model.groups * model.depth
    layer: dict[str, tuple[int, ...]] = {
        "attn_norm": (model.width,),
        "attn_q": (queries, model.width),
        "attn_k": (keys, model.width),
        "attn_v": (keys, model.width),
        "attn_output": (model.width, queries),
        "ffn_norm": (model.width,),
    }
    wide, narrow = (model.inner, model.width), (model.width, model.inner)
    dense = {"ffn_gate": wide, "ffn_up": wide, "ffn_down": narrow}
    if model.experts:
        layer |= {f"{name}_exps": (model.experts, *shape) for name, shape in dense.items()}
        layer |= {"attn_q_norm": (model.depth,), "attn_k_norm": (model.depth,)}
        layer["ffn_gate_inp"] = (model.experts, model.width)
    else:
        layer |= dense
    table = (model.vocabulary, model.width)
    shapes = {f"blk.{i}.{name}": x for i in range(model.layers) for name, x in layer.items()}
    return {"token_embd": table, **shapes, "output_norm": (model.width,), "output": table}


def make_floats(name: str, shape: tuple[int, ...]) -> Array | None:
    """The elements of a norm or a router, which real files keep in f32."""
    random = np.random.default_rng(zlib.crc32(name.encode()))
    if len(shape) == 1:
        return random.uniform(0.8, 1.2, shape).astype(np.float32)
    return random.normal(0, _DEVIATION, shape).astype(np.float32) if "gate_inp" in name else None


def make_pieces(encoding: str) -> tuple[Array, Array]:
    """The bytes of some distinct pieces, and the order in which they repeat."""
    random = np.random.default_rng(0)
    order = random.integers(_DISTINCT_PIECES, size=_PERIOD)
    if encoding != "Q4_K":
        floats = random.normal(0, _DEVIATION, (_DISTINCT_PIECES, PIECE)).astype(np.float32)
        return gguf.quantize(floats, gguf.GGMLQuantizationType[encoding]), order
    # The package cannot round to Q4_K. Each group's 6-bit offset is made equal to its scale, and
    # the offsets' unit is 7.5 times the scales', so that the 16 levels lie evenly about zero.
    blocks = random.integers(256, size=(_DISTINCT_PIECES, 144), dtype=np.uint8)
    unit = _DEVIATION / np.sqrt(np.var(range(16)) * np.mean(np.square(range(64))))
    blocks[:, :4] = np.array([unit, 7.5 * unit], np.float16).view(np.uint8)
    blocks[:, 8:12] = blocks[:, 4:8]
    blocks[:, 12:16] = (blocks[:, 12:16] & 15) * 17
    return blocks, order


def find_start(name: str) -> int:
    """Where in that order a tensor begins."""
    return zlib.crc32(name.encode()) % _PERIOD


def make_prompt(model: GgufModel, length: int, seed: int = 0) -> list[int]:
    return list(np.random.default_rng(seed).integers(model.vocabulary, size=length).tolist())


def _write(path: Path, model: GgufModel) -> None:
    writer, shapes = gguf.GGUFWriter(path, model.architecture), list_shapes(model)
    _describe(writer, model)
    _add_tokenizer(writer, model.vocabulary)
    floats, total = {name: make_floats(name, shape) for name, shape in shapes.items()}, 0
    for name, shape in shapes.items():
        encoding = model.encoding if floats[name] is None else "F32"
        size, kind = count_bytes(encoding, math.prod(shape)), gguf.GGMLQuantizationType[encoding]
        writer.add_tensor_info(f"{name}.weight", shape, np.dtype(np.float32), size, kind)
        total += writer.ggml_pad(size, writer.data_alignment)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    with path.open("ab") as file:
        end = writer.ggml_pad(file.tell(), writer.data_alignment) + total
        os.posix_fallocate(file.fileno(), 0, end)

    tensors, data = GgufFile(path).list_tensors(), np.memmap(path, mode="r+")
    pieces, order = make_pieces(model.encoding)
    twice = pieces[np.tile(order, 2)]

    def fill(name: str) -> None:
        tensor, own = tensors[f"{name}.weight"], floats[name]
        run = twice[find_start(name) :][:_PERIOD] if own is None else own
        source = run.view(np.uint8).ravel()
        destination = data[tensor.places[0][1] :][: tensor.nbytes]
        for start in range(0, len(destination), len(source)):
            part = destination[start : start + len(source)]
            part[:] = source[: len(part)]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fill, shapes))


def _describe(writer: gguf.GGUFWriter, model: GgufModel) -> None:
    writer.add_block_count(model.layers)
    writer.add_context_length(32768)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(model.inner)
    writer.add_head_count(model.heads)
    writer.add_head_count_kv(model.groups)
    writer.add_key_length(model.depth)
    writer.add_value_length(model.depth)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_rope_freq_base(ROPE_THETA)
    if model.experts:
        writer.add_expert_count(model.experts)
        writer.add_expert_used_count(model.chosen)
        writer.add_expert_feed_forward_length(model.inner)


def _add_tokenizer(writer: gguf.GGUFWriter, size: int) -> None:
    """It has about as many merges as Llama 3's, since a start has to read them."""
    letters = string.ascii_letters + string.digits
    spelled = (map("".join, itertools.product(letters, repeat=length)) for length in (2, 3))
    words = list(itertools.islice(itertools.chain(*spelled), size - 256 - len(_SPECIAL)))
    # A byte that cannot be printed is spelled by a character after 255.
    plain = [chr(x) for x in range(256) if chr(x).isprintable() and x != 32]
    alphabet = plain + [chr(256 + i) for i in range(256 - len(plain))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list([*alphabet, *words, *_SPECIAL])
    kinds = [gguf.TokenType.NORMAL] * (size - len(_SPECIAL))
    writer.add_token_types(kinds + [gguf.TokenType.CONTROL] * len(_SPECIAL))
    writer.add_token_merges([f"{x[:i]} {x[i:]}" for x in words for i in range(1, len(x))])
    writer.add_bos_token_id(size - 2)
    writer.add_eos_token_id(size - 1)
    writer.add_chat_template(_TEMPLATE)
