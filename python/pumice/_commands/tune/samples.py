"""The layers that `pumice tune --fit` times when it is given no model."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pumice import graph
from pumice.graph import Graph, Tensor

# Rows, columns and depth: from decoding one token to a large batch.
_PRODUCTS = [
    (1, 4096, 4096),
    (1, 1536, 576),
    (8, 2048, 2048),
    (128, 768, 3072),
    (128, 2304, 768),
    (512, 4096, 4096),
    (3136, 256, 64),
    (4096, 3072, 768),
]
_QUANTIZED_PRODUCTS = [(1, 4096, 4096), (1, 8192, 2048), (16, 4096, 4096), (512, 2048, 2048)]
# Batch, channels, the image's side, and the window's.
_CONVOLUTIONS = [(1, 64, 56, 3), (1, 512, 7, 3), (32, 128, 28, 3), (32, 256, 14, 1)]
# Heads, queries, keys and depth.
_ATTENTION = [(12, 128, 128, 64), (16, 2048, 2048, 64), (32, 512, 512, 128), (32, 1, 2048, 128)]


def build_samples() -> Graph:
    """A model with an entry point for each layer. Tuning invents weights, so these are zeros."""
    model = Graph()

    def add(name: str, layer: Callable[..., Tensor], dtype: str, *shapes: tuple[int, ...]) -> None:
        inputs = [model.input(f"x{index}", shape, dtype) for index, shape in enumerate(shapes)]
        model.entry(name, inputs, {"y": layer(*inputs)})

    for dtype in ("float16", "float32"):
        for m, n, k in _PRODUCTS:
            name = f"product {m}x{n}x{k} {dtype}"
            weight = model.weight(name, np.zeros((n, k), dtype))
            add(name, partial(graph.linear, weight=weight), dtype, (m, k))
        for batch, channels, side, taps in _CONVOLUTIONS:
            name = f"convolution {batch}x{channels}x{side} {dtype}"
            weight = model.weight(name, np.zeros((channels, channels, taps, taps), dtype))
            add(name, partial(_convolve, weight=weight), dtype, (batch, side, side, channels))
    for m, n, k in _QUANTIZED_PRODUCTS:
        name = f"quantized product {m}x{n}x{k}"
        codes = graph.Quantized(np.zeros((n, k // 2), "uint8"), np.ones((k // 32, n), "float16"), k)
        add(name, partial(graph.linear, weight=model.weight(name, codes)), "float16", (m, k))
    for heads, queries, keys, depth in _ATTENTION:
        shapes = [(1, heads, count, depth) for count in (queries, keys, keys)]
        add(f"attention {heads}x{queries}x{keys}", graph.attention, "float16", *shapes)
    return model


def _convolve(x: Tensor, weight: Tensor) -> Tensor:
    """With channels last, as they are inside a network."""
    y = graph.conv(x.transpose(0, 3, 1, 2), weight, padding=int(weight.shape[-1] != 1))
    return y.transpose(0, 2, 3, 1)
