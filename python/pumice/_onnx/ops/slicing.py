"""Operators that take part of a tensor, or pad it."""

from pumice._errors import ModelError
from pumice._ir import sizes, slicing
from pumice._ir.axes import wrap_axes, wrap_axis
from pumice._ir.sizes import describe
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator


@operator(
    "Slice", limits="Starts and ends are known at import or are sizes; axes and steps are known."
)
def slice_tensor(node: Node) -> Value:
    x, starts, ends = node.inputs[0], node.sizes("starts") or [], node.sizes("ends") or []
    axes = wrap_axes(node.integers("axes") or range(len(starts)), x.rank)
    steps = node.integers("steps") or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ModelError("starts, ends, axes and steps differ in length")
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        x = slicing.slice_axis(x, axis, start, end, step)
    return x


@operator("Split", "axis", "split", "num_outputs", limits="The sizes are known at import.")
def split(node: Node) -> list[Value]:
    x, count = node.inputs[0], len(node.outputs)
    axis = wrap_axis(node.attribute("axis"), x.rank)
    size, parts = x.shape[axis], node.sizes("split")
    if not parts:
        uneven = node.version < 18 and sizes.remainder(size, count) != 0
        if node.attribute("num_outputs", count) != count or uneven:
            raise ModelError(f"cannot split {size} evenly among {count} outputs")
        each = (size + count - 1) // count
        parts = [*[each] * (count - 1), size - each * (count - 1)]
    if len(parts) != count or sum(parts) != size or any(sizes.is_less(n, 0) for n in parts):
        raise ModelError(f"cannot split {size} into {describe(parts)} for {count} outputs")
    return slicing.split(x, axis, parts)


@operator("Pad", "mode", limits="The pads are known at import, or are sizes.")
def pad(node: Node) -> Value:
    mode = node.choice("mode", ["constant", "edge", "reflect", "wrap"])
    x, pads, given = node.inputs[0], node.sizes("pads") or [], node.integers("axes")
    axes = range(x.rank) if given is None else wrap_axes(given, x.rank)
    if len(pads) != 2 * len(axes):
        raise ModelError(f"expected {2 * len(axes)} pads, found {len(pads)}")
    fill = node.optional("constant_value")
    amounts = dict(zip(axes, zip(pads, pads[len(axes) :], strict=False), strict=True))
    return slicing.pad(x, amounts, mode, fill)
