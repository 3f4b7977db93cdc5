"""Layers that read an image at places which the data chooses."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from pumice._errors import ModelError
from pumice._ir import control, indexing, layers, resampling, sizes, views
from pumice._ir import elementwise as ew
from pumice._ir.layers import Window
from pumice._ir.sizes import Size
from pumice._ir.text import I32
from pumice._ir.values import Constant, Value

# The most samples along each axis of a bin. Only a region far larger than any image needs more.
_MAX_SAMPLES = 1 << 12


def deformable_conv(
    x: Value,
    weights: Value,
    offsets: Value,
    mask: Value | None,
    bias: Value | None,
    window: Window,
    groups: int,
    offset_groups: int,
) -> Value:
    """A convolution whose taps are moved by `offsets`, `[N, offset_groups * taps * axes, ...]`."""
    batch, channels = x.shape[:2]
    axes, taps, counts = x.rank - 2, math.prod(window.shape), window.count_positions(x)
    fits = offset_groups > 0 and sizes.remainder(channels, offset_groups) == 0
    if not fits or offsets.shape != (batch, offset_groups * taps * axes, *counts):
        raise ModelError(f"the offsets {offsets} do not fit {x}")
    if mask and mask.shape != (batch, offset_groups * taps, *counts):
        raise ModelError(f"the mask {mask} does not fit {x}")

    # Each group of channels with offsets of its own counts as an image.
    images, rank = batch * offset_groups, 1 + 2 * axes
    moves = views.reshape(ew.widen(offsets), [images, *window.shape, axes, *counts])
    coordinates = []
    for axis, move in enumerate(views.unstack(moves, 1 + axes)):
        tap = indexing.positions(window.shape[axis], 1 + axis, rank) * window.dilations[axis]
        start = indexing.positions(counts[axis], 1 + axes + axis, rank) * window.strides[axis]
        usual = ew.cast(start + tap - window.low[axis], move.dtype)
        coordinates.append(views.merge_axes(usual + move, 1, rank))
    data = views.reshape(ew.widen(x), [images, channels // offset_groups, *x.shape[2:]])
    read = resampling.sample(data, coordinates, resampling.Filter(), "zeros")
    if mask:
        read = read * views.reshape(ew.widen(mask), [images, 1, read.shape[2]])

    columns = views.reshape(ew.cast(read, x.dtype), [batch, channels * taps, sizes.product(counts)])
    filters = views.add_axis(views.merge_axes(weights, 1, weights.rank), 2)
    y = layers.conv(columns, filters, bias, Window([1], [1], [1], [0], [0]), groups=groups)
    return views.split_axis(y, 2, counts)


@dataclass(frozen=True)
class _Side:
    """One axis of the regions. Tensors broadcast to `[regions, rows, columns, samples]`."""

    length: Size
    starts: Value
    """Of each bin."""
    extent: Value
    """Of a bin."""
    count: Value
    """Of samples across a bin."""

    def find_neighbours(self, sample: Value) -> list[tuple[Value, Value]]:
        """The indices and weights of the two elements around a sample."""
        dtype = self.extent.dtype
        step = self.extent / ew.cast(ew.maximum(self.count, 1), dtype)
        place = self.starts + (ew.cast(sample, dtype) + 0.5) * step
        end = indexing.size(self.length, dtype)
        counts = ew.greater_equal(place, -1) & ew.less_equal(place, end)
        place = ew.select(counts, ew.clamp(place, 0, end - 1), 0)
        low = ew.cast(place, I32)
        high = ew.minimum(low + 1, indexing.size(self.length - 1))
        rest = place - ew.cast(low, dtype)
        return [(low, ew.select(counts, 1 - rest, 0)), (high, rest)]


def roi_align(
    x: Value,
    boxes: Value,
    images: Value,
    shape: Sequence[int],
    scale: float,
    samples: int,
    aligned: bool,
    *,
    use_max: bool = False,
) -> Value:
    """Pools `[R, 4]` boxes (left, top, right, bottom) of these `images` of `x` to `[R, C, *shape]`.

    A bin has `samples` squared samples or, if that is 0, about one for each element that it covers.
    """
    if x.rank != 4 or images.rank != 1 or boxes.shape != (images.shape[0], 4) or min(shape) < 1:
        raise ModelError(f"the boxes {boxes} do not fit {x}")
    scaled = ew.widen(boxes) * scale - 0.5 * aligned
    left, top, right, bottom = (views.along(edge, 0, 4) for edge in views.unstack(scaled, 1))
    sides = []
    for axis, (start, end) in enumerate([(top, bottom), (left, right)]):
        span = end - start
        extent = (span if aligned else ew.maximum(span, 1)) / shape[axis]
        bins = indexing.positions(shape[axis], 1 + axis, 4, extent.dtype) * extent
        covered = ew.cast(ew.ceil(ew.clamp(extent, 0, _MAX_SAMPLES)), I32)
        count = Constant(samples, I32) if samples > 0 else ew.clamp(covered, 0, _MAX_SAMPLES)
        sides.append(_Side(x.shape[2 + axis], start + bins, extent, count))
    down, across = sides
    total = down.count * across.count
    pixels = views.merge_axes(views.move_axis(ew.widen(x), 1, 3), 0, 3)
    first_row = ew.cast(views.along(images, 0, 4), I32) * indexing.size(down.length)
    kind, combine = ("max", ew.maximum) if use_max else ("sum", ew.add)

    def read(sample: Value) -> Value:
        """One sample of every bin, channels last. ONNX's maximum is over the weighted corners."""
        width = ew.maximum(across.count, 1)
        terms = []
        for row, row_weight in down.find_neighbours(sample / width):
            for column, weight in across.find_neighbours(ew.remainder(sample, width)):
                line = (first_row + row) * indexing.size(across.length)
                weights = views.add_axis(row_weight * weight, 4)
                terms.append(indexing.take(pixels, line + column, 0) * weights)
        return functools.reduce(combine, terms)

    def add_sample(carried: list[Value]) -> list[Value]:
        sample, pooled = carried
        more = ew.select(ew.equal(sample, 0), value := read(sample), combine(pooled, value))
        return [
            sample + 1,
            ew.select(views.add_axis(ew.less(sample, total), 4), more, pooled),
        ]

    if samples > 0:
        y = layers.reduce(kind, read(indexing.positions(samples**2, 3, 4)), [3], keep_axes=True)
    else:
        most = layers.reduce("max", total, range(4))
        zeros = control.zeros((images.shape[0], *shape, 1, x.shape[1]), pixels)
        _, y = control.repeat_while(
            lambda carried: ew.less(carried[0], most), add_sample, [Constant(0, I32), zeros]
        )
    if not use_max:
        y = y / views.add_axis(ew.cast(ew.maximum(total, 1), y.dtype), total.rank)
    return ew.cast(views.move_axis(views.split_axis(y, 3, []), 3, 1), x.dtype)
