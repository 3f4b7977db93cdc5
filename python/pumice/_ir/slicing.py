"""Takes part of a tensor, or pads it."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, views
from pumice._ir.sizes import Size
from pumice._ir.text import Array
from pumice._ir.values import Constant, Value


def slice_axis(x: Value, axis: int, start: Size, end: Size, step: int = 1) -> Value:
    """Python's `x[start:end:step]`: negative bounds count from the end, and both are clamped."""
    size = x.shape[axis]
    if step == 0:
        raise ModelError("a step is 0")

    def clamp(index: Size, low: int, high: Size) -> Size:
        # Exporters write the ends of int64 for "all the way".
        index = sizes.minimum(sizes.maximum(index, -(2**31)), 2**31)
        index = sizes.if_negative(index, index + size, index)
        return sizes.minimum(sizes.maximum(index, low), high)

    if step > 0:
        start = clamp(start, 0, size)
        span = clamp(end, 0, size) - start
    else:
        start = clamp(start, 0, size - 1)
        span = start - clamp(end, -1, size - 1)
    count = (sizes.maximum(span, 0) + abs(step) - 1) // abs(step)
    return indexing.window(x, axis, start, step, count)


def clamp_index(index: Value, size: Size) -> Value:
    """A slice's start or end that comes from data, as a number from 0 to `size`."""
    end = indexing.size(size, index.dtype)
    return ew.clamp(indexing.from_start(index, end), 0, end)


def split(x: Value, axis: int, parts: Sequence[Size]) -> list[Value]:
    spans = zip(accumulate(parts, initial=0), parts, strict=False)
    return [indexing.window(x, axis, start, 1, count) for start, count in spans]


def pad(
    x: Value, amounts: Mapping[int, tuple[Size, Size]], mode: str, fill: Value | None = None
) -> Value:
    """`amounts` says what to add before and after some axes; a negative amount removes elements.

    `mode` is constant, edge, reflect or wrap. `fill` holds the constant, by default zero.
    """
    for axis, (before, after) in amounts.items():
        if sizes.bounds(x.shape[axis] + before + after)[0] < 0:
            raise ModelError(f"pads of {before} and {after} exceed axis {axis} of {x}")
    fixed = {
        axis: (before, after)
        for axis, (before, after) in amounts.items()
        if isinstance(before, int) and isinstance(after, int)
    }
    number = views.reshape(fill or Constant(0, x.dtype), ())
    is_plain = mode == "constant" and fixed == amounts
    if is_plain and isinstance(number, Constant) and not number.is_symbolic:
        return _pad_with_number(x, fixed, number.array if fill else None)
    for axis, (before, after) in amounts.items():
        if (before, after) != (0, 0):
            x = _pad_by_index(x, axis, before, after, mode, number)
    return x


def _pad_with_number(x: Value, amounts: Mapping[int, tuple[int, int]], fill: Array | None) -> Value:
    low, high = [0] * x.rank, [0] * x.rank
    crop: dict[int, tuple[int, int, Size]] = {}
    for axis, (before, after) in amounts.items():
        low[axis], high[axis] = max(before, 0), max(after, 0)
        # Negative pads remove elements.
        crop[axis] = (max(-before, 0), 1, x.shape[axis] + before + after)
    return views.slice_axes(views.pad(x, low, high, fill), crop)


def _pad_by_index(x: Value, axis: int, before: Size, after: Size, mode: str, fill: Value) -> Value:
    length = x.shape[axis] + before + after
    if x.shape[axis] == 0:
        if mode != "constant":
            raise ModelError(f"axis {axis} of {x} has nothing to repeat")
        return views.broadcast(fill, views.resized(x.shape, axis, length))
    # What negative pads remove is not repeated.
    first, removed = (-n if isinstance(n, int) and n < 0 else 0 for n in (before, after))
    kept = x.shape[axis] - first - removed
    indices = indexing.positions(length, axis, x.rank) - indexing.size(before + first)
    if mode == "reflect":
        inside = indexing.mirror(indices, kept)
    elif mode == "wrap":
        inside = indices % indexing.size(kept)
    else:
        inside = ew.clamp(indices, 0, indexing.size(kept - 1))
    y = indexing.gather(x, inside + first if first else inside, axis)
    return ew.select(ew.equal(inside, indices), y, fill) if mode == "constant" else y
