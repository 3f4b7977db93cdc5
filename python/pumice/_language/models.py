"""The architectures. Each says how it differs from Llama, and names weights as transformers does.

A tensor has a row for each token of a step. Those may be a piece of one prompt, or the newest
tokens of several sequences: only `Step.attend` needs to know which.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Protocol

from pumice import graph as g
from pumice._errors import ModelError, UnsupportedError
from pumice._language.checkpoint import Checkpoint, Config
from pumice._language.sampling import find_best

_ACTIVATIONS: dict[str, Callable[[g.Tensor], g.Tensor]] = {
    "silu": g.silu,
    "gelu": g.gelu,
    "gelu_pytorch_tanh": g.gelu_tanh,
}
_ROPE_KEYS = (
    "rope_theta",
    "partial_rotary_factor",
    "max_position_embeddings",
    "original_max_position_embeddings",
)


class Weights(Protocol):
    """What a definition asks of the graph around it."""

    def weight(self, name: str) -> g.Tensor: ...

    def linear(self, x: g.Tensor, name: str, experts: g.Tensor | None = None) -> g.Tensor:
        """Adds the layer's bias, if the model has one."""


class Step(Weights, Protocol):
    def attend(self, layer: int, q: g.Tensor, k: g.Tensor, v: g.Tensor) -> g.Tensor:
        """Takes `[tokens, heads, depth]`. Rotates q and k, and adds k and v to the cache."""


