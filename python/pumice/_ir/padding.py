"""Runs ops on measured sizes without telling the host those sizes.

A *padded* axis has the length of its upper bound. Its real length is a scalar on the device, and
the elements beyond that hold anything. Most ops need not care. Those that combine elements, move
them along such an axis or use them as indices are rewritten here.
"""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, ragged, scans, sizes, views
from pumice._ir.arithmetic import floor_divide
from pumice._ir.batching import Batcher
from pumice._ir.sizes import Shape, Size
from pumice._ir.text import I32, I64
from pumice._ir.values import MANY_PARTS, Constant, Measured, Operation, Value, known

_INDIFFERENT = {"pumice.broadcast", "pumice.iota", "pumice.transpose"}


class Padder:
    """Serves one body. It takes ops and sizes as imported, and operands that are padded already."""

    def __init__(
        self,
        counts: Callable[[Measured], Value],
        numbered: Mapping[sizes.Dim, tuple[int, sizes.Dim]],
        start: int,
    ) -> None:
        """`numbered` has the dimensions that the host reads, each with its place in the module."""
        self._counts = counts
        self._numbered = numbered
        self._batcher = Batcher(start)
        self._lengths: dict[Size, Value] = {}
        self._layouts: dict[Shape, Value] = {}

    def is_padded(self, size: Size) -> bool:
        return any(dim not in self._numbered for dim in Measured.within([size]))

    def room(self, size: Size) -> Size:
        """The length that an axis of this size has in memory."""
        if self.is_padded(size):
            return max(sizes.bounds(size)[1], 0)
        return sizes.renumber(size, self._numbered)

    def length(self, size: Size) -> Value:
        """The size as an int32 scalar."""
        if size not in self._lengths:
            self._lengths[size] = ew.cast(self.evaluate(size), I32)
        return self._lengths[size]

    def evaluate(self, size: Size) -> Value:
        """The size as an int64 scalar."""
        if not self.is_padded(size):
            return indexing.size(self.room(size), I64)

        def leaf(part: Size) -> Value:
            if not self.is_padded(part):
                return self.evaluate(part)
            (dim,) = Measured.within([part])
            return ew.cast(self._counts(dim), I64)

        return sizes.fold(size, leaf, _ARITHMETIC)

    def find_real(self, shape: Shape, axes: Sequence[int] | None = None) -> Value | None:
        """Marks the elements that are not padding along these axes; None if all are real."""
        masks = [
            ew.less(indexing.positions(self.room(size), axis, len(shape)), self.length(size))
            for axis, size in enumerate(shape)
            if (axes is None or axis in axes) and self.is_padded(size)
        ]
        return functools.reduce(ew.bitwise_and, masks) if masks else None

    def apply(self, op: Operation, operands: list[Value]) -> Value:
        """The result of an op for which `has_rule` holds."""
        shape = tuple(map(self.room, op.shape))
        if op.name not in _RULES:
            return Operation(op.name, operands, shape, op.dtype, op.attributes)
        if 0 in shape:
            return views.broadcast(Constant(0, op.dtype), shape)
        return ragged.refit(_RULES[op.name](self, op, *operands), dict(enumerate(shape)))

    def _size(self, op: Operation) -> Value:
        return ew.cast(self.evaluate(op.attribute_sizes[0]), op.dtype)

    def _total(self, op: Operation) -> Value:
        return layers.reduce("sum", self._stack_lengths(op.attribute_sizes), [0])

    def _stack_lengths(self, parts: Shape) -> Value:
        return self._batcher.stack([self.length(size) for size in parts])

    def _slice(self, op: Operation, x: Value) -> Value:
        starts, steps = op.attributes["starts"], op.attributes["steps"]
        ranges = dict(enumerate(zip(starts, steps, map(self.room, op.shape), strict=True)))
        for axis, (start, step, count) in ranges.items():
            if self.is_padded(op.shape[axis]) or self.is_padded(op.operands[0].shape[axis]):
                reach = start + max(step, 0) * (count - 1) + 1
                x = views.pad_axis(x, axis, 0, max(sizes.bounds(reach - x.shape[axis])[1], 0))
        return views.slice_axes(x, ranges)

    def _pad(self, op: Operation, x: Value) -> Value:
        low, high, fill = op.attributes["low"], op.attributes["high"], op.attributes["value"]
        if is_real := self.find_real(op.operands[0].shape, np.flatnonzero(high).tolist()):
            x = ew.select(is_real, x, Constant(0 if fill is None else fill, x.dtype))
        return views.pad(x, low, high, fill)

    def _reduce(self, op: Operation, x: Value) -> Value:
        kind, axes, shape = str(op.attributes["kind"]), op.attributes["axes"], op.operands[0].shape
        if not (is_real := self.find_real(shape, axes)):
            return layers.reduce(kind, x, axes)
        x = ew.select(is_real, x, layers.identity(kind, x.dtype))
        if kind != "mean":
            return layers.reduce(kind, x, axes)
        total = layers.reduce("sum", ew.widen(x), axes)
        count = self.length(sizes.product(shape[axis] for axis in axes))
        return ew.cast(total / ew.cast(count, total.dtype), x.dtype)

    def _softmax(self, op: Operation, x: Value) -> Value:
        axis = op.attributes["axis"]
        if is_real := self.find_real(op.shape, [axis]):
            x = ew.select(is_real, x, -math.inf)
        return Operation(op.name, [x], x.shape, x.dtype, op.attributes)

    def _concat(self, op: Operation, *parts: Value) -> Value:
        axis = op.attributes["axis"]
        lengths = tuple(x.shape[axis] for x in op.operands)
        if not any(map(self.is_padded, lengths[:-1])):
            return views.concat(parts, axis)
        parts = tuple(indexing.to_upper_bound(x, axis) for x in parts)
        if len(parts) >= MANY_PARTS and len({x.shape for x in parts}) == 1:
            stacked = views.move_axis(self._batcher.stack(parts), 0, axis)
            joined = views.merge_axes(stacked, axis, axis + 2)
        else:
            joined = views.concat(parts, axis)
        if lengths not in self._layouts:
            rooms = [sizes.bounds(x.shape[axis])[1] for x in parts]
            self._layouts[lengths] = self._skip_gaps(lengths, rooms)
        return indexing.take(joined, self._layouts[lengths], axis)

    def _skip_gaps(self, lengths: Shape, rooms: list[int]) -> Value:
        """Where the real elements lie, among padded parts that stand one after another."""
        places = indexing.positions(sum(rooms))
        if len(lengths) < MANY_PARTS:
            counts = list(map(self.length, lengths[:-1]))
            for end, count, room in zip(itertools.accumulate(counts), counts, rooms, strict=False):
                is_later = ew.greater_equal(indexing.positions(sum(rooms)), end)
                places = places + ew.select(is_later, room - count, 0)
        else:
            stacked = self._stack_lengths(lengths)
            ends = scans.scan("sum", stacked, 0)
            gaps = known("rooms", np.array(rooms, I32)) - stacked
            is_later = ew.greater_equal(views.add_axis(places, 1), ends)
            places = places + layers.reduce("sum", ew.select(is_later, gaps, 0), [1])
        return ew.minimum(places, sum(rooms) - 1)

    def _reshape(self, op: Operation, x: Value) -> Value:
        """Axes at either end that stay as they are need no work."""
        old, new = ([size for size in y.shape if size != 1] for y in (op.operands[0], op))
        first = _count_shared(old, new)
        after = _count_shared(old[first:][::-1], new[first:][::-1])
        x = views.reshape(x, [self.room(size) for size in old])
        old, new = old[first : len(old) - after], new[first : len(new) - after]
        x, rooms = views.merge_axes(x, first, first + len(old)), tuple(map(self.room, new))
        if any(map(self.is_padded, [*old[1:], *new[1:]])):
            x = views.fit(x, first, sizes.maximum(x.shape[first], 1))
            places = ew.clamp(self._trace_reshape(old, new), 0, indexing.size(x.shape[first] - 1))
            x = indexing.take(x, views.broadcast(places, rooms), first)
        else:
            x = views.fit(x, first, sizes.product(rooms))
        return views.reshape(x, [self.room(size) for size in op.shape])

    def _trace_reshape(self, old: Sequence[Size], new: Sequence[Size]) -> Value:
        """For each element of the shape `new`, its position in the memory of the shape `old`."""
        position: Value = Constant(0, I32)
        for axis, size in enumerate(new):
            index = indexing.positions(self.room(size), axis, len(new))
            position = position * self.length(size) + index
        place: Value = Constant(0, I32)
        stride: Size = 1
        for size in reversed(old[1:]):
            divisor = ew.maximum(self.length(size), 1)
            quotient = position / divisor
            place = place + (position - quotient * divisor) * indexing.size(stride)
            position, stride = quotient, stride * self.room(size)
        return place + position * indexing.size(stride)

    def _check(self, indices: Value, size: Size, beyond: Size) -> Value:
        """Indices into an axis of `size`, from its start. A bad one becomes `beyond`."""
        length = ew.cast(self.length(size), indices.dtype)
        indices = indexing.from_start(indices, length)
        is_valid = ew.greater_equal(indices, 0) & ew.less(indices, length)
        return ew.select(is_valid, indices, indexing.size(beyond, indices.dtype))

    def _find_used(self, indices: Shape, whole: Shape) -> Value | None:
        """Marks the indices that serve a real element of `whole`, to which they broadcast."""
        spread = [size for size, own in zip(whole, indices, strict=True) if size != own]
        masks = [ew.greater(self.length(size), 0) for size in spread if self.is_padded(size)]
        masks += filter(None, [self.find_real(indices)])
        return functools.reduce(ew.bitwise_and, masks) if masks else None

    def _gather(self, op: Operation, data: Value, indices: Value) -> Value:
        axis = op.attributes["axis"]
        size = op.operands[0].shape[axis]
        if self.is_padded(size) or sizes.bounds(size)[0] < 1:
            data = views.pad_axis(data, axis, 0, int(sizes.bounds(data.shape[axis])[0] < 1))
            indices = self._check(indices, size, data.shape[axis])
        if is_used := self._find_used(op.operands[1].shape, op.shape):
            indices = ew.select(is_used, indices, 0)
        return indexing.gather(data, indices, axis)

    def _scatter(self, op: Operation, data: Value, indices: Value, updates: Value) -> Value:
        """Updates that are padding go to a spare place at the end."""
        axis, kind, whole = op.attributes["axis"], op.attributes["kind"], op.operands[2].shape
        spare, used = data.shape[axis], views.resized(op.operands[1].shape, axis, whole[axis])
        indices = self._check(indices, op.shape[axis], spare + 1)
        if is_used := self._find_used(used, whole):
            indices = ew.select(is_used, indices, indexing.size(spare, indices.dtype))
        return indexing.scatter(views.pad_axis(data, axis, 0, 1), indices, updates, axis, kind)

    def _conform(self, op: Operation, x: Value) -> Value:
        """Reads with a bad index, and so fails the run, where the sizes turn out to differ."""
        for axis in ragged.differing_axes(op.operands[0], op):
            given, wanted = op.operands[0].shape[axis], op.shape[axis]
            x = views.pad_axis(x, axis, 0, 1)
            last, otherwise = indexing.size(x.shape[axis] - 1), indexing.size(x.shape[axis])
            if op.attributes["broadcasts"]:
                otherwise = ew.select(ew.equal(self.length(given), 1), 0, otherwise)
            places = ew.minimum(indexing.positions(self.room(wanted), axis, x.rank), last)
            are_equal = ew.equal(self.length(given), self.length(wanted))
            x = indexing.gather(x, ew.select(are_equal, places, otherwise), axis)
        return x


_RULES: dict[str, Callable[..., Value]] = {
    "conform": Padder._conform,
    "total": Padder._total,
    "pumice.concat": Padder._concat,
    "pumice.gather": Padder._gather,
    "pumice.pad": Padder._pad,
    "pumice.reduce": Padder._reduce,
    "pumice.reshape": Padder._reshape,
    "pumice.scatter": Padder._scatter,
    "pumice.size": Padder._size,
    "pumice.slice": Padder._slice,
    "pumice.softmax": Padder._softmax,
}


def has_rule(op: Operation) -> bool:
    return op.is_elementwise or op.name in _INDIFFERENT or op.name in _RULES


_ARITHMETIC = (ew.add, ew.multiply, floor_divide, ew.minimum, ew.maximum)


def _count_shared(a: Sequence[Size], b: Sequence[Size]) -> int:
    """How many sizes the two have in common at their start."""
    return sum(1 for _ in itertools.takewhile(lambda x: x[0] == x[1], zip(a, b, strict=False)))
