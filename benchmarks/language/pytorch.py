"""Llama in PyTorch, on 4-bit weights: an f32 reference, and the int4 kernels under graph replay."""

import functools
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import llama
from cases import LanguageModel
from job import Job, Measurement
from language.base import LanguageRunner, make_tokens, make_weights
from llama import Array, Config
from peers.pytorch import bind_int4, load_torch
from pumice import graph as g
from pumice._support.files import replacing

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


def measure_bandwidth(copies: int = 50) -> float:
    """Bytes a second that large copies read and write."""
    source, destination = torch.zeros(2, 1 << 28, device=DEVICE)
    for _ in range(2):
        start = time.perf_counter()
        for _ in range(copies):
            destination.copy_(source)
        torch.cuda.synchronize()
    return float(2 * copies * source.nbytes / (time.perf_counter() - start))


class PyTorch(LanguageRunner):
    """The step as a CUDA graph, with tokens from the host and its choice back to the host."""

    # Its kernels take bf16, and every layer adds to the error.
    tolerance = 1e-1

    def measure(self) -> dict[str, Measurement]:
        load_torch()
        config, context = self.work.config, self.work.context
        model = Llama(config, self.weights, context + 1, int4=True)
        model(upload(self.prompt).long(), 0)
        host = torch.from_numpy(self.tokens).long().pin_memory()
        tokens = host.to(DEVICE)
        # Libraries allocate on first use, which cannot be captured.
        model(tokens, self.position).argmax()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            logits = model(tokens, self.position)
            choice = logits.argmax()

        def step() -> Any:
            tokens.copy_(host, non_blocking=True)
            graph.replay()
            return choice.item()

        _, host_us = self.time_on_host(step)
        details: dict[str, Any] = {"version": str(torch.__version__)}
        details["tokens_per_second"] = len(host) / host_us * 1e6
        if self.work.entry == "decode":
            read = sum(x.nbytes for x in self.weights.values() if isinstance(x, g.Quantized))
            read += sum(cache.nbytes for _, _, cache, *_ in model.layers)
            details["bandwidth_limit"] = measure_bandwidth() / read
        return {"graph": Measurement(logits.float().cpu().numpy(), None, host_us, details)}


class Source:
    def __init__(self, job: Job[LanguageModel]) -> None:
        self.job = job

    def write_reference(self) -> None:
        """In f32, from all the tokens at once, so that it does not rely on a cache."""
        work = self.job.case.work
        model = Llama(work.config, make_weights(work.config), work.context + 1, int4=False)
        with replacing(self.job.reference) as draft:
            np.save(draft, model(upload(make_tokens(work)).long(), 0).cpu().numpy())
