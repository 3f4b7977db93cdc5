"""Translates the keys and tensors of a GGUF model into Hugging Face's words."""

import re
from typing import Any

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._language.checkpoint import FLOATS, Checkpoint, Stored
from pumice._language.gguf_files import GgufFile
from pumice._language.models import DEFINITIONS

_MODEL_TYPES = {
    "llama": "llama",
    "qwen2": "qwen2",
    "qwen3": "qwen3",
    "qwen3moe": "qwen3_moe",
    "gemma3": "gemma3_text",
    "phi3": "phi3",
}
_REQUIRED = {
    "block_count": "num_hidden_layers",
    "embedding_length": "hidden_size",
    "attention.head_count": "num_attention_heads",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
}
_OPTIONAL = {
    "context_length": "max_position_embeddings",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.sliding_window": "sliding_window",
    "attention.sliding_window_pattern": "sliding_window_pattern",
    "expert_used_count": "num_experts_per_tok",
    "final_logit_softcapping": "final_logit_softcapping",
    "rope.freq_base": "rope_theta",
    "rope.freq_base_swa": "rope_local_base_freq",
    "rope.scaling.original_context_length": "original_max_position_embeddings",
}
_SCALING = {
    "rope.scaling.type": "rope_type",
    "rope.scale_linear": "factor",
    "rope.scaling.factor": "factor",
    "rope.scaling.yarn_beta_fast": "beta_fast",
    "rope.scaling.yarn_beta_slow": "beta_slow",
}
_OUTER_NAMES = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
}
_LAYER_NAMES = {
    "attn_norm": "input_layernorm",
    "attn_output": "self_attn.o_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate_inp": "mlp.gate",
    **{f"attn_{part}": f"self_attn.{part}_proj" for part in ("q", "k", "v", "qkv")},
    **{f"ffn_{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
    **{f"ffn_{part}_exps": f"mlp.experts.{part}_proj" for part in ("gate", "up", "down")},
    "ffn_gate_up_exps": "mlp.experts.gate_up_proj",
}
_OWN_LAYER_NAMES = {
    "phi3": {"ffn_up": "mlp.gate_up_proj"},
    "gemma3": {
        "post_attention_norm": "post_attention_layernorm",
        "ffn_norm": "pre_feedforward_layernorm",
        "post_ffw_norm": "post_feedforward_layernorm",
    },
}


def read_gguf(file: GgufFile) -> Checkpoint:
    architecture = file.get("general.architecture")
    if not isinstance(architecture, str) or architecture not in _MODEL_TYPES:
        raise UnsupportedError(
            f"{file.paths[0]}: the architecture {architecture!r:.80} is not supported; "
            f"the architectures are {', '.join(_MODEL_TYPES)}"
        )
    tensors = file.list_tensors()
    try:
        if kind := _find_other_kind(file, architecture):
            raise UnsupportedError(f"{file.paths[0]} holds {kind}, which is not supported")
        config = _read_config(file, architecture, tensors)
    except (TypeError, ValueError, ZeroDivisionError) as error:
        raise ModelError(f"{file.paths[0]}: the metadata is malformed: {error}") from error
    names = _LAYER_NAMES | _OWN_LAYER_NAMES.get(architecture, {})
    renamed = {_translate(name, names): x for name, x in tensors.items()}
    ends = (file.get(f"tokenizer.ggml.{kind}_token_id") for kind in ("eos", "eot", "eom"))
    tokens = frozenset(token for token in ends if type(token) is int)
    return Checkpoint(config, renamed, tokens, is_gguf=True, sources=tuple(file.paths))


def _find_other_kind(file: GgufFile, architecture: str) -> str | None:
    """GGUF gives these the name of an architecture that they only resemble."""
    if file.get("general.type") == "adapter":
        return "a LoRA adapter"
    if file.get(f"{architecture}.expert_count") and architecture != "qwen3moe":
        return f"a {architecture!r} with experts, such as Mixtral"
    if not file.get(f"{architecture}.attention.causal", True):
        return "a model whose attention is not causal"
    return None


def _read_config(file: GgufFile, architecture: str, tensors: dict[str, Stored]) -> dict[str, Any]:
    """Takes the factors of rope scaling out of `tensors`."""

    def read(keys: dict[str, str]) -> dict[str, Any]:
        values = [(name, file.get(f"{architecture}.{key}")) for key, name in keys.items()]
        return {name: value for name, value in values if value is not None}

    def take_factors(name: str) -> list[float] | None:
        if (tensor := tensors.pop(f"{name}.weight", None)) is None:
            return None
        if tensor.encoding not in FLOATS or len(tensor.shape) != 1:
            raise ValueError(f"{name} is not a vector of floats")
        return list(tensor.map_floats()[0][0].astype(float).tolist())

    config = read(_REQUIRED)
    for key, name in _REQUIRED.items():
        if name not in config:
            raise ValueError(f"it lacks {architecture}.{key}")
    depth = config["hidden_size"] // config["num_attention_heads"]
    model_type = _MODEL_TYPES[architecture]
    unstated = {"head_dim": depth, "num_key_value_heads": None, "sliding_window": None}
    config = {**DEFINITIONS[model_type].defaults, **unstated, **config, **read(_OPTIONAL)}

    # GGUF calls a Mistral a llama.
    if model_type == "llama" and config["sliding_window"]:
        model_type = "mistral"

    if isinstance(pattern := config.get("sliding_window_pattern"), np.ndarray):
        kinds = ["sliding_attention" if slides else "full_attention" for slides in pattern]
        config |= {"layer_types": kinds, "sliding_window_pattern": None}

    scaling = {"rope_type": "linear"} | read(_SCALING)
    if scaling.get("rope_type") == "none" or not scaling.get("factor"):
        scaling = {}
    scaling["divisors"] = take_factors("rope_freqs")
    if long_factors := take_factors("rope_factors_long"):
        scaling = {"rope_type": "longrope", "long_factor": long_factors}
        scaling |= read({"rope.scaling.attn_factor": "attention_factor"})
        scaling["short_factor"] = take_factors("rope_factors_short")
    if turned := file.get(f"{architecture}.rope.dimension_count"):
        scaling["turned"] = turned
    # No key holds Gemma's scale. Only its largest model, of 62 layers, departs from the usual one.
    scalar = depth if config["num_hidden_layers"] == 62 else config["head_dim"]
    return config | {
        "model_type": model_type,
        "rope_scaling": scaling,
        "norm_topk_prob": True,
        "query_pre_attn_scalar": scalar,
    }


def _translate(name: str, layer_names: dict[str, str]) -> str:
    """An unknown name stays, for the error that lists what a definition does not use."""
    stem, _, suffix = name.rpartition(".")
    if stem in _OUTER_NAMES:
        return f"{_OUTER_NAMES[stem]}.{suffix}"
    match = re.fullmatch(r"blk\.(\d+)\.(.*)", stem)
    if match and match[2] in layer_names:
        return f"model.layers.{match[1]}.{layer_names[match[2]]}.{suffix}"
    return name
