"""A model's dimensions, weights, states and entry points."""

from collections.abc import Container, Mapping, Sequence
from os import PathLike
from typing import overload

from numpy.typing import DTypeLike

from pumice._errors import ArgumentError, ModelError, concerning
from pumice._ir import ragged
from pumice._ir.control import Argument
from pumice._ir.encoded import Encoded, decode
from pumice._ir.mapped import Mapped, MappedWeight
from pumice._ir.module import Function, Module, State
from pumice._ir.quantized import Quantized, QuantizedWeight
from pumice._ir.settling import settle
from pumice._ir.sizes import Dim, Size, describe, dims_of, product
from pumice._ir.text import Array
from pumice._ir.values import Input, Measured, Trust, Value, Weight, as_data
from pumice._support.options import as_path
from pumice.graph._arguments import as_array, as_int, as_name, as_shape, element_type, expect
from pumice.graph._tensor import Tensor, unwrap


class Graph:
    """A model under construction, for `pumice.compile`. `metadata` is kept in the module."""

    def __init__(self, metadata: Mapping[str, str] | None = None) -> None:
        self._metadata = dict(expect(metadata or {}, Mapping, "a dict as metadata"))
        for item in (*self._metadata, *self._metadata.values()):
            expect(item, str, "strings in the metadata")
        self._dims: dict[str, Dim] = {}
        self._measured: set[str] = set()
        self._states: dict[str, State] = {}
        self._entries: dict[str, Function] = {}

    def dim(self, name: str, min: int, max: int, step: int = 1) -> Size:
        """A size that may change from run to run: one of `min`, `min + step`, ... `max`."""
        dim = self._make_dim(name, min, max, step)
        if dim.min == dim.max:
            return dim.min
        self._dims[name] = dim
        return dim.as_size(len(self._dims) - 1)

    def measure(self, name: str, count: Tensor, min: int, max: int, step: int = 1) -> Size:
        """The one integer in `count`, as a dimension. A run fails if it is outside these bounds."""
        dim, value = self._make_dim(name, min, max, step), unwrap(count)
        if value.dtype.kind not in "iu" or product(value.shape) != 1:
            raise ModelError(f"expected one integer to measure, found {count}")
        self._measured.add(name)
        return ragged.measure(value, dim, Trust.CHECKED)

    def _make_dim(self, name: str, min: int, max: int, step: int) -> Dim:
        _check_is_new("dimension", name, {*self._dims, *self._measured})
        min, max, step = as_int(min, "min"), as_int(max, "max"), as_int(step, "step")
        if not 0 <= min <= max < 2**31 or step < 1 or (max - min) % step:
            raise ArgumentError(f"dimension {name!r}: {min}..{max}:{step} is not a range of sizes")
        return Dim(name, min, max, step)

    def input(self, name: str, shape: Sequence[Size], dtype: DTypeLike = "float32") -> Tensor:
        return Tensor(Input(as_name(name), as_shape(shape), element_type(dtype)))

    @overload
    def weight(self, name: str, elements: Array | Mapped | Encoded) -> Tensor: ...
    @overload
    def weight(self, name: str, elements: Quantized) -> QuantizedWeight: ...
    def weight(
        self, name: str, elements: Array | Mapped | Encoded | Quantized
    ) -> Tensor | QuantizedWeight:
        """Stored once, however many entry points use it. The array is not copied."""
        if isinstance(elements, Quantized):
            return QuantizedWeight(as_name(name), elements)
        if isinstance(elements, Encoded):
            return Tensor(decode(unwrap(self.weight(name, elements.blocks)), elements.encoding))
        if isinstance(elements, Mapped):
            return Tensor(MappedWeight(as_name(name), elements))
        return Tensor(Weight(as_name(name), as_array(elements)))

    def state(self, name: str, shape: Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        """A tensor that stays on the device between runs. It holds zeros until it is updated."""
        _check_is_new("state", name, self._states)
        fixed = [size for size in as_shape(shape) if isinstance(size, int)]
        if len(fixed) < len(shape):
            raise ModelError(f"state {name!r} needs a fixed shape, found {describe(shape)}")
        self._states[name] = State(name, fixed, element_type(dtype))
        return Tensor(self._states[name])

    def entry(
        self,
        name: str,
        inputs: Sequence[Tensor],
        outputs: Mapping[str, Tensor],
        updates: Mapping[Tensor, Tensor] | None = None,
    ) -> None:
        """Adds an entry point. `updates` gives states the values that the next run finds."""
        _check_is_new("entry point", name, self._entries)
        with concerning(f"entry point {name!r}", ArgumentError, ModelError):
            expect(inputs, Sequence, "a list of inputs")
            expect(outputs, Mapping, "a dict of outputs by name")
            updates = expect({} if updates is None else updates, Mapping, "a dict of updates")
            function = Function(
                name,
                _list_inputs(inputs),
                {as_name(key): as_data(unwrap(x)) for key, x in outputs.items()},
                dict(_pair_update(state, x) for state, x in updates.items()),
            )
            self._check_sources(function)
        self._entries[name] = function

    def save(self, path: str | PathLike[str]) -> None:
        """Writes .mlir text, with the weights in a .safetensors file beside it."""
        to_module(self).save(as_path(path))

    def _check_sources(self, function: Function) -> None:
        results = [*function.outputs.values(), *function.updates.values()]
        if not results:
            raise ArgumentError("expected an output or an update")
        operands = [x for operation in function.operations() for x in operation.operands]
        for x in [*operands, *results, *function.updates]:
            if isinstance(x, Input) and x not in function.inputs:
                raise ArgumentError(f"it needs the input {x.name!r}, but does not list it")
            if isinstance(x, Argument):
                raise ArgumentError("it uses a tensor from within a loop's body outside that body")
            if isinstance(x, State) and self._states.get(x.name) is not x:
                raise ArgumentError(f"the state {x.name!r} belongs to another graph")
        for x in [*function.inputs, *operands, *results]:
            for dim in dims_of(x.shape):
                if self._dims.get(dim.name) is not dim and not isinstance(dim, Measured):
                    raise ArgumentError(f"the dimension {dim.name!r} belongs to another graph")


def to_module(graph: Graph) -> Module:
    if not graph._entries:
        raise ModelError("the graph has no entry point; add one with Graph.entry")
    dims = list(graph._dims.values())
    functions = [settle(function, dims) for function in graph._entries.values()]
    return Module(functions, dims, graph._metadata)


def _check_is_new(kind: str, name: str, taken: Container[str]) -> None:
    if as_name(name) in taken:
        raise ArgumentError(f"the graph already has the {kind} {name!r}")


def _list_inputs(tensors: Sequence[Tensor]) -> list[Input]:
    inputs = {x.name: x for x in map(unwrap, tensors) if isinstance(x, Input)}
    if len(inputs) < len(tensors):
        raise ArgumentError("expected inputs from Graph.input, each with a name of its own")
    return list(inputs.values())


def _pair_update(tensor: Tensor, update: Tensor) -> tuple[State, Value]:
    state, value = unwrap(tensor), as_data(unwrap(update))
    if not isinstance(state, State):
        raise ArgumentError("expected each key of updates to come from Graph.state")
    if (state.shape, state.dtype) != (value.shape, value.dtype):
        raise ModelError(f"the state {state.name!r} is a {tensor}, but its update is a {update}")
    return state, value
