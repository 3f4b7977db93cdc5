"""Transposed convolution in its sub-pixel form, which multiplies by no inserted zeros.

Outputs whose positions are equal modulo the stride use the same taps. So one plain convolution
computes each such phase as channels of its own, and a depth-to-space interleaves them.
"""

import math
from collections.abc import Sequence

from pumice._errors import ModelError
from pumice._ir import indexing, layers, sizes, views
from pumice._ir.layers import Window
from pumice._ir.values import Value


def transposed_conv(
    x: Value, weights: Value, bias: Value | None, window: Window, *, groups: int = 1
) -> Value:
    """`weights` are `[Cin, Cout/groups, ...]`. Padding crops the result; negative extends it."""
    channels, filters = weights.shape[:2]
    layers.check_filters(x, weights, bias, groups, channels, groups * filters)
    taps, dilations, lows, highs, crops = [], [], [], [], {}
    axes = zip(
        window.extents, window.strides, window.dilations, window.low, window.high, strict=True
    )
    for axis, (extent, stride, dilation, low, high) in enumerate(axes, start=2):
        length = stride * (x.shape[axis] - 1) + extent - low - high
        if sizes.bounds(length)[0] < 1:
            raise ModelError(f"the padding leaves nothing of axis {axis} of {x}")
        reach = (extent - 1) // stride
        taps.append(reach + 1 if stride > 1 else window.shape[axis - 2])
        dilations.append(1 if stride > 1 else dilation)
        skipped = min(low // stride, reach)
        lows.append(reach - skipped)
        highs.append(max((extent - 1 - high) // stride, 0))
        crops[axis] = (low - skipped * stride, 1, length)

    if bias:
        copies = (groups, math.prod(window.strides), filters)
        bias = views.flatten(views.broadcast(views.reshape(bias, [groups, 1, filters]), copies))
    plain = Window(taps, [1] * len(taps), dilations, lows, highs)
    phases = layers.conv(x, _split_phases(weights, window, groups), bias, plain, groups=groups)
    return views.slice_axes(_interleave(phases, window.strides, groups), crops)


def _split_phases(weights: Value, window: Window, groups: int) -> Value:
    """`[groups * phases * Cout/groups, Cin/groups, ...]`, with the taps reversed."""
    count = len(window.strides)
    for i in reversed(range(count)):
        axis, stride = 2 + i, window.strides[i]
        if stride > 1 and window.dilations[i] > 1:
            taps, gap = views.add_axis(weights, axis + 1), window.dilations[i] - 1
            spaced = views.merge_axes(views.pad_axis(taps, axis + 1, 0, gap), axis, axis + 2)
            weights = indexing.truncate(spaced, axis, window.extents[i])
        weights = indexing.flip(views.to_blocks(weights, axis, stride), axis)
    weights = views.split_axis(weights, 0, [groups, weights.shape[0] // groups])
    order = [0, *range(4, weights.rank, 2), 2, 1, *range(3, weights.rank, 2)]
    return views.merge_axes(views.transpose(weights, order), 0, count + 2)


def _interleave(phases: Value, strides: Sequence[int], groups: int) -> Value:
    count = len(strides)
    batch, channels, *image = phases.shape
    filters = channels // (groups * math.prod(strides))
    split = views.split_axis(phases, 1, [groups, *strides, filters])
    pairs = [axis for i in range(count) for axis in (count + 3 + i, 2 + i)]
    image = [size * stride for size, stride in zip(image, strides, strict=True)]
    moved = views.transpose(split, [0, 1, count + 2, *pairs])
    return views.reshape(moved, [batch, groups * filters, *image])
