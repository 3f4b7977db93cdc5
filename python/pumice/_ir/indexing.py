"""Ops that make indices, or read and write at them. Negative indices count from the end."""

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import sizes, text, views
from pumice._ir.sizes import Shape, Size, describe
from pumice._ir.text import I32, I64, DType
from pumice._ir.values import Constant, Operation, Value


def iota(shape: Shape, axis: int, dtype: DType = I32) -> Value:
    """Each element's index along `axis`."""
    native = I64 if dtype == I64 else I32
    return ew.cast(Operation("pumice.iota", [], shape, native, text.attributes(axis=axis)), dtype)


def positions(count: Size, axis: int = 0, rank: int = 1, dtype: DType = I32) -> Value:
    """0 to `count - 1` along one axis of `rank`, ready to broadcast."""
    return iota(views.resized((1,) * rank, axis, count), axis, dtype)


def size(value: Size, dtype: DType = I32) -> Value:
    """A scalar that holds a size, static or not."""
    return ew.cast(Constant(np.array(value, dtype=object), I64), dtype)


def gather(data: Value, indices: Value, axis: int) -> Value:
    """NumPy's take_along_axis: the ranks are equal, and the other axes broadcast."""
    if data.rank != indices.rank:
        raise ModelError(f"the indices {describe(indices.shape)} do not fit {describe(data.shape)}")
    count = indices.shape[axis]
    shape = views.broadcast_shapes([views.resized(data.shape, axis, count), indices.shape])
    operands = [data, _as_indices(indices)]
    return Operation("pumice.gather", operands, shape, data.dtype, text.attributes(axis=axis))


def take(data: Value, indices: Value, axis: int) -> Value:
    """NumPy's take: the axes of `indices` stand in place of `axis`."""
    taken = gather(data, views.along(indices, axis, data.rank), axis)
    return views.split_axis(taken, axis, indices.shape)


def window(data: Value, axis: int, start: Size, step: int, count: Size) -> Value:
    """A slice whose start may be known only at run time."""
    if isinstance(start, int):
        return views.slice_axes(data, {axis: (start, step, count)})
    offsets = positions(count, axis, data.rank)
    # A lone element's step may not fit an index.
    scaled = offsets if step == 1 or sizes.bounds(count)[1] < 2 else ew.multiply(offsets, step)
    return gather(data, ew.add(scaled, size(start)), axis)


def scatter(
    data: Value, indices: Value, updates: Value, axis: int, reduction: str | None = None
) -> Value:
    """NumPy's put_along_axis, on a copy. `reduction` is sum, product, max or min."""
    fits = data.rank == indices.rank == updates.rank and (
        updates.shape == views.resized(data.shape, axis, updates.shape[axis])
        and views.broadcast_shapes([indices.shape, updates.shape]) == updates.shape
    )
    if not fits:
        raise ModelError(
            f"the indices {describe(indices.shape)} and updates {describe(updates.shape)} "
            f"do not fit axis {axis} of {describe(data.shape)}"
        )
    name = f"pumice.scatter {reduction}" if reduction else "pumice.scatter"
    operands = [data, _as_indices(indices), updates]
    return Operation(name, operands, data.shape, data.dtype, text.attributes(axis=axis))


def _as_indices(indices: Value) -> Value:
    if indices.dtype.kind not in "iu":
        raise ModelError(f"expected indices of an integer type, found {indices.dtype}")
    return indices if indices.dtype in (I32, I64) else ew.cast(indices, I64)
