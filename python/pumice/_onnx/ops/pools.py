"""Pooling."""

import functools
import math

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import functions, indexing, layers, pooling, sizes, text, views
from pumice._ir.layers import Window
from pumice._ir.sizes import describe
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.ops.windows import SLIDING, SPATIAL, read_auto_pad, read_plain_window, read_window
from pumice._onnx.registry import operator


@operator("MaxPool", *SLIDING, "ceil_mode", "storage_order", limits=SPATIAL)
def max_pool(node: Node) -> list[Value]:
    x = node.inputs[0]
    window = _round_up(node, read_window(node, x, node.attribute("kernel_shape")))
    peaks = pooling.max_pool(x, window)
    if not any(node.outputs[1:]):
        return [peaks]
    order = [0, 1, *range(2, x.rank)[:: -1 if node.choice("storage_order", [0, 1]) else 1]]
    numbers = indexing.positions(sizes.product(x.shape), dtype=text.I64)
    numbers = views.transpose(views.reshape(numbers, [x.shape[axis] for axis in order]), order)
    return [peaks, pooling.at_peaks(x, window, numbers)]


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
    x, indices = (views.along(part, 0, 1) for part in (x, indices))
    return views.reshape(pooling.unpool(x, indices, sizes.product(shape)), shape)


@operator(
    "AveragePool",
    *SLIDING,
    "ceil_mode",
    "count_include_pad",
    limits=f"{SPATIAL} Not dilations, ceil_mode and count_include_pad at once.",
)
def average_pool(node: Node) -> Value:
    return average(node, node.inputs[0])


def average(node: Node, x: Value) -> Value:
    window = read_window(node, x, node.attribute("kernel_shape"))
    rounded, count_padding = _round_up(node, window), bool(node.attribute("count_include_pad"))
    if count_padding and rounded != window and max(window.dilations) > 1:
        raise UnsupportedError(
            "dilations, ceil_mode and count_include_pad cannot go together: ONNX's reference "
            "and ONNX Runtime disagree on what the last window counts"
        )
    return pooling.average_pool(x, window, rounded, count_padding=count_padding)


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
    rounds = node.attribute("ceil_mode") and not read_auto_pad(node).startswith("SAME")
    return pooling.round_up(window) if rounds else window
