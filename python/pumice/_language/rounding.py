"""Quantizes a checkpoint: chooses an encoding for each matrix, and caches the result."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import numpy as np
from tqdm import tqdm

from pumice._errors import ModelError
from pumice._ir.text import F32, Array
from pumice._language import blocks
from pumice._language.checkpoint import EMBEDDING, FLOATS, HEAD, Checkpoint, Stored, count_bytes
from pumice._language.decoder import Capacity, to_ir
from pumice._language.gguf_files import GgufFile
from pumice._language.keys import describe_files, digest, list_code
from pumice._language.models import Llama
from pumice._support.cache import cache_folder
from pumice._support.files import replacing

BITS = {"int4": 4.85, "int8": 8.5}
"""For each weight of the model, on average. 4.85 stays within 5 with a device's padding."""

type Importance = Mapping[str, Array]
"""For some matrices, the mean square of the input that meets each column."""

# How much a model's loss rises with the relative squared error of each kind of matrix, if all
# layers have that error. Fisher's information gave these proportions for SmolLM2. They do not
# grow with a matrix's size, so small matrices are the cheapest to protect.
_SENSITIVITY = {
    "lm_head": 20,
    "v_proj": 13,
    "k_proj": 5,
    "up_proj": 3,
    "down_proj": 3,
    "q_proj": 2,
    "gate_proj": 2,
    "embed_tokens": 2,
    "o_proj": 1,
    "qkv_proj": 20,
    "gate_up_proj": 5,
}
_FIRST_MLP, _LAST_MLP = 4, 12
# From 4.5 bits to 8.5. These take no more room on any device than in the file.
_ENCODINGS = ("Q4_0", "Q4_1", "Q5_0", "Q8_0")
# Siblings with one encoding become one product.
_SIBLINGS = {"k_proj": "q_proj", "up_proj": "gate_proj"}
_SAMPLED_ROWS = 64
_CHUNK_ELEMENTS = 1 << 17

_log = logging.getLogger("pumice")


def estimate_bytes(checkpoint: Checkpoint, kind: str | None, precision: str) -> int:
    """On the device, where a 16-bit precision narrows f32 matrices too."""
    bits = BITS[kind] if kind else 32 if precision == "f32" else 16
    matrices = _list_matrices(checkpoint).values()
    return checkpoint.nbytes - int(sum(max(x.nbytes - x.size * bits / 8, 0) for x in matrices))


def quantize(
    model: Llama,
    kind: str,
    calibration: str | None,
    observe: Callable[[Checkpoint], Importance],
    progress: bool | None,
) -> Checkpoint:
    """`observe` runs the `calibration` text, on a first rounding so that it fits the device."""
    checkpoint = model.checkpoint
    if not _list_matrices(checkpoint):
        _log.warning("the model has no matrix of floats to quantize")
        return checkpoint
    purpose = digest([str(x) for x in checkpoint.sources], kind, calibration)
    version = digest(describe_files(checkpoint.sources), [x.read_bytes() for x in list_code()])
    path = cache_folder() / "weights" / f"{purpose}-{version}.gguf"
    if not path.exists():
        # Refuse a malformed model before the long work.
        to_ir(model, Capacity(context=1, batch=1, pages=1, chunk=1, dtype="float32"))
        if calibration is None:
            importance = _guess_importance(model)
        else:
            importance = observe(quantize(model, kind, None, observe, progress))
        if HEAD not in checkpoint.tensors:
            importance = {**importance, EMBEDDING: importance[HEAD]}
        for outdated in path.parent.glob(f"{purpose}-*.gguf"):
            outdated.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        _write(path, checkpoint, _choose_encodings(model, kind, importance), importance, progress)
    return checkpoint.with_tensors(GgufFile(path).list_tensors(), path)


def _list_matrices(checkpoint: Checkpoint) -> dict[str, Stored]:
    return {
        name: x
        for name, x in checkpoint.tensors.items()
        if x.encoding in FLOATS and len(x.shape) > 1 and x.size and x.shape[-1] % blocks.GROUP == 0
        if _role(name) in _SENSITIVITY and name.endswith(".weight")
    }


def _role(name: str) -> str:
    return name.removesuffix(".weight").rpartition(".")[2]


def _guess_importance(model: Llama) -> Importance:
    """Without text, an input is taken to be as large as the gain of the norm that makes it."""
    tensors, norms = model.checkpoint.tensors, {HEAD: "model.norm.weight"}
    for name in tensors:
        if match := re.fullmatch(r"(.*)\.self_attn\.[qkv]+_proj\.weight", name):
            norms[name] = f"{match[1]}.input_layernorm.weight"
    return {
        name: np.square(tensors[norm].map_floats()[0][0].astype(F32) + model.gain_offset)
        for name, norm in norms.items()
    }


