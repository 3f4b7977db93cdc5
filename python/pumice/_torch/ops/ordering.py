"""Operators that compare the elements along an axis with one another."""

from collections.abc import Callable
from typing import Any

from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, ordering, views
from pumice._ir.axes import wrap_axis
from pumice._ir.sizes import Size
from pumice._ir.text import BOOL, F32, F64, I32, I64
from pumice._ir.values import Value
from pumice._torch.ops.arguments import Operand, as_tensor, common_type, with_an_axis
from pumice._torch.ops.arithmetic import is_nan
from pumice._torch.registry import operator


def _register_extreme(kind: str) -> None:
    least = kind == "min"

    @operator(f"arg{kind}")
    @with_an_axis
    def find(x: Value, axis: int | None, keep: bool) -> Value:
        if axis is None:
            index = ordering.argmax(views.flatten(x), 0, least=least)
            return views.reshape(index, [1] * (x.rank if keep else 0))
        return ordering.argmax(x, wrap_axis(axis, x.rank), least=least, keep_axis=keep)

    @operator(f"{kind}.dim")
    @with_an_axis
    def with_index(x: Value, axis: int, keep: bool) -> list[Value]:
        best = layers.reduce(kind, x, [wrap_axis(axis, x.rank)], keep_axes=keep)
        return [best, find(x, axis, keep)]

    @operator(f"cum{kind}")
    @with_an_axis
    def running(x: Value, axis: int) -> list[Value]:
        """Lays out each prefix as a row, padded with its last element, and takes its argmax."""
        axis = wrap_axis(axis, x.rank)
        ends, others = (indexing.positions(x.shape[axis], i, 2) for i in (0, 1))
        prefixes = indexing.take(x, ew.minimum(others, ends), axis)
        found = ordering.argmax(prefixes, axis + 1, least=least, last=True)
        indices = ew.minimum(found, indexing.positions(x.shape[axis], axis, x.rank, I64))
        return [indexing.gather(x, indices, axis), indices]


_register_extreme("max")
_register_extreme("min")


@operator("topk")
@with_an_axis
def top_k(x: Value, count: Size, axis: int, largest: bool, _sorted: bool = True) -> list[Value]:
    axis = wrap_axis(axis, x.rank)
    indices = ordering.top_k(x, count, axis, least=not largest)
    return [indexing.gather(x, indices, axis), indices]


@operator("sort")
@with_an_axis
def sort(x: Value, axis: int, descending: bool) -> list[Value]:
    return top_k(x, x.shape[axis], axis, descending)


@operator("sort.stable")
def sort_stably(x: Value, *, stable: bool | None, dim: int, descending: bool) -> list[Value]:
    return sort(x, dim, descending)


def _pick_from_sorted(
    x: Value, axis: int, keep: bool, place: Callable[[int], Value]
) -> list[Value]:
    axis = wrap_axis(axis, x.rank)
    indices = indexing.gather(sort(x, axis, False)[1], place(axis), axis)
    results = [indexing.gather(x, indices, axis), indices]
    return results if keep else [views.split_axis(y, axis, []) for y in results]


def _count(flags: Value, axis: int) -> Value:
    return layers.reduce("sum", ew.cast(flags, I32), [axis], keep_axes=True)


@operator("kthvalue")
@with_an_axis
def kth_value(x: Value, k: Size, axis: int, keep: bool) -> list[Value]:
    return _pick_from_sorted(x, axis, keep, lambda _: views.along(indexing.size(k - 1), 0, x.rank))


@operator("median.dim nanmedian.dim")
@with_an_axis
def median(x: Value, axis: int, keep: bool, *, node: Any) -> list[Value]:
    """The lower of two middle elements. NaNs sort last, and in a plain median the first wins."""

    def place(axis: int) -> Value:
        numbers = _count(~is_nan(x), axis)
        middle = ew.maximum(numbers - 1, 0) / 2
        if node.target.overloadpacket.__name__ == "nanmedian":
            return middle
        return ew.select(ew.equal(numbers, indexing.size(x.shape[axis])), middle, numbers)

    return _pick_from_sorted(x, axis, keep, place)


@operator("median nanmedian")
def median_of_all(x: Value, *, node: Any) -> Value:
    if 0 in x.shape:
        return as_tensor(float("nan"), x.dtype)
    return median(views.flatten(x), 0, False, node=node)[0]


@operator("mode")
@with_an_axis
def mode(x: Value, axis: int, keep: bool) -> list[Value]:
    """The least of the most frequent elements, at its last place."""

    def place(axis: int) -> Value:
        ascending = sort(x, axis, False)[0]
        alike = ew.equal(views.add_axis(ascending, axis), views.add_axis(ascending, axis + 1))
        counts = views.split_axis(_count(alike, axis), axis, [])
        most = layers.reduce("max", counts, [axis], keep_axes=True)
        first = ew.cast(ordering.argmax(counts, axis, keep_axis=True), I32)
        return first + ew.maximum(most - 1, 0)

    return _pick_from_sorted(x, axis, keep, place)


@operator("searchsorted.Tensor searchsorted.Scalar")
def search_sorted(
    edges: Value,
    x: Operand,
    *,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Value | None = None,
) -> Value:
    """Counts the edges that come before each element, so they need not be sorted."""
    dtype = common_type(edges, x)
    edges, x = (as_tensor(y, I32 if dtype == BOOL else dtype) for y in (edges, x))
    is_after = ew.greater if right or side == "right" else ew.greater_equal
    after = is_after(views.add_axis(edges, edges.rank - 1), views.add_axis(x, x.rank))
    return views.reshape(_count(~after, after.rank - 1), x.shape)


@operator("bucketize.Tensor bucketize.Scalar")
def bucketize(x: Operand, edges: Value, *, out_int32: bool, right: bool) -> Value:
    return search_sorted(edges, x, out_int32=out_int32, right=right)


@operator("histc")
def histogram(x: Value, bins: Size, least: float, most: float) -> Value:
    """Equal limits stand for the least and the greatest element."""
    if 0 in x.shape:
        return views.full([bins], 0, x.dtype)
    dtype = x.dtype if x.dtype == F64 else F32
    points = ew.cast(views.flatten(x), dtype)
    low, high = as_tensor(least, dtype), as_tensor(most, dtype)
    if least == most:
        low, high = (layers.reduce(kind, points, [0]) for kind in ("min", "max"))
        margin = ew.cast(ew.equal(low, high), dtype)
        low, high = low - margin, high + margin
    # A bin's edges are found without dividing, which a GPU may round into the wrong bin.
    scaled, span = (points - low) * indexing.size(bins, dtype), high - low
    number = indexing.positions(bins, 0, 2, dtype)
    is_last = ew.equal(number, indexing.size(bins - 1, dtype))
    ends_after = ew.select(
        is_last, ew.less_equal(points, high), ew.less(scaled, (number + 1) * span)
    )
    return views.flatten(_count(ew.greater_equal(scaled, number * span) & ends_after, 1))
