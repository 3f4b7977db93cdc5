"""Recurrent layers, unrolled. The inputs of all steps are projected by one product."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, sizes, views
from pumice._ir.sizes import Shape, describe
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator

MAX_STEPS = 2048
_ATTRIBUTES = ("activations", "clip", "direction", "hidden_size", "layout")
_LIMITS = f"Unrolled, to at most {MAX_STEPS} steps. Relu, Sigmoid and Tanh."


@dataclass(frozen=True)
class _Direction:
    """The parameters of one direction."""

    node: Node
    recurrence: Value
    bias: Value
    peepholes: Value | None
    activations: Sequence[str]

    def recur(self, hidden: Value, gates: range | None = None) -> Value:
        weights, bias = self.recurrence, self.bias
        if gates:
            size = sizes.bounds(weights.shape[1])[1]
            weights, bias = (
                indexing.window(x, 0, gates[0] * size, 1, len(gates) * size)
                for x in (weights, bias)
            )
        return ew.add(layers.matmul(hidden, weights, transpose_rhs=True), bias)

    def activate(self, which: int, x: Value, *, clipped: bool = True) -> Value:
        if clipped and (limit := self.node.attribute("clip")) is not None:
            x = ew.clamp(x, -limit, limit)
        return ew.activation(self.activations[which], x)


# Takes a step's projected input and the states, and gives the next states. The first is the output.
type _Cell = Callable[[_Direction, Value, Sequence[Value]], list[Value]]


@operator("RNN", *_ATTRIBUTES, limits=_LIMITS)
def rnn(node: Node) -> list[Value]:
    def cell(way: _Direction, x: Value, states: Sequence[Value]) -> list[Value]:
        return [way.activate(0, ew.add(x, way.recur(states[0])))]

    return _unroll(node, cell, 1, ["Tanh"], ["initial_h"])


@operator("GRU", *_ATTRIBUTES, "linear_before_reset", limits=_LIMITS)
def gru(node: Node) -> list[Value]:
    is_linear = node.attribute("linear_before_reset")

    def cell(way: _Direction, x: Value, states: Sequence[Value]) -> list[Value]:
        (hidden,), inputs, count = states, _split(x, 3), 3 if is_linear else 2
        recurred = _split(way.recur(hidden, range(count)), count)
        update, reset = (way.activate(0, ew.add(inputs[i], recurred[i])) for i in (0, 1))
        memory = (
            ew.multiply(reset, recurred[2])
            if is_linear
            else way.recur(ew.multiply(reset, hidden), range(2, 3))
        )
        new = way.activate(1, ew.add(inputs[2], memory))
        return [ew.fma(update, ew.subtract(hidden, new), new)]

    return _unroll(node, cell, 3, ["Sigmoid", "Tanh"], ["initial_h"])


@operator("LSTM", *_ATTRIBUTES, "input_forget", limits=_LIMITS)
def lstm(node: Node) -> list[Value]:
    def cell(way: _Direction, x: Value, states: Sequence[Value]) -> list[Value]:
        hidden, memory = states
        sums = _split(ew.add(x, way.recur(hidden)), 4)

        def gate(index: int, seen: Value) -> Value:
            peephole = way.peepholes and _split(way.peepholes, 3)[index]
            return way.activate(0, ew.fma(peephole, seen, sums[index]) if peephole else sums[index])

        admitted = gate(0, memory)
        kept = ew.subtract(1, admitted) if node.attribute("input_forget") else gate(2, memory)
        memory = ew.fma(kept, memory, ew.multiply(admitted, way.activate(1, sums[3])))
        return [ew.multiply(gate(1, memory), way.activate(2, memory, clipped=False)), memory]

    return _unroll(node, cell, 4, ["Sigmoid", "Tanh", "Tanh"], ["initial_h", "initial_c"])


def _unroll(
    node: Node, cell: _Cell, gates: int, defaults: list[str], initials: list[str]
) -> list[Value]:
    x, _, recurrences = node.inputs[:3]
    if x.rank != 3 or recurrences.rank != 3:
        raise ModelError(f"X {describe(x.shape)} and R {describe(recurrences.shape)} need 3 axes")
    batch_first = node.choice("layout", [0, 1])
    x = views.move_axis(x, batch_first, 0)
    (_, batch, features), size = x.shape, node.attribute("hidden_size", recurrences.shape[2])
    directions = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    backward = directions[node.choice("direction", list(directions))]

    def read(name: str, *shape: sizes.Size, axis: int = 0) -> list[Value]:
        """An input for each direction; zeros if it is absent."""
        whole: Shape = (*shape[:axis], len(backward), *shape[axis:])
        value = node.optional(name) or views.broadcast(Constant(0, x.dtype), whole)
        if value.shape != whole:
            raise ModelError(
                f"expected {name} of shape {describe(whole)}, found {describe(value.shape)}"
            )
        return views.unstack(value, axis)

    activations = _read_activations(node, defaults * len(backward))
    results = []
    for i, is_backward in enumerate(backward):
        input_bias, recurrence_bias = _split(read("B", 2 * gates * size)[i], 2)
        projected = layers.matmul(x, read("W", gates * size, features)[i], transpose_rhs=True)
        peepholes = node.optional("P") and read("P", 3 * size)[i]
        way = _Direction(
            node,
            read("R", gates * size, size)[i],
            recurrence_bias,
            peepholes,
            activations[i * len(defaults) :],
        )
        states = [read(name, batch, size, axis=batch_first)[i] for name in initials]
        results.append(_run(way, cell, ew.add(projected, input_bias), states, is_backward))
    sequence, *finals = (_stack(parts, 0) for parts in zip(*results, strict=True))
    sequence = views.transpose(sequence, [2, 1, 0, 3] if batch_first else [1, 0, 2, 3])
    return [sequence, *(views.move_axis(state, 0, batch_first) for state in finals)]


def _read_activations(node: Node, defaults: list[str]) -> list[str]:
    names = [
        name.decode(errors="replace") for name in node.attribute("activations", [])
    ] or defaults
    if len(names) < len(defaults):
        raise ModelError(f"expected {len(defaults)} activations, found {names}")
    for name in {name.capitalize() for name in names} - {"Relu", "Sigmoid", "Tanh"}:
        raise UnsupportedError(f"the activation {name!r} is not supported")
    return [name.lower() for name in names]


def _run(
    way: _Direction, cell: _Cell, inputs: Value, states: list[Value], backward: bool
) -> list[Value]:
    """Every step's output, then the last states. Steps past a sequence's end change nothing."""
    length = inputs.shape[0]
    if not 1 <= (longest := sizes.bounds(length)[1]) <= MAX_STEPS:
        raise UnsupportedError(
            f"a sequence has up to {longest} steps; the limits are 1 and {MAX_STEPS}"
        )
    given = way.node.optional("sequence_lens")
    ends = views.reshape(given, [inputs.shape[1], 1]) if given else indexing.size(length)
    steps, outputs = list(enumerate(views.unstack(indexing.to_upper_bound(inputs, 0), 0))), {}
    for time, x in reversed(steps) if backward else steps:
        is_live, stepped = ew.greater(ends, time), cell(way, x, states)
        states = [ew.select(is_live, new, old) for new, old in zip(stepped, states, strict=True)]
        outputs[time] = ew.select(is_live, states[0], 0) if given else states[0]
    return [indexing.truncate(_stack([outputs[time] for time, _ in steps], 0), 0, length), *states]


def _split(x: Value, count: int) -> list[Value]:
    last = x.rank - 1
    return views.unstack(views.split_axis(x, last, [count, x.shape[last] // count]), last)


def _stack(parts: Sequence[Value], axis: int) -> Value:
    return views.concat([views.add_axis(part, axis) for part in parts], axis)
