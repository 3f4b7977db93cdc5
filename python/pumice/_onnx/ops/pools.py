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

_POOLING = (*SLIDING, "ceil_mode")


@operator("MaxPool", *_POOLING, "storage_order", limits=SPATIAL)
def max_pool(node: Node, x: Value) -> list[Value]:
    _, window = _read_windows(node, x)
    peaks = pooling.max_pool(x, window)
    if not any(node.outputs[1:]):
        return [peaks]
    order = [0, 1, *range(2, x.rank)[:: -1 if node.choice("storage_order", [0, 1]) else 1]]
    numbers = indexing.positions(sizes.product(x.shape), dtype=text.I64)
    numbers = views.transpose(views.reshape(numbers, [x.shape[axis] for axis in order]), order)
    return [peaks, pooling.at_peaks(x, window, numbers)]


@operator("MaxUnpool", "kernel_shape", "pads", "strides", limits=SPATIAL)
def max_unpool(node: Node, x: Value, indices: Value) -> Value:
    window = read_plain_window(node, x, node.attribute("kernel_shape"))
    axes = zip(x.shape[2:], window.strides, window.shape, window.low, window.high, strict=True)
    natural = [*x.shape[:2], *((n - 1) * s + k - low - high for n, s, k, low, high in axes)]
    shape = node.sizes("output_shape") or natural
    if indices.shape != x.shape or len(shape) != x.rank:
        raise ModelError(f"the indices {indices} and the result {describe(shape)} do not fit {x}")
    x, indices = views.flatten(x), views.flatten(indices)
    return views.reshape(pooling.unpool(x, indices, sizes.product(shape)), shape)


@operator(
    "AveragePool",
    *_POOLING,
    "count_include_pad",
    limits=f"{SPATIAL} Not dilations, ceil_mode and count_include_pad at once.",
)
def average(node: Node, x: Value) -> Value:
    window, rounded = _read_windows(node, x)
    count_padding = bool(node.attribute("count_include_pad"))
    if count_padding and rounded != window and max(window.dilations) > 1:
        raise UnsupportedError(
            "dilations, ceil_mode and count_include_pad cannot go together: ONNX's reference "
            "and ONNX Runtime disagree on what the last window counts"
        )
    return pooling.average_pool(x, window, rounded, count_padding=count_padding)


def pool_globally(kind: str, x: Value) -> Value:
    return layers.reduce(kind, x, range(2, x.rank), keep_axes=True)


operator("GlobalAveragePool")(functools.partial(pool_globally, "mean"))
operator("GlobalMaxPool")(functools.partial(pool_globally, "max"))


@operator("LpPool", *_POOLING, limits=SPATIAL)
def lp_pool(node: Node, x: Value, *, p: int) -> Value:
    _, window = _read_windows(node, x)

    def add_up(powers: Value) -> Value:
        return layers.pool("average", powers, window, count_padding=True) * math.prod(window.shape)

    return ew.cast(functions.norm(ew.widen(x), p, add_up), x.dtype)


@operator("GlobalLpPool")
def global_lp_pool(x: Value, *, p: int) -> Value:
    return ew.cast(functions.norm(ew.widen(x), p, functools.partial(pool_globally, "sum")), x.dtype)


def _read_windows(node: Node, x: Value) -> tuple[Window, Window]:
    """The node's window, without and with the padding that ceil_mode adds."""
    window = read_window(node, x, node.attribute("kernel_shape"))
    rounds = node.attribute("ceil_mode") and not read_auto_pad(node).startswith("SAME")
    return window, pooling.round_up(window) if rounds else window
