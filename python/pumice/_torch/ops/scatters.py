"""Operators that replace part of a tensor. One with an index out of range fails the run."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pumice._ir import elements, indexing, layers, scans, sizes, slicing, text, views
from pumice._ir import elementwise as ew
from pumice._ir.arithmetic import floor_divide
from pumice._ir.axes import wrap_axes, wrap_axis
from pumice._ir.module import State
from pumice._ir.sizes import Shape, Size
from pumice._ir.text import BOOL, I32
from pumice._ir.values import Value
from pumice._torch.context import Context
from pumice._torch.ops.arguments import Operand, as_tensor, filled, static, with_an_axis
from pumice._torch.ops.arithmetic import plus, scaled
from pumice._torch.ops.indexing import Indexed, count_at_most, is_mask, number_chosen, replace_masks
from pumice._torch.ops.shapes import from_start
from pumice._torch.registry import operator

_REDUCTIONS = {
    "add": "sum",
    "amax": "max",
    "amin": "min",
    "mean": "mean",
    "multiply": "product",
    "prod": "product",
    "sum": "sum",
}


@operator("slice_scatter")
def slice_scatter(
    x: Value, source: Value, axis: int, start: Size | None, _end: Size | None, step: Size
) -> Value:
    axis, source, step = wrap_axis(axis, x.rank), ew.cast(source, x.dtype), static(step, "the step")
    length, count = x.shape[axis], source.shape[axis]
    if count in (0, length):
        return x if count == 0 else source
    start = sizes.maximum(from_start(start or 0, length), 0)
    if isinstance(x, State):
        # A scatter writes a state in place, and leaves the rest of it alone.
        places = indexing.positions(count, axis, x.rank) * step
        return indexing.scatter(x, places + indexing.size(start), source, axis)
    offsets = indexing.positions(length, axis, x.rank) - indexing.size(start)
    nearest = ew.clamp(offsets / step, 0, indexing.size(count - 1))
    if step == 1:
        source = slicing.pad(source, {axis: (start, length - start - count)}, "constant")
    elif count != 1:
        source = indexing.gather(source, nearest, axis)
    return ew.select(ew.equal(nearest * step, offsets), source, x)


@operator("select_scatter")
def select_scatter(x: Value, source: Value, axis: int, index: Size) -> Value:
    axis = wrap_axis(axis, x.rank)
    return slice_scatter(x, views.add_axis(source, axis), axis, index, None, 1)


@operator("diagonal_scatter")
def diagonal_scatter(x: Value, source: Value, offset: int, first: int, second: int) -> Value:
    if 0 in source.shape:
        return x
    first, second = wrap_axes([first, second], x.rank)
    rows, columns = (indexing.positions(x.shape[axis], axis, x.rank) for axis in (first, second))
    spread = views.add_axis(ew.cast(source, x.dtype), source.rank)
    order = [*(axis for axis in range(x.rank) if axis not in (first, second)), first, second]
    spread = views.transpose(spread, np.argsort(order).tolist())
    places = ew.clamp(rows + min(offset, 0), 0, indexing.size(source.shape[-1] - 1))
    is_on = ew.equal(columns - rows, offset)
    return ew.select(is_on, indexing.gather(spread, places, first), x)


@operator("index_put _unsafe_index_put")
def index_put(
    x: Value,
    indices: Sequence[Value | None],
    source: Value,
    adds: bool,
    *,
    node: Any,
    context: Context,
) -> Value:
    source = ew.cast(source, x.dtype)
    given = {axis: index for axis, index in enumerate(indices) if index}
    (first, mask), *others = given.items()
    if is_mask(mask) and not others:
        return _put_under_mask(x, first, ew.cast(mask, BOOL), source, adds)
    return _put_at(x, replace_masks(x, indices, node, context), source, adds)


def _put_at(x: Value, indices: Sequence[Value | None], source: Value, adds: bool) -> Value:
    found = Indexed.find(x, indices)
    rows, axis, places = found.rows, found.axis, found.positions
    source = _fit(source, (*rows.shape[:axis], *places.shape, *rows.shape[axis + 1 :]))
    updates = views.merge_axes(source, axis, axis + places.rank)
    places = views.along(places, axis, rows.rank)
    written = indexing.scatter(rows, places, updates, axis, "sum" if adds else None)
    moved = views.reshape(written, [x.shape[axis] for axis in found.order])
    return views.transpose(moved, np.argsort(found.order).tolist())


def _fit(x: Value, shape: Shape) -> Value:
    return views.broadcast(views.with_rank(x, len(shape)), shape)


def _put_under_mask(x: Value, axis: int, mask: Value, source: Value, adds: bool) -> Value:
    """`x[mask] = source`, where the mask's axes start at `axis`."""
    rows = views.merge_axes(x, axis, axis + mask.rank)
    source, chosen = views.with_rank(source, rows.rank), views.along(mask, axis, rows.rank)
    if source.shape[axis] == 0:
        return x
    if source.shape[axis] != 1:
        source = _take_in_turn(source, chosen, axis)
    return views.reshape(ew.select(chosen, plus(rows, source) if adds else source, rows), x.shape)


