"""Convolution and pooling."""

import dataclasses
from collections.abc import Sequence

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import layers, sizes, text, views
from pumice._ir.layers import Window
from pumice._ir.sizes import Size, describe
from pumice._ir.values import Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import operator

_SLIDING = ("auto_pad", "dilations", "kernel_shape", "pads", "strides")
_SPATIAL = "One to three spatial axes."


@operator("Conv", *_SLIDING, "group", limits=_SPATIAL)
def conv(node: Node) -> Value:
    x, weights = node.inputs[:2]
    kernel = [static(size, "the kernel's size") for size in weights.shape[2:]]
    if weights.rank != x.rank or node.attribute("kernel_shape", kernel) != kernel:
        raise ModelError(
            f"the weights {describe(weights.shape)} do not fit the input {describe(x.shape)} "
            "and kernel_shape"
        )
    window = _read_window(node, x, kernel)
    return layers.conv(x, weights, node.optional("B"), window, groups=node.attribute("group"))


# storage_order concerns only the indices.
@operator("MaxPool", *_SLIDING, "ceil_mode", "storage_order", limits=f"{_SPATIAL} No indices.")
def max_pool(node: Node) -> Value:
    x = node.inputs[0]
    window = _round_up(node, _read_window(node, x, node.attribute("kernel_shape")))
    floats = x if text.is_float(x.dtype) else ew.cast(x, text.F32)
    return ew.cast(layers.pool("max", floats, window), x.dtype)


@operator("AveragePool", *_SLIDING, "ceil_mode", "count_include_pad", limits=_SPATIAL)
def average_pool(node: Node) -> Value:
    x = node.inputs[0]
    window = _read_window(node, x, node.attribute("kernel_shape"))
    rounded = _round_up(node, window)
    count_padding = bool(node.attribute("count_include_pad"))
    if not count_padding or rounded == window:
        return layers.pool("average", x, rounded, count_padding=count_padding)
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


def _read_window(node: Node, x: Value, kernel: Sequence[int]) -> Window:
    count = x.rank - 2
    if not 1 <= count <= 3:
        kind = UnsupportedError if count > 3 else ModelError
        raise kind(f"expected an input of 3 to 5 axes, found {describe(x.shape)}")

    def check(name: str, items: Sequence[int], length: int, least: int) -> Sequence[int]:
        if len(items) != length or not all(least <= item < 2**31 for item in items):
            raise ModelError(
                f"{name}: expected {length} values from {least} to 2^31 - 1, found {list(items)}"
            )
        return items

    pads = check("pads", node.attribute("pads") or [0] * 2 * count, 2 * count, 0)
    window = Window(
        check("kernel_shape", kernel, count, 1),
        check("strides", node.attribute("strides") or [1] * count, count, 1),
        check("dilations", node.attribute("dilations") or [1] * count, count, 1),
        pads[:count],
        pads[count:],
    )
    mode = _read_auto_pad(node)
    if mode != "NOTSET" and any(pads):
        raise ModelError(f"auto_pad = {mode} cannot go with pads")
    if not mode.startswith("SAME"):
        return window
    totals = list(map(_same_padding, x.shape[2:], window.extents, window.strides))
    lesser, greater = [n // 2 for n in totals], [n - n // 2 for n in totals]
    low, high = (lesser, greater) if mode == "SAME_UPPER" else (greater, lesser)
    return dataclasses.replace(window, low=low, high=high)


def _read_auto_pad(node: Node) -> str:
    # Some exporters write an empty string for NOTSET.
    mode: str = node.choice("auto_pad", ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""])
    return mode or "NOTSET"


def _same_padding(size: Size, extent: int, stride: int) -> int:
    """What gives ceil(size / stride) positions."""
    left_over = sizes.remainder(size, stride) if extent > 1 else 0
    if left_over is None:
        raise UnsupportedError(
            f"SAME padding at stride {stride} varies with the size {size}; give --dim a step"
        )
    return max(extent - (left_over or stride), 0)


def _round_up(node: Node, window: Window) -> Window:
    """Spells ceil_mode as padding, short of a window that would start beyond the input."""
    if not node.attribute("ceil_mode") or _read_auto_pad(node) != "NOTSET":
        return window
    axes = zip(window.high, window.strides, window.extents, strict=True)
    high = [min(pad + stride - 1, extent - 1) for pad, stride, extent in axes]
    return dataclasses.replace(window, high=high)
