"""Finds the greatest or least elements. NaN is above every number; the first of equals wins."""

from collections.abc import Callable

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import functions, indexing, layers, sizes, text, views
from pumice._ir.sizes import Size
from pumice._ir.text import I32, I64
from pumice._ir.values import Constant, Value

_LAST_INDEX = 2**31 - 1
_LOWEST = np.array(-(2**63), I64)
# Within a block, each element is compared with every other.
_MIN_BLOCK, _MAX_BLOCK = 128, 2048

# One or two int64 tensors, most significant first. No two elements of a row have the same, the
# winner has the greatest, and the low 31 bits tell the index.
type _Ranks = list[Value]


def argmax(
    x: Value, axis: int, *, least: bool = False, last: bool = False, keep_axis: bool = False
) -> Value:
    """int64 indices. With `least`, argmin, where NaN wins too. With `last`, the last wins."""
    if x.shape[axis] == 0:
        raise ModelError(f"axis {axis} of {x} is empty")
    position = indexing.positions(x.shape[axis], axis, x.rank, I64)
    priority = position if last else _LAST_INDEX - position
    *upper, ranks = _join(find_keys(x, least=least, nan_wins=True), priority)
    for keys in upper:
        peak = layers.reduce("max", keys, [axis], keep_axes=True)
        ranks = ew.select(ew.equal(keys, peak), ranks, 0)
    best = layers.reduce("max", ranks, [axis]) & _LAST_INDEX
    index = best if last else _LAST_INDEX - best
    if sizes.bounds(length := x.shape[axis])[0] < 1:
        # An empty axis has no answer, so a gather from no positions makes the run fail.
        index = indexing.take(indexing.positions(length, dtype=I64), index, 0)
    return views.add_axis(index, axis) if keep_axis else index


def top_k(x: Value, count: Size, axis: int, *, least: bool = False) -> Value:
    """The int64 indices of the `count` greatest or least elements, in order."""
    length, most = x.shape[axis], sizes.bounds(count)[1]
    if most == 0 or 0 in x.shape:
        return views.broadcast(Constant(0, I64), views.resized(x.shape, axis, count))
    last = x.rank - 1
    # The number of rounds depends on the length, so pad the rows to their upper bound.
    rows = indexing.to_upper_bound(views.move_axis(x, axis, last), last)
    position = indexing.positions(rows.shape[last], last, x.rank, I64)
    keys = find_keys(rows, least=least, nan_wins=not least)
    if not isinstance(length, int):
        is_real = ew.less(position, indexing.size(length, I64))
        keys = ew.select(is_real, keys, np.iinfo(keys.dtype).min)
    best = _select(_join(keys, _LAST_INDEX - position), most)[-1]
    indices = _LAST_INDEX - (best & _LAST_INDEX)
    return views.move_axis(indexing.truncate(indices, last, count), last, axis)


def find_keys(x: Value, *, least: bool = False, nan_wins: bool = True) -> Value:
    """Signed integers of 32 or 64 bits, of which the greatest belongs to the winner."""
    dtype = I64 if x.dtype.itemsize == 8 else I32
    limits = np.iinfo(dtype)
    if not text.is_float(x.dtype):
        keys = ew.cast(x, dtype)
        if x.dtype.kind == "u" and x.dtype.itemsize == dtype.itemsize:
            keys = keys ^ limits.min
        return ~keys if least else keys
    bits = functions.bits_of(x)
    magnitude = bits & limits.max
    falls = ew.greater_equal(bits, 0) if least else ew.less(bits, 0)
    keys = ew.select(falls, -magnitude, magnitude)
    return ew.select(functions.is_nan(x), limits.max if nan_wins else limits.min, keys)


def _join(keys: Value, priority: Value) -> _Ranks:
    if keys.dtype == I64:
        return [keys, views.broadcast(priority, keys.shape)]
    return [(ew.cast(keys, I64) << 32) | priority]