def _take_in_turn(source: Value, chosen: Value, axis: int) -> Value:
    """The next slice of `source` for each chosen element, and anything for the others."""
    if sizes.bounds(source.shape[axis])[0] > 0:
        return indexing.gather(source, number_chosen(chosen, axis, 0), axis)
    # It may be empty, so the others read a spare slice before it.
    return indexing.gather(
        views.pad_axis(source, axis, 1, 0), number_chosen(chosen, axis, -1) + 1, axis
    )


@operator("masked_scatter")
def masked_scatter(x: Value, mask: Value, source: Value) -> Value:
    shape = views.broadcast_shapes([x.shape, mask.shape])
    x = views.broadcast(x, shape)
    if 0 in source.shape:
        return x
    mask = views.along(views.broadcast(mask, shape), 0, 1)
    taken = _take_in_turn(views.flatten(source), mask, 0)
    return ew.select(views.reshape(mask, shape), views.reshape(taken, shape), x)


@operator("put")
def put(x: Value, indices: Value, source: Value, adds: bool) -> Value:
    flat, indices, source = (views.flatten(part) for part in (x, indices, source))
    return views.reshape(_put_at(flat, [indices], ew.cast(source, x.dtype), adds), x.shape)


@operator("index_copy")
@with_an_axis
def index_copy(x: Value, axis: int, indices: Value, source: Value) -> Value:
    axis = wrap_axis(axis, x.rank)
    return indexing.scatter(x, views.along(indices, axis, x.rank), source, axis)


@operator("index_add")
def index_add(x: Value, axis: int, indices: Value, source: Value, *, alpha: Operand) -> Value:
    return index_reduce(x, axis, indices, scaled(source, alpha), "sum", include_self=True)


@operator("index_reduce")
@with_an_axis
def index_reduce(
    x: Value, axis: int, indices: Value, source: Value, kind: str, *, include_self: bool
) -> Value:
    axis = wrap_axis(axis, x.rank)
    places = views.broadcast(views.along(indices, axis, x.rank), source.shape, fold=False)
    return scatter_reduce(x, axis, places, source, kind, include_self=include_self)


@operator("scatter.src scatter.value scatter.reduce scatter.value_reduce")
@with_an_axis
def scatter(
    x: Value, axis: int, indices: Value, source: Operand, *, reduce: str | None = None
) -> Value:
    if 0 in indices.shape:
        return x
    updates = as_tensor(source, x.dtype)
    if sizes.product(updates.shape) == 1:
        updates = _fit(updates, indices.shape)
    for other, count in enumerate(indices.shape):
        updates = indexing.truncate(updates, other, count)
    kind = _REDUCTIONS[reduce] if reduce else None
    return elements.scatter(x, indices, updates, wrap_axis(axis, x.rank), kind)


operator("scatter_add")(partial(scatter, reduce="sum"))


@operator("scatter_reduce.two")
def scatter_reduce(
    x: Value, axis: int, indices: Value, source: Value, kind: str, *, include_self: bool
) -> Value:
    if include_self:
        return scatter(x, axis, indices, source, reduce=kind)
    x = scatter(x, axis, indices, layers.identity(_REDUCTIONS[kind], x.dtype))
    if kind != "mean":
        return scatter(x, axis, indices, source, reduce=kind)
    sums = scatter(ew.widen(x), axis, indices, source, reduce="sum")
    counts = scatter(filled(x.shape, 0, I32), axis, indices, 1, reduce="sum")
    divide = ew.divide if text.is_float(x.dtype) else floor_divide
    return divide(sums, ew.cast(ew.maximum(counts, 1), sums.dtype))


@operator("repeat_interleave.Tensor")
def number_repeats(
    counts: Value, *, output_size: Size | None, node: Any, context: Context
) -> Value:
    if output_size is None:
        output_size = context.measure(node, "length", layers.reduce("sum", counts, [0]))
    return count_at_most(scans.scan("sum", counts, 0), output_size)
