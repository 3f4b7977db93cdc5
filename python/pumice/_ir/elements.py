"""Reads and writes at indices as frameworks define it, on top of the ops in `indexing`."""

from collections.abc import Sequence

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, text, views
from pumice._ir.sizes import Shape
from pumice._ir.text import I64, Array
from pumice._ir.values import Constant, Known, Value, check_shape, known


def take(x: Value, indices: Value, axis: int, name: str) -> Value:
    """NumPy's take. Known indices give a slice where they can, or of a weight a new one, `name`."""
    if not isinstance(indices, Known) or indices.array.dtype == object:
        return indexing.take(x, indices, axis)
    chosen, (shortest, longest) = indices.array.ravel().astype(I64), sizes.bounds(x.shape[axis])
    for index in chosen[(chosen < -longest) | (chosen >= longest)]:
        raise ModelError(f"index {index} is out of range for axis {axis} of {x}")
    if isinstance(x, Known):
        check_shape(views.resized(x.shape, axis, len(chosen)))
        array = x.array.take(chosen, axis)
        taken: Value = Constant(array, x.dtype) if array.dtype == object else known(name, array)
    elif step := _find_step(chosen, shortest):
        start = int(chosen[0]) + (x.shape[axis] if chosen[0] < 0 else 0)
        taken = indexing.window(x, axis, start, step, len(chosen))
    else:
        taken = indexing.take(x, views.flatten(indices), axis)
    return views.split_axis(taken, axis, indices.shape)


def gather(x: Value, indices: Value, axis: int) -> Value:
    """The result has the shape of `indices`, which off `axis` may be smaller than that of `x`."""
    for other in _shorter_axes(x, indices, axis):
        x = indexing.truncate(x, other, indices.shape[other])
    return indexing.gather(x, indices, axis)


def scatter(x: Value, indices: Value, updates: Value, axis: int, reduction: str | None) -> Value:
    """The inverse of `gather`: `indices` and `updates` have one shape."""
    untouched = []
    for other in _shorter_axes(x, indices, axis):
        count = indices.shape[other]
        untouched.append((other, indexing.window(x, other, count, 1, x.shape[other] - count)))
        x = indexing.truncate(x, other, count)
    y = indexing.scatter(x, indices, updates, axis, reduction)
    for other, part in reversed(untouched):
        y = views.concat([y, part], other)
    return y


def flatten_indices(parts: Sequence[Value], shape: Shape) -> Value:
    """An index for each axis becomes a row-major position, which is out of range if any part is."""
    if len(parts) == 1:
        return parts[0]
    flat: Value = Constant(0, I64)
    is_valid: Value = Constant(True, text.BOOL)
    for part, size in zip(parts, shape, strict=True):
        length = indexing.size(size, I64)
        index = indexing.from_start(ew.cast(part, I64), length)
        is_valid &= ew.greater_equal(index, 0) & ew.less(index, length)
        flat = flat * length + index
    return ew.select(is_valid, flat, indexing.size(sizes.product(shape), I64))


def diagonals(x: Value) -> Value:
    """For each element of a matrix, its column less its row."""
    if x.rank < 2:
        raise ModelError(f"expected matrices, found {x}")
    rows, columns = (indexing.positions(x.shape[axis - 2], axis, 2) for axis in (0, 1))
    return ew.cast(columns - rows, I64)


def triangle(x: Value, offset: ew.Operand, *, upper: bool) -> Value:
    """Keeps what lies on the diagonal at `offset` and on one side of it."""
    return ew.select((ew.greater_equal if upper else ew.less_equal)(diagonals(x), offset), x, 0)


def _find_step(chosen: Array, length: int) -> int:
    """The step of indices that are a slice of any axis with at least this length, or else 0."""
    is_slice = chosen.size and any(
        low <= chosen.min() and chosen.max() < low + length for low in (0, -length)
    )
    steps = np.unique(np.diff(chosen)).tolist() or [1]
    return steps[0] if is_slice and len(steps) == 1 else 0


def _shorter_axes(x: Value, indices: Value, axis: int) -> list[int]:
    """The axes other than `axis` along which `indices` is shorter than `x`."""
    if x.rank == indices.rank:
        shorter = [i for i in range(x.rank) if i != axis and indices.shape[i] != x.shape[i]]
        if all(sizes.bounds(x.shape[i] - indices.shape[i])[0] >= 0 for i in shorter):
            return shorter
    raise ModelError(f"the indices {indices} do not fit {x}")
