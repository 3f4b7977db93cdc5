"""A Llama-family language model, written with `pumice.graph`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

import pumice
from pumice import graph as g

type Array = NDArray[Any]
type Config = Mapping[str, Any]

CHUNK = 512


def read_checkpoint(folder: Path) -> tuple[Config, dict[str, Array]]:
    """Reads a Hugging Face folder, whose weights may be in one file or in shards."""
    config = json.loads((folder / "config.json").read_bytes())
    index = folder / "model.safetensors.index.json"
    files = ["model.safetensors"]
    if index.exists():
        files = sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    shards = (safetensors.numpy.load_file(folder / file) for file in files)
    return config, {name: array for shard in shards for name, array in shard.items()}


def head_size(config: Config) -> int:
    return int(config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"])


def rotary_angles(config: Config, capacity: int) -> Array:
    """For each position and each pair of a head's elements."""
    rope = {**config, **(config.get("rope_parameters") or config.get("rope_scaling") or {})}
    depth = head_size(config)
    frequencies = rope.get("rope_theta", 1e4) ** -(np.arange(0, depth, 2) / depth)
    match rope.get("rope_type", rope.get("type", "default")):
        case "linear":
            frequencies /= rope["factor"]
        case "llama3":
            turns = frequencies * rope["original_max_position_embeddings"] / (2 * np.pi)
            band = [rope["low_freq_factor"], rope["high_freq_factor"]]
            frequencies *= np.interp(turns, band, [1 / rope["factor"], 1])
        case kind if kind != "default":
            raise pumice.UnsupportedError(f"rope scaling of type {kind!r} is not supported")
    return np.outer(np.arange(capacity), frequencies)


def check_is_llama(config: Config, capacity: int) -> None:
    family, activation = config.get("model_type"), config.get("hidden_act", "silu")
    if family not in ("llama", "mistral", "qwen2") or activation != "silu":
        raise pumice.UnsupportedError(f"a {family} model with {activation} is not supported")
    window = config.get("use_sliding_window", True) and config.get("sliding_window")
    if window and window < capacity:
        raise pumice.UnsupportedError(f"the context is longer than the model's window, {window}")


class Llama(g.Graph):
    """`prefill` and `decode` take tokens and the first one's position, and give the likeliest next.

    `logits` gives that choice's scores, which otherwise stay on the device.
    """

    def __init__(
        self,
        config: Config,
        weights: Mapping[str, Array | g.Quantized],
        *,
        capacity: int = 2048,
        chunk: int = CHUNK,
        cache_type: str = "float16",
    ) -> None:
        """The context holds `capacity` tokens, and one prefill takes up to `chunk`."""
        super().__init__()
        check_is_llama(config, capacity)
        self.config = config
        self.weights: dict[str, Any] = {name: self.weight(name, x) for name, x in weights.items()}
        if config.get("tie_word_embeddings"):
            self.weights.setdefault("lm_head.weight", self.weights["model.embed_tokens.weight"])

        angles = rotary_angles(config, capacity)
        self.cos = self.weight("rotary.cos", np.cos(angles).astype(np.float32))
        self.sin = self.weight("rotary.sin", np.sin(angles).astype(np.float32))
        groups = config.get("num_key_value_heads") or config["num_attention_heads"]
        shape = [1, groups, capacity, head_size(config)]
        self.caches = [
            [self.state(f"{kind}.{layer}", shape, cache_type) for kind in ("keys", "values")]
            for layer in range(config["num_hidden_layers"])
        ]
        self.logits = self.state("logits", [1, config["vocab_size"]])

        self.add_step("prefill", self.dim("tokens", 1, min(chunk, capacity)))
        self.add_step("decode", 1)
        self.entry("logits", [], {"logits": self.logits})

    def add_step(self, name: str, count: g.Size) -> None:
        tokens = self.input("tokens", [count], "int32")
        start = self.input("position", [1], "int32")
        positions = start + g.arange(count)
        cos, sin = g.take(self.cos, positions), g.take(self.sin, positions)
        x = g.take(self.weights["model.embed_tokens.weight"], tokens).astype("float32")
        x.named("model.embed_tokens")

        updates = {}
        for index, (keys, values) in enumerate(self.caches):
            layer = f"model.layers.{index}"
            y = self.norm(x, f"{layer}.input_layernorm")
            q, k, v = (self.heads(y, f"{layer}.self_attn.{part}_proj") for part in "qkv")
            q, k = g.rotary(q, cos, sin), g.rotary(k, cos, sin)
            k = updates[keys] = g.put(keys, positions, k.astype(keys.dtype), axis=2)
            v = updates[values] = g.put(values, positions, v.astype(values.dtype), axis=2)
            y = g.attention(q.astype(keys.dtype), k, v, causal=True, position=start)
            y = y.astype("float32").transpose(0, 2, 1, 3).reshape(count, -1)
            x += self.linear(y.named(f"{layer}.self_attn"), f"{layer}.self_attn.o_proj")

            y = self.norm(x, f"{layer}.post_attention_layernorm")
            gate, up = (self.linear(y, f"{layer}.mlp.{part}_proj") for part in ("gate", "up"))
            x += self.linear((g.silu(gate) * up).named(f"{layer}.mlp"), f"{layer}.mlp.down_proj")

        logits = updates[self.logits] = self.linear(self.norm(x[-1:], "model.norm"), "lm_head")
        self.entry(name, [tokens, start], {"token": g.argmax(logits).named("argmax")}, updates)

    def norm(self, x: g.Tensor, name: str) -> g.Tensor:
        scale: g.Tensor = self.weights[f"{name}.weight"].astype("float32")
        return (g.rms_norm(x, self.config["rms_norm_eps"]) * scale).named(name)

    def linear(self, x: g.Tensor, name: str) -> g.Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        return g.linear(x, weight, bias).named(name)

    def heads(self, x: g.Tensor, name: str) -> g.Tensor:
        """`[1, heads, tokens, head size]`."""
        y = self.linear(x, name)
        return y.reshape(1, x.shape[0], -1, head_size(self.config)).transpose(0, 2, 1, 3)
