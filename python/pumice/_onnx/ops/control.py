"""If, Loop and Scan.

What is known at import is decided there. A loop's body is converted once, unless its trips differ
in more than their data: then the loop is unrolled if its trips are known, and otherwise what
differs is measured.
"""

import contextlib
from collections.abc import Sequence

import onnx

from pumice._errors import Error, ModelError, UnsupportedError
from pumice._ir import control, indexing, ragged, sizes, views
from pumice._ir import elementwise as ew
from pumice._ir.axes import wrap_axis
from pumice._ir.carrying import Carrier, ShapesChangedError
from pumice._ir.measuring import follows_data
from pumice._ir.text import BOOL, I32, I64
from pumice._ir.values import Constant, Known, Trust, Value
from pumice._onnx.node import Node, NotKnownError
from pumice._onnx.registry import operator
from pumice._onnx.sequences import Stack, TensorSequence, refuse_sequence

MAX_UNROLLED_TRIPS = 2048
# A counted loop keeps a table of its trip numbers, which is not worth having for a huge count.
_MAX_COUNTED_TRIPS = 1 << 16
_MAX_CONVERSIONS = 8


@operator(
    "If",
    "then_branch",
    "else_branch",
    limits="Unless the condition is known at import, both branches give the same ranks.",
)
def choose(node: Node) -> list[Value]:
    kinds: dict[str, list[bool]] = {}

    def convert(name: str) -> list[Value]:
        results = _inline(node, name)
        kinds[name] = [isinstance(x, TensorSequence) for x in results]
        return [x.stack() if isinstance(x, TensorSequence) else x for x in results]

    def convert_first() -> list[Value]:
        """Its refusal also lists what the other branch lacks."""
        try:
            return convert("then_branch")
        except UnsupportedError as error:
            try:
                convert("else_branch")
            except (ModelError, UnsupportedError) as other:
                if str(other) != str(error):
                    raise UnsupportedError(f"{error}, and {other}") from None
            raise

    condition = _as_scalar(node.required("cond"), "cond")
    if isinstance(condition, Known):
        return _inline(node, "then_branch" if condition.array else "else_branch", as_part=False)
    try:
        results = control.branch(
            condition,
            convert_first,
            lambda: convert("else_branch"),
            may_measure=follows_data([condition]),
        )
    except (ModelError, UnsupportedError) as error:
        # The branch at fault may be one that is never taken.
        raise NotKnownError(
            f"input 'cond' must be known at import, as {error}", condition
        ) from None
    if kinds["then_branch"] != kinds["else_branch"]:
        raise ModelError("one branch gives a sequence where the other gives a tensor")
    pairs = zip(results, kinds["then_branch"], strict=True)
    return [TensorSequence([Stack(x)], x.dtype) if is_stack else x for x, is_stack in pairs]


@operator(
    "Loop",
    "body",
    limits="Carried tensors keep their ranks, and scan outputs their shapes. "
    f"Any other loop is unrolled, to at most {MAX_UNROLLED_TRIPS} trips.",
)
def loop(node: Node) -> list[Value]:
    converter = _LoopConverter(node)
    try:
        return converter.as_loop()
    except (ModelError, UnsupportedError) as error:
        reason = error
    try:
        return converter.unroll(reason)
    except (ModelError, UnsupportedError) as error:
        if node.scope.context.measurer is None:
            raise
        unknown = error.value if isinstance(error, NotKnownError) else None
    try:
        return converter.as_measuring_loop()
    except (ModelError, UnsupportedError) as error:
        if unknown is None:
            raise
        raise NotKnownError(f"its trips must be known at import, as {error}", unknown) from None


