"""Sequences whose length is fixed, or is a size."""

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import indexing, sizes, slicing, views
from pumice._ir.axes import wrap_axis
from pumice._ir.sizes import describe
from pumice._ir.text import I64
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import operator
from pumice._onnx.sequences import MAX_ITEMS, Stack, TensorSequence
from pumice._onnx.tensors import element_type

_KNOWN_POSITION = "The position is known at import."


@operator("SequenceEmpty")
def empty(*, dtype: int = 1) -> Value:
    return TensorSequence([], element_type(dtype))


@operator("SequenceConstruct")
def construct(*items: Value) -> Value:
    return TensorSequence(items, items[0].dtype)


@operator("SequenceLength")
def length(sequence: TensorSequence) -> Value:
    return Constant(np.array(sequence.count(), object), I64)


@operator("SequenceAt", limits="With a position from data, the tensors have one shape.")
def at(node: Node, sequence: TensorSequence, position: Value) -> Value:
    is_fixed = isinstance(position, Constant) and not position.is_symbolic
    if is_fixed and not any(isinstance(part, Stack) for part in sequence.parts):
        return sequence.items()[_position(node, len(sequence.parts), -1)]
    return indexing.take(sequence.stack(), views.reshape(position, ()), 0)


@operator("SequenceInsert", limits=_KNOWN_POSITION)
def insert(node: Node, sequence: TensorSequence, item: Value) -> Value:
    if item.dtype != sequence.dtype:
        raise ModelError(f"cannot insert {item.dtype} into a sequence of {sequence.dtype}")
    if not node.optional("position"):
        return TensorSequence([*sequence.parts, item], item.dtype)
    items = sequence.items()
    items.insert(_position(node, len(items), 0), item)
    return TensorSequence(items, item.dtype)


@operator("SequenceErase", limits=_KNOWN_POSITION)
def erase(node: Node, sequence: TensorSequence) -> Value:
    items = sequence.items()
    del items[_position(node, len(items), -1)]
    return TensorSequence(items, sequence.dtype)


@operator("SplitToSequence", "axis", "keepdims", limits="The sizes are known at import.")
def split(node: Node) -> Value:
    x, given = node.inputs[0], node.known("split")
    axis = wrap_axis(node.attribute("axis"), x.rank)
    size, parts = x.shape[axis], node.numbers("split")
    if not given or (given.rank == 0 and parts == [1]):
        stack = views.move_axis(x, axis, 0)
        keeps_axis = given or node.attribute("keepdims")
        stack = views.add_axis(stack, axis + 1) if keeps_axis else stack
        return TensorSequence([Stack(stack)], x.dtype)
    if given.rank == 0:
        each, whole = static(parts[0], "split"), static(size, "the size of the axis")
        if each < 1:
            raise ModelError(f"cannot split {size} into parts of {each}")
        if whole > each * MAX_ITEMS:
            raise UnsupportedError(f"the sequence is over the limit of {MAX_ITEMS} tensors")
        parts = [min(each, whole - start) for start in range(0, whole, each)]
    if sum(parts) != size or any(sizes.is_less(count, 0) for count in parts):
        raise ModelError(f"cannot split {size} into {describe(parts)}")
    return TensorSequence(slicing.split(x, axis, parts), x.dtype)


@operator("ConcatFromSequence")
def concat(sequence: TensorSequence, *, axis: int, new_axis: bool) -> Value:
    stacks = sequence.stacks()
    axis = wrap_axis(axis, stacks[0].rank - (not new_axis))
    if len({x.rank for x in stacks}) > 1:
        raise ModelError("the sequence's tensors differ in rank")
    parts = [views.move_axis(x, 0, axis) for x in stacks]
    return views.concat(
        [x if new_axis else views.merge_axes(x, axis, axis + 2) for x in parts], axis
    )


@operator("SequenceMap", "body", limits="The sequences have a fixed length.")
def map_sequence(node: Node, first: TensorSequence) -> list[Value]:
    count = len(first.items())
    columns = [x.items() if isinstance(x, TensorSequence) else [x] * count for x in node.inputs]
    if any(len(column) != count for column in columns):
        raise ModelError("the sequences differ in length")
    if count == 0:
        raise UnsupportedError("an empty sequence is not supported")
    rows = [node.scope.inline(node.attribute("body"), row) for row in zip(*columns, strict=True)]
    return [TensorSequence(items, items[0].dtype) for items in zip(*rows, strict=True)]


def _position(node: Node, count: int, last: int) -> int:
    """The node's position in a sequence, which may be from `-count` to `count + last`."""
    position = static(node.number("position") if node.optional("position") else -1, "position")
    if not -count <= position <= count + last:
        raise ModelError(f"position {position} is out of range for {count} tensors")
    return position
