"""Operators that take part of a tensor, or pad it."""

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import sizes, values, views
from pumice._ir.sizes import Size, describe
from pumice._ir.values import Constant, Known, Value
from pumice._onnx.node import Node, static, wrap_axes, wrap_axis
from pumice._onnx.registry import operator


@operator("Slice", limits="Starts, axes and steps are known at import; ends may be sizes.")
def slice_tensor(node: Node) -> Value:
    x, starts, ends = node.inputs[0], node.sizes("starts") or [], node.sizes("ends") or []
    axes = wrap_axes(node.integers("axes") or range(len(starts)), x.rank)
    steps = node.integers("steps") or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ModelError("starts, ends, axes and steps differ in length")
    ranges = {
        axis: _slice_range(x.shape[axis], start, end, step)
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
    }
    return views.slice_axes(x, ranges)


def _slice_range(size: Size, start: Size, end: Size, step: int) -> tuple[int, int, Size]:
    if step == 0:
        raise ModelError("a step is 0")

    def clamp(index: Size, low: int, high: Size) -> Size:
        index = index + size if sizes.is_less(index, 0) else index
        return sizes.minimum(sizes.maximum(index, low), high)

    if step > 0:
        start = clamp(start, 0, size)
        span = clamp(end, 0, size) - start
    else:
        start = clamp(start, 0, size - 1)
        span = start - clamp(end, -1, size - 1)
    count = (sizes.maximum(span, 0) + abs(step) - 1) // abs(step)
    return static(start, "the start"), step, count


@operator("Split", "axis", "split", "num_outputs", limits="The sizes are known at import.")
def split(node: Node) -> list[Value]:
    x, count = node.inputs[0], len(node.outputs)
    axis = wrap_axis(node.attribute("axis"), x.rank)
    size, parts = x.shape[axis], node.sizes("split")
    if not parts:
        whole = static(size, "the size to split")
        if node.attribute("num_outputs", count) != count or (node.version < 18 and whole % count):
            raise ModelError(f"cannot split {whole} evenly among {count} outputs")
        each = -(-whole // count)
        parts = [*[each] * (count - 1), whole - each * (count - 1)]
    if len(parts) != count or sum(parts) != size or any(sizes.is_less(n, 0) for n in parts):
        raise ModelError(f"cannot split {size} into {describe(parts)} for {count} outputs")
    results = []
    start: Size = 0
    for part in parts:
        results.append(views.slice_axes(x, {axis: (static(start, "a part's start"), 1, part)}))
        start = start + part
    return results


@operator(
    "Gather",
    "axis",
    limits="Indices are known at import, and evenly spaced unless the data is known too.",
)
def gather(node: Node) -> Value:
    x, indices = node.inputs
    axis = wrap_axis(node.attribute("axis"), x.rank)
    size = x.shape[axis]
    positions = []
    for index in node.integers("indices") or []:
        if sizes.is_less(index + size, 0) or not sizes.is_less(index, size):
            raise ModelError(
                f"index {index} is out of range for axis {axis} of {describe(x.shape)}"
            )
        positions.append(static(index + size, "a position") if index < 0 else index)

    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if isinstance(x, Known):
        values.check_shape(shape)
        taken = x.array.take(np.array(positions, np.int64), axis)
        is_sizes = taken.dtype == object
        result = Constant(taken, x.dtype) if is_sizes else values.known(node.outputs[0], taken)
        return views.reshape(result, shape)
    steps = set(np.diff(positions).tolist()) or {1}
    if len(steps) > 1 or steps == {0}:
        raise UnsupportedError("indices that are not evenly spaced are not supported")
    chosen = (positions[0] if positions else 0, steps.pop(), len(positions))
    return views.reshape(views.slice_axes(x, {axis: chosen}), shape)


@operator("Pad", "mode", limits="Constant mode; pads and value are known at import.")
def pad(node: Node) -> Value:
    node.choice("mode", ["constant"])
    x, pads, given = node.inputs[0], node.integers("pads") or [], node.integers("axes")
    axes = range(x.rank) if given is None else wrap_axes(given, x.rank)
    if len(pads) != 2 * len(axes):
        raise ModelError(f"expected {2 * len(axes)} pads, found {len(pads)}")
    low, high = [0] * x.rank, [0] * x.rank
    crop: dict[int, tuple[int, int, Size]] = {}
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        low[axis], high[axis] = max(before, 0), max(after, 0)
        # Negative pads remove elements.
        padded = x.shape[axis] + before + after
        crop[axis] = (max(-before, 0), 1, padded)
        if sizes.is_less(padded, 0):
            raise ModelError(
                f"pads of {before} and {after} exceed axis {axis} of {describe(x.shape)}"
            )
    return views.slice_axes(views.pad(x, low, high, node.scalar("constant_value")), crop)
