"""Operators that take part of a tensor, or pad it."""

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, views
from pumice._ir.axes import wrap_axes, wrap_axis
from pumice._ir.sizes import Size, describe
from pumice._ir.text import Array
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node, static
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
        x = indexing.window(x, axis, *_slice_range(x.shape[axis], start, end, step))
    return x


def _slice_range(size: Size, start: Size, end: Size, step: int) -> tuple[Size, int, Size]:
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
    return start, step, count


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
    results = []
    start: Size = 0
    for part in parts:
        results.append(indexing.window(x, axis, start, 1, part))
        start = start + part
    return results


@operator("Pad", "mode", limits="The pads are known at import, or are sizes.")
def pad(node: Node) -> Value:
    mode = node.choice("mode", ["constant", "edge", "reflect", "wrap"])
    x, pads, given = node.inputs[0], node.sizes("pads") or [], node.integers("axes")
    axes = range(x.rank) if given is None else wrap_axes(given, x.rank)
    if len(pads) != 2 * len(axes):
        raise ModelError(f"expected {2 * len(axes)} pads, found {len(pads)}")
    fill = views.reshape(node.optional("constant_value") or Constant(0, x.dtype), ())
    amounts = dict(zip(axes, zip(pads, pads[len(axes) :], strict=False), strict=True))
    for axis, (before, after) in amounts.items():
        if sizes.bounds(x.shape[axis] + before + after)[0] < 0:
            raise ModelError(
                f"pads of {before} and {after} exceed axis {axis} of {describe(x.shape)}"
            )
    is_fixed = isinstance(fill, Constant) and not fill.is_symbolic
    if mode == "constant" and is_fixed and all(isinstance(amount, int) for amount in pads):
        return _pad_with_number(x, amounts, node.scalar("constant_value"))
    for axis, (before, after) in amounts.items():
        if (before, after) != (0, 0):
            x = _pad_by_index(x, axis, before, after, mode, fill)
    return x


def _pad_with_number(x: Value, amounts: dict[int, tuple[Size, Size]], fill: Array | None) -> Value:
    low, high = [0] * x.rank, [0] * x.rank
    crop: dict[int, tuple[int, int, Size]] = {}
    for axis, pair in amounts.items():
        before, after = (static(amount, "a pad") for amount in pair)
        low[axis], high[axis] = max(before, 0), max(after, 0)
        # Negative pads remove elements.
        crop[axis] = (max(-before, 0), 1, x.shape[axis] + before + after)
    return views.slice_axes(views.pad(x, low, high, fill), crop)


def _pad_by_index(x: Value, axis: int, before: Size, after: Size, mode: str, fill: Value) -> Value:
    length = x.shape[axis] + before + after
    if x.shape[axis] == 0:
        if mode != "constant":
            raise ModelError(f"axis {axis} of {describe(x.shape)} has nothing to repeat")
        return views.broadcast(fill, views.resized(x.shape, axis, length))
    # What negative pads remove is not repeated.
    first, removed = (-n if isinstance(n, int) and n < 0 else 0 for n in (before, after))
    kept = x.shape[axis] - first - removed
    indices = ew.subtract(indexing.positions(length, axis, x.rank), indexing.size(before + first))
    if mode == "reflect":
        inside = indexing.mirror(indices, kept)
    elif mode == "wrap":
        inside = ew.modulo(indices, indexing.size(kept))
    else:
        inside = ew.clamp(indices, 0, indexing.size(kept - 1))
    y = indexing.gather(x, ew.add(inside, first) if first else inside, axis)
    return ew.select(ew.equal(inside, indices), y, fill) if mode == "constant" else y
