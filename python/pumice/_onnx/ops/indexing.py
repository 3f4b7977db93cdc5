"""Operators that read or write at indices. One that is out of range fails the run."""

from pumice._errors import ModelError
from pumice._ir import elements, indexing, sizes, views
from pumice._ir import elementwise as ew
from pumice._ir.axes import wrap_axis
from pumice._ir.sizes import Shape, describe
from pumice._ir.text import I64
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator

_REDUCTIONS = {
    "none": None,
    "add": "sum",
    "mul": "product",
    "max": "max",
    "min": "min",
    "mean": "mean",
}


@operator("Gather", "axis")
def gather(node: Node) -> Value:
    x, indices = node.inputs
    axis = wrap_axis(node.attribute("axis"), x.rank)
    return elements.take(x, indices, axis, node.outputs[0])


@operator("GatherElements", "axis")
def gather_elements(node: Node) -> Value:
    x, indices = node.inputs
    axis = wrap_axis(node.attribute("axis"), x.rank)
    return elements.gather(x, indices, axis)


@operator("GatherND", "batch_dims")
def gather_nd(node: Node) -> Value:
    (x, indices), batch = node.inputs, node.attribute("batch_dims")
    stop = _count_indexed_axes(x, indices, batch)
    flat = _flatten_indices(indices, x.shape[batch:stop])
    rest = x.shape[stop:]
    spread = [*flat.shape[:batch], sizes.product(flat.shape[batch:]), *[1] * len(rest)]
    taken = indexing.gather(views.merge_axes(x, batch, stop), views.reshape(flat, spread), batch)
    return views.split_axis(taken, batch, flat.shape[batch:])


@operator("ScatterElements", "axis", "reduction")
def scatter_elements(node: Node) -> Value:
    x, indices, updates = node.inputs
    axis = wrap_axis(node.attribute("axis"), x.rank)
    if indices.shape != updates.shape:
        raise ModelError(
            f"the indices {describe(indices.shape)} and updates {describe(updates.shape)} differ"
        )
    return elements.scatter(x, indices, updates, axis, _read_reduction(node))


@operator("ScatterND", "reduction")
def scatter_nd(node: Node) -> Value:
    x, indices, updates = node.inputs
    stop = _count_indexed_axes(x, indices, 0)
    flat = _flatten_indices(indices, x.shape[:stop])
    if updates.shape != (wanted := (*flat.shape, *x.shape[stop:])):
        raise ModelError(f"expected updates {describe(wanted)}, found {describe(updates.shape)}")
    rows, new_rows = views.merge_axes(x, 0, stop), views.merge_axes(updates, 0, flat.rank)
    return views.reshape(
        elements.scatter_whole(
            rows, views.along(flat, 0, rows.rank), new_rows, 0, _read_reduction(node)
        ),
        x.shape,
    )


@operator("TensorScatter", "axis", "mode")
def tensor_scatter(node: Node) -> Value:
    cache, update = node.inputs[:2]
    axis = wrap_axis(node.attribute("axis"), cache.rank)
    if axis == 0 or update.rank != cache.rank:
        raise ModelError(
            f"cannot write {describe(update.shape)} along axis {axis} of {describe(cache.shape)}"
        )
    indices = indexing.positions(update.shape[axis], axis, cache.rank, I64)
    if starts := node.optional("write_indices"):
        indices = ew.add(indices, views.along(starts, 0, cache.rank))
    if node.choice("mode", ["linear", "circular"]) == "circular":
        indices = ew.modulo(indices, indexing.size(cache.shape[axis], I64))
    return indexing.scatter(cache, indices, update, axis)


@operator("ReverseSequence", "batch_axis", "time_axis")
def reverse_sequence(node: Node) -> Value:
    x, lengths = node.inputs
    time, batch = (wrap_axis(node.attribute(f"{name}_axis"), x.rank) for name in ("time", "batch"))
    if time == batch or lengths.shape != (x.shape[batch],):
        raise ModelError(
            f"the lengths {describe(lengths.shape)} do not fit axis {batch} of {describe(x.shape)}"
        )
    steps, ends = (
        indexing.positions(x.shape[time], time, x.rank, I64),
        views.along(lengths, batch, x.rank),
    )
    mirrored = ew.subtract(ew.subtract(ends, 1), steps)
    return indexing.gather(x, ew.select(ew.less(steps, ends), mirrored, steps), time)


def _count_indexed_axes(x: Value, indices: Value, batch: int) -> int:
    """How many axes of `x` the indices choose along, batch axes included."""
    if 0 <= batch < indices.rank and indices.shape[:batch] == x.shape[:batch]:
        depth = indices.shape[-1]
        if isinstance(depth, int) and batch + depth <= x.rank:
            return batch + depth
    raise ModelError(f"the indices {describe(indices.shape)} do not fit {describe(x.shape)}")


def _flatten_indices(indices: Value, shape: Shape) -> Value:
    """The tuples along the last axis become positions."""
    flat = elements.flatten_indices(views.unstack(indices, indices.rank - 1), shape)
    return views.broadcast(flat, indices.shape[:-1])


def _read_reduction(node: Node) -> str | None:
    return _REDUCTIONS[node.choice("reduction", list(_REDUCTIONS))]
