"""Operators that take part of a tensor, or pad it."""

from typing import Literal

from pumice._errors import ModelError
from pumice._ir import sizes, slicing, views
from pumice._ir.axes import wrap_axes, wrap_axis
from pumice._ir.sizes import Size, describe
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator


@operator("Slice", limits="The axes and steps are known at import.")
def slice_tensor(node: Node) -> Value:
    x, given, strides = node.inputs[0], node.integers("axes"), node.integers("steps")

    def measure_within(i: int, index: Value) -> Size | None:
        """The size of the axis bounds a start or an end that comes from data."""
        if any(items and i >= len(items) for items in (given, strides)):
            return None
        size = x.shape[wrap_axis(given[i] if given else i, x.rank)]
        most = sizes.bounds(size)[1]
        if strides and strides[i] < 0:
            # Counted from the far end, it is an index of a forward slice.
            return -1 - node.measure_count(slicing.clamp_index(-1 - index, size), most)
        return node.measure_count(slicing.clamp_index(index, size), most)

    node.measure("starts", measure_within)
    node.measure("ends", measure_within)
    starts, ends = node.sizes("starts") or [], node.sizes("ends") or []
    axes = wrap_axes(given or range(len(starts)), x.rank)
    steps = strides or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ModelError("starts, ends, axes and steps differ in length")
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        x = slicing.slice_axis(x, axis, start, end, step)
    return x


@operator("Split", "axis", "split", "num_outputs")
def split(node: Node) -> list[Value]:
    x, count = node.inputs[0], len(node.outputs)
    axis = wrap_axis(node.attribute("axis"), x.rank)
    size = x.shape[axis]
    node.measure("split", lambda _, n: node.measure_count(n, sizes.bounds(size)[1], checks=True))
    parts = node.sizes("split")
    if parts and any(map(sizes.is_measured, [size, *parts])):
        x = views.conform(x, views.resized(x.shape, axis, sum(parts)))
        size = x.shape[axis]
    if not parts:
        uneven = node.version < 18 and sizes.remainder(size, count) != 0
        if node.attribute("num_outputs", count) != count or uneven:
            raise ModelError(f"cannot split {size} evenly among {count} outputs")
        each = (size + count - 1) // count
        parts = [*[each] * (count - 1), size - each * (count - 1)]
    if len(parts) != count or sum(parts) != size or any(sizes.is_less(n, 0) for n in parts):
        raise ModelError(f"cannot split {size} into {describe(parts)} for {count} outputs")
    return slicing.split(x, axis, parts)


@operator("Pad", limits="Pads that come from data are not negative.")
def pad(node: Node, x: Value, *, mode: Literal["constant", "edge", "reflect", "wrap"]) -> Value:
    node.measure("pads")
    pads, given = node.sizes("pads") or [], node.integers("axes")
    axes = range(x.rank) if given is None else wrap_axes(given, x.rank)
    if len(pads) != 2 * len(axes):
        raise ModelError(f"expected {2 * len(axes)} pads, found {len(pads)}")
    fill = node.optional("constant_value")
    amounts = dict(zip(axes, zip(pads, pads[len(axes) :], strict=False), strict=True))
    return slicing.pad(x, amounts, mode, fill)
