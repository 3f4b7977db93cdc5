"""Ops that move elements without computing. Axes count from zero and are in range."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from pumice._errors import ModelError
from pumice._ir import sizes, text
from pumice._ir.sizes import Shape, Size, describe
from pumice._ir.values import (
    MAX_INLINE_ELEMENTS,
    Constant,
    Operation,
    Value,
    add_sizes,
    check_shape,
)


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    if tuple(shape) == x.shape:
        return x
    check_shape(tuple(shape))
    if sizes.divide_exactly(x.shape, shape) != 1 and sizes.product(shape) != sizes.product(x.shape):
        if not _may_agree(sizes.product(x.shape), sizes.product(shape)):
            raise ModelError(f"cannot reshape {x} to {describe(shape)}")
        return reshape(conform(flatten(x), (sizes.product(shape),)), shape)
    if isinstance(x, Constant) and _is_small(shape):
        return Constant(x.array.reshape(shape), x.dtype)
    return Operation("pumice.reshape", [x], shape, x.dtype)


def reshape_inferring(x: Value, shape: Sequence[Size]) -> Value:
    """One size may be -1, for whatever is left."""
    if -1 not in shape:
        return reshape(x, shape)
    others = [size for size in shape if size != -1]
    rest = sizes.divide_exactly(x.shape, others)
    if rest is None and any(map(sizes.is_measured, [*x.shape, *others])):
        rest = sizes.product(x.shape) // sizes.maximum(sizes.product(others), 1)
    if rest is None or shape.count(-1) > 1:
        raise ModelError(f"cannot reshape {x} to {describe(shape)}")
    return reshape(x, [rest if size == -1 else size for size in shape])


def along(x: Value, axis: int, rank: int) -> Value:
    """Lays the elements of `x` along one axis of `rank`, ready to broadcast."""
    return reshape(x, [sizes.product(x.shape) if i == axis else 1 for i in range(rank)])


def flatten(x: Value) -> Value:
    return along(x, 0, 1)


def with_rank(x: Value, rank: int) -> Value:
    """Adds or drops leading axes of size 1."""
    return reshape(x, (*[1] * rank, *x.shape)[x.rank :])


def split_axis(x: Value, axis: int, parts: Sequence[Size]) -> Value:
    """Reshapes `axis` into `parts`. With no parts, it drops an axis of size 1."""
    return reshape(x, [*x.shape[:axis], *parts, *x.shape[axis + 1 :]])


def merge_axes(x: Value, start: int, stop: int) -> Value:
    return reshape(x, [*x.shape[:start], sizes.product(x.shape[start:stop]), *x.shape[stop:]])


def add_axis(x: Value, axis: int) -> Value:
    return merge_axes(x, axis, axis)


def restore_axes(y: Value, x: Value, axes: Sequence[int]) -> Value:
    """Gives `y`, a reduction of `x`, its axes back with a size of 1."""
    return reshape(y, [1 if axis in axes else size for axis, size in enumerate(x.shape)])


def move_axis(x: Value, source: int, destination: int) -> Value:
    permutation = [axis for axis in range(x.rank) if axis != source]
    permutation.insert(destination, source)
    return transpose(x, permutation)


def transpose_matrices(x: Value) -> Value:
    return move_axis(x, x.rank - 1, x.rank - 2)


def resized(shape: Shape, axis: int, size: Size) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def transpose(x: Value, permutation: Sequence[int]) -> Value:
    if sorted(permutation) != list(range(x.rank)):
        raise ModelError(f"{describe(permutation)} is not a permutation of {x.rank} axes")
    if list(permutation) == list(range(x.rank)):
        return x
    if isinstance(x, Constant):
        return Constant(x.array.transpose(permutation), x.dtype)
    shape = [x.shape[axis] for axis in permutation]
    return Operation("pumice.transpose", [x], shape, x.dtype, {"permutation": permutation})


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape:
    result: list[Size] = []
    for column in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        wide = _choose_sizes(size for size in column if size != 1)
        if len(wide) > 1:
            raise ModelError(f"the shapes {' and '.join(map(describe, shapes))} do not broadcast")
        result.append(wide.pop() if wide else 1)
    return tuple(reversed(result))


def broadcast(x: Value, shape: Shape, *, fold: bool = True) -> Value:
    if shape == x.shape:
        return x
    check_shape(shape)
    x = conform(x, shape[max(len(shape) - x.rank, 0) :], broadcasts=True)
    pairs = zip(reversed(x.shape), reversed(shape), strict=False)
    if x.rank > len(shape) or any(own not in (1, size) for own, size in pairs):
        broadcast_shapes([x.shape, shape])
        raise ModelError(f"cannot broadcast {x} to {describe(shape)}")
    if shape == x.shape:
        return x
    if fold and isinstance(x, Constant) and _is_small(shape):
        return Constant(np.broadcast_to(x.array, shape), x.dtype)
    return Operation("pumice.broadcast", [x], shape, x.dtype)


def conform(x: Value, shape: Sequence[Size], *, broadcasts: bool = False) -> Value:
    """Gives `x` those sizes of `shape` that only its data can show to be its own.

    The run fails if they are not. With `broadcasts`, a size of 1 will do too.
    """
    if x.rank != len(shape):
        return x
    agreed = tuple(
        size
        if own != size and _may_agree(own, size) and not (broadcasts and 1 in (own, size))
        else own
        for own, size in zip(x.shape, shape, strict=True)
    )
    if agreed == x.shape:
        return x
    return Operation("conform", [x], agreed, x.dtype, {"broadcasts": broadcasts})


def _may_agree(a: Size, b: Size) -> bool:
    if not sizes.is_measured(a) and not sizes.is_measured(b):
        return False
    low, high = sizes.bounds(a - b)
    return low <= 0 <= high


def _choose_sizes(alike: Iterable[Size]) -> list[Size]:
    """Of sizes that should be equal, those that are not measured, or else the first."""
    distinct = list(dict.fromkeys(alike))
    return [size for size in distinct if not sizes.is_measured(size)] or distinct[:1]


def fit(x: Value, axis: int, size: Size) -> Value:
    """Cuts `axis` to `size`, or fills it up with zeros."""
    if x.shape[axis] == size:
        return x
    if x.shape[axis] == 0:
        return full(resized(x.shape, axis, size), 0, x.dtype)
    padded = pad_axis(x, axis, 0, max(sizes.bounds(size - x.shape[axis])[1], 0))
    return slice_axes(padded, {axis: (0, 1, size)})


def broadcast_like(x: Value, like: Value) -> Value:
    """For a scale or a bias, which must not make `like` any larger."""
    return broadcast(x, like.shape, fold=False)


def full(shape: Sequence[Size], number: ArrayLike, dtype: text.DType) -> Value:
    return broadcast(Constant(number, dtype), tuple(shape))


def tile(x: Value, counts: Sequence[Size]) -> Value:
    """NumPy's tile, with a count for each axis."""
    for axis, count in enumerate(counts):
        if count != 1:
            x = merge_axes(_add_copies(x, axis, count), axis, axis + 2)
    return x


