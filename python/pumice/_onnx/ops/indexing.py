"""Operators that read or write at indices. One that is out of range fails the run."""

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, text, values, views
from pumice._ir.axes import wrap_axis
from pumice._ir.sizes import Shape, describe
from pumice._ir.text import I64, Array
from pumice._ir.values import Constant, Known, Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator

_REDUCTIONS = {"none": None, "add": "sum", "mul": "product", "max": "max", "min": "min"}


@operator("Gather", "axis")
def gather(node: Node) -> Value:
    x, indices = node.inputs
    axis = wrap_axis(node.attribute("axis"), x.rank)
    if not isinstance(indices, Known) or indices.array.dtype == object:
        return indexing.take(x, indices, axis)
    chosen, (shortest, longest) = indices.array.ravel().astype(I64), sizes.bounds(x.shape[axis])
    for index in chosen[(chosen < -longest) | (chosen >= longest)]:
        raise ModelError(f"index {index} is out of range for axis {axis} of {describe(x.shape)}")
    if isinstance(x, Known):
        taken = _take_known(x, chosen, axis, node.outputs[0])
    elif chosen.size and -shortest <= chosen.min() and chosen.max() < shortest:
        taken = _take_valid(x, indices, chosen, axis)
    else:
        taken = indexing.take(x, views.along(indices, 0, 1), axis)
    return views.split_axis(taken, axis, indices.shape)


def _take_known(x: Known, chosen: Array, axis: int, name: str) -> Value:
    values.check_shape(views.resized(x.shape, axis, len(chosen)))
    taken = x.array.take(chosen, axis)
    return Constant(taken, x.dtype) if taken.dtype == object else values.known(name, taken)


def _take_valid(x: Value, indices: Value, chosen: Array, axis: int) -> Value:
    """Evenly spaced indices are a slice."""
    steps = np.unique(np.diff(chosen)).tolist() or [1]
    if len(steps) > 1 or steps == [0] or chosen.min() < 0 <= chosen.max():
        return indexing.take(x, views.along(indices, 0, 1), axis)
    start = int(chosen[0]) + (x.shape[axis] if chosen[0] < 0 else 0)
    return indexing.window(x, axis, start, steps[0], len(chosen))


@operator("GatherElements", "axis")
def gather_elements(node: Node) -> Value:
    x, indices = node.inputs
    axis = wrap_axis(node.attribute("axis"), x.rank)
    for other in _shorter_axes(x, indices, axis):
        x = indexing.truncate(x, other, indices.shape[other])
    return indexing.gather(x, indices, axis)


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
    untouched = []
    for other in _shorter_axes(x, indices, axis):
        count = indices.shape[other]
        untouched.append((other, indexing.window(x, other, count, 1, x.shape[other] - count)))
        x = indexing.truncate(x, other, count)
    y = _scatter(node, x, indices, updates, axis)
    for other, part in reversed(untouched):
        y = views.concat([y, part], other)
    return y


@operator("ScatterND", "reduction")
def scatter_nd(node: Node) -> Value:
    x, indices, updates = node.inputs
    stop = _count_indexed_axes(x, indices, 0)
    flat = _flatten_indices(indices, x.shape[:stop])
    if updates.shape != (wanted := (*flat.shape, *x.shape[stop:])):
        raise ModelError(f"expected updates {describe(wanted)}, found {describe(updates.shape)}")
    rows, new_rows = views.merge_axes(x, 0, stop), views.merge_axes(updates, 0, flat.rank)
    return views.reshape(
        _scatter(node, rows, views.along(flat, 0, rows.rank), new_rows, 0), x.shape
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


def _shorter_axes(x: Value, indices: Value, axis: int) -> list[int]:
    """Off `axis`, indices may cover only the start of the data."""
    if x.rank == indices.rank:
        shorter = [i for i in range(x.rank) if i != axis and indices.shape[i] != x.shape[i]]
        if all(sizes.bounds(x.shape[i] - indices.shape[i])[0] >= 0 for i in shorter):
            return shorter
    raise ModelError(f"the indices {describe(indices.shape)} do not fit {describe(x.shape)}")


def _count_indexed_axes(x: Value, indices: Value, batch: int) -> int:
    """Batch axes included."""
    if 0 <= batch < indices.rank and indices.shape[:batch] == x.shape[:batch]:
        depth = indices.shape[-1]
        if isinstance(depth, int) and batch + depth <= x.rank:
            return batch + depth
    raise ModelError(f"the indices {describe(indices.shape)} do not fit {describe(x.shape)}")


def _flatten_indices(indices: Value, shape: Shape) -> Value:
    """Tuples along the last axis become row-major positions, out of range if any part is."""
    parts = views.unstack(indices, indices.rank - 1)
    if len(parts) == 1:
        return parts[0]
    flat = views.broadcast(Constant(0, I64), indices.shape[:-1])
    is_valid: Value = Constant(True, text.BOOL)
    for part, size in zip(parts, shape, strict=True):
        index, length = ew.cast(part, I64), indexing.size(size, I64)
        index = ew.select(ew.less(index, 0), ew.add(index, length), index)
        is_valid = ew.bitwise_and(
            is_valid, ew.bitwise_and(ew.greater_equal(index, 0), ew.less(index, length))
        )
        flat = ew.add(ew.multiply(flat, length), index)
    return ew.select(is_valid, flat, indexing.size(sizes.product(shape), I64))


def _scatter(node: Node, x: Value, indices: Value, updates: Value, axis: int) -> Value:
    reduction = node.choice("reduction", [*_REDUCTIONS, "mean"])
    if reduction != "mean":
        return indexing.scatter(x, indices, updates, axis, _REDUCTIONS[reduction])
    return indexing.scatter_mean(x, indices, updates, axis)