def _beats(a: _Ranks, b: _Ranks) -> Value:
    wins = ew.greater(a[0], b[0])
    return ew.select(ew.equal(a[0], b[0]), _beats(a[1:], b[1:]), wins) if a[1:] else wins


def _each(function: Callable[..., Value], ranks: _Ranks, *arguments: object) -> _Ranks:
    return [function(part, *arguments) for part in ranks]


def _length(ranks: _Ranks, axis: int = -1) -> int:
    return sizes.bounds(ranks[0].shape[axis])[1]


def _select(ranks: _Ranks, count: int) -> _Ranks:
    """At least the best `count` of the last axis, in order. Each round keeps every block's best."""
    axis = ranks[0].rank - 1
    if count == 1 and len(ranks) == 1:
        return [layers.reduce("max", ranks[0], [axis], keep_axes=True)]
    # The comparisons form a tensor that is never stored, but must stay within the size limit.
    allowed = max(2, 2**30 // sizes.bounds(sizes.product(ranks[0].shape))[1])
    block = min(max(4 * count, _MIN_BLOCK), _MAX_BLOCK, allowed)
    if _length(ranks) > block and 2 * count > block:
        return _merge_sort(ranks, count, 1 << (min(block, _MIN_BLOCK).bit_length() - 1))
    while _length(ranks) > block:
        best = _sort_by_counting(_each(views.to_blocks, ranks, axis, block, _LOWEST), count)
        ranks = _each(views.merge_axes, best, axis, axis + 2)
    return _sort_by_counting(ranks, count)


def _sort_by_counting(ranks: _Ranks, count: int) -> _Ranks:
    """Sorts by counting how many elements beat each. Those past `count` share a spare place."""
    axis = ranks[0].rank - 1
    beaten = _beats(_each(views.add_axis, ranks, axis), _each(views.add_axis, ranks, axis + 1))
    places = ew.minimum(layers.reduce("sum", ew.cast(beaten, I32), [axis + 1]), count)
    empty = views.full((*places.shape[:axis], count + 1), _LOWEST, I64)
    placed = [indexing.scatter(empty, places, part, axis) for part in ranks]
    return _each(indexing.truncate, placed, axis, count)


def _merge_sort(ranks: _Ranks, count: int, block: int) -> _Ranks:
    """Merges sorted runs in pairs, by Batcher's bitonic network. `block` is a power of two."""
    axis = ranks[0].rank - 1
    runs = _sort_by_counting(_each(views.to_blocks, ranks, axis, block, _LOWEST), block)
    while _length(runs, axis) > 1:
        length = _length(runs)
        first, second = _unstack(_each(views.to_blocks, runs, axis, 2, _LOWEST), axis + 1)
        second = _each(indexing.flip, second, axis + 1)
        better, worse = _order(first, second)
        runs = better if length >= count else _concat(better, worse, axis + 1)
        for gap in (length >> shift for shift in range(1, length.bit_length())):
            groups = _each(views.split_axis, runs, axis + 1, [_length(runs) // gap // 2, 2, gap])
            ordered = _concat(*_order(*_unstack(groups, axis + 2)), axis + 2)
            runs = _each(views.merge_axes, ordered, axis + 1, axis + 3)
    return _each(views.merge_axes, runs, axis, axis + 2)


def _order(a: _Ranks, b: _Ranks) -> tuple[_Ranks, _Ranks]:
    wins, pairs = _beats(a, b), list(zip(a, b, strict=True))
    return [ew.select(wins, x, y) for x, y in pairs], [ew.select(wins, y, x) for x, y in pairs]


def _unstack(ranks: _Ranks, axis: int) -> tuple[_Ranks, _Ranks]:
    halves = [views.unstack(part, axis) for part in ranks]
    return [first for first, _ in halves], [second for _, second in halves]


def _concat(a: _Ranks, b: _Ranks, axis: int) -> _Ranks:
    return [views.concat(pair, axis) for pair in zip(a, b, strict=True)]
