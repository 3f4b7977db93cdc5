"""Convolutions, and the attributes of every sliding window."""

import dataclasses
import math
from collections.abc import Sequence

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, sizes, text, views
from pumice._ir.layers import Window
from pumice._ir.sizes import Size
from pumice._ir.transposed_conv import transposed_conv
from pumice._ir.values import Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import operator

SLIDING = ("auto_pad", "dilations", "kernel_shape", "pads", "strides")
SPATIAL = "One to three spatial axes."


@operator("Conv", *SLIDING, limits=SPATIAL)
def conv(node: Node, x: Value, weights: Value, bias: Value | None, *, group: int) -> Value:
    window = read_window(node, x, read_kernel(node, x, weights))
    return layers.conv(x, weights, bias, window, groups=group)


@operator("ConvTranspose", *SLIDING, "output_padding", "output_shape", limits=SPATIAL)
def conv_transpose(
    node: Node, x: Value, weights: Value, bias: Value | None, *, group: int
) -> Value:
    window = read_plain_window(node, x, read_kernel(node, x, weights))
    extra = _read_per_axis(node, "output_padding", x.rank - 2, 0)
    mode, wanted = read_auto_pad(node), node.attribute("output_shape")
    if wanted and len(wanted) not in (x.rank - 2, x.rank):
        raise ModelError(f"output_shape {wanted} does not fit {x}")
    low, high = list(window.low), list(window.high)
    for i, (size, stride) in enumerate(zip(x.shape[2:], window.strides, strict=True)):
        if wanted or mode.startswith("SAME"):
            length = wanted[i + 2 - x.rank] if wanted else size * stride
            uncut = stride * (size - 1) + window.extents[i] + extra[i]
            total = static(uncut - length, "the padding")
            # What the taps do not reach is added at the end.
            low[i] = _first_half(max(total, 0), mode)
            high[i] = total - low[i]
        high[i] -= extra[i]
    window = dataclasses.replace(window, low=low, high=high)
    return transposed_conv(x, weights, bias, window, groups=group)


@operator("Col2Im", "dilations", "pads", "strides", limits=f"{SPATIAL} Floats.")
def columns_to_image(node: Node, x: Value) -> Value:
    image, block = node.sizes("image_shape") or [], node.integers("block_shape") or []
    if x.rank != 3 or not text.is_float(x.dtype):
        raise UnsupportedError(f"expected floats of 3 axes, found {x.dtype} {x}")
    target = views.full((1, 1, *image), 0, x.dtype)
    window = read_plain_window(node, target, block)
    taps, counts = math.prod(block), window.count_positions(target)
    channels = x.shape[1] // taps
    # Each tap is a channel, and a kernel that is 1 at that tap puts it in its place.
    ones = ew.equal(indexing.positions(taps, 0, 2), indexing.positions(taps, 1, 2))
    kernels = views.reshape(ew.cast(ones, x.dtype), [taps, 1, *block])
    columns = views.reshape(x, [x.shape[0] * channels, taps, *counts])
    # The last window may stop short of the image's end.
    high = [pad - stride + 1 for pad, stride in zip(window.high, window.strides, strict=True)]
    y = transposed_conv(columns, kernels, None, dataclasses.replace(window, high=high))
    for axis, size in enumerate(image, start=2):
        y = indexing.truncate(y, axis, size)
    return views.reshape(y, [x.shape[0], channels, *image])


def read_kernel(node: Node, x: Value, weights: Value) -> list[int]:
    kernel = [static(size, "the kernel's size") for size in weights.shape[2:]]
    if weights.rank != x.rank or (node.attribute("kernel_shape") or kernel) != kernel:
        raise ModelError(f"the weights {weights} do not fit the input {x} and kernel_shape")
    return kernel


def read_window(node: Node, x: Value, kernel: Sequence[int]) -> Window:
    window, mode = read_plain_window(node, x, kernel), read_auto_pad(node)
    if not mode.startswith("SAME"):
        return window
    totals = list(map(_same_padding, x.shape[2:], window.extents, window.strides))
    low = [_first_half(total, mode) for total in totals]
    return dataclasses.replace(window, low=low, high=[n - _first_half(n, mode) for n in totals])


def read_plain_window(node: Node, x: Value, kernel: Sequence[int]) -> Window:
    """The node's window, without the padding that auto_pad adds."""
    count = x.rank - 2
    if not 1 <= count <= 3:
        kind = UnsupportedError if count > 3 else ModelError
        raise kind(f"expected an input of 3 to 5 axes, found {x}")
    pads = _read_per_axis(node, "pads", 2 * count, 0)
    if (mode := read_auto_pad(node)) != "NOTSET" and any(pads):
        raise ModelError(f"auto_pad = {mode} cannot go with pads")
    return Window(
        _check("kernel_shape", kernel, count, 1),
        _read_per_axis(node, "strides", count, 1),
        _read_per_axis(node, "dilations", count, 1),
        pads[:count],
        pads[count:],
    )


def _read_per_axis(node: Node, name: str, length: int, least: int) -> Sequence[int]:
    return _check(name, node.attribute(name) or [least] * length, length, least)


def _check(name: str, items: Sequence[int], length: int, least: int) -> Sequence[int]:
    if len(items) != length or not all(least <= item < 2**31 for item in items):
        raise ModelError(
            f"{name}: expected {length} values from {least} to 2^31 - 1, found {list(items)}"
        )
    return items


def _first_half(padding: int, mode: str) -> int:
    return padding // 2 if mode == "SAME_UPPER" else padding - padding // 2


def read_auto_pad(node: Node) -> str:
    # Some exporters write an empty string for NOTSET.
    mode: str = node.choice("auto_pad", ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""])
    return mode or "NOTSET"


def _same_padding(size: Size, extent: int, stride: int) -> int:
    """The total padding that gives ceil(size / stride) positions."""
    left_over = sizes.remainder(size, stride) if extent > 1 else 0
    if left_over is None:
        raise UnsupportedError(
            f"SAME padding at stride {stride} varies with the size {size}; give --dim a step"
        )
    return max(extent - (left_over or stride), 0)