class _LoopConverter:
    def __init__(self, node: Node) -> None:
        limit, condition = node.optional("M"), node.optional("cond")
        self._node = node
        self._body: onnx.GraphProto = node.attribute("body")
        self._limit = limit and _as_scalar(limit, "M")
        self._condition = _as_scalar(condition, "cond") if condition else Constant(True, BOOL)
        self._initial = node.inputs[bool(limit) + bool(condition) :]
        self._measures = False
        if len(self._body.output) != 1 + len(node.outputs) or len(node.outputs) < len(
            self._initial
        ):
            raise ModelError(
                f"a loop that carries {len(self._initial)} tensors cannot have {len(node.outputs)} "
                f"outputs, and a body with {len(self._body.output)}"
            )

    def as_measuring_loop(self) -> list[Value]:
        """Converts the body again until it is known which sizes change from trip to trip."""
        self._measures, measurer = True, self._node.measurer
        most = sizes.bounds(self._limit.array.item())[1] if isinstance(self._limit, Known) else None
        trips = most if most is not None and most <= _MAX_COUNTED_TRIPS else None
        carrier = Carrier(
            self._tensors(), trips, lambda: measurer.reserve(self._node.name, guess=range(2**31))
        )
        for _ in range(_MAX_CONVERSIONS):
            with contextlib.suppress(ShapesChangedError), measurer.attempt():
                return self.as_loop(carrier)
        raise UnsupportedError("the shapes that it carries change in too many ways")

    def _tensors(self) -> list[Value]:
        return [x for x in self._initial if not isinstance(x, TensorSequence)]

    def as_loop(self, carrier: Carrier | None = None) -> list[Value]:
        """A sequence is not carried: what each trip appends to it is stacked, as a scan output."""
        tensors = carrier.begin() if carrier else self._tensors()
        builder, trip = control.Loop(tensors), control.trip_number()
        carried = iter(carrier.unpack(builder.carried) if carrier else builder.carried)
        earlier = [Stack() for _ in self._initial]
        arguments = [
            TensorSequence([stack], x.dtype) if isinstance(x, TensorSequence) else next(carried)
            for x, stack in zip(self._initial, earlier, strict=True)
        ]
        goes_on, nexts, scanned = self._convert_body(ew.cast(trip, I64), arguments)
        appended = {
            i: _find_appended(nexts[i], earlier[i])
            for i, x in enumerate(self._initial)
            if isinstance(x, TensorSequence)
        }
        results = [refuse_sequence(x) for i, x in enumerate(nexts) if i not in appended]
        results = carrier.repack(results) if carrier else results
        stacked = [*appended.values(), *scanned]

        count = self._count_trips(goes_on)
        if count is not None and (stacked or sizes.bounds(count)[1] <= _MAX_COUNTED_TRIPS):
            finals = builder.repeat(count, trip, [*results, *stacked])
        elif stacked:
            bounds, trust = self._bound_trips(goes_on)
            # Past its bound, a row is lost, and the run fails once the loop has ended.
            room = max(bounds.max, 1)
            results = builder.stack(room, ew.minimum(trip, room - 1), [*results, *stacked])
            *finals, trips = self._repeat_while(builder, trip, goes_on, results)
            count = ragged.measure(trips, bounds, trust)
            finals[len(tensors) :] = [views.fit(x, 0, count) for x in finals[len(tensors) :]]
        else:
            *finals, _ = self._repeat_while(builder, trip, goes_on, results)

        stacks, finals = iter(finals[len(tensors) :]), finals[: len(tensors)]
        finals = carrier.unpack(finals) if carrier else finals
        outputs = [
            TensorSequence([*x.parts, Stack(views.merge_axes(next(stacks), 0, 2))], x.dtype)
            if isinstance(x, TensorSequence)
            else finals.pop(0)
            for x in self._initial
        ]
        return [*outputs, *stacks]

    def unroll(self, reason: Error) -> list[Value]:
        """`reason` is why the body cannot be converted once."""
        for name, value in [("M", self._limit), ("cond", self._condition)]:
            if value and not isinstance(value, Known):
                raise NotKnownError(f"input {name!r} must be known at import, as {reason}", value)
        limit = self._limit.array.item() if isinstance(self._limit, Known) else 2**63
        condition, carried = self._condition, self._initial
        rows: list[list[Value]] = []
        while isinstance(limit, int) and isinstance(condition, Known):
            if len(rows) >= limit or not condition.array:
                break
            if len(rows) == MAX_UNROLLED_TRIPS:
                raise UnsupportedError(f"{reason}, and it has over {len(rows)} trips to unroll")
            condition, carried, scanned = self._convert_body(Constant(len(rows), I64), carried)
            rows.append(scanned)
        else:
            if len(rows) != limit:
                raise reason
        if not rows and len(carried) < len(self._node.outputs):
            raise reason
        stacks = (TensorSequence(items, items[0].dtype) for items in zip(*rows, strict=True))
        return [*carried, *(x.stack() for x in stacks)]

    def _convert_body(
        self, trip: Value, carried: Sequence[Value]
    ) -> tuple[Value, list[Value], list[Value]]:
        """Gives the condition, the carried values and the scan outputs."""
        ranks = (len(x.type.tensor_type.shape.dim) for x in self._body.input)
        firsts = zip([trip, Constant(True, BOOL)], ranks, strict=False)
        inputs = [*(views.reshape(x, [1] * rank) for x, rank in firsts), *carried]
        condition, *results = self._node.scope.inline(
            self._body, inputs, as_part=True, measures=self._measures
        )
        if refuse_sequence(condition).dtype != BOOL:
            raise ModelError(f"expected the body to give a boolean first, found {condition.dtype}")
        scanned = list(map(refuse_sequence, results[len(carried) :]))
        return _as_scalar(condition, "the body's condition"), results[: len(carried)], scanned

    def _count_trips(self, goes_on: Value) -> sizes.Size | None:
        """The number of trips, if the inputs' shapes alone decide it; otherwise None."""
        is_endless = all(isinstance(x, Known) and x.array for x in (self._condition, goes_on))
        if not is_endless or not isinstance(self._limit, Known):
            return None
        return sizes.maximum(self._limit.array.item(), 0)

    def _bound_trips(self, goes_on: Value) -> tuple[sizes.Dim, Trust]:
        """For the scan outputs of a loop that its condition may end."""
        node, limit = self._node, self._limit
        most = max(sizes.bounds(limit.array.item())[1], 0) if isinstance(limit, Known) else None
        if most is not None and most <= _MAX_COUNTED_TRIPS:
            return node.measurer.reserve(node.name, most)
        deciding = [limit] if limit and most is None else [self._condition, goes_on]
        if not self._measures or not node.may_measure(*deciding):
            raise UnsupportedError("nothing bounds the length of its scan outputs")
        return node.measurer.reserve(node.name, guess=range(2**31))

    def _repeat_while(
        self, builder: control.Loop, trip: control.Argument, goes_on: Value, results: list[Value]
    ) -> list[Value]:
        """The last result is the number of trips."""
        starts, following = self._condition, trip + 1
        if self._limit:
            starts &= ew.greater(self._limit, 0)
            goes_on &= ew.less(ew.cast(following, I64), self._limit)
        builder.carry(Constant(0, I32), trip)
        return builder.repeat_while(starts, goes_on, [*results, following])


