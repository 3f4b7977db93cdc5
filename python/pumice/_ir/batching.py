"""Stacks tensors that were all computed alike, by doing each of their steps once for all of them.

A detector that loops over its classes in Python exports a copy of the same ops for each class.
"""

from collections.abc import Sequence

import numpy as np

from pumice._errors import UnsupportedError
from pumice._ir import indexing, sizes, views
from pumice._ir.text import I32
from pumice._ir.values import Constant, Operation, Value, known

# Bounds the recursion.
_MAX_DEPTH = 400
_NAMES = "broadcast concat gather pad reduce reshape scatter slice transpose"
_OPS = {f"pumice.{name}" for name in _NAMES.split()}


class Batcher:
    """It repeats no op whose serial is below `start`, as those stand outside a loop's body."""

    def __init__(self, start: int) -> None:
        self._start = start
        self._stacks: dict[tuple[Value, ...], Value] = {}

    def stack(self, parts: Sequence[Value]) -> Value:
        """Tensors of one shape, along a new first axis."""
        try:
            return self._stack(tuple(parts), 0)
        except UnsupportedError:
            # A step for all of them at once would be over the limits of a tensor.
            return views.stack(parts, 0)

    def _stack(self, parts: tuple[Value, ...], depth: int) -> Value:
        if parts in self._stacks:
            return self._stacks[parts]
        first, shape = parts[0], (len(parts), *parts[0].shape)
        constants = [x.array for x in parts if isinstance(x, Constant) and not x.is_symbolic]
        ops = [x for x in parts if isinstance(x, Operation) and x.serial > self._start]
        can_batch = len(ops) == len(parts) and depth < _MAX_DEPTH
        if _are_interchangeable(parts):
            stacked = views.broadcast(views.add_axis(first, 0), shape, fold=False)
        elif len(constants) == len(parts):
            stacked = known("stacked", np.stack(constants))
        elif can_batch and (sliced := _take_slices(ops)):
            stacked = sliced
        elif can_batch and _are_alike(ops) and (ops[0].is_elementwise or ops[0].name in _OPS):
            columns = zip(*(op.operands for op in ops), strict=True)
            operands = [self._stack(column, depth + 1) for column in columns]
            stacked = _with_batch(ops[0], operands, shape)
        else:
            stacked = views.stack(parts, 0)
        self._stacks[parts] = stacked
        return stacked


def _are_interchangeable(parts: Sequence[Value]) -> bool:
    """Whether the tensors are known to be equal."""
    if len(set(parts)) == 1:
        return True
    if len(constants := [x for x in parts if isinstance(x, Constant)]) == len(parts):
        return len({x.array.tobytes() for x in constants}) == 1
    sources = [x for x in parts if isinstance(x, Operation) and not x.operands]
    return len(sources) == len(parts) and _are_alike(sources)


def _are_alike(ops: Sequence[Operation], but: str = "") -> bool:
    def describe(op: Operation) -> object:
        attributes = [(key, repr(x)) for key, x in op.attributes.items() if key != but]
        return op.name, op.shape, attributes, [(x.shape, x.dtype) for x in op.operands]

    first = describe(ops[0])
    return all(describe(op) == first for op in ops[1:])


def _take_slices(ops: Sequence[Operation]) -> Value | None:
    """One gather, if these slices of one tensor differ only in their start along one axis."""
    first = ops[0]
    if first.name != "pumice.slice" or not _are_alike(ops, but="starts"):
        return None
    starts, steps = np.array([op.attributes["starts"] for op in ops]), first.attributes["steps"]
    axes = np.flatnonzero((starts != starts[0]).any(axis=0)).tolist()
    if len(axes) != 1 or len({op.operands for op in ops}) > 1:
        return None
    ranges = dict(enumerate(zip(starts[0].tolist(), steps, first.shape, strict=True)))
    _, step, count = ranges.pop(axis := axes[0])
    offsets = indexing.positions(count) * (step if sizes.bounds(count)[1] > 1 else 0)
    indices = known("starts", starts[:, axis, None].astype(I32)) + offsets
    taken = indexing.take(views.slice_axes(first.operands[0], ranges), indices, axis)
    return views.move_axis(taken, axis, 0)


def _with_batch(op: Operation, operands: list[Value], shape: sizes.Shape) -> Value:
    """`op`, for operands that have gained a first axis."""
    if op.name == "pumice.broadcast":
        ones = [1] * (len(shape) - operands[0].rank)
        return views.broadcast(views.split_axis(operands[0], 0, [shape[0], *ones]), shape)
    attributes = dict(op.attributes)
    for key, value in attributes.items():
        match key:
            case "axis":
                attributes[key] = value + 1
            case "axes":
                attributes[key] = [axis + 1 for axis in value]
            case "permutation":
                attributes[key] = [0, *(axis + 1 for axis in value)]
            case "starts" | "steps" | "low" | "high":
                attributes[key] = [int(key == "steps"), *value]
    return Operation(op.name, operands, shape, op.dtype, attributes)
