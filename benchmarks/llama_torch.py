"""Llama in PyTorch, on 4-bit weights: an f32 reference, and the int4 kernels under graph replay."""

import functools
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import llama
from llama import Array, Config
from peers.pytorch import bind_int4
from pumice import graph as g

type Tensor = Any
type Linear = Callable[[Tensor], Tensor]

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def upload(array: Array) -> Tensor:
    return torch.from_numpy(array).to(DEVICE)


def exact_linear(codes: Tensor, scales: Tensor, group_size: int) -> Linear:
    def multiply(x: Tensor) -> Tensor:
        levels = torch.stack([codes & 15, codes >> 4], -1).view(len(codes), -1, group_size)
        return x @ ((levels.float() - 8) * scales.T.float()[..., None]).flatten(1).T

    return multiply


class Llama:
    """Sibling products are merged, as a tuned model's would be."""

    def __init__(
        self, config: Config, weights: Mapping[str, Any], capacity: int, *, int4: bool
    ) -> None:
        dtype = torch.bfloat16 if int4 else torch.float32
        bind = functools.partial(bind_int4, torch) if int4 else exact_linear

        def dense(name: str) -> Tensor:
            return upload(weights[f"{name}.weight"]).to(dtype)

        def linear(*names: str) -> Linear:
            parts: list[g.Quantized] = [weights[f"{name}.weight"] for name in names]
            codes = torch.cat([upload(part.codes) for part in parts])
            scales = torch.cat([upload(part.scales) for part in parts], 1)
            return bind(codes, scales, parts[0].group_size)

        self.epsilon, self.depth = config["rms_norm_eps"], llama.head_size(config)
        self.heads, self.groups = config["num_attention_heads"], config["num_key_value_heads"]
        angles = llama.rotary_angles(config, capacity)
        self.cos = upload(np.hstack([np.cos(angles), np.cos(angles)])).to(dtype)
        self.sin = upload(np.hstack([-np.sin(angles), np.sin(angles)])).to(dtype)
        self.table, self.last_norm = dense("model.embed_tokens"), dense("model.norm")
        self.head = linear("lm_head")
        self.layers = [
            (
                dense(f"{name}.input_layernorm"),
                linear(*(f"{name}.self_attn.{part}_proj" for part in "qkv")),
                torch.zeros(2, 1, self.groups, capacity, self.depth, dtype=dtype, device=DEVICE),
                linear(f"{name}.self_attn.o_proj"),
                dense(f"{name}.post_attention_layernorm"),
                linear(f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"),
                linear(f"{name}.mlp.down_proj"),
            )
            for name in (f"model.layers.{i}" for i in range(config["num_hidden_layers"]))
        ]

    def __call__(self, tokens: Tensor, position: int) -> Tensor:
        """The last token's logits. Several tokens must start at position 0."""
        x = functional.embedding(tokens, self.table)
        for first_norm, qkv, cache, out, second_norm, gate_up, down in self.layers:
            x = x + out(self.attend(qkv(self.norm(x, first_norm)), cache, position))
            gate, up = gate_up(self.norm(x, second_norm)).chunk(2, -1)
            x = x + down(functional.silu(gate) * up)
        return self.head(self.norm(x[-1:], self.last_norm))[0]

    def norm(self, x: Tensor, scale: Tensor) -> Tensor:
        return functional.rms_norm(x, scale.shape, scale, self.epsilon)

    def attend(self, qkv: Tensor, cache: Tensor, start: int) -> Tensor:
        count, end = len(qkv), start + len(qkv)
        heads = qkv.view(1, count, -1, self.depth).transpose(1, 2)
        qk, v = heads[:, : -self.groups], heads[:, -self.groups :]
        turned = qk.roll(self.depth // 2, -1)
        qk = torch.addcmul(qk * self.cos[start:end], turned, self.sin[start:end])
        keys, values = cache[0, :, :, :end], cache[1, :, :, :end]
        keys[:, :, start:] = qk[:, self.heads :]
        values[:, :, start:] = v
        y = functional.scaled_dot_product_attention(
            qk[:, : self.heads], keys, values, is_causal=count > 1, enable_gqa=True
        )
        return y.transpose(1, 2).reshape(count, -1)


class Replay:
    """One step as a CUDA graph, with tokens from the host and its choice back to the host."""

    def __init__(self, model: Llama, tokens: Array, position: int) -> None:
        self._host = torch.from_numpy(tokens).long().pin_memory()
        self._tokens = self._host.to(DEVICE)
        # Libraries allocate on first use, which cannot be captured.
        model(self._tokens, position).argmax()
        torch.cuda.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):
            self._logits = model(self._tokens, position)
            self._choice = self._logits.argmax()

    def run(self) -> int:
        self._tokens.copy_(self._host, non_blocking=True)
        self._graph.replay()
        return int(self._choice.item())

    def logits(self) -> Array:
        return np.asarray(self._logits.float().cpu())


def reference_logits(config: Config, weights: Mapping[str, Any], tokens: Array) -> list[Array]:
    """After all but the last token, and after all, with no cache between the two."""
    model = Llama(config, weights, len(tokens), int4=False)
    return [model(upload(some).long(), 0).cpu().numpy() for some in (tokens[:-1], tokens)]


def measure_bandwidth(copies: int = 50) -> float:
    """Bytes a second that large copies read and write."""
    source, destination = torch.zeros(2, 1 << 28, device=DEVICE)
    for _ in range(2):
        start = time.perf_counter()
        for _ in range(copies):
            destination.copy_(source)
        torch.cuda.synchronize()
    return float(2 * copies * source.nbytes / (time.perf_counter() - start))
