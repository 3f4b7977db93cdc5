"""Pooling."""

import dataclasses
import functools
import math

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import functions, indexing, layers, ordering, sizes, text, views
from pumice._ir.layers import Window
from pumice._ir.sizes import describe
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node
from pumice._onnx.ops.windows import SLIDING, SPATIAL, read_auto_pad, read_plain_window, read_window
from pumice._onnx.registry import operator


@operator("MaxPool", *SLIDING, "ceil_mode", "storage_order", limits=SPATIAL)
def max_pool(node: Node) -> list[Value]:
    x = node.inputs[0]
    window = _round_up(node, read_window(node, x, node.attribute("kernel_shape")))
    floats = x if text.is_float(x.dtype) else ew.cast(x, text.F32)
    peaks = ew.cast(layers.pool("max", floats, window), x.dtype)
    if not any(node.outputs[1:]):
        return [peaks]
    order = [0, 1, *range(2, x.rank)[:: -1 if node.choice("storage_order", [0, 1]) else 1]]
    numbers = indexing.positions(sizes.product(x.shape), dtype=text.I64)
    numbers = views.transpose(views.reshape(numbers, [x.shape[axis] for axis in order]), order)
    winners = ordering.argmax(_taps(x, window), x.rank, keep_axis=True)
    return [
        peaks,
        views.reshape(indexing.gather(_taps(numbers, window), winners, x.rank), peaks.shape),
    ]


def _taps(x: Value, window: Window) -> Value:
    """Each window along a new last axis. The nearest tap inside stands in for padding."""
    rank, counts = x.rank, window.count_positions(x)
    for i in reversed(range(rank - 2)):
        step, last = window.dilations[i], indexing.size(x.shape[i + 2] - 1)
        starts = ew.subtract(
            ew.multiply(indexing.positions(counts[i], 0, 2), window.strides[i]), window.low[i]
        )
        indices = ew.add(starts, ew.multiply(indexing.positions(window.shape[i], 1, 2), step))
        lowest = ew.modulo(starts, step)
        highest = ew.subtract(last, ew.modulo(ew.subtract(last, starts), step))
        x = indexing.take(x, ew.clamp(indices, lowest, highest), i + 2)
    moved = views.transpose(x, [0, 1, *range(2, x.rank, 2), *range(3, x.rank, 2)])
    return views.merge_axes(moved, rank, x.rank)


@operator("MaxUnpool", "kernel_shape", "pads", "strides", limits=SPATIAL)
def max_unpool(node: Node) -> Value:
    x, indices = node.inputs[:2]
    window = read_plain_window(node, x, node.attribute("kernel_shape"))
    axes = zip(x.shape[2:], window.strides, window.shape, window.low, window.high, strict=True)
    natural = [*x.shape[:2], *((n - 1) * s + k - low - high for n, s, k, low, high in axes)]
    shape = node.sizes("output_shape") or natural
    if indices.shape != x.shape or len(shape) != x.rank:
        raise ModelError(
            f"the indices {describe(indices.shape)} and the result {describe(shape)} "
            f"do not fit {describe(x.shape)}"
        )
    zeros = views.broadcast(Constant(0, x.dtype), (sizes.product(shape),))
    placed = indexing.scatter(zeros, views.along(indices, 0, 1), views.along(x, 0, 1), 0)
    return views.reshape(placed, shape)


@operator(
    "AveragePool",
    *SLIDING,
    "ceil_mode",
    "count_include_pad",
    limits=f"{SPATIAL} Not dilations, ceil_mode and count_include_pad at once.",
)
def average_pool(node: Node) -> Value:
    x = node.inputs[0]
    window = read_window(node, x, node.attribute("kernel_shape"))
    rounded = _round_up(node, window)
    count_padding = bool(node.attribute("count_include_pad"))
    if not count_padding or rounded == window:
        return layers.pool("average", x, rounded, count_padding=count_padding)
    if max(window.dilations) > 1:
        raise UnsupportedError(
            "dilations, ceil_mode and count_include_pad cannot go together: ONNX's reference "
            "and ONNX Runtime disagree on what the last window counts"
        )
    # The model's padding counts, but not what ceil_mode adds: make the first part of the input.
    high = list(map(min, window.high, rounded.high))
    extra = [total - own for total, own in zip(rounded.high, high, strict=True)]
    x = views.pad(x, [0, 0, *window.low], [0, 0, *high])
    return layers.pool("average", x, dataclasses.replace(window, low=[0] * len(high), high=extra))


@operator("GlobalAveragePool")
def global_average_pool(node: Node) -> Value:
    x = node.inputs[0]
    return layers.reduce("mean", x, range(2, x.rank), keep_axes=True)


@operator("GlobalMaxPool")
def global_max_pool(node: Node) -> Value:
    x = node.inputs[0]
    return layers.reduce("max", x, range(2, x.rank), keep_axes=True)


@operator("LpPool", *SLIDING, "ceil_mode", "p", limits=SPATIAL)
def lp_pool(node: Node) -> Value:
    x = node.inputs[0]
    window = _round_up(node, read_window(node, x, node.attribute("kernel_shape")))

    def add_up(powers: Value) -> Value:
        means = layers.pool("average", powers, window, count_padding=True)
        return ew.multiply(means, math.prod(window.shape))

    return ew.cast(functions.norm(ew.widen(x), node.attribute("p"), add_up), x.dtype)


@operator("GlobalLpPool", "p")
def global_lp_pool(node: Node) -> Value:
    x = node.inputs[0]
    add_up = functools.partial(layers.reduce, "sum", axes=range(2, x.rank), keep_axes=True)
    return ew.cast(functions.norm(ew.widen(x), node.attribute("p"), add_up), x.dtype)


def _round_up(node: Node, window: Window) -> Window:
    """Spells ceil_mode as padding, short of a window that would start beyond the input."""
    if not node.attribute("ceil_mode") or read_auto_pad(node) != "NOTSET":
        return window
    axes = zip(window.high, window.strides, window.extents, strict=True)
    high = [min(pad + stride - 1, extent - 1) for pad, stride, extent in axes]
    return dataclasses.replace(window, high=high)
