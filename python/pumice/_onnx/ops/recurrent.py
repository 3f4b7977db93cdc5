"""Recurrent layers."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import control, recurrent, views
from pumice._ir import elementwise as ew
from pumice._ir.sizes import Size, describe
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator

_ATTRIBUTES = ("activations", "clip", "direction", "hidden_size", "layout")
_LIMITS = "Relu, Sigmoid and Tanh."
_DIRECTIONS = ["forward", "reverse", "bidirectional"]

# Gives an input by its name, where the node holds it in another form.
type _Read = Callable[[str], Value | None]


@operator("RNN", *_ATTRIBUTES, limits=_LIMITS)
def rnn(node: Node) -> list[Value]:
    return _convert(node, recurrent.rnn, 1, ["Tanh"], node.optional)


@operator("GRU", *_ATTRIBUTES, limits=_LIMITS)
def gru(node: Node, *, linear_before_reset: bool) -> list[Value]:
    apply = partial(recurrent.gru, linear_before_reset=linear_before_reset)
    return _convert(node, apply, 3, ["Sigmoid", "Tanh"], node.optional)


@operator("LSTM", *_ATTRIBUTES, "input_forget", limits=_LIMITS)
def lstm(node: Node) -> list[Value]:
    return convert_lstm(node, node.optional)


def convert_lstm(node: Node, read: _Read, **options: Any) -> list[Value]:
    couples = bool(node.attribute("input_forget"))
    apply = partial(recurrent.lstm, couple_gates=couples, **options)
    return _convert(node, apply, 4, ["Sigmoid", "Tanh", "Tanh"], read)


def _convert(
    node: Node, apply: Callable[..., list[Value]], gates: int, defaults: list[str], read: _Read
) -> list[Value]:
    direction, batch_first = node.choice("direction", _DIRECTIONS), node.choice("layout", [0, 1])
    ways = 2 if direction == "bidirectional" else 1
    inputs = _read_inputs(node, read, ways, gates, batch_first)
    names, count = _read_activations(node, defaults * ways), len(defaults)
    clip = node.attribute("clip")

    def run(given: dict[str, Value], direction: str, activations: list[str]) -> list[Value]:
        weights, recurrence, bias = given["W"], given["R"], given.get("B")
        biases = (
            views.unstack(views.split_axis(bias, 1, [2, recurrence.shape[1]]), 1) if bias else []
        )
        layer = recurrent.Layer(
            weights, recurrence, activations, biases, direction, clip, given.get("P")
        )
        states = [given[name] for name in ("initial_h", "initial_c")[: 2 if gates == 4 else 1]]
        return apply(layer, given["X"], states, given.get("sequence_lens"))

    if ways == 1 or names[:count] == names[count : 2 * count]:
        sequence, *finals = run(inputs, direction, names)
    else:
        # The directions compute different things, so each has a loop of its own.
        apart = [run(_one_direction(inputs, i), _DIRECTIONS[i], names[i * count :]) for i in (0, 1)]
        sequence, *finals = (views.concat(x, x[0].rank - 3) for x in zip(*apart, strict=True))
    if lengths := inputs.get("sequence_lens"):
        # In ONNX Runtime an empty sequence ends in zeros, whatever its first states were.
        has_steps = ew.less(0, views.along(lengths, 1, 3))
        finals = [ew.select(has_steps, state, 0) for state in finals]
    sequence = views.move_axis(sequence, 2, 0) if batch_first else sequence
    return [sequence, *(views.move_axis(state, 0, batch_first) for state in finals)]


def _read_inputs(
    node: Node, read: _Read, ways: int, gates: int, batch_first: int
) -> dict[str, Value]:
    """With time, or the direction, as the first axis. States that are absent are zeros."""
    x, recurrences = node.inputs[0], read("R") or node.required("R")
    if x.rank != 3 or recurrences.rank != 3:
        raise ModelError(f"X {x} and R {recurrences} need 3 axes")
    x = views.move_axis(x, batch_first, 0)
    (_, batch, features), size = x.shape, node.attribute("hidden_size", recurrences.shape[2])
    state = (batch, ways, size) if batch_first else (ways, batch, size)
    shapes: dict[str, tuple[Size, ...]] = {
        "W": (ways, gates * size, features),
        "R": (ways, gates * size, size),
        "B": (ways, 2 * gates * size),
        "P": (ways, 3 * size),
        "sequence_lens": (batch,),
        "initial_h": state,
        "initial_c": state,
    }
    inputs = {"X": x}
    for name, shape in shapes.items():
        if (value := read(name)) and value.shape != shape:
            raise ModelError(f"expected {name} of shape {describe(shape)}, found {value}")
        if name.startswith("initial"):
            value = views.move_axis(value or control.zeros(shape, x), batch_first, 0)
        if value:
            inputs[name] = value
    return inputs


def _one_direction(inputs: dict[str, Value], index: int) -> dict[str, Value]:
    return {
        name: x if name in ("X", "sequence_lens") else views.slice_axes(x, {0: (index, 1, 1)})
        for name, x in inputs.items()
    }


def _read_activations(node: Node, defaults: list[str]) -> list[str]:
    names = [x.decode(errors="replace") for x in node.attribute("activations", [])] or defaults
    if len(names) < len(defaults):
        raise ModelError(f"expected {len(defaults)} activations, found {names}")
    for name in {name.capitalize() for name in names} - {"Relu", "Sigmoid", "Tanh"}:
        raise UnsupportedError(f"the activation {name!r} is not supported")
    return [name.lower() for name in names]
