"""Operators that move elements without computing."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from pumice._errors import UnsupportedError
from pumice._ir import elements, indexing, sizes, slicing, views
from pumice._ir import elementwise as ew
from pumice._ir.axes import wrap_axes, wrap_axis
from pumice._ir.sizes import Size
from pumice._ir.text import I64, DType
from pumice._ir.values import Value
from pumice._torch.context import Context
from pumice._torch.ops.arguments import Operand, as_tensor, static
from pumice._torch.registry import operator

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


operator("view view_copy _unsafe_view")(views.reshape_inferring)


@operator("unsqueeze")
def unsqueeze(x: Value, axis: int) -> Value:
    return views.add_axis(x, wrap_axis(axis, x.rank + 1))


@operator("squeeze.dims")
def squeeze(x: Value, axes: Sequence[int], *, node: Any) -> Value:
    chosen = wrap_axes(axes, x.rank) if x.rank else []
    # The trace decides which axes go, and a guard covers those that may have the size 1.
    traced = node.args[0].meta["val"].shape
    dropped = [axis for axis in chosen if str(traced[axis]) == "1"]
    return views.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


@operator("permute permute_copy")
def permute(x: Value, order: Sequence[int]) -> Value:
    return views.transpose(x, wrap_axes(order, x.rank))


@operator("transpose.int")
def transpose(x: Value, a: int, b: int) -> Value:
    order = list(range(x.rank))
    if order:
        order[a], order[b] = order[b], order[a]
    return views.transpose(x, order)


@operator("expand")
def expand(x: Value, shape: Sequence[Size], *, implicit: bool) -> Value:
    own = (*[1] * (len(shape) - x.rank), *x.shape)
    return views.broadcast(x, tuple(a if b == -1 else b for a, b in zip(own, shape, strict=True)))


@operator("repeat")
def repeat(x: Value, counts: Sequence[Size]) -> Value:
    return views.tile(views.with_rank(x, len(counts)), counts)


@operator("repeat_interleave.self_int")
def repeat_each(x: Value, times: Any, axis: int | None, *, output_size: object) -> Value:
    x = views.flatten(x) if axis is None else x
    return views.repeat_each(x, wrap_axis(axis or 0, x.rank), times)


@operator("cat")
def concatenate(parts: Sequence[Value], axis: int, *, dtype: DType) -> Value:
    # An empty vector may stand among tensors of any rank.
    parts = [x for x in parts if x.shape != (0,)]
    axis = wrap_axis(axis, parts[0].rank)
    return views.concat([ew.cast(x, dtype) for x in parts if x.shape[axis] != 0], axis)


@operator("slice.Tensor slice_copy.Tensor", reads_integers=True)
def slice_axis(
    x: Value,
    axis: int,
    start: Size | Value | None,
    end: Size | Value | None,
    step: Size,
    *,
    node: Any,
    context: Context,
) -> Value:
    size = x.shape[axis := wrap_axis(axis, x.rank)]
    first, last = (
        context.measure(
            node, name, slicing.clamp_index(index, size), sizes.bounds(size)[1], checks=False
        )
        if isinstance(index, Value)
        else index
        for name, index in [("start", start or 0), ("end", size if end is None else end)]
    )
    return slicing.slice_axis(x, axis, first, last, static(step, "the step"))


@operator("narrow_copy")
def narrow(x: Value, axis: int, start: Size, length: Size) -> Value:
    axis = wrap_axis(axis, x.rank)
    return indexing.window(x, axis, from_start(start, x.shape[axis]), 1, length)


@operator("select.int select_copy.int", reads_integers=True)
def select(x: Value, axis: int, index: Size | Value) -> Value:
    axis = wrap_axis(axis, x.rank)
    if isinstance(index, Value):
        return indexing.take(x, index, axis)
    return views.split_axis(narrow(x, axis, index, 1), axis, [])


def from_start(index: Size, length: Size) -> Size:
    return index + length if sizes.is_less(index, 0) else index


@operator("split_with_sizes", reads_integers=True)
def split(
    x: Value, parts: Sequence[Size | Value], axis: int, *, node: Any, context: Context
) -> list[Value]:
    most = sizes.bounds(x.shape[axis := wrap_axis(axis, x.rank)])[1]
    counts = [context.measure(node, "sizes", n, most) if isinstance(n, Value) else n for n in parts]
    return slicing.split(views.conform(x, views.resized(x.shape, axis, sum(counts))), axis, counts)


@operator("unbind.int unbind_copy.int")
def unbind(x: Value, axis: int, *, node: Any) -> list[Value]:
    return [select(x, axis, index) for index in range(len(node.meta["val"]))]


@operator("flip")
def flip(x: Value, axes: Sequence[int]) -> Value:
    return functools.reduce(indexing.flip, wrap_axes(axes, x.rank), x) if x.rank else x


@operator("roll")
def roll(x: Value, shifts: Sequence[Size], axes: Sequence[int]) -> Value:
    if not axes:
        return views.reshape(roll(views.flatten(x), shifts, [0]), x.shape)
    for shift, axis in zip(shifts, (wrap_axis(axis, x.rank) for axis in axes), strict=True):
        length = x.shape[axis]
        if not isinstance(length, int) or not isinstance(shift, int):
            places = indexing.positions(length, axis, x.rank) - indexing.size(shift)
            x = indexing.gather(x, places % indexing.size(length), axis)
        elif cut := -shift % length:
            x = views.concat(slicing.split(x, axis, [cut, length - cut])[::-1], axis)
    return x


@operator("pad")
def pad(x: Value, amounts: Sequence[Size], mode: str, fill: Operand | None) -> Value:
    """The amounts come in pairs, from the last axis backward."""
    pairs = {x.rank - 1 - i // 2: (amounts[i], amounts[i + 1]) for i in range(0, len(amounts), 2)}
    if mode == "constant" and fill not in (None, 0):
        return slicing.pad(x, pairs, mode, as_tensor(fill or 0, x.dtype))
    if mode in ("reflect", "replicate"):
        # PyTorch pads first and crops afterward, so what it crops may still be repeated.
        for axis, pair in pairs.items():
            before, after = (n if isinstance(n, int) and n < 0 else 0 for n in pair)
            x = slicing.pad(x, {axis: (pair[0] - before, pair[1] - after)}, _PAD_MODES[mode])
            x = slicing.pad(x, {axis: (before, after)}, "constant")
        return x
    return slicing.pad(x, pairs, _PAD_MODES[mode])


@operator("constant_pad_nd")
def pad_with_number(x: Value, amounts: Sequence[Size], fill: Operand) -> Value:
    return pad(x, amounts, "constant", fill)


operator("tril")(lambda x, offset: elements.triangle(x, as_tensor(offset, I64), upper=False))
operator("triu")(lambda x, offset: elements.triangle(x, as_tensor(offset, I64), upper=True))


@operator("diagonal diagonal_copy")
def diagonal(x: Value, offset: int, first: int, second: int) -> Value:
    axes = wrap_axes([first, second], x.rank)
    x = views.transpose(x, [*(axis for axis in range(x.rank) if axis not in axes), *axes])
    rows, columns = x.shape[-2:]
    row, column = max(-offset, 0), max(offset, 0)
    start, count = row * columns + column, sizes.minimum(rows - row, columns - column)
    flat, last = views.merge_axes(x, x.rank - 2, x.rank), x.rank - 2
    if isinstance(columns, int):
        return indexing.window(flat, last, start, columns + 1, count)
    return indexing.take(flat, strided_positions([count], [columns + 1], start), last)


@operator("unfold unfold_copy")
def unfold(x: Value, axis: int, size: int, step: int) -> Value:
    if not x.rank:
        return views.reshape(x, [1])
    axis = wrap_axis(axis, x.rank)
    count = (x.shape[axis] - size) // step + 1
    if step == size:
        whole = views.split_axis(indexing.truncate(x, axis, count * size), axis, [count, size])
    else:
        whole = indexing.take(x, strided_positions([count, size], [step, 1], 0), axis)
    return views.move_axis(whole, axis + 1, x.rank)


def strided_positions(shape: Sequence[Size], strides: Sequence[Size], offset: Size) -> Value:
    total = indexing.size(offset)
    for axis, (size, stride) in enumerate(zip(shape, strides, strict=True)):
        steps = indexing.positions(size, axis, len(shape))
        total = total + steps * indexing.size(stride)
    return total


def memory_order(x: Value, traced: Any) -> list[int]:
    """The axes of `x` from the outermost in PyTorch's memory, which it must fill with no gaps."""
    strides = [str(stride) for stride in traced.stride()]
    if traced.is_contiguous():
        return list(range(x.rank))
    if all(stride.isdigit() for stride in strides):
        order = sorted(range(x.rank), key=lambda axis: -int(strides[axis]))
        if traced.permute(order).is_contiguous():
            return order
    raise UnsupportedError("it reads the memory of a view that has gaps or overlaps")


