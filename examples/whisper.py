"""Whisper, written with `pumice.graph`: one call takes sound, and gives the tokens of its text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from transformers.audio_utils import mel_filter_bank

from pumice import graph as g

type Array = NDArray[Any]
type Config = Mapping[str, Any]

RATE = 16000
WINDOW, HOP = 400, 160
# Quiet frequencies are small differences of large terms.
KEEP_F32 = ["spectrogram"]


def count_samples(config: Config) -> int:
    """Of one call: 30 seconds in the published models."""
    return int(config["max_source_positions"]) * 2 * HOP


class Whisper(g.Graph):
    """Greedy decoding, until the end of the text or the configuration's `max_target_positions`.

    Row i of `rules` is added to the scores of token i, and its last row to those of later tokens.
    So minus infinity forbids a token, and a row that allows only one dictates it.
    """

    def __init__(
        self, config: Config, weights: Mapping[str, Array], rules: Array, cache_type: str
    ) -> None:
        super().__init__()
        self.config, self.cache_type = config, cache_type
        self.weights = {name: self.weight(name, x) for name, x in weights.items()}
        self.rules = self.weight("rules", rules)
        sound = self.input("sound", [count_samples(config)])
        tokens, count = self.decode(self.encode(self.spectrogram(sound)))
        self.entry("main", [sound], {"tokens": tokens, "count": count})

    def spectrogram(self, sound: g.Tensor) -> g.Tensor:
        """`[frames, bands]`, as logarithms. The sound is mirrored at its ends."""
        last, bins = sound.shape[0] - 1, WINDOW // 2 + 1
        times = g.arange(sound.shape[0] // HOP)[:, None] * HOP + g.arange(WINDOW) - WINDOW // 2
        frames = g.take(sound, last - abs(last - abs(times)))
        waves = np.fft.rfft(np.diag(np.hanning(WINDOW + 1)[:-1])).T
        fourier = np.stack([waves.real, waves.imag], 1).reshape(-1, WINDOW).astype(np.float32)
        parts = g.linear(frames, self.weight("fourier", fourier)).named("spectrogram")
        power = parts[:, 0::2] ** 2 + parts[:, 1::2] ** 2
        bands = self.config["num_mel_bins"]
        filters = mel_filter_bank(bins, bands, 0, RATE / 2, RATE, "slaney", "slaney")
        mel = power @ self.weight("mel_filters", filters.astype(np.float32))
        levels = g.log(g.maximum(mel, 1e-10)) / np.log(10).item()
        return ((g.maximum(levels, g.max(levels) - 8) + 4) / 4).named("mel")

    def encode(self, spectrogram: g.Tensor) -> g.Tensor:
        x = spectrogram.transpose(1, 0)[None]
        for stride in 1, 2:
            name = f"encoder.conv{stride}"
            x = g.gelu(g.conv(x, *self.parameters(name), stride=stride, padding=1)).named(name)
        x = x[0].transpose(1, 0) + self.parameter("encoder.embed_positions.weight")
        for index in range(self.config["encoder_layers"]):
            layer = f"encoder.layers.{index}"
            y = self.norm(x, f"{layer}.self_attn_layer_norm")
            q, k, v = (self.heads(y, f"{layer}.self_attn.{part}_proj") for part in "qkv")
            x += self.join(g.attention(q, k, v), f"{layer}.self_attn")
            x += self.feed_forward(x, layer)
        return self.norm(x, "encoder.layer_norm")

    def decode(self, encoded: g.Tensor) -> tuple[g.Tensor, g.Tensor]:
        """The tokens, from the one that starts the text, and how many follow that one."""
        capacity, end = self.config["max_target_positions"], self.config["eos_token_id"]
        layers = [f"decoder.layers.{index}" for index in range(self.config["decoder_layers"])]
        heard = {
            layer: [self.heads(encoded, f"{layer}.encoder_attn.{part}_proj") for part in "kv"]
            for layer in layers
        }
        embeddings = self.parameter("decoder.embed_tokens.weight")

        def goes_on(count: g.Tensor, tokens: g.Tensor, *caches: g.Tensor) -> g.Tensor:
            is_open: g.Tensor = (g.take(tokens, count) != end) & (count < capacity)
            return is_open

        def step(count: g.Tensor, tokens: g.Tensor, *caches: g.Tensor) -> list[g.Tensor]:
            x = g.take(embeddings, g.take(tokens, count))
            x += g.take(self.parameter("decoder.embed_positions.weight"), count)
            updated = []
            for layer, keys, values in zip(layers, caches[0::2], caches[1::2], strict=True):
                y = self.norm(x, f"{layer}.self_attn_layer_norm")
                q, k, v = (self.heads(y, f"{layer}.self_attn.{part}_proj") for part in "qkv")
                k, v = g.put(keys, count, k, axis=2), g.put(values, count, v, axis=2)
                updated += [k, v]
                y = g.attention(q, k, v, causal=True, position=count)
                x += self.join(y, f"{layer}.self_attn")

                y = self.norm(x, f"{layer}.encoder_attn_layer_norm")
                q = self.heads(y, f"{layer}.encoder_attn.q_proj")
                x += self.join(g.attention(q, *heard[layer]), f"{layer}.encoder_attn")
                x += self.feed_forward(x, layer)
            scores = g.linear(self.norm(x, "decoder.layer_norm"), embeddings).named("scores")
            scores += g.take(self.rules, g.minimum(count, self.rules.shape[0] - 1))
            token = g.argmax(scores).astype("int32").named("argmax")
            return [count + 1, g.put(tokens, count + 1, token), *updated]

        heads, depth = heard[layers[0]][0].shape[1::2]
        empty = g.broadcast_to(g.constant(0, self.cache_type), [1, heads, capacity, depth])
        start = g.broadcast_to(g.constant(self.config["decoder_start_token_id"]), [capacity + 1])
        initial = [g.constant([0]), start, *[empty] * 2 * len(layers)]
        count, tokens, *_ = g.while_loop(goes_on, step, initial)
        return tokens, count

    def parameter(self, name: str) -> g.Tensor:
        return self.weights[f"model.{name}"].astype("float32")

    def parameters(self, layer: str) -> list[g.Tensor]:
        """The weight, and the bias if the layer has one."""
        names = (f"{layer}.{kind}" for kind in ("weight", "bias"))
        return [self.parameter(name) for name in names if f"model.{name}" in self.weights]

    def linear(self, x: g.Tensor, name: str) -> g.Tensor:
        return g.linear(x, *self.parameters(name)).named(name)

    def norm(self, x: g.Tensor, name: str) -> g.Tensor:
        scale, bias = self.parameters(name)
        return (g.layer_norm(x) * scale + bias).named(name)

    def heads(self, x: g.Tensor, name: str) -> g.Tensor:
        """`[1, heads, tokens, depth]`."""
        count = self.config[f"{name.partition('.')[0]}_attention_heads"]
        y = self.linear(x, name).reshape(1, x.shape[0], count, -1).transpose(0, 2, 1, 3)
        return y.astype(self.cache_type)

    def join(self, heads: g.Tensor, name: str) -> g.Tensor:
        y = heads.astype("float32").transpose(0, 2, 1, 3).reshape(heads.shape[2], -1)
        return self.linear(y.named(name), f"{name}.out_proj")

    def feed_forward(self, x: g.Tensor, layer: str) -> g.Tensor:
        y = self.linear(self.norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        return self.linear(g.gelu(y).named(f"{layer}.gelu"), f"{layer}.fc2")
