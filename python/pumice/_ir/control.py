"""Branches and loops. A body is a Python function, which is called once to make its ops."""

from collections.abc import Callable, Sequence
from typing import TypeGuard

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import indexing, ragged, sizes, views
from pumice._ir.module import RUNS
from pumice._ir.sizes import Size, describe
from pumice._ir.text import BOOL, I32, Attributes, Sizes
from pumice._ir.values import (
    Constant,
    Group,
    Known,
    Measured,
    Operation,
    Region,
    Trust,
    Value,
    as_data,
    find_operations,
    next_serial,
)
from pumice._support.graphs import reachable

MAX_TRIPS = 1 << 24
MAX_NESTING = 32
# Ops that cannot fail, whatever their operands hold. A group's members have no name.
_SAFE_NAMES = "broadcast concat iota reduce reshape size slice transpose"
_HARMLESS = {"", "measure", "suppress", "total", *(f"pumice.{x}" for x in _SAFE_NAMES.split())}


class Argument(Value):
    """What a body receives. It means nothing outside that body."""

    def __init__(self, like: Value) -> None:
        super().__init__(like.shape, like.dtype)


class Loop:
    """A loop under construction.

    The ops that are made from now until `repeat` or `repeat_while` are its body. They see
    `carried`, and may use any tensor that was made before.
    """

    def __init__(self, initial: Sequence[Value]) -> None:
        self._initial = list(map(as_data, initial))
        self.carried: list[Value] = list(map(Argument, initial))
        self._start = next_serial()

    def carry(self, initial: Value, argument: Value | None = None) -> Value:
        """Adds a carried tensor, after the others."""
        self._initial.append(initial)
        self.carried.append(argument or Argument(initial))
        return self.carried[-1]

    def repeat(self, count: Size, trip: Argument, results: Sequence[Value]) -> list[Value]:
        """Results beyond the carried tensors are stacked, a trip after another, on a new axis 0."""
        low, high = sizes.bounds(count)
        if low < 0 or high > MAX_TRIPS:
            raise UnsupportedError(
                f"a loop makes {count} trips, which is from {low} to {high}; "
                f"the limits are 0 and {MAX_TRIPS}"
            )
        results = self.stack(count, trip, results)
        if high == 0:
            # The body would index axes that are empty.
            return list(self._initial)
        return self.close("pumice.for", results, [trip], {"count": Sizes((count,))})

    def stack(self, room: Size, trip: Value, results: Sequence[Value]) -> list[Value]:
        """Carries a tensor of `room` rows for each extra result, which goes into row `trip`."""
        results, carried = list(results), len(self.carried)
        _check_alike("a loop starts with", self._initial, "its body gives", results[:carried])
        for index in range(carried, len(results)):
            item = views.add_axis(results[index], 0)
            if any(dim.count.serial > self._start for dim in Measured.within(item.shape)):
                raise UnsupportedError(f"a loop cannot stack {item}, which each trip measures anew")
            stack = self.carry(zeros((room, *item.shape[1:]), item))
            results[index] = indexing.scatter(stack, views.along(trip, 0, item.rank), item, 0)
        return results

    def repeat_while(self, starts: Value, goes_on: Value, results: Sequence[Value]) -> list[Value]:
        """`starts` is the condition before the first trip, and `goes_on` the one after a trip."""
        self._initial.insert(0, _as_condition(starts))
        self.carried.insert(0, Argument(self._initial[0]))
        return self.close("pumice.while", [_as_condition(goes_on), *results], [], {})[1:]

    def close(
        self, name: str, results: Sequence[Value], last: list[Argument], attributes: Attributes
    ) -> list[Value]:
        """Makes the op, whose body takes `last` after its operands."""
        _check_alike("a loop starts with", self._initial, "its body gives", results)
        if not results:
            return []
        results = list(map(as_data, results))
        captured = _find_captured(results, self._start, [*self.carried, *last])
        count = len(results)
        if RUNS in captured:
            # Each trip draws other random numbers. Nested loops step the counter differently.
            captured.remove(RUNS)
            depth = max(x.depth for x in find_operations(results, captured))
            self.carry(RUNS, RUNS)
            results.append(RUNS * 747796405 + (2 * depth + 1566083941))
        op = Group(name, [*self._initial, *captured], self._initial, attributes)
        return _with_regions(op, [Region([*self.carried, *captured, *last], results)])[:count]


def trip_number() -> Argument:
    """An int32 scalar that counts from zero."""
    return Argument(Value((), I32))


def zeros(shape: sizes.Shape, like: Value) -> Value:
    return views.broadcast(Constant(0, like.dtype), shape, fold=False)


def repeat(
    count: Size, body: Callable[[Value, list[Value]], Sequence[Value]], initial: Sequence[Value]
) -> list[Value]:
    """`body` takes the trip number and the carried tensors. See `Loop.repeat` for its results."""
    if count == 1:
        results, carried = body(Constant(0, I32), list(initial)), len(initial)
        _check_alike("a loop starts with", initial, "its body gives", results[:carried])
        return [*results[:carried], *(views.add_axis(x, 0) for x in results[carried:])]
    loop, trip = Loop(initial), trip_number()
    return loop.repeat(count, trip, body(trip, list(loop.carried)))


def repeat_while(
    condition: Callable[[list[Value]], Value],
    body: Callable[[list[Value]], Sequence[Value]],
    initial: Sequence[Value],
) -> list[Value]:
    """`condition` is called twice: on the initial tensors, and on the body's results."""
    starts, loop = condition(list(initial)), Loop(initial)
    results = list(body(list(loop.carried)))
    _check_alike("a loop starts with", initial, "its body gives", results)
    return loop.repeat_while(starts, condition(results), results)