def _find_in_memory(
    x: Value, node: Any, shape: Sequence[Size], strides: Sequence[Size], offset: Size | None
) -> tuple[list[int], Value]:
    """The `memory_order` of `x`, and where in that memory the elements of `as_strided` lie."""
    traced = node.args[0].meta["val"]
    order = memory_order(x, traced)
    start = 0 if offset is None else offset - static(traced.storage_offset(), "the view's offset")
    last = start + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if sizes.bounds(start)[0] < 0 or sizes.bounds(sizes.product(x.shape) - last)[0] < 1:
        raise UnsupportedError("it may read memory outside its input")
    return order, strided_positions(shape, strides, start)


@operator("as_strided as_strided_copy")
def as_strided(x: Value, *layout: Any, node: Any) -> Value:
    order, places = _find_in_memory(x, node, *layout)
    return indexing.take(views.flatten(views.transpose(x, order)), places, 0)


@operator("as_strided_scatter")
def as_strided_scatter(x: Value, source: Value, *layout: Any, node: Any) -> Value:
    order, places = _find_in_memory(x, node, *layout)
    memory = views.transpose(x, order)
    flat, places, source = map(views.flatten, (memory, places, ew.cast(source, x.dtype)))
    written = views.reshape(indexing.scatter(flat, places, source, 0), memory.shape)
    return views.transpose(written, np.argsort(order).tolist())
