"""The logits after a file's prompt, in PyTorch and f32. It holds one matrix at a time."""

import math
import shutil
from typing import Any

import gguf
import numpy as np
import torch
from torch.nn import functional

from cases import Generation, GgufModel
from generation import files
from job import Job
from pumice._support.files import replacing

type Tensor = Any

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Model:
    def __init__(self, model: GgufModel) -> None:
        self.model, self.shapes = model, files.list_shapes(model)
        pieces, order = files.make_pieces(model.encoding)
        values = gguf.dequantize(pieces, gguf.GGMLQuantizationType[model.encoding])
        self.run = torch.from_numpy(values).to(DEVICE)[torch.from_numpy(order).to(DEVICE)]

    def weight(self, name: str) -> Tensor:
        shape = self.shapes[name]
        if (floats := files.make_floats(name, shape)) is not None:
            return torch.from_numpy(floats).to(DEVICE)
        places = torch.arange(math.prod(shape) // files.PIECE, device=DEVICE)
        return self.run[(places + files.find_start(name)) % len(self.run)].view(shape)

    def __call__(self, tokens: list[int]) -> Tensor:
        x = self.weight("token_embd")[tokens]
        for layer in (f"blk.{index}" for index in range(self.model.layers)):
            x = x + self.attend(self.norm(x, f"{layer}.attn_norm"), layer)
            x = x + self.feed_forward(self.norm(x, f"{layer}.ffn_norm"), layer)
        return self.weight("output") @ self.norm(x[-1], "output_norm")

    def norm(self, x: Tensor, name: str) -> Tensor:
        return functional.rms_norm(x, x.shape[-1:], self.weight(name), files.EPSILON)

    def attend(self, x: Tensor, layer: str) -> Tensor:
        heads = (x @ self.weight(f"{layer}.attn_{part}").T for part in "qkv")
        q, k, v = (y.view(len(x), -1, self.model.depth).transpose(0, 1) for y in heads)
        if self.model.experts:
            q, k = self.norm(q, f"{layer}.attn_q_norm"), self.norm(k, f"{layer}.attn_k_norm")
        y = functional.scaled_dot_product_attention(
            self.rotate(q), self.rotate(k), v, is_causal=True, enable_gqa=True
        )
        return y.transpose(0, 1).flatten(1) @ self.weight(f"{layer}.attn_output").T

    def rotate(self, x: Tensor) -> Tensor:
        """A Llama's pairs are neighbours, and Qwen's are half a head apart."""
        _, count, depth = x.shape
        frequencies = files.ROPE_THETA ** -(torch.arange(0, depth, 2, device=DEVICE) / depth)
        angles = torch.arange(count, device=DEVICE)[:, None] * frequencies
        a, b = x.chunk(2, -1) if self.model.experts else (x[..., ::2], x[..., 1::2])
        return torch.cat(
            [a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()], -1
        )

    def feed_forward(self, x: Tensor, layer: str) -> Tensor:
        """Every expert sees every token, and most get no share."""
        suffix = "_exps" if self.model.experts else ""
        gate, up, down = (
            self.weight(f"{layer}.ffn_{x}{suffix}").mT for x in ("gate", "up", "down")
        )
        y = (functional.silu(x @ gate) * (x @ up)) @ down
        if not self.model.experts:
            return y
        votes = x @ self.weight(f"{layer}.ffn_gate_inp").T
        best = votes.topk(self.model.chosen)
        shares = torch.zeros_like(votes).scatter(1, best.indices, best.values.softmax(-1))
        return (y * shares.T[..., None]).sum(0)


class Source:
    def __init__(self, job: Job[Generation]) -> None:
        self.job = job

    def write_reference(self) -> None:
        """The cases on one file share it."""
        model = self.job.case.work.model
        shared = files.name_file(self.job).with_suffix(".npy")
        with files.turn_to_make(shared) as is_missing:
            if is_missing:
                with replacing(shared) as draft:
                    logits = Model(model)(files.make_prompt(model, files.CHECKED_TOKENS))
                    np.save(draft, logits.cpu().numpy())
        shutil.copyfile(shared, self.job.reference)
