"""Reads a Hugging Face folder: config.json, and safetensors in one file or in shards."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

import _pumice
from pumice._errors import FileError, ModelError, UnsupportedError
from pumice._language.checkpoint import EMBEDDING, FLOATS, HEAD, Checkpoint, Config, Stored
from pumice._language.models import find_definition

WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"

# A model that also sees images keeps its text model under a prefix.
_TEXT_PREFIX = re.compile(r"^(language_model\.|model\.language_model\.(?P<inner>))")
_UNUSED = re.compile(r"(model\.)?(vision_tower|multi_modal_projector)\..*|.*\.rotary_emb\.inv_freq")
_EXPERT = re.compile(r"(.*\.experts)\.(\d+)\.(.*)")
_COMPARED_ROWS = 64


def read_folder(folder: Path) -> Checkpoint:
    config = read_config(folder)
    files = [folder / name for name in list_shards(folder)]
    tensors = _stack_experts({name: x for file in files for name, x in _read_tensors(file).items()})
    if config["tie_word_embeddings"]:
        _tie(tensors)
    elif HEAD not in tensors:
        raise ModelError(f"{folder} has no tensor {HEAD!r}, and its embeddings are not tied")
    advice = folder / "generation_config.json"
    settings = config, read_json(advice) if advice.exists() else {}
    ends = [x.get("eos_token_id", []) for x in settings]
    tokens = frozenset(token for x in ends for token in np.ravel(x).tolist() if type(token) is int)
    return Checkpoint(config, tensors, tokens, sources=(folder / "config.json", *files))


def read_config(folder: Path) -> Config:
    """Refuses a model that has no definition, before any weight is read or fetched."""
    config = read_json(folder / "config.json")
    if config.get("model_type") == "gemma3" and isinstance(config.get("text_config"), dict):
        config = config | config["text_config"] | {"model_type": "gemma3_text"}
    if scheme := config.get("quantization_config"):
        method = scheme.get("quant_method") if isinstance(scheme, dict) else scheme
        raise UnsupportedError(
            f"folders quantized by {method!r:.80} are not supported; use the model in floats, "
            "or as a GGUF file"
        )
    return {**find_definition(config).defaults, **config}


def list_shards(folder: Path) -> list[str]:
    if (folder / WEIGHTS).exists():
        return [WEIGHTS]
    if not (folder / INDEX).exists():
        raise FileError(f"{folder} has neither {WEIGHTS} nor {INDEX}")
    places = read_json(folder / INDEX).get("weight_map")
    if not isinstance(places, dict) or not places:
        raise ModelError(f"{folder / INDEX} has no weight_map")
    for name in places.values():
        if not isinstance(name, str) or not re.fullmatch(r"[^/\\\0]+\.safetensors", name):
            raise ModelError(f"{folder / INDEX}: {name!r:.80} is not a shard in that folder")
    return sorted(set(places.values()))


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(data := path.read_bytes())
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        kind = _pumice.explain_foreign_file(np.frombuffer(data, np.uint8))
        raise ModelError(f"{path} is not JSON{kind} ({error})") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} is not a JSON object")
    return content


def _read_tensors(path: Path) -> dict[str, Stored]:
    data = _pumice.map_file(path)
    try:
        # The library checks the header against the file, but keeps the offsets to itself.
        safetensors.safe_open(path, "numpy")
    except safetensors.SafetensorError as error:
        kind = _pumice.explain_foreign_file(data)
        raise ModelError(
            f"{path} is truncated, or not a safetensors file{kind} ({error})"
        ) from None
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    tensors = {}
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name == "__metadata__" or _UNUSED.fullmatch(name):
            continue
        if entry["dtype"] not in FLOATS:
            raise UnsupportedError(
                f"{path}: tensor {name!r} has the type {entry['dtype']}, which is not supported"
            )
        name = _TEXT_PREFIX.sub(lambda match: "" if match["inner"] is None else "model.", name)
        place = path, start + entry["data_offsets"][0]
        tensors[name] = Stored(entry["dtype"], tuple(entry["shape"]), (place,))
    return tensors


def _tie(tensors: dict[str, Stored]) -> None:
    """As in transformers, either name will do, and a head that was trained apart stays."""
    if HEAD not in tensors:
        return
    pair = tensors.setdefault(EMBEDDING, tensors[HEAD]), tensors[HEAD]
    if all(len(x.shape) == 2 and x.size for x in pair):
        table, head = (x.map_floats()[0][:: max(1, x.shape[0] // _COMPARED_ROWS)] for x in pair)
        if np.array_equal(table.astype(np.float32), head.astype(np.float32)):
            del tensors[HEAD]


def _stack_experts(tensors: dict[str, Stored]) -> dict[str, Stored]:
    others: dict[str, Stored] = {}
    stacks: dict[str, dict[int, Stored]] = defaultdict(dict)
    for name, tensor in tensors.items():
        if match := _EXPERT.fullmatch(name):
            stacks[f"{match[1]}.{match[3]}"][int(match[2])] = tensor
        else:
            # Experts that were saved stacked have no suffix.
            others[f"{name}.weight" if name.endswith("_proj") else name] = tensor
    for name, experts in stacks.items():
        kinds = {(x.encoding, x.shape) for x in experts.values()}
        if len(kinds) > 1 or max(experts) >= len(experts):
            raise ModelError(f"the experts of {name!r} differ in type or shape, or one is missing")
        [(encoding, shape)] = kinds
        places = tuple(experts[index].places[0] for index in range(len(experts)))
        others[name] = Stored(encoding, (len(experts), *shape), places)
    return others
