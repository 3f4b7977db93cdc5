"""A Llama's random 4-bit weights, and its tokens."""

import math

import numpy as np

import llama
from cases import LanguageModel
from job import Job, Runner
from llama import Array, Config
from pumice import graph as g

type Weights = dict[str, Array | g.Quantized]

GROUP_SIZE = 128


def make_weights(config: Config) -> Weights:
    rng = np.random.default_rng(0)
    hidden, inner = config["hidden_size"], config["intermediate_size"]
    keys = config["num_key_value_heads"] * llama.head_size(config)

    def noise(rows: int, row_bytes: int) -> Array:
        return rng.integers(2**64, size=(rows, row_bytes // 8), dtype=np.uint64).view(np.uint8)

    def matrix(n: int, k: int, gain: float = 1) -> g.Quantized:
        """Keeps its input's magnitude, times `gain`. The scales are exact in f16 and in bf16."""
        deviation = gain / math.sqrt(k * np.mean(np.arange(-8, 8) ** 2))
        scales = rng.normal(0, deviation, (k // GROUP_SIZE, n)).astype(np.float16)
        scales.view(np.uint16)[...] &= 0xFFF8
        return g.Quantized(noise(n, k // 2), scales, k, 4, GROUP_SIZE)

    def vector() -> Array:
        return rng.uniform(0.8, 1.2, int(hidden)).astype(np.float32)

    # Either sign, and magnitudes from 0.5 to 1.
    table = noise(config["vocab_size"], 2 * hidden).view(np.uint16)
    table &= 0x83FF
    table |= 0x3800
    weights: Weights = {
        "model.embed_tokens.weight": table.view(np.float16),
        "model.norm.weight": vector(),
        "lm_head.weight": matrix(config["vocab_size"], hidden),
    }
    for index in range(config["num_hidden_layers"]):
        layer: Weights = {
            "input_layernorm": vector(),
            # Attention then picks out some keys, so that a fault in it shows in the logits.
            "self_attn.q_proj": matrix(hidden, hidden, gain=1.5),
            "self_attn.k_proj": matrix(keys, hidden),
            "self_attn.v_proj": matrix(keys, hidden),
            "self_attn.o_proj": matrix(hidden, hidden),
            "post_attention_layernorm": vector(),
            "mlp.gate_proj": matrix(inner, hidden),
            "mlp.up_proj": matrix(inner, hidden),
            "mlp.down_proj": matrix(hidden, inner, gain=0.5),
        }
        weights |= {f"model.layers.{index}.{name}.weight": x for name, x in layer.items()}
    return weights


def make_tokens(work: LanguageModel) -> Array:
    """The prompt, and for decoding one more."""
    random = np.random.default_rng(1)
    tokens = random.integers(work.config["vocab_size"], size=work.context + 1, dtype=np.int32)
    return tokens if work.entry == "decode" else tokens[:-1]


class LanguageRunner(Runner[LanguageModel]):
    """Its result is the last token's logits."""

    def __init__(self, job: Job[LanguageModel]) -> None:
        super().__init__(job)
        self.weights, tokens = make_weights(self.work.config), make_tokens(self.work)
        self.prompt = tokens[: self.work.context]
        self.position = self.work.context if self.work.entry == "decode" else 0
        self.tokens = tokens[self.position :]
