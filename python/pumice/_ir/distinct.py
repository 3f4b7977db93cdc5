"""The distinct elements of a tensor, or its distinct slices along one axis."""

from collections.abc import Callable
from typing import NamedTuple

from pumice._ir import control, indexing, layers, ordering, scans, sizes, views
from pumice._ir import elementwise as ew
from pumice._ir.text import BOOL, I32, I64
from pumice._ir.values import Value


class Distinct(NamedTuple):
    values: Value
    firsts: Value
    """Where each first occurs. This and the others are int64 vectors."""
    inverse: Value
    """For each element of the input, which one it is."""
    counts: Value


def find_distinct(
    x: Value, axis: int | None, order: str, find_true: Callable[[Value], Value]
) -> Distinct:
    """`order` is "ascending" or "first seen"; with "runs", only neighbours count as the same."""
    if axis is None:
        x, axis = views.flatten(x), 0
    length = x.shape[axis]
    numbers = ew.cast(x, I32) if x.dtype == BOOL else x
    rows = views.merge_axes(views.move_axis(numbers, axis, 0), 1, x.rank)
    everywhere = indexing.positions(length)
    arranged = everywhere if order == "runs" else _sort_rows(rows)

    earlier = indexing.take(arranged, ew.maximum(everywhere - 1, 0), 0)
    differs = ew.not_equal(*(indexing.take(rows, at, 0) for at in (arranged, earlier)))
    starts = ew.greater(layers.reduce("sum", ew.cast(differs, I32), [1]), 0)
    starts = starts | ew.equal(everywhere, 0)
    places, groups = find_true(starts), scans.scan("sum", ew.cast(starts, I32), 0) - 1
    count = places.shape[0]
    ends = indexing.window(views.pad_axis(places, 0, 0, 1), 0, 1, 1, count)
    counts = ew.select(ew.equal(ends, 0), indexing.size(length), ends) - places
    firsts, inverse = indexing.take(arranged, places, 0), _put(arranged, groups)
    if order == "first seen":
        seen = ew.cast(ordering.top_k(firsts, count, 0, least=True), I32)
        firsts, counts = (indexing.take(y, seen, 0) for y in (firsts, counts))
        inverse = indexing.take(_put(seen, indexing.positions(count)), inverse, 0)
    indices = (ew.cast(y, I64) for y in (firsts, inverse, counts))
    return Distinct(indexing.take(x, firsts, axis), *indices)


def _sort_rows(rows: Value) -> Value:
    """Their int32 numbers in lexicographic order, by a stable sort for each column."""
    length, width = rows.shape

    def sort_by(trip: Value, carried: list[Value]) -> list[Value]:
        column = indexing.take(indexing.take(rows, -1 - trip, 1), carried[0], 0)
        return [indexing.take(carried[0], ordering.top_k(column, length, 0, least=True), 0)]

    if width == 0 or sizes.bounds(length)[1] == 0:
        return indexing.positions(length)
    return control.repeat(width, sort_by, [indexing.positions(length)])[0]


def _put(places: Value, items: Value) -> Value:
    """`items`, each at its place. The places are a permutation."""
    return indexing.scatter(control.zeros(items.shape, items), places, items, 0)