def _weigh_columns(name: str, tensor: Stored, importance: Importance) -> Array:
    """No column counts for nothing, as other text may use it."""
    squares = importance.get(name)
    if squares is None or not 0 < np.median(squares) < np.inf or not np.isfinite(squares).all():
        return np.ones(tensor.shape[-1], F32)
    return np.asarray(squares / np.median(squares) + 0.05)


def _choose_encodings(model: Llama, kind: str, importance: Importance) -> dict[str, str]:
    """Starts from 4.5 bits, and spends each further byte where it saves the most loss."""
    matrices = _list_matrices(model.checkpoint)
    if kind == "int8":
        return dict.fromkeys(matrices, "Q8_0")
    # Each group of siblings has a size and a loss in each encoding.
    costs: dict[str, dict[str, Array]] = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
    groups = {x: x.replace(_role(x), _SIBLINGS.get(_role(x), _role(x))) for x in matrices}
    for name, tensor in matrices.items():
        for encoding in _ENCODINGS:
            loss = _find_sensitivity(model, name) * _sample_error(
                name, tensor, encoding, importance
            )
            costs[groups[name]][encoding] += (count_bytes(encoding, tensor.size), loss)

    chosen = dict.fromkeys(costs, _ENCODINGS[0])
    # The vectors, which stay floats, come out of the same budget.
    counted = [x for name, x in model.checkpoint.tensors.items() if len(x.shape) == 1]
    room = sum(x.size for x in [*counted, *matrices.values()]) * BITS[kind] / 8
    room -= sum(x.nbytes for x in counted) + sum(costs[x][chosen[x]][0] for x in chosen)

    def list_upgrades() -> Iterator[tuple[float, float, str, str]]:
        for group, options in costs.items():
            for encoding, cost in options.items():
                extra, change = cost - options[chosen[group]]
                if 0 < extra <= room and change < 0:
                    yield change / extra, extra, group, encoding

    while best := min(list_upgrades(), default=None):
        _, extra, group, chosen[group] = best
        room -= extra
    return {name: chosen[group] for name, group in groups.items()}


def _find_sensitivity(model: Llama, name: str) -> float:
    if not (match := re.match(r"model\.layers\.(\d+)\.(mlp)?", name)):
        return _SENSITIVITY[_role(name if HEAD in model.checkpoint.tensors else HEAD)]
    emphasis = {0: _FIRST_MLP, model.layers - 1: _LAST_MLP} if match[2] else {}
    return _SENSITIVITY[_role(name)] * emphasis.get(int(match[1]), 1) / model.layers


def _sample_error(name: str, tensor: Stored, encoding: str, importance: Importance) -> float:
    rows = tensor.map_floats()[0]
    rows = _read_rows(name, rows[:: max(1, len(rows) // _SAMPLED_ROWS)])
    weights = _weigh_columns(name, tensor, importance)
    encoded = blocks.encode(rows, encoding, weights)
    lost = gguf.dequantize(encoded, gguf.GGMLQuantizationType[encoding]) - rows
    return float((np.square(lost) @ weights).sum() / max((np.square(rows) @ weights).sum(), 1e-30))


def _read_rows(name: str, rows: Array) -> Array:
    rows = np.asarray(rows, F32)
    if not np.abs(rows).max() < 2**15:
        raise ModelError(f"cannot quantize {name!r}: it holds a NaN, or a value beyond 2^15")
    return rows


def _write(
    path: Path,
    checkpoint: Checkpoint,
    encodings: Mapping[str, str],
    importance: Importance,
    progress: bool | None,
) -> None:
    """A matrix at a time, so that the model need not fit in memory."""

    def encode(name: str, pool: ThreadPoolExecutor) -> Array:
        tensor = checkpoint.tensors[name]
        weights = _weigh_columns(name, tensor, importance)
        step = max(1, _CHUNK_ELEMENTS // tensor.shape[-1])
        chunks = (x[i : i + step] for x in tensor.map_floats() for i in range(0, len(x), step))
        done = pool.map(
            lambda x: blocks.encode(_read_rows(name, x), encodings[name], weights), chunks
        )
        return np.vstack(list(done))

    with replacing(path) as draft, ThreadPoolExecutor(os.cpu_count()) as pool:
        writer = gguf.GGUFWriter(draft, "pumice")
        for name, encoding in encodings.items():
            tensor, kind = checkpoint.tensors[name], gguf.GGMLQuantizationType[encoding]
            shape = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
            nbytes = count_bytes(encoding, tensor.size)
            writer.add_tensor_info(name, shape, np.dtype(np.uint8), nbytes, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        hidden = None if progress is None else not progress
        for name in tqdm(encodings, "pumice: quantizing", leave=False, disable=hidden):
            writer.write_tensor_data(encode(name, pool))
        writer.close()
