"""Branches and loops that the model takes as it runs. Each body is called once, to build it."""

from collections.abc import Callable, Sequence

from pumice._errors import ArgumentError
from pumice._ir import control
from pumice._ir.sizes import Size
from pumice._ir.values import Value
from pumice.graph._arguments import as_size, expect
from pumice.graph._tensor import Tensor, unwrap

type Tensors = Tensor | Sequence[Tensor]


def cond(
    condition: Tensor, then: Callable[[], Tensors], otherwise: Callable[[], Tensors]
) -> list[Tensor]:
    """What `then` gives if the one boolean in `condition` is true, or what `otherwise` does."""
    results = control.branch(
        unwrap(condition), lambda: _call(then, []), lambda: _call(otherwise, [])
    )
    return list(map(Tensor, results))


def repeat(count: Size, body: Callable[..., Tensors], initial: Tensors) -> list[Tensor]:
    """`body(trip, *carried)` gives the next carried tensors, which start as `initial`.

    The results are their last values. Whatever else the body gives is stacked on a new first axis.
    """
    results = control.repeat(
        as_size(count), lambda trip, carried: _call(body, [trip, *carried]), _unwrap_all(initial)
    )
    return list(map(Tensor, results))


def while_loop(
    condition: Callable[..., Tensor], body: Callable[..., Tensors], initial: Tensors
) -> list[Tensor]:
    """Replaces the carried tensors by `body(*carried)` for as long as `condition(*carried)`."""

    def holds(carried: list[Value]) -> Value:
        if len(results := _call(condition, carried)) != 1:
            raise ArgumentError(f"expected one tensor as a condition, found {len(results)}")
        return results[0]

    results = control.repeat_while(holds, lambda x: _call(body, x), _unwrap_all(initial))
    return list(map(Tensor, results))


def _call(function: Callable[..., Tensors], arguments: list[Value]) -> list[Value]:
    if not callable(function):
        raise ArgumentError(f"expected a function, found {function!r:.80}")
    return _unwrap_all(function(*map(Tensor, arguments)))


def _unwrap_all(tensors: Tensors) -> list[Value]:
    if isinstance(tensors, Tensor):
        return [unwrap(tensors)]
    return list(map(unwrap, expect(tensors, Sequence, "a Tensor or a list of them")))