def branch(
    condition: Value,
    then: Callable[[], Sequence[Value]],
    otherwise: Callable[[], Sequence[Value]],
    *,
    may_measure: bool = True,
) -> list[Value]:
    """Only the body that `condition` chooses runs. Sizes in which the two differ are measured."""
    condition = _as_condition(condition)
    if isinstance(condition, Known):
        return list(then() if condition.array.item() else otherwise())
    start = next_serial()
    first, second = (list(map(as_data, body())) for body in (then, otherwise))
    kinds = ([(x.dtype, x.rank) for x in results] for results in (first, second))
    is_measured = any(Measured.within(x.shape) for x in (*first, *second))
    if not (may_measure or is_measured) or next(kinds) != next(kinds):
        _check_alike("one branch gives", first, "the other", second)
    for flag, full, empty in (condition, first, second), (~condition, second, first):
        if _is_guard(full, empty, start):
            return _empty_unless(flag, full, empty)
    return _wrap_ragged(condition, first, second, start) if first else []


def _is_guard(full: list[Value], empty: list[Value], start: int) -> bool:
    """Whether a branch only gives empty tensors in place of light work that cannot fail.

    Detectors guard their suppression so. Such work may as well run, which spares the host a wait.
    """
    for x, y in zip(full, empty, strict=True):
        if {y.shape[axis] for axis in ragged.differing_axes(x, y)} != {0}:
            return False
    own = (op for op in find_operations(full) if op.serial > start)
    return all(
        (op.is_elementwise or op.name in _HARMLESS)
        and all(dim.trust == Trust.HOLDS or dim.count.serial < start for dim in op.measured)
        for op in own
    )


def _empty_unless(flag: Value, full: list[Value], empty: list[Value]) -> list[Value]:
    once = ragged.measure_up_to(flag, 1)

    def cut(size: Size) -> Size:
        return sizes.minimum(size, sizes.bounds(size)[1] * once)

    return [
        ragged.refit(x, {axis: cut(x.shape[axis]) for axis in ragged.differing_axes(x, y)})
        for x, y in zip(full, empty, strict=True)
    ]


def _wrap_ragged(
    condition: Value, first: list[Value], second: list[Value], start: int
) -> list[Value]:
    """Where sizes differ, each body fills its result up to the larger, and gives its own too."""
    choices = [
        {axis: (a.shape[axis], b.shape[axis]) for axis in ragged.differing_axes(a, b)}
        for a, b in zip(first, second, strict=True)
    ]
    rooms = {pair: max(sizes.bounds(n)[1] for n in pair) for x in choices for pair in x.values()}
    bodies = []
    for side, results in enumerate([first, second]):
        filled = [
            ragged.refit(x, {axis: rooms[pair] for axis, pair in own.items()})
            for x, own in zip(results, choices, strict=True)
        ]
        bodies.append([as_data(x) for x in (*filled, *(indexing.size(x[side]) for x in rooms))])
    made = wrap("pumice.if", condition, bodies, start)
    lengths = zip(rooms.items(), made[len(first) :], strict=True)
    found = {pair: ragged.measure_up_to(length, room) for (pair, room), length in lengths}
    return [
        ragged.refit(x, {axis: found[pair] for axis, pair in own.items()})
        for x, own in zip(made, choices, strict=False)
    ]


def wrap(
    name: str,
    read: Value,
    bodies: list[list[Value]],
    start: int,
    attributes: Attributes | None = None,
) -> list[Value]:
    """An op at which the host reads `read`, with a region for each list of results.

    The regions hold the ops that were made after the serial `start`.
    """
    captured = _find_captured([x for results in bodies for x in results], start, [])
    operands = list(dict.fromkeys([read, *captured]))
    op = Group(name, operands, bodies[0], attributes)
    return _with_regions(op, [Region(operands, results) for results in bodies])


def _with_regions(op: Group, regions: list[Region]) -> list[Value]:
    op.regions = regions
    inner = max((x.depth for body in regions for x in body.operations()), default=0)
    op.depth = inner + (op.name != "pumice.measure")
    if op.depth > MAX_NESTING:
        raise UnsupportedError(f"loops and branches are nested beyond the limit of {MAX_NESTING}")
    return op.results()


def _find_captured(results: Sequence[Value], start: int, own: Sequence[Value]) -> list[Value]:
    """What a body takes from around it. Its own ops are those with serials after `start`."""

    def is_inside(x: Value) -> TypeGuard[Operation]:
        return isinstance(x, Operation) and x.serial > start

    reached = reachable(results, lambda x: x.needs if is_inside(x) else ())
    return [x for x in reached if not (is_inside(x) or isinstance(x, Known) or x in own)]


def _as_condition(condition: Value) -> Value:
    if condition.dtype != BOOL or sizes.product(condition.shape) != 1:
        raise ModelError(f"expected one boolean as a condition, found {_describe([condition])}")
    return views.reshape(condition, ())


def _check_alike(role: str, first: Sequence[Value], other: str, second: Sequence[Value]) -> None:
    if [(x.dtype, x.shape) for x in first] != [(x.dtype, x.shape) for x in second]:
        raise UnsupportedError(
            f"{role} {_describe(first)}, but {other} {_describe(second)}; "
            "the types and shapes must be the same"
        )


def _describe(values: Sequence[Value]) -> str:
    return ", ".join(f"{x.dtype} {describe(x.shape)}" for x in values) or "nothing"
