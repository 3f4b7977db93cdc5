"""Recurrent layers.

PyTorch finds their shapes by unrolling them, which fixes a sequence's length. So a trace calls
operators of Pumice's in their place, whose shapes are simply stated.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from pumice._ir import indexing, recurrent, views
from pumice._ir.values import Value
from pumice._torch.registry import DECOMPOSITIONS, operator_named

_SCHEMA = (
    "(Tensor x, Tensor[] states, Tensor[] parameters, bool has_biases, int layers, "
    "bool bidirectional, bool batch_first) -> Tensor[]"
)
# The library's function, its activations, and where PyTorch has each of the gates that it expects.
_KINDS: dict[str, tuple[Callable[..., list[Value]], list[str], list[int]]] = {
    "gru": (recurrent.gru, ["sigmoid", "tanh"], [1, 0, 2]),
    "lstm": (recurrent.lstm, ["sigmoid", "tanh", "tanh"], [0, 3, 1, 2]),
    "rnn_relu": (recurrent.rnn, ["relu"], [0]),
    "rnn_tanh": (recurrent.rnn, ["tanh"], [0]),
}


def _convert(
    kind: str,
    x: Value,
    states: Sequence[Value],
    parameters: Sequence[Value],
    has_biases: bool,
    layers: int,
    bidirectional: bool,
    batch_first: bool,
) -> list[Value]:
    """`parameters` runs through the layers, their directions, and then weights and biases."""
    run, activations, gates = _KINDS[kind]
    ways, each = 2 if bidirectional else 1, 4 if has_biases else 2

    def reorder(rows: Value) -> Value:
        size = rows.shape[0] // len(gates)
        parts = [indexing.window(rows, 0, gate * size, 1, size) for gate in gates]
        return views.add_axis(views.concat(parts, 0), 0)

    x, finals = views.move_axis(x, int(batch_first), 0), []
    for index in range(layers):
        own = parameters[index * ways * each : (index + 1) * ways * each]
        weights, recurrence, *biases = (
            views.concat([reorder(rows) for rows in own[role::each]], 0) for role in range(each)
        )
        direction = "bidirectional" if bidirectional else "forward"
        layer = recurrent.Layer(weights, recurrence, activations, biases, direction)
        first = [indexing.window(state, 0, index * ways, 1, ways) for state in states]
        outputs, *last = run(layer, x, first)
        x = views.merge_axes(views.move_axis(outputs, 1, 2), 2, 4)
        finals.append(last)
    stacked = (views.concat(parts, 0) for parts in zip(*finals, strict=True))
    return [views.move_axis(x, 0, int(batch_first)), *stacked]


def _compute(kind: str, x: Any, states: Any, parameters: Any, *settings: Any) -> list[Any]:
    state = states if kind == "lstm" else states[0]
    results = getattr(torch, kind)(x, state, parameters, *settings[:2], 0.0, False, *settings[2:])
    return [result.contiguous() for result in results]


def _shape(x: Any, states: Any, *settings: Any) -> list[Any]:
    *_, bidirectional, _ = settings
    width = states[0].shape[2] * (2 if bidirectional else 1)
    return [x.new_empty(*x.shape[:2], width), *(x.new_empty(state.shape) for state in states)]


def _substitute(kind: str, original: Callable[..., Any], *arguments: Any) -> Any:
    """Leaves packed sequences, dropout and projections to PyTorch."""
    x, state, parameters, has_biases, layers, dropout, training, *layout = arguments
    if isinstance(has_biases, bool) and not (dropout and training):
        states = list(state) if kind == "lstm" else [state]
        if states[0].shape[2] == states[-1].shape[2]:
            whole = getattr(torch.ops.pumice, kind)
            return tuple(whole(x, states, list(parameters), has_biases, layers, *layout))
    return original(*arguments)


class KeepRecurrentWhole(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        kind = getattr(function, "__name__", "")
        if kind in _KINDS and function is getattr(torch, kind) and not keywords:
            return _substitute(kind, function, *arguments)
        return function(*arguments, **(keywords or {}))


def _register(kind: str) -> None:
    compute = functools.partial(_compute, kind)
    whole = torch.library.custom_op(f"pumice::{kind}", compute, mutates_args=(), schema=_SCHEMA)
    whole.register_fake(_shape)
    operator_named(f"pumice.{kind}")(functools.partial(_convert, kind))
    # For a program that was exported elsewhere.
    original = getattr(torch.ops.aten, kind).input
    unroll = torch._decomp.decomposition_table[original]
    DECOMPOSITIONS[original] = functools.partial(_substitute, kind, unroll)


for _kind in _KINDS:
    _register(_kind)
