"""Operators that read at indices. One that is out of range fails the run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from pumice._errors import UnsupportedError
from pumice._ir import elements, indexing, layers, sizes, views
from pumice._ir import elementwise as ew
from pumice._ir.axes import wrap_axis
from pumice._ir.text import I32, I64
from pumice._ir.values import Value
from pumice._torch.ops.arguments import filled, with_an_axis
from pumice._torch.registry import operator


@dataclass(frozen=True)
class Indexed:
    """`x[indices]`, as one tensor of `positions` along one `axis` of `rows`.

    The indexed axes are merged into that one. If they are not neighbours, they first move to the
    front by the permutation `order`.
    """

    rows: Value
    axis: int
    positions: Value
    order: Sequence[int]

    @classmethod
    def find(cls, x: Value, indices: Sequence[Value | None]) -> Self:
        given = {axis: index for axis, index in enumerate(indices) if index}
        if any(map(is_mask, given.values())):
            raise UnsupportedError("the number of elements under a mask is known only at run time")
        axes, order = list(given), list(range(x.rank))
        if axes[-1] - axes[0] >= len(axes):
            order = [*axes, *(axis for axis in order if axis not in axes)]
        first = order.index(axes[0])
        rows = views.merge_axes(views.transpose(x, order), first, first + len(axes))
        flat = elements.flatten_indices(list(given.values()), tuple(x.shape[i] for i in axes))
        return cls(rows, first, flat, order)


def is_mask(index: Value) -> bool:
    return index.dtype.kind in "bu" and index.dtype.itemsize == 1


@operator("index.Tensor _unsafe_index.Tensor")
def index(x: Value, indices: Sequence[Value | None], *, node: Any) -> Value:
    found = Indexed.find(x, indices)
    return elements.take(found.rows, found.positions, found.axis, node.name)


@operator("index_select")
@with_an_axis
def index_select(x: Value, axis: int, indices: Value, *, node: Any) -> Value:
    return elements.take(x, indices, wrap_axis(axis, x.rank), node.name)


@operator("embedding")
def embedding(table: Value, indices: Value, *_: object, node: Any) -> Value:
    return elements.take(table, indices, 0, node.name)


@operator("gather")
@with_an_axis
def gather(x: Value, axis: int, indices: Value, *, sparse_grad: bool) -> Value:
    return elements.gather(x, indices, wrap_axis(axis, x.rank))


def count_at_most(ends: Value, count: sizes.Size) -> Value:
    """For each position below `count`, how many of the ascending `ends` it has reached."""
    reached = ew.less_equal(ew.cast(ends, I64), indexing.positions(count, 0, 2, I64))
    return layers.reduce("sum", ew.cast(reached, I32), [1])


@operator("_embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    table: Value,
    indices: Value,
    offsets: Value,
    _scales_gradient: bool,
    mode: int,
    _is_sparse: bool,
    factors: Value | None,
    has_last_offset: bool,
    padding: int,
) -> list[Value]:
    """`mode` counts through sum, mean and max."""
    count, rows = offsets.shape[0] - int(has_last_offset), indexing.take(table, indices, 0)
    rows = ew.multiply(rows, views.add_axis(factors, 1)) if factors else rows
    # Padding, and what lies past the last offset, goes into a spare bag.
    bags = ew.subtract(count_at_most(offsets, indices.shape[0]), 1)
    bags = views.add_axis(ew.select(ew.equal(indices, padding), indexing.size(count), bags), 1)

    def collect(items: Value, kind: str, identity: float) -> Value:
        start = filled([count + 1, items.shape[1]], identity, items.dtype)
        return indexing.truncate(indexing.scatter(start, bags, items, 0, kind), 0, count)

    members = collect(filled(bags.shape, 1, I32), "sum", 0)
    if mode == 2:
        return [ew.select(ew.equal(members, 0), 0, collect(rows, "max", -math.inf))]
    sums = collect(ew.widen(rows), "sum", 0)
    return [ew.divide(sums, ew.cast(ew.maximum(members, 1), sums.dtype)) if mode else sums]