class Llama:
    defaults: ClassVar[dict[str, Any]] = {
        "hidden_act": "silu",
        "max_position_embeddings": 2048,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e4,
        "tie_word_embeddings": False,
    }
    """What transformers assumes where config.json is silent."""
    wide_nodes: ClassVar[tuple[str, ...]] = ()
    """Those whose values f16 cannot hold."""
    gain_offset = 0
    """What a norm adds to its stored gains."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, self.config = checkpoint, checkpoint.config
        self.layers = self.count("num_hidden_layers")
        self.width, self.heads = self.count("hidden_size"), self.count("num_attention_heads")
        self.groups = self.count("num_key_value_heads", self.heads)
        self.depth = self.count("head_dim", self.width // self.heads)
        self.trained_context = self.count("max_position_embeddings")

    def count(self, key: str, default: int | None = None) -> int:
        value = self.config.get(key) or default
        if type(value) is not int or not 0 < value < 2**31:
            raise ModelError(f"expected a positive integer as {key}, found {value!r:.80}")
        return value

    @property
    def scale(self) -> float:
        return float(self.depth**-0.5)

    @property
    def pairs_are_neighbours(self) -> bool:
        """GGUF stores a Llama's queries and keys with the rows of each rotated pair together."""
        return self.checkpoint.is_gguf and type(self) in (Llama, Mistral)

    def window(self, layer: int) -> int | None:
        return None

    def rope(self, layer: int) -> Config:
        outer = {key: self.config.get(key) for key in _ROPE_KEYS}
        return outer | dict(self.config.get("rope_scaling") or self.rope_parameters(layer))

    def rope_parameters(self, layer: int) -> Config:
        return self.config.get("rope_parameters") or {}

    def embed(self, step: Step, tokens: g.Tensor) -> g.Tensor:
        rows = g.take(step.weight("model.embed_tokens.weight"), tokens)
        return rows.astype("float32").named("model.embed_tokens")

    def layer(self, step: Step, x: g.Tensor, index: int) -> g.Tensor:
        name = f"model.layers.{index}"
        x += self.attention(step, self.norm(step, x, f"{name}.input_layernorm"), index)
        y = self.norm(step, x, f"{name}.post_attention_layernorm")
        return x + self.feed_forward(step, y, f"{name}.mlp")

    def score(self, step: Weights, x: g.Tensor) -> g.Tensor:
        return step.linear(self.norm(step, x, "model.norm"), "lm_head")

    def norm(self, step: Weights, x: g.Tensor, name: str) -> g.Tensor:
        gain = step.weight(f"{name}.weight").astype("float32")
        if self.gain_offset:
            gain += self.gain_offset
        return (g.rms_norm(x, self.config["rms_norm_eps"]) * gain).named(name)

    def attention(self, step: Step, x: g.Tensor, layer: int) -> g.Tensor:
        name = f"model.layers.{layer}.self_attn"
        y = step.attend(layer, *self.project(step, x, name))
        return step.linear(y.reshape(x.shape[0], -1).named(name), f"{name}.o_proj")

    def project(self, step: Step, x: g.Tensor, name: str) -> list[g.Tensor]:
        if f"{name}.qkv_proj.weight" not in self.checkpoint.tensors:
            return [self.split_heads(step.linear(x, f"{name}.{part}_proj")) for part in "qkv"]
        all_heads = step.linear(x, f"{name}.qkv_proj")
        keys, values = self.heads * self.depth, (self.heads + self.groups) * self.depth
        parts = all_heads[:, :keys], all_heads[:, keys:values], all_heads[:, values:]
        return [self.split_heads(part) for part in parts]

    def split_heads(self, x: g.Tensor) -> g.Tensor:
        return x.reshape(x.shape[0], -1, self.depth)

    def feed_forward(self, step: Step, x: g.Tensor, name: str) -> g.Tensor:
        return self.gated(step, x, name)

    def gated(
        self, step: Step, x: g.Tensor, name: str, experts: g.Tensor | None = None
    ) -> g.Tensor:
        if f"{name}.gate_up_proj.weight" in self.checkpoint.tensors:
            both = step.linear(x, f"{name}.gate_up_proj", experts)
            gate, up = both[..., : both.shape[-1] // 2], both[..., both.shape[-1] // 2 :]
        else:
            gate, up = (step.linear(x, f"{name}.{part}_proj", experts) for part in ("gate", "up"))
        return step.linear((self.activate(gate) * up).named(name), f"{name}.down_proj", experts)

    def activate(self, x: g.Tensor) -> g.Tensor:
        kind = self.config.get("hidden_activation") or self.config["hidden_act"]
        if kind not in _ACTIVATIONS:
            raise UnsupportedError(f"the activation {kind!r:.80} is not supported")
        return _ACTIVATIONS[kind](x)


class Mistral(Llama):
    defaults: ClassVar = Llama.defaults | {
        "max_position_embeddings": 131072,
        "num_key_value_heads": 8,
        "sliding_window": 4096,
    }

    def window(self, layer: int) -> int | None:
        if not self.config.get("sliding_window"):
            return None
        kinds = self.config.get("layer_types")
        is_sliding = kinds[layer] == "sliding_attention" if kinds else self.slides(layer)
        return self.count("sliding_window") if is_sliding else None

    def slides(self, layer: int) -> bool:
        """For a model that does not list its kinds of layer."""
        return True


class Qwen2(Mistral):
    """Its queries, keys and values have biases."""

    defaults: ClassVar = Llama.defaults | {
        "max_position_embeddings": 32768,
        "max_window_layers": 28,
        "sliding_window": 4096,
    }

    def slides(self, layer: int) -> bool:
        is_on = self.config.get("use_sliding_window")
        return bool(is_on and layer >= self.config["max_window_layers"])


class Qwen3(Qwen2):
    defaults: ClassVar = Qwen2.defaults | {"head_dim": 128}

    def project(self, step: Step, x: g.Tensor, name: str) -> list[g.Tensor]:
        q, k, v = super().project(step, x, name)
        return [self.norm(step, q, f"{name}.q_norm"), self.norm(step, k, f"{name}.k_norm"), v]


class Qwen3Experts(Qwen3):
    defaults: ClassVar = Qwen2.defaults | {
        "max_window_layers": 0,
        "num_experts_per_tok": 8,
        "num_key_value_heads": 4,
    }

    def feed_forward(self, step: Step, x: g.Tensor, name: str) -> g.Tensor:
        if f"{name}.gate.weight" not in self.checkpoint.tensors:
            return self.gated(step, x, name)
        votes = step.linear(x, f"{name}.gate")
        chosen = find_best(votes, self.count("num_experts_per_tok"))
        if self.config.get("norm_topk_prob"):
            shares = g.softmax(g.gather(votes, chosen, 1))
        else:
            shares = g.gather(g.softmax(votes), chosen, 1)
        shares.named(f"{name}.router")
        results = self.gated(step, x[:, None], f"{name}.experts", chosen)
        return g.sum(results * shares[..., None], 1).named(name)


class Gemma3(Qwen3):
    """Most layers see only a window, and have a rope of their own."""

    defaults: ClassVar = Llama.defaults | {
        "head_dim": 256,
        "hidden_activation": "gelu_pytorch_tanh",
        "max_position_embeddings": 131072,
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "query_pre_attn_scalar": 256,
        "rope_local_base_freq": 1e4,
        "rope_theta": 1e6,
        "sliding_window": 4096,
        "sliding_window_pattern": 6,
        "tie_word_embeddings": True,
    }
    wide_nodes = ("*.residual",)

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        # The converter to GGUF has added it already.
        self.gain_offset = 0 if checkpoint.is_gguf else 1
        for key in ("attn_logit_softcapping", "use_bidirectional_attention"):
            if self.config.get(key):
                raise UnsupportedError(f"a Gemma 3 with {key} is not supported")

    @property
    def scale(self) -> float:
        return float(self.config["query_pre_attn_scalar"] ** -0.5)

    def slides(self, layer: int) -> bool:
        return (layer + 1) % self.count("sliding_window_pattern") != 0

    def rope(self, layer: int) -> Config:
        if not self.window(layer):
            return super().rope(layer)
        local = {"rope_theta": self.config["rope_local_base_freq"], **self.rope_parameters(layer)}
        return {"max_position_embeddings": self.trained_context, **local}

    def rope_parameters(self, layer: int) -> Config:
        kind = "sliding_attention" if self.window(layer) else "full_attention"
        return super().rope_parameters(layer).get(kind) or {}

    def embed(self, step: Step, tokens: g.Tensor) -> g.Tensor:
        return super().embed(step, tokens) * math.sqrt(self.width)

    def layer(self, step: Step, x: g.Tensor, index: int) -> g.Tensor:
        name = f"model.layers.{index}"
        y = self.attention(step, self.norm(step, x, f"{name}.input_layernorm"), index)
        x = (x + self.norm(step, y, f"{name}.post_attention_layernorm")).named(f"{name}.residual")
        y = self.gated(step, self.norm(step, x, f"{name}.pre_feedforward_layernorm"), f"{name}.mlp")
        y = self.norm(step, y, f"{name}.post_feedforward_layernorm")
        return (x + y).named(f"{name}.mlp.residual")

    def score(self, step: Weights, x: g.Tensor) -> g.Tensor:
        logits, cap = super().score(step, x), self.config.get("final_logit_softcapping")
        return g.tanh(logits / cap) * cap if cap else logits


class Phi3(Mistral):
    """Its sibling projections are stored joined."""

    defaults: ClassVar = Llama.defaults | {
        "max_position_embeddings": 4096,
        "original_max_position_embeddings": 4096,
        "rms_norm_eps": 1e-5,
    }

    def rope(self, layer: int) -> Config:
        """Older files have other names for longrope."""
        rope = dict(super().rope(layer))
        rope["original_max_position_embeddings"] = self.count("original_max_position_embeddings")
        return rope | {"rope_type": "longrope"} if "long_factor" in rope else rope


DEFINITIONS: dict[str, type[Llama]] = {
    "llama": Llama,
    "mistral": Mistral,
    "qwen2": Qwen2,
    "qwen3": Qwen3,
    "qwen3_moe": Qwen3Experts,
    "gemma3_text": Gemma3,
    "phi3": Phi3,
}


def find_definition(config: Config) -> type[Llama]:
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in DEFINITIONS:
        raise UnsupportedError(
            f"the architecture {kind!r:.80} is not supported; "
            f"the architectures are {', '.join(DEFINITIONS)}"
        )
    return DEFINITIONS[kind]
