"""Turns pairs of a model's inputs and outputs into state, as `--state` asks.

An input of fixed shape becomes a state, and its output the next value. An input that grows along
one axis is a cache: its state has room for the longest context, and the compiler writes only
what is new in it (see `pumice-append-in-place`).
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import onnx

from pumice._errors import ArgumentError, UnsupportedError
from pumice._ir import indexing, sizes, text, views
from pumice._ir.module import Function, State
from pumice._ir.sizes import Dim, Size
from pumice._ir.values import Input, Operation, Value, locate
from pumice._onnx.inputs import declare_inputs, fixed_size

MASK = "attention_mask"
PAST_LENGTH = "past_length"

type _Info = onnx.ValueInfoProto
type Convert = Callable[[Mapping[str, Value]], dict[str, Value]]


def pair_names(
    patterns: Sequence[str], input_infos: Iterable[_Info], output_infos: Iterable[_Info]
) -> dict[str, str]:
    """Gives the output for each input that a pattern such as `past.*=present.*` matches."""
    inputs, outputs = [x.name for x in input_infos], {x.name for x in output_infos}
    pairs: dict[str, str] = {}
    for pattern in patterns:
        past, _, present = pattern.rpartition("=")
        if not past or not past.count("*") == present.count("*") <= 1:
            raise ArgumentError(
                f"--state {pattern}: expected INPUT=OUTPUT, with one * each or none"
            )
        head, star, tail = past.partition("*")
        middles = {name: name[len(head) : len(name) - len(tail)] for name in inputs}
        found = {
            name: present.replace("*", middle)
            for name, middle in middles.items()
            if name == head + (star and middle) + tail
        }
        if not found:
            raise ArgumentError(f"--state {pattern}: no input matches; the model has {inputs}")
        for name in (name for name in found if found[name] not in outputs):
            raise ArgumentError(f"--state {pattern}: {name!r} needs an output {found[name]!r}")
        pairs |= found
    return pairs


def find_buffers(nodes: Iterable[onnx.NodeProto]) -> set[str]:
    """The caches of operators that take the whole buffer, and are told how full it is."""
    return {x for node in nodes if node.op_type == "GroupQueryAttention" for x in node.input[3:5]}


class StatefulModel:
    """`pairs` is from `pair_names`, and `buffers` from `find_buffers`."""

    def __init__(
        self,
        infos: Sequence[_Info],
        pairs: Mapping[str, str],
        buffers: Collection[str],
        shapes: Mapping[str, Sequence[int]],
        dims: Mapping[str, Dim],
    ) -> None:
        self._pairs, self._buffers = pairs, buffers
        self._axes = _find_growing_axes(infos, pairs, shapes, dims)
        self._length = _find_length(infos, self._axes, shapes, dims)

        # Sizes that follow from others are declared as zeros, and filled in for each entry point.
        derived = self._axes | ({MASK: -1} if self._length.past and self._length.has_mask else {})
        keys = {key for x in infos if x.name in derived for key in _keys(x, derived[x.name])}
        infos = [_with_empty_axis(x, derived[x.name]) if x.name in derived else x for x in infos]
        dims = {key: dim for key, dim in dims.items() if key not in keys}
        declared, self.dims = declare_inputs(infos, shapes, dims)
        self._inputs = [x for x in declared if x.name not in pairs]

        self._past: Size | None = None
        if past := self._length.past:
            self._past = past.min if past.min == past.max else past.as_size(len(self.dims))
            self.dims += [past] * (past.min < past.max)
        self._count = self._count_tokens() if self._axes else 1
        self._states = {x.name: self._make_state(x) for x in declared if x.name in pairs}

    def make_functions(self, convert: Convert) -> list[Function]:
        """The entry points. Decoding one token gets its own, whose kernels suit that size."""
        if isinstance(self._count, int) or sizes.bounds(self._count)[0] > 1:
            return [self._make_function("main", self._count, convert)]
        counts: dict[str, Size] = {"prefill": self._count, "decode": 1}
        return [self._make_function(name, count, convert) for name, count in counts.items()]

    def _make_function(self, name: str, count: Size, convert: Convert) -> Function:
        inputs = [
            Input(x.name, [count if size == self._count else size for size in x.shape], x.dtype)
            for x in self._inputs
        ]
        total = self._total(count) if self._axes else count
        if self._past is not None:
            inputs = [_resized(x, x.rank - 1, total) if x.name == MASK else x for x in inputs]
            inputs.append(Input(PAST_LENGTH, [self._past], text.BOOL))
        axes = {key: axis for key, axis in self._axes.items() if key not in self._buffers}
        pasts = {
            key: views.slice_axes(self._states[key], {axis: (0, 1, total - count)})
            for key, axis in axes.items()
        }
        try:
            results = convert({x.name: x for x in inputs} | self._states | pasts)
            outputs = {key: x for key, x in results.items() if key not in self._pairs.values()}
            updates = {self._states[key]: results[out] for key, out in self._pairs.items()}
            for key, axis in axes.items():
                state = self._states[key]
                updates[state] = _store_cache(state, axis, pasts[key], updates[state])
            function = Function(name, inputs, outputs, updates)
            _check_pasts(function, pasts, {results[self._pairs[key]] for key in pasts})
        except UnsupportedError as error:
            if pasts and self._past is None:
                error.args = (f"{error}\n{self._length.alternative}",)
            raise
        for state, value in function.updates.items():
            if value.type != state.type:
                raise UnsupportedError(
                    f"--state: {state.name!r} is {state.dtype} {sizes.describe(state.shape)}, but "
                    f"{self._pairs[state.name]!r} is {value.dtype} {sizes.describe(value.shape)}"
                )
        return function

    def _count_tokens(self) -> Size:
        if not self._inputs or self._inputs[0].rank == 0:
            raise UnsupportedError("--state: expected the first input to hold the new tokens")
        return self._inputs[0].shape[:2][-1]

    def _total(self, count: Size) -> Size:
        if self._past is not None:
            return self._past + count
        return next(x.shape[-1] for x in self._inputs if x.name == MASK)

    def _make_state(self, x: Input) -> State:
        if x.name in self._axes:
            x = _resized(x, self._axes[x.name], sizes.bounds(self._total(self._count))[1])
        for size in (size for size in x.shape if not isinstance(size, int)):
            raise ArgumentError(f"--state: {x.name!r} needs a fixed shape; give {size} one size")
        return State(x.name, [sizes.bounds(size)[1] for size in x.shape], x.dtype)


def _store_cache(state: State, axis: int, past: Value, present: Value) -> Value:
    """The state, with `present` at its start."""
    match present:
        case Operation(name="pumice.concat", operands=[first, _], attributes={"axis": along}) if (
            first,
            along,
        ) == (past, axis) and sizes.bounds(present.shape[axis] - state.shape[axis])[1] <= 0:
            positions = indexing.positions(present.shape[axis], axis, present.rank)
            stored = indexing.scatter(state, positions, present, axis)
            locate([stored], present.location or state.name)
            return stored
    raise _refusal(state.name, "its output is something else")


def _check_pasts(function: Function, pasts: Mapping[str, Value], presents: set[Value]) -> None:
    """A cache is written in place only if nothing else needs its earlier value."""
    names = {past: name for name, past in pasts.items()}
    for past in names.keys() & set(function.outputs.values()):
        raise _refusal(names[past], "it is also an output")
    for op in (op for op in function.operations() if op not in names):
        for past in (x for x in op.operands[op in presents :] if x in names):
            raise _refusal(names[past], f"node {op.location!r} reads it in another way")
        for size in (size for size in op.shape if sizes.bounds(size)[0] < 0):
            raise UnsupportedError(f"node {op.location!r} has a size {size} that may be negative")


def _refusal(name: str, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"{name!r} can be a state only if the model joins this run's tokens to it "
        f"and returns that, but {reason}"
    )


@dataclass(frozen=True)
class _Length:
    """How a run tells the number of tokens that came before: by the mask, or else by `past`."""

    past: Dim | None = None
    has_mask: bool = False
    alternative: str = ""


def _find_growing_axes(
    infos: Sequence[_Info],
    pairs: Collection[str],
    shapes: Mapping[str, Sequence[int]],
    dims: Mapping[str, Dim],
) -> dict[str, int]:
    """An axis grows if it has no one size, and no ordinary input has its symbol."""
    taken = {dim.dim_param for x in infos if x.name not in pairs for dim in _dims(x)} - {""}
    taken |= {key for key, dim in dims.items() if dim.min == dim.max}
    axes: dict[str, int] = {}
    for info in (x for x in infos if x.name in pairs and x.name not in shapes):
        free = [
            axis
            for axis in range(len(_dims(info)))
            if not _is_fixed(info, axis) and taken.isdisjoint(_keys(info, axis))
        ]
        if len(free) > 1:
            names = [_keys(info, axis)[0] for axis in free]
            raise ArgumentError(f"--state: only one of {names} can grow; fix the rest with --dim")
        if free:
            axes[info.name] = free[0]
    return axes


def _find_length(
    infos: Sequence[_Info],
    axes: Mapping[str, int],
    shapes: Mapping[str, Sequence[int]],
    dims: Mapping[str, Dim],
) -> _Length:
    if not axes:
        return _Length()
    keys = [key for x in infos if x.name in axes for key in _keys(x, axes[x.name])]
    mask = next((x for x in infos if x.name == MASK and _dims(x)), None)
    if mask and (_is_fixed(mask, -1) or MASK in shapes or dims.keys() & _keys(mask, -1)):
        hint = f"Some models import only with bounds on {keys[0]!r} in place of the mask's length."
        return _Length(None, True, hint)
    for key in (key for key in keys if key in dims):
        return _Length(replace(dims[key], name=key), mask is not None)
    wanted = _keys(mask, -1)[0] if mask else keys[0]
    raise ArgumentError(f"--state: bound {wanted!r} with --dim, which sets the cache's capacity")


def _dims(info: _Info) -> Sequence[onnx.TensorShapeProto.Dimension]:
    return list(info.type.tensor_type.shape.dim)


def _is_fixed(info: _Info, axis: int) -> bool:
    return fixed_size(_dims(info)[axis]) is not None


def _keys(info: _Info, axis: int) -> list[str]:
    """The names by which --dim knows an axis."""
    return [*filter(None, [_dims(info)[axis].dim_param]), f"{info.name}:{axis % len(_dims(info))}"]


def _with_empty_axis(info: _Info, axis: int) -> _Info:
    other = onnx.ValueInfoProto()
    other.CopyFrom(info)
    _dims(other)[axis].dim_value = 0
    return other


def _resized(x: Input, axis: int, size: Size) -> Input:
    return Input(x.name, views.resized(x.shape, axis, size), x.dtype)