def repeat_each(x: Value, axis: int, times: Size) -> Value:
    return merge_axes(_add_copies(x, axis + 1, times), axis, axis + 2)


def _add_copies(x: Value, axis: int, count: Size) -> Value:
    return broadcast(add_axis(x, axis), (*x.shape[:axis], count, *x.shape[axis:]))


def slice_axes(x: Value, ranges: dict[int, tuple[int, int, Size]]) -> Value:
    """`ranges` gives some axes a start, a step and a count."""
    whole = [(0, 1, size) for size in x.shape]
    chosen = [ranges.get(axis, whole[axis]) for axis in range(x.rank)]
    if chosen == whole:
        return x
    shape = [count for _, _, count in chosen]
    starts = [0 if count == 0 else start for start, _, count in chosen]
    steps = [1 if count in (0, 1) else step for _, step, count in chosen]
    if isinstance(x, Constant) and _is_small(shape):
        indices = [a + b * np.arange(n) for a, b, n in zip(starts, steps, shape, strict=True)]
        return Constant(x.array[np.ix_(*indices)], x.dtype)
    return Operation("pumice.slice", [x], shape, x.dtype, {"starts": starts, "steps": steps})


def pad(x: Value, low: Sequence[int], high: Sequence[int], fill: text.Array | None = None) -> Value:
    if not any(low) and not any(high):
        return x
    shape = [size + a + b for size, a, b in zip(x.shape, low, high, strict=True)]
    return Operation("pumice.pad", [x], shape, x.dtype, {"low": low, "high": high, "value": fill})


def pad_axis(x: Value, axis: int, low: int, high: int, fill: text.Array | None = None) -> Value:
    before, after = ([n * (i == axis) for i in range(x.rank)] for n in (low, high))
    return pad(x, before, after, fill)


def to_blocks(x: Value, axis: int, block: int, fill: text.Array | None = None) -> Value:
    """Splits `axis` into blocks and their elements, and fills up the last block."""
    size = x.shape[axis]
    count, rest = (size + block - 1) // block, sizes.remainder(size, block)
    padded = pad_axis(x, axis, 0, block - 1 if rest is None else -rest % block, fill)
    return split_axis(slice_axes(padded, {axis: (0, 1, count * block)}), axis, [count, block])


def unstack(x: Value, axis: int) -> list[Value]:
    """The slices of `x` along a static `axis`, each without that axis."""
    parts = (slice_axes(x, {axis: (i, 1, 1)}) for i in range(sizes.bounds(x.shape[axis])[1]))
    return [split_axis(part, axis, []) for part in parts]


def concat(parts: Sequence[Value], axis: int) -> Value:
    columns = zip(*(x.shape for x in parts), strict=False)
    agreed = tuple(_choose_sizes(column)[0] for column in columns)
    if any(sizes.is_measured(size) for x in parts for size in x.shape):
        parts = [
            conform(x, resized(agreed, axis, x.shape[axis])) if axis < x.rank else x for x in parts
        ]
    first = parts[0]
    if len({(x.rank, x.shape[:axis], x.shape[axis + 1 :]) for x in parts}) > 1:
        shapes = " and ".join(describe(x.shape) for x in parts)
        raise ModelError(f"cannot join {shapes} along axis {axis}")
    if len(parts) == 1:
        return first
    shape = list(first.shape)
    shape[axis] = add_sizes(tuple(x.shape[axis] for x in parts))
    arrays = [x.array for x in parts if isinstance(x, Constant)]
    if len(arrays) == len(parts) and _is_small(shape):
        return Constant(np.concatenate(arrays, axis), first.dtype)
    return Operation("pumice.concat", parts, shape, first.dtype, {"axis": axis})


def stack(parts: Iterable[Value], axis: int) -> Value:
    return concat([add_axis(x, axis) for x in parts], axis)


def _is_small(shape: Iterable[Size]) -> TypeGuard[Sequence[int]]:
    """Whether a constant of this shape would be static and inline."""
    count = sizes.product(size for size in shape if size != 0)
    return isinstance(count, int) and count <= MAX_INLINE_ELEMENTS
