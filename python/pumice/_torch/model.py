"""Imports a PyTorch module, function or exported program."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import onnx
import sympy
import torch

from pumice._errors import ArgumentError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import sizes
from pumice._ir.module import Function, Module, State
from pumice._ir.sizes import Dim
from pumice._ir.text import BOOL
from pumice._ir.values import Constant, Input, Value, as_data, locate
from pumice._onnx.importer import ImportOptions
from pumice._onnx.inputs import declare_inputs, fix_inputs
from pumice._onnx.states import StatefulModel, pair_names
from pumice._run.description import WRITTEN_KEY, EntryPoint, TensorInfo
from pumice._torch import symbols
from pumice._torch.program import Program
from pumice._torch.tensors import element_type
from pumice._torch.traces import Traces, bind_symbols
from pumice._torch.translator import Translator, Weights, ancestors
from pumice._torch.user_operators import UserOperators


class TorchModel:
    """A model that is held, to be imported for one set of sizes after another."""

    def __init__(
        self, traces: Traces, symbols: Mapping[str, str], operators: UserOperators
    ) -> None:
        """`symbols` has the name of the dimension of each axis that varies."""
        self._traces = traces
        self._symbols = dict(symbols)
        self._operators = operators
        self._snapshot: dict[object, tuple[Any, Any]] = {}

    def copy(self) -> Self:
        """Later changes to the model's weights do not reach the copy."""
        other = type(self)(self._traces, self._symbols, self._operators)
        for name, tensor in self._traces.first.weights.values():
            # Holding the tensor keeps others from taking its address.
            if _place(tensor) not in other._snapshot:
                other._snapshot[_place(tensor)] = tensor.detach(), tensor.detach().clone()
            if isinstance(tensor, torch.nn.Parameter):
                other._snapshot[name] = other._snapshot[_place(tensor)]
        return other

    def name_axis(self, input_name: str, axis: int, symbol: str) -> None:
        self._symbols[f"{input_name}:{axis}"] = symbol

    def signature(self, options: ImportOptions) -> EntryPoint:
        program = self._traces.first
        labels = {
            size: sympy.Symbol(self._symbols[key])
            for key, size in reversed(program.axes.items())
            if size.is_Symbol and key in self._symbols
        }

        def describe(name: str, node: Any) -> TensorInfo:
            shape = (symbols.expression_of(n).xreplace(labels) for n in node.meta["val"].shape)
            spelled = tuple(int(size) if size.is_Integer else str(size) for size in shape)
            return TensorInfo(name, _element_type(name, node), spelled)

        inputs = [
            TensorInfo(name, _element_type(name, program.inputs[name]), self._shape(name))
            for name in self._taken(options)
            if name not in options.values
        ]
        outputs = [describe(*item) for item in _choose_outputs(program, options.outputs).items()]
        return EntryPoint("main", tuple(inputs), tuple(outputs))

    def _taken(self, options: ImportOptions) -> list[str]:
        """Choosing outputs drops the inputs that only the rest needed."""
        program = self._traces.first
        if not options.outputs:
            return list(program.inputs)
        wanted = [*_choose_outputs(program, options.outputs).values(), *program.changes.values()]
        used = set(ancestors(wanted))
        return [name for name, node in program.inputs.items() if node in used]

    def _shape(self, name: str) -> tuple[int | str, ...]:
        shape = self._traces.first.inputs[name].meta["val"].shape
        return tuple(self._symbols.get(f"{name}:{i}") or int(str(n)) for i, n in enumerate(shape))

    def _declare(self, name: str) -> onnx.ValueInfoProto:
        dtype = _element_type(name, self._traces.first.inputs[name])
        code = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        return onnx.helper.make_tensor_value_info(name, code, self._shape(name))

    def to_ir(self, options: ImportOptions) -> Module:
        first = self._traces.first
        infos = [self._declare(name) for name in first.inputs]
        pairs = pair_names(
            options.states, infos, [onnx.ValueInfoProto(name=x) for x in first.outputs]
        )
        fixed = fix_inputs(infos, options.values)
        run = _Import(self, [*options.outputs, *pairs.values()] if options.outputs else [])
        if pairs:
            infos = [x for x in infos if x.name not in fixed]
            stateful = StatefulModel(infos, pairs, (), options.shapes, options.dims)
            functions = stateful.make_functions(lambda inputs: run.convert({**inputs, **fixed}))
            dims = stateful.dims
        else:
            inputs, dims = self._declare_inputs(infos, options)
            outputs = run.convert({**inputs, **fixed})
            taken = [inputs[name] for name in self._taken(options) if name not in fixed]
            functions = [Function("main", taken, outputs)]
            needed = sizes.dims_of(size for x in taken for size in x.shape)
            for dim in set(dims).difference(needed):
                raise ArgumentError(f"dims: no input that the outputs need has {dim.name!r}")
        functions = [
            replace(function, updates={**function.updates, **updates})
            for function, updates in zip(functions, run.updates, strict=True)
        ]
        return Module(
            functions, dims, {WRITTEN_KEY: json.dumps(run.written)} if run.written else {}
        )

    def _declare_inputs(
        self, infos: list[onnx.ValueInfoProto], options: ImportOptions
    ) -> tuple[dict[str, Input], list[Dim]]:
        """An axis that the model ties to others, as in `past + new`, follows from them."""
        program = self._traces.first
        shapes = {name: array.shape for name, array in options.values.items()} | dict(
            options.shapes
        )
        bare = {size for size in program.axes.values() if size.is_Symbol}
        derived = {
            key: size
            for key, size in program.axes.items()
            if not size.is_Atom and size.free_symbols <= bare
        }
        dims = {key: dim for key, dim in options.dims.items() if key not in derived}
        for info in infos:
            for index, axis in enumerate(info.type.tensor_type.shape.dim):
                if f"{info.name}:{index}" in derived:
                    axis.dim_value = 0
                    shapes.pop(info.name, None)
        declared, dynamic = declare_inputs(infos, shapes, dims)
        bound = bind_symbols(program, _axes_of({x.name: x for x in declared}))
        inputs = {}
        for x in declared:
            keys = (f"{x.name}:{index}" for index in range(x.rank))
            shape = [
                symbols.translate(derived[key], bound) if key in derived else size
                for key, size in zip(keys, x.shape, strict=True)
            ]
            inputs[x.name] = Input(x.name, shape, x.dtype)
        return inputs, dynamic

    def weights_of(self, program: Program) -> dict[Any, tuple[str, Any]]:
        def recall(name: str, tensor: Any) -> Any:
            return (self._snapshot.get(name) or self._snapshot.get(_place(tensor)) or [tensor])[-1]

        return {node: (name, recall(name, x)) for node, (name, x) in program.weights.items()}


