"""RNN, GRU and LSTM layers: one product for all inputs, then a loop over time.

A step is one kernel for both directions. The rows of the weights are interleaved so that a unit's
gates are neighbouring columns of the step's product, where its epilogue can combine them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pumice._ir import control, indexing, layers, views
from pumice._ir import elementwise as ew
from pumice._ir.sizes import Size
from pumice._ir.values import Value


@dataclass(frozen=True)
class Layer:
    """The parameters of D directions, with G gates of H units each, for F features.

    The gates are in ONNX's order: update, reset, new for a GRU; input, output, forget, cell for
    an LSTM. `direction` is forward, reverse or bidirectional.
    """

    weights: Value
    """`[D, G * H, F]`."""
    recurrence: Value
    """`[D, G * H, H]`."""
    activations: Sequence[str]
    """For the gates, then for the new values, then for an LSTM's memory."""
    biases: Sequence[Value] = ()
    """None, or one for the weights and one for the recurrence, each `[D, G * H]`."""
    direction: str = "forward"
    clip: float | None = None
    peepholes: Value | None = None
    """For an LSTM, `[D, 3 * H]`."""


# Quantizes what a product reads, with one scale along the given axes.
type Rounding = Callable[[Value, Sequence[int]], Value]
# Takes the time that each direction is at, and the states. Gives the next states, the output first.
type _Step = Callable[[Value, list[Value]], list[Value]]


def rnn(layer: Layer, x: Value, states: list[Value], lengths: Value | None = None) -> list[Value]:
    """`x` is `[T, B, F]`, a state `[D, B, H]`, and `lengths` int32 `[B]`.

    Gives the outputs `[T, D, B, H]` and then the last states, as do `gru` and `lstm`.
    """
    sums = _Gates(layer, x, [0], [0])

    def step(time: Value, states: list[Value]) -> list[Value]:
        return [_activate(layer, 0, *sums.at(time, states[0]))]

    return _run(layer, step, x.shape[0], states, lengths)


def gru(
    layer: Layer,
    x: Value,
    states: list[Value],
    lengths: Value | None = None,
    linear_before_reset: bool = True,
) -> list[Value]:
    """Without `linear_before_reset`, a second product waits for the reset gate."""
    if linear_before_reset:
        products = [_Gates(layer, x, [0, 1, None, 2], [0, 1, 2, None])]
    else:
        products = [_Gates(layer, x, gates, gates) for gates in ([0, 1], [2])]

    def step(time: Value, states: list[Value]) -> list[Value]:
        sums = products[0].at(time, states[0])
        update, reset = (_activate(layer, 0, x) for x in sums[:2])
        if linear_before_reset:
            new = ew.fma(reset, sums[2], sums[3])
        else:
            [new] = products[1].at(time, reset * states[0])
        new = _activate(layer, 1, new)
        return [ew.fma(update, states[0] - new, new)]

    return _run(layer, step, x.shape[0], states, lengths)


def lstm(
    layer: Layer,
    x: Value,
    states: list[Value],
    lengths: Value | None = None,
    couple_gates: bool = False,
    round_operand: Rounding = lambda x, _: x,
) -> list[Value]:
    """The second state is the memory. With `couple_gates`, a unit forgets as much as it admits."""
    product = _Gates(layer, round_operand(x, [0, 1, 2]), range(4), range(4))

    def step(time: Value, states: list[Value]) -> list[Value]:
        sums, memory = product.at(time, round_operand(states[0], [1, 2])), states[1]

        def gate(index: int, seen: Value) -> Value:
            total = sums[index]
            if layer.peepholes:
                rows = views.split_axis(layer.peepholes, 1, [3, memory.shape[2]])
                total = ew.fma(views.slice_axes(rows, {1: (index, 1, 1)}), seen, total)
            return _activate(layer, 0, total)

        admitted = gate(0, memory)
        kept = 1 - admitted if couple_gates else gate(2, memory)
        new = admitted * _activate(layer, 1, sums[3])
        memory = ew.fma(kept, memory, new)
        return [gate(1, memory) * ew.activation(layer.activations[2], memory), memory]

    return _run(layer, step, x.shape[0], states, lengths)


class _Gates:
    """A product whose gates each add a gate of the weights to one of the recurrence, or None."""

    def __init__(
        self, layer: Layer, x: Value, inputs: Sequence[int | None], recurred: Sequence[int | None]
    ) -> None:
        self._count, self._units = len(inputs), layer.recurrence.shape[2]
        self._recurrence = self._interleave(layer.recurrence, recurred)
        weights = self._interleave(layer.weights, inputs)
        projected = layers.matmul(x, views.merge_axes(weights, 0, 2), transpose_rhs=True)
        if layer.biases:
            first, second = map(self._interleave, layer.biases, [inputs, recurred])
            projected += views.flatten(first) + views.flatten(second)
        self._projected = views.split_axis(projected, 2, weights.shape[:2])

    def at(self, time: Value, hidden: Value) -> list[Value]:
        projected = indexing.gather(self._projected, views.along(time, 2, 4), 0)
        projected = views.move_axis(views.split_axis(projected, 0, []), 1, 0)
        sums = layers.matmul(hidden, self._recurrence, transpose_rhs=True) + projected
        gates = range(self._count)
        return [views.slice_axes(sums, {2: (gate, self._count, self._units)}) for gate in gates]

    def _interleave(self, rows: Value, gates: Sequence[int | None]) -> Value:
        """Row `unit * len(gates) + i` of the result is that unit's row of `gates[i]`."""
        parts = [indexing.window(rows, 1, (g or 0) * self._units, 1, self._units) for g in gates]
        pairs = zip(gates, parts, strict=True)
        parts = [control.zeros(part.shape, part) if gate is None else part for gate, part in pairs]
        return views.merge_axes(views.stack(parts, 2), 1, 3)


def _activate(layer: Layer, role: int, x: Value) -> Value:
    clipped = x if layer.clip is None else ew.clamp(x, -layer.clip, layer.clip)
    return ew.activation(layer.activations[role], clipped)


def _run(
    layer: Layer, step: _Step, length: Size, states: list[Value], lengths: Value | None
) -> list[Value]:
    """Steps past the end of a sequence leave its states as they are, and give zeros."""

    def body(trip: Value, carried: list[Value]) -> list[Value]:
        outputs, *old = carried
        time = trip if layer.direction == "forward" else indexing.size(length - 1) - trip
        if layer.direction == "bidirectional":
            time = trip + indexing.positions(2) * (time - trip)
        new = step(time, old)
        output = new[0]
        if lengths:
            is_live = ew.less(views.along(time, 0, 3), views.along(lengths, 1, 3))
            output = ew.select(is_live, output, 0)
            new = [ew.select(is_live, a, b) for a, b in zip(new, old, strict=True)]
        update = views.add_axis(output, 0)
        if length == 1:
            return [update, *new]
        return [indexing.scatter(outputs, views.along(time, 1, 4), update, 0), *new]

    outputs = control.zeros((length, *states[0].shape), states[0])
    return control.repeat(length, body, [outputs, *states])
