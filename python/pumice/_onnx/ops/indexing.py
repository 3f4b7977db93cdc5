"""Operators that read or write at indices. One that is out of range fails the run."""

from typing import Literal

from pumice._errors import ModelError
from pumice._ir import elements, indexing, sizes, views
from pumice._ir import elementwise as ew
from pumice._ir.axes import wrap_axis
from pumice._ir.sizes import Shape, describe
from pumice._ir.text import I64
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator

_Reduction = Literal["none", "add", "mul", "max", "min", "mean"]

# Where the library has another name.
_REDUCTIONS = {"none": None, "add": "sum", "mul": "product"}


@operator("Gather")
def gather(node: Node, x: Value, indices: Value, *, axis: int) -> Value:
    return elements.take(x, indices, wrap_axis(axis, x.rank), node.outputs[0])


@operator("GatherElements")
def gather_elements(x: Value, indices: Value, *, axis: int) -> Value:
    return elements.gather(x, indices, wrap_axis(axis, x.rank))


@operator("GatherND")
def gather_nd(x: Value, indices: Value, *, batch_dims: int) -> Value:
    batch = batch_dims or 0
    stop = _count_indexed_axes(x, indices, batch)
    flat = _flatten_indices(indices, x.shape[batch:stop])
    rest = x.shape[stop:]
    spread = [*flat.shape[:batch], sizes.product(flat.shape[batch:]), *[1] * len(rest)]
    taken = indexing.gather(views.merge_axes(x, batch, stop), views.reshape(flat, spread), batch)
    return views.split_axis(taken, batch, flat.shape[batch:])


@operator("ScatterElements")
def scatter_elements(
    x: Value, indices: Value, updates: Value, *, axis: int, reduction: _Reduction
) -> Value:
    updates = views.conform(updates, indices.shape)
    if indices.shape != updates.shape:
        raise ModelError(f"the indices {indices} and updates {updates} differ")
    kind = _REDUCTIONS.get(reduction, reduction)
    return elements.scatter(x, indices, updates, wrap_axis(axis, x.rank), kind)


@operator("ScatterND")
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: _Reduction) -> Value:
    stop = _count_indexed_axes(x, indices, 0)
    flat = _flatten_indices(indices, x.shape[:stop])
    updates = views.conform(updates, wanted := (*flat.shape, *x.shape[stop:]))
    if updates.shape != wanted:
        raise ModelError(f"expected updates {describe(wanted)}, found {updates}")
    rows, new_rows = views.merge_axes(x, 0, stop), views.merge_axes(updates, 0, flat.rank)
    places, kind = views.along(flat, 0, rows.rank), _REDUCTIONS.get(reduction, reduction)
    return views.reshape(indexing.scatter(rows, places, new_rows, 0, kind), x.shape)


@operator("TensorScatter")
def tensor_scatter(
    x: Value, update: Value, starts: Value | None, *, axis: int, mode: Literal["linear", "circular"]
) -> Value:
    if (axis := wrap_axis(axis, x.rank)) == 0 or update.rank != x.rank:
        raise ModelError(f"cannot write {update} along axis {axis} of {x}")
    indices = indexing.positions(update.shape[axis], axis, x.rank, I64)
    if starts:
        indices += views.along(starts, 0, x.rank)
    if mode == "circular":
        indices %= indexing.size(x.shape[axis], I64)
    return indexing.scatter(x, indices, update, axis)


@operator("ReverseSequence")
def reverse_sequence(x: Value, lengths: Value, *, time_axis: int, batch_axis: int) -> Value:
    time, batch = wrap_axis(time_axis, x.rank), wrap_axis(batch_axis, x.rank)
    if time == batch or lengths.shape != (x.shape[batch],):
        raise ModelError(f"the lengths {lengths} do not fit axis {batch} of {x}")
    steps = indexing.positions(x.shape[time], time, x.rank, I64)
    ends = views.along(lengths, batch, x.rank)
    mirrored = ends - 1 - steps
    return indexing.gather(x, ew.select(ew.less(steps, ends), mirrored, steps), time)


def _count_indexed_axes(x: Value, indices: Value, batch: int) -> int:
    """How many axes of `x` the indices choose along, batch axes included."""
    if 0 <= batch < indices.rank and indices.shape[:batch] == x.shape[:batch]:
        depth = indices.shape[-1]
        if isinstance(depth, int) and batch + depth <= x.rank:
            return batch + depth
    raise ModelError(f"the indices {indices} do not fit {x}")


def _flatten_indices(indices: Value, shape: Shape) -> Value:
    """The tuples along the last axis become positions."""
    flat = elements.flatten_indices(views.unstack(indices, indices.rank - 1), shape)
    return views.broadcast(flat, indices.shape[:-1])