def _find_appended(sequence: Value, earlier: Stack) -> Value:
    """The items after `earlier`, stacked."""
    if not isinstance(sequence, TensorSequence) or sequence.parts[:1] != (earlier,):
        raise UnsupportedError("a loop can only append to a sequence that it carries")
    return TensorSequence(sequence.parts[1:], sequence.dtype).stack()


@operator(
    "Scan",
    *("body", "num_scan_inputs", "scan_input_axes", "scan_input_directions"),
    *("scan_output_axes", "scan_output_directions"),
    limits="The states keep their shapes.",
)
def scan(node: Node) -> list[Value]:
    carried = len(node.inputs) - node.attribute("num_scan_inputs")
    if not 0 <= carried < len(node.inputs) or len(node.outputs) < carried:
        raise ModelError(f"num_scan_inputs = {node.attribute('num_scan_inputs')} does not fit")
    inputs = node.inputs[carried:]
    ways = _read_ways(node, "input", len(inputs))
    axes = [wrap_axis(axis, x.rank) for x, (axis, _) in zip(inputs, ways, strict=True)]
    count, *others = dict.fromkeys(x.shape[axis] for x, axis in zip(inputs, axes, strict=True))
    if others:
        raise ModelError(f"the scanned axes have the sizes {count} and {others[0]}")

    def body(trip: Value, states: list[Value]) -> list[Value]:
        items = [
            indexing.take(x, -1 - trip if is_reversed else trip, axis)
            for x, axis, (_, is_reversed) in zip(inputs, axes, ways, strict=True)
        ]
        return list(map(refuse_sequence, _inline(node, "body", *states, *items)))

    results = control.repeat(count, body, node.inputs[:carried])
    for i, (axis, is_reversed) in enumerate(
        _read_ways(node, "output", len(results) - carried), carried
    ):
        stack = indexing.flip(results[i], 0) if is_reversed else results[i]
        results[i] = views.move_axis(stack, 0, wrap_axis(axis, stack.rank))
    return results


def _read_ways(node: Node, side: str, count: int) -> list[tuple[int, int]]:
    """The axis and the direction of each scanned input, or output."""
    names = f"scan_{side}_axes", f"scan_{side}_directions"
    axes, directions = (node.attribute(name, [0] * count) for name in names)
    if len(axes) != count or len(directions) != count or not {0, 1}.issuperset(directions):
        raise ModelError(f"expected {count} of {names[0]}, and as many directions of 0 or 1")
    return list(zip(axes, directions, strict=True))


def _inline(node: Node, name: str, *inputs: Value, as_part: bool = True) -> list[Value]:
    results = node.scope.inline(node.attribute(name), inputs, as_part=as_part)
    if len(results) != len(node.outputs):
        raise ModelError(f"expected {len(node.outputs)} outputs of {name}, found {len(results)}")
    return results


def _as_scalar(value: Value, name: str) -> Value:
    if sizes.product(value.shape) != 1:
        raise ModelError(f"expected one element in {name}, found {value}")
    return views.reshape(value, ())