class _Import:
    """Translates the model for each entry point of one module. They share weights and states."""

    def __init__(self, model: TorchModel, outputs: Collection[str]) -> None:
        self.updates: list[dict[State, Value]] = []
        self.written: dict[str, str] = {}
        """The input that each of these outputs is written back to."""
        self._model = model
        self._outputs = outputs
        self._weights: dict[int, Weights] = {}
        self._states: dict[str, State] = {}
        self._started = State("pumice.started", (), BOOL)

    def convert(self, inputs: Mapping[str, Value]) -> dict[str, Value]:
        axes = _axes_of(inputs)
        program = self._model._traces.find(axes)
        tensors = self._model.weights_of(program)
        if id(program) not in self._weights:
            kept = {node: item for node, item in tensors.items() if node not in program.changes}
            self._weights[id(program)] = Weights(program.graph_module.graph, kept)
        given = {node: inputs[name] for name, node in program.inputs.items()}
        given |= program.literals
        outputs = _choose_outputs(program, self._outputs)
        changed: dict[State, Any] = {}
        updates: dict[State, Value] = {}
        for name, node in program.inputs.items():
            if node in program.changes:
                outputs[f"{name}_written"] = program.changes[node]
                self.written[f"{name}_written"] = name
        for node in (node for node in tensors if node in program.changes):
            state, given[node] = self._read_state(node, *tensors[node])
            changed[state] = program.changes[node]
            if given[node] is not state:
                updates[self._started] = Constant(True, BOOL)
        weights, bound = self._weights[id(program)], bind_symbols(program, axes)
        translator = Translator(given, weights, bound, self._model._operators)
        results = map(as_data, translator.translate([*outputs.values(), *changed.values()]))
        named = dict(zip(outputs, results, strict=False))
        self.updates.append(
            updates | {s: ew.cast(x, s.dtype) for s, x in zip(changed, results, strict=True)}
        )
        return named

    def _read_state(self, node: Any, name: str, tensor: Any) -> tuple[State, Value]:
        """A state starts as zeros, so the first run reads a buffer of other values as a weight."""
        state = State(name.removeprefix("model."), tensor.shape, _element_type(name, node))
        state = self._states.setdefault(name, state)
        if not tensor.any():
            return state, state
        initial = Weights(node.graph, {node: (name, tensor)}).compute(node)
        value = ew.select(self._started, state, initial)
        locate([value], state.name)
        return state, value


def _axes_of(inputs: Mapping[str, Value]) -> dict[str, sizes.Size]:
    return {f"{name}:{i}": size for name, x in inputs.items() for i, size in enumerate(x.shape)}


def _place(tensor: Any) -> object:
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


def _element_type(name: str, node: Any) -> Any:
    try:
        return element_type(node.meta["val"])
    except UnsupportedError as error:
        raise UnsupportedError(f"{name!r}: {error}") from None


def _choose_outputs(program: Program, requests: Iterable[str]) -> dict[str, Any]:
    """Each request names an output or a node, or several between commas."""
    nodes = (x for x in program.graph_module.graph.nodes if torch.is_tensor(x.meta.get("val")))
    choices = {node.name: node for node in nodes} | dict(program.outputs)
    names = [name for x in requests for name in ([x] if x in choices else x.split(","))]
    for name in set(names).difference(choices):
        raise ArgumentError(f"--outputs: the model has no tensor {name!r}")
    return {name: choices[name] for name in names or program.outputs}
