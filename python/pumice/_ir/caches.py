"""States that fill along one axis, such as the keys and values of earlier tokens."""

from collections.abc import Iterable
from dataclasses import replace

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, views
from pumice._ir.module import Function, State
from pumice._ir.rewriting import rewrite
from pumice._ir.sizes import Size
from pumice._ir.values import Input, Operation, Value


class Cache:
    """`past` stands for the `filled` positions, in a graph that joins new ones to them."""

    def __init__(self, state: State, axis: int, filled: Size) -> None:
        self.state = state
        self.axis = axis
        self.filled = filled
        self.past = Input(state.name, views.resized(state.shape, axis, filled), state.dtype)

    def write(self, new: Value) -> Value:
        start = indexing.size(self.filled)
        if sizes.bounds(self.filled)[0] < 0:
            # A negative index would count from the end; one past the end fails the run.
            start = ew.select(ew.less(start, 0), indexing.size(self.state.shape[self.axis]), start)
        offsets = indexing.positions(new.shape[self.axis], self.axis, new.rank)
        return indexing.scatter(self.state, ew.add(start, offsets), new, self.axis)


def append_in_place(function: Function, caches: Iterable[Cache]) -> Function:
    """Takes a function that updates each cache to `concat(past, new)`."""
    by_past: dict[Value, Cache] = {cache.past: cache for cache in caches}
    written: dict[State, Value] = {}
    presents: dict[State, Value] = {}

    def replace_join(op: Operation) -> Value:
        cache = next((by_past[x] for x in op.operands if x in by_past), None)
        if cache is None:
            return op
        if not _appends(op, cache) or cache.state in written:
            raise _refusal(cache, f"node {op.location!r} reads it in another way")
        state = written[cache.state] = cache.write(op.operands[1])
        presents[cache.state] = views.slice_axes(state, {cache.axis: (0, 1, op.shape[cache.axis])})
        return presents[cache.state]

    function = rewrite(function, replace_join)
    for cache in by_past.values():
        if function.updates[cache.state] is not presents.get(cache.state):
            raise _refusal(cache, "its output is something else")
        if cache.past in function.outputs.values():
            raise _refusal(cache, "it is also an output")
    for op in function.operations():
        for size in (size for size in op.shape if sizes.bounds(size)[0] < 0):
            raise UnsupportedError(f"node {op.location!r} has a size {size} that may be negative")
    return replace(function, updates={**function.updates, **written})


def _appends(op: Operation, cache: Cache) -> bool:
    return (
        op.name == "pumice.concat"
        and len(op.operands) == 2
        and op.operands[0] is cache.past
        and op.shape[cache.axis] == cache.filled + op.operands[1].shape[cache.axis]
        and sizes.bounds(op.shape[cache.axis] - cache.state.shape[cache.axis])[1] <= 0
    )


def _refusal(cache: Cache, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"{cache.state.name!r} can be a state only if the model joins this run's tokens to it "
        f"along axis {cache.axis} and returns that, but {reason}"
    )
