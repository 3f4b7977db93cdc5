"""Carries tensors whose sizes change from trip to trip, such as a list of results that grows.

The loop carries such a tensor in room for its largest size, and the real size beside it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pumice._errors import UnsupportedError
from pumice._ir import indexing, ragged, sizes, views
from pumice._ir.sizes import Dim, Size
from pumice._ir.values import Operation, Trust, Value


class ShapesChangedError(Exception):
    """The body needs other room than it was given, and must be made again."""


@dataclass
class _Length:
    """Axes of carried tensors, each a tensor's number and an axis, that always have one size."""

    axes: list[tuple[int, int]]
    initial: Size
    room: int
    growth: int | None = None
    """The most that a trip adds, if `room` was worked out from that."""
    is_bounded: bool = True
    bounds: tuple[Dim, Trust] | None = None


class Carrier:
    """Learns by trial which sizes change: call `begin`, `unpack` and `repack` until they pass."""

    def __init__(
        self, initial: Sequence[Value], trips: int | None, reserve: Callable[[], tuple[Dim, Trust]]
    ) -> None:
        """`trips` is the most that the loop makes. `reserve` bounds a size if nothing else does."""
        self._initial = initial
        self._trips = trips
        self._reserve = reserve
        self._lengths: list[_Length] = []
        self._stored: Sequence[Value] = []
        self._unpacked: Sequence[Value] = []

    def begin(self) -> list[Value]:
        """What the loop starts with."""
        for length in (x for x in self._lengths if not x.is_bounded):
            length.bounds = self._reserve()
            length.room = max(length.bounds[0].max, sizes.bounds(length.initial)[1])
        return [*self._fill(self._initial), *(indexing.size(x.initial) for x in self._lengths)]

    def unpack(self, stored: Sequence[Value]) -> list[Value]:
        """The model's tensors, from those that the loop carries."""
        tensors = list(stored[: len(self._initial)])
        for length, count in zip(self._lengths, stored[len(tensors) :], strict=True):
            size = ragged.measure_up_to(count, length.room)
            for index, axis in length.axes:
                tensors[index] = views.fit(tensors[index], axis, size)
        self._stored, self._unpacked = list(stored), tensors
        return tensors

    def repack(self, results: Sequence[Value]) -> list[Value]:
        """What the loop carries next, from the model's tensors."""
        for old, new in zip(self._unpacked, results, strict=True):
            if old.rank != new.rank:
                raise UnsupportedError(f"a loop starts with {old}, but its body gives {new}")
        if self._adapt(results):
            raise ShapesChangedError
        counts = []
        for length in self._lengths:
            index, axis = length.axes[0]
            count = indexing.size(results[index].shape[axis])
            if length.bounds:
                count = indexing.size(ragged.measure(count, *length.bounds))
            counts.append(count)
        filled = self._fill(results)
        return [*(self._append(i, x) or filled[i] for i, x in enumerate(results)), *counts]

    def _fill(self, tensors: Sequence[Value]) -> list[Value]:
        tensors = list(tensors)
        for length in self._lengths:
            for index, axis in length.axes:
                tensors[index] = views.fit(tensors[index], axis, length.room)
        return tensors

    def _append(self, index: int, result: Value) -> Value | None:
        """Writes only what is new, if the body adds it at the end of the one axis that changes."""
        old, stored = self._unpacked[index], self._stored[index]
        match result:
            case Operation(
                name="pumice.concat", operands=[first, *rest], attributes={"axis": int(axis)}
            ) if first is old and ragged.differing_axes(old, stored) == [axis]:
                new = views.concat(rest, axis)
                places = indexing.positions(new.shape[axis], axis, new.rank)
                return indexing.scatter(stored, places + indexing.size(old.shape[axis]), new, axis)
        return None

    def _adapt(self, results: Sequence[Value]) -> bool:
        """Makes room for `results`, and gives whether that changed anything."""
        known = {place: length for length in self._lengths for place in length.axes}
        groups: dict[tuple[Size, Size], list[tuple[int, int]]] = {}
        for index, (old, new) in enumerate(zip(self._unpacked, results, strict=True)):
            for axis, pair in enumerate(zip(old.shape, new.shape, strict=True)):
                if pair[0] != pair[1] or (index, axis) in known:
                    groups.setdefault(pair, []).append((index, axis))
        self._lengths, has_changed = [], False
        for (before, after), axes in groups.items():
            length, (index, axis) = known.get(axes[0]), axes[0]
            if length is None or length.axes != axes:
                initial = self._initial[index].shape[axis]
                length = _Length(axes, initial, max(sizes.bounds(n)[1] for n in (initial, after)))
                has_changed = True
            else:
                has_changed |= self._enlarge(length, before, after)
            self._lengths.append(length)
        return has_changed

    def _enlarge(self, length: _Length, before: Size, after: Size) -> bool:
        growth = sizes.bounds(after - before)[1]
        fits = sizes.bounds(after)[1] <= length.room or growth <= (length.growth or 0)
        if fits or not length.is_bounded:
            return False
        if self._trips is None or length.growth is not None:
            length.is_bounded = False
        else:
            length.growth = growth
            length.room = sizes.bounds(length.initial)[1] + growth * max(self._trips, 1)
        return True
