"""Ops that make indices, or read and write at them. Negative indices count from the end."""

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import layers, sizes, text, views
from pumice._ir.sizes import Size
from pumice._ir.text import I32, I64, Attributes, DType
from pumice._ir.values import Constant, Operation, Value


def positions(count: Size, axis: int = 0, rank: int = 1, dtype: DType = I32) -> Value:
    """0 to `count - 1` along one axis of `rank`, ready to broadcast."""
    shape, native = views.resized((1,) * rank, axis, count), I64 if dtype == I64 else I32
    return ew.cast(Operation("pumice.iota", [], shape, native, {"axis": axis}), dtype)


def size(value: Size, dtype: DType = I32) -> Value:
    """A scalar that holds a size, static or not."""
    return ew.cast(Constant(np.array(value, dtype=object), I64), dtype)


def from_start(indices: Value, length: Value) -> Value:
    """Turns the negative indices, which count from the end, into ones that count from the start."""
    return ew.select(ew.less(indices, 0), indices + length, indices)


def gather(data: Value, indices: Value, axis: int) -> Value:
    """NumPy's take_along_axis: the ranks are equal, and the other axes broadcast."""
    if data.rank != indices.rank:
        raise ModelError(f"the indices {indices} do not fit {data}")
    count = indices.shape[axis]
    shape = views.broadcast_shapes([views.resized(data.shape, axis, count), indices.shape])
    data = views.conform(data, views.resized(shape, axis, data.shape[axis]), broadcasts=True)
    operands = [data, as_indices(views.conform(indices, shape, broadcasts=True))]
    return Operation("pumice.gather", operands, shape, data.dtype, {"axis": axis})


def take(data: Value, indices: Value, axis: int) -> Value:
    """NumPy's take: the axes of `indices` stand in place of `axis`."""
    taken = gather(data, views.along(indices, axis, data.rank), axis)
    return views.split_axis(taken, axis, indices.shape)


def window(data: Value, axis: int, start: Size, step: int, count: Size) -> Value:
    """A slice whose start may be known only at run time."""
    if isinstance(start, int) and not _may_overrun(data.shape[axis], start, step, count):
        return views.slice_axes(data, {axis: (start, step, count)})
    offsets = positions(count, axis, data.rank)
    # A lone element's step may not fit an index.
    scaled = offsets if step == 1 or sizes.bounds(count)[1] < 2 else offsets * step
    return gather(data, scaled + size(start), axis)


def _may_overrun(length: Size, start: int, step: int, count: Size) -> bool:
    """Whether only the data can show that a slice stays within its axis."""
    if not sizes.is_measured(length) and not sizes.is_measured(count):
        return False
    return sizes.bounds(length - start - max(step, 0) * (count - 1))[0] < 1


def truncate(data: Value, axis: int, count: Size) -> Value:
    """The first `count` elements along `axis`, even if the bounds cannot prove that they exist."""
    if sizes.bounds(data.shape[axis] - count)[0] >= 0:
        return window(data, axis, 0, 1, count)
    return gather(data, positions(count, axis, data.rank), axis)


def flip(data: Value, axis: int) -> Value:
    return window(data, axis, data.shape[axis] - 1, -1, data.shape[axis])


def to_upper_bound(data: Value, axis: int) -> Value:
    """Makes `axis` static, by adding zeros."""
    return views.fit(data, axis, sizes.bounds(data.shape[axis])[1])


def mirror(indices: Value, length: Size, *, repeat_edge: bool = False) -> Value:
    """Reflects indices into an axis of this length, as often as it takes."""
    period = ew.maximum(size(2 * length if repeat_edge else 2 * length - 2), 1)
    phase = indices % period
    return ew.minimum(phase, period - int(repeat_edge) - phase)


def scatter(
    data: Value, indices: Value, updates: Value, axis: int, reduction: str | None = None
) -> Value:
    """NumPy's put_along_axis, on a copy. `reduction` is sum, product, mean, max or min."""
    if reduction == "mean":
        return _scatter_mean(data, indices, updates, axis)
    if data.rank == updates.rank:
        updates = views.conform(updates, views.resized(data.shape, axis, updates.shape[axis]))
    indices = views.conform(indices, updates.shape, broadcasts=True)
    fits = data.rank == indices.rank == updates.rank and (
        updates.shape == views.resized(data.shape, axis, updates.shape[axis])
        and views.broadcast_shapes([indices.shape, updates.shape]) == updates.shape
    )
    if not fits:
        raise ModelError(
            f"the indices {indices} and updates {updates} do not fit axis {axis} of {data}"
        )
    if reduction and (
        data.dtype.kind == "b" or (data.dtype.kind == "u" and reduction in ("max", "min"))
    ):
        return layers.as_signed(lambda a, b: scatter(a, indices, b, axis, reduction), data, updates)
    attributes: Attributes = {"kind": reduction and text.Keyword(reduction), "axis": axis}
    operands = [data, as_indices(indices), updates]
    return Operation("pumice.scatter", operands, data.shape, data.dtype, attributes)


def _scatter_mean(data: Value, indices: Value, updates: Value, axis: int) -> Value:
    """Each element becomes the mean of itself and its updates. Integers round down."""
    if data.dtype == text.BOOL:
        raise ModelError("booleans have no mean")

    def add_up(first: Value, others: Value) -> Value:
        return scatter(first, indices, others, axis, "sum")

    counts = add_up(*(views.full(x.shape, 1, I32) for x in (data, updates)))
    if text.is_float(data.dtype):
        sums = add_up(ew.widen(data), ew.widen(updates))
        return ew.cast(sums / ew.cast(counts, sums.dtype), data.dtype)
    # Upper and lower halves are summed apart, so that nothing overflows.
    wide = [x if x.dtype.itemsize == 8 else ew.cast(x, I64) for x in (data, updates)]
    upper = add_up(*(x >> 32 for x in wide))
    lower = add_up(*(x & (2**32 - 1) for x in wide))
    counts = ew.cast(counts, upper.dtype)
    carried = upper % counts
    high = ((upper - carried) / counts) << 32
    low = ((carried << 32) + lower) / counts
    return ew.cast(high + low, data.dtype)


def as_indices(indices: Value) -> Value:
    if indices.dtype.kind not in "iu":
        raise ModelError(f"expected indices of an integer type, found {indices.dtype}")
    return indices if indices.dtype in (I32, I64) else ew.cast(indices, I64)
