"""Operators that read at indices. One that is out of range fails the run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch

from pumice._errors import ModelError
from pumice._ir import elements, indexing, layers, ragged, scans, sizes, views
from pumice._ir import elementwise as ew
from pumice._ir.axes import wrap_axis
from pumice._ir.text import BOOL, I32, I64
from pumice._ir.values import Value
from pumice._torch.context import Context
from pumice._torch.nodes import is_elementwise
from pumice._torch.ops.arguments import filled, with_an_axis
from pumice._torch.ops.numbers import ARITHMETIC
from pumice._torch.ops.reductions import vector_norm
from pumice._torch.registry import name_of, operator

_COUNTING = ("aten._assert_", "aten.sym_")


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
        axes, order = list(given), list(range(x.rank))
        if axes[-1] - axes[0] >= len(axes):
            order = [*axes, *(axis for axis in order if axis not in axes)]
        first = order.index(axes[0])
        rows = views.merge_axes(views.transpose(x, order), first, first + len(axes))
        flat = elements.flatten_indices(list(given.values()), tuple(x.shape[i] for i in axes))
        return cls(rows, first, flat, order)


def is_mask(index: Value) -> bool:
    return index.dtype.kind in "bu" and index.dtype.itemsize == 1


def replace_masks(
    x: Value, indices: Sequence[Value | None], node: Any, context: Context
) -> list[Value | None]:
    """Each mask becomes an index for each of its axes."""
    replaced: list[Value | None] = []
    for index in indices:
        if not index or not is_mask(index):
            replaced.append(index)
            continue
        shape = x.shape[len(replaced) :][: index.rank]
        if (mask := views.conform(index, shape)).shape != shape:
            raise ModelError(f"the mask {index} does not fit {x}")
        replaced += ragged.unravel(context.find_true(node, mask), shape)
    return replaced


@operator("index.Tensor _unsafe_index.Tensor")
def index(x: Value, indices: Sequence[Value | None], *, node: Any, context: Context) -> Value:
    (axis, first), *others = ((axis, index) for axis, index in enumerate(indices) if index)
    if is_mask(first) and not others and not context.measurer and _is_only_assigned(node):
        return _move_to_front(views.merge_axes(x, axis, axis + first.rank), axis, first)
    found = Indexed.find(x, replace_masks(x, indices, node, context))
    return elements.take(found.rows, found.positions, found.axis, node.name)


def _is_only_assigned(node: Any) -> bool:
    """Whether `x[mask]` only goes back under a mask, as in `y[mask] *= 2`.

    Then nothing reads past the chosen elements, and their number need not be known.
    """
    pending, seen = [node], set()
    while pending:
        seen.add(source := pending.pop())
        for user in source.users:
            if user.target is torch.ops.aten.index_put.default:
                index_types = {x.meta["val"].dtype for x in user.args[1] if x is not None}
                if source is user.args[0] or source in user.args[1] or index_types != {torch.bool}:
                    return False
                continue
            # The count itself may go into checks, but into no tensor.
            is_count = name_of(user.target).startswith(_COUNTING) or user.target in ARITHMETIC
            if not is_count and not (is_elementwise(user) and torch.is_tensor(source.meta["val"])):
                return False
            pending += [] if user in seen else [user]
    return True


def number_chosen(mask: Value, axis: int, otherwise: Value | int) -> Value:
    """For each chosen element, how many chosen ones come before it."""
    return ew.select(mask, scans.scan("sum", ew.cast(mask, I32), axis, exclusive=True), otherwise)


def _move_to_front(rows: Value, axis: int, mask: Value) -> Value:
    """The chosen rows, and then ones. The others go to a spare place at the end."""
    count, chosen = rows.shape[axis], views.along(ew.cast(mask, BOOL), axis, rows.rank)
    ones = filled(views.resized(rows.shape, axis, count + 1), 1, rows.dtype)
    places = number_chosen(chosen, axis, indexing.size(count))
    return indexing.truncate(indexing.scatter(ones, places, rows, axis), axis, count)


@operator("take")
def take(x: Value, indices: Value) -> Value:
    return indexing.take(views.flatten(x), indices, 0)


@operator("index_select")
@with_an_axis
def index_select(x: Value, axis: int, indices: Value, *, node: Any) -> Value:
    return elements.take(x, indices, wrap_axis(axis, x.rank), node.name)


@operator("embedding")
def embedding(table: Value, indices: Value, *_: object, node: Any) -> Value:
    return elements.take(table, indices, 0, node.name)


@operator("embedding_renorm")
def limit_embeddings(table: Value, indices: Value, limit: float, order: float) -> Value:
    """Scales down the chosen rows whose norms are above `limit`."""
    places = views.along(indices, 0, 2)
    rows = ew.widen(indexing.gather(table, places, 0))
    norms = vector_norm(rows, order, 1, True, dtype=rows.dtype)
    factors = ew.select(ew.greater(norms, limit), limit / (norms + 1e-7), 1)
    return indexing.scatter(table, places, ew.cast(rows * factors, table.dtype), 0)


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
    rows = rows * views.add_axis(factors, 1) if factors else rows
    # Padding, and what lies past the last offset, goes into a spare bag.
    bags = count_at_most(offsets, indices.shape[0]) - 1
    bags = views.add_axis(ew.select(ew.equal(indices, padding), indexing.size(count), bags), 1)

    def collect(items: Value, kind: str, identity: float) -> Value:
        start = filled([count + 1, items.shape[1]], identity, items.dtype)
        return indexing.truncate(indexing.scatter(start, bags, items, 0, kind), 0, count)

    members = collect(filled(bags.shape, 1, I32), "sum", 0)
    if mode == 2:
        return [ew.select(ew.equal(members, 0), 0, collect(rows, "max", -math.inf))]
    sums = collect(ew.widen(rows), "sum", 0)
    return [sums / ew.cast(ew.maximum(members, 1), sums.dtype) if mode else sums]
