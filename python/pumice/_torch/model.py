"""Imports a PyTorch module, function or exported program."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import onnx
import sympy
import torch

from pumice._errors import ArgumentError
from pumice._ir import sizes
from pumice._ir.measuring import Measurers
from pumice._ir.module import Function, Module
from pumice._ir.sizes import Dim
from pumice._ir.values import Input
from pumice._onnx.importer import ImportOptions
from pumice._onnx.inputs import declare_inputs, fix_inputs
from pumice._onnx.states import StatefulModel, pair_names
from pumice._run.description import WRITTEN_KEY, EntryPoint, TensorInfo
from pumice._torch import symbols
from pumice._torch.importer import Importer, choose_outputs, type_of
from pumice._torch.inputs import axes_of
from pumice._torch.nodes import ancestors
from pumice._torch.traces import Traces, bind_symbols
from pumice._torch.user_operators import UserOperators
from pumice._torch.weights import place_of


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
        self._seed: int = torch.initial_seed()

    def copy(self) -> Self:
        """Later changes to the model's weights do not reach the copy."""
        other = type(self)(self._traces, self._symbols, self._operators)
        for name, tensor in self._traces.first.weights.values():
            # Holding the tensor keeps others from taking its address.
            if place_of(tensor) not in other._snapshot:
                other._snapshot[place_of(tensor)] = tensor.detach(), tensor.detach().clone()
            if isinstance(tensor, torch.nn.Parameter):
                other._snapshot[name] = other._snapshot[place_of(tensor)]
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
            return TensorInfo(name, type_of(name, node), spelled)

        inputs = [
            TensorInfo(name, type_of(name, program.inputs[name]), self._shape(name))
            for name in self._taken(options)
            if name not in options.values
        ]
        outputs = [describe(*item) for item in choose_outputs(program, options.outputs).items()]
        return EntryPoint("main", tuple(inputs), tuple(outputs))

    def _taken(self, options: ImportOptions) -> list[str]:
        """The inputs that the chosen outputs depend on."""
        program = self._traces.first
        if not options.outputs:
            return list(program.inputs)
        wanted = [*choose_outputs(program, options.outputs).values(), *program.changes.values()]
        used = set(ancestors(wanted))
        return [name for name, node in program.inputs.items() if node in used]

    def _shape(self, name: str) -> tuple[int | str, ...]:
        shape = self._traces.first.inputs[name].meta["val"].shape
        return tuple(self._symbols.get(f"{name}:{i}") or int(str(n)) for i, n in enumerate(shape))

    def _declare(self, name: str) -> onnx.ValueInfoProto:
        """Declares an input as ONNX would, so that ONNX's code can resolve shapes and states."""
        dtype = type_of(name, self._traces.first.inputs[name])
        code = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        return onnx.helper.make_tensor_value_info(name, code, self._shape(name))

    def to_ir(self, options: ImportOptions) -> Module:
        first = self._traces.first
        infos = [self._declare(name) for name in first.inputs]
        results = [onnx.ValueInfoProto(name=name) for name in first.outputs]
        pairs = pair_names(options.states, infos, results)
        fixed = fix_inputs(infos, options.values)
        chosen = [*options.outputs, *pairs.values()] if options.outputs else []
        measurers = Measurers(options.dims, first.inputs, options.guesses)
        options = replace(options, dims=measurers.input_dims)
        run = Importer(self._traces, chosen, self._operators, self._recall, measurers, self._seed)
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
        functions, dims = measurers.settle(functions, dims)
        metadata = {WRITTEN_KEY: json.dumps(run.written)} if run.written else {}
        return Module(functions, dims, metadata)

    def _declare_inputs(
        self, infos: list[onnx.ValueInfoProto], options: ImportOptions
    ) -> tuple[dict[str, Input], list[Dim]]:
        """An axis that the model ties to others, as in `past + new`, follows from them."""
        program = self._traces.first
        shapes = {**{name: x.shape for name, x in options.values.items()}, **options.shapes}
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
        bound = bind_symbols(program, axes_of({x.name: x for x in declared}))
        inputs = {}
        for x in declared:
            keys = (f"{x.name}:{index}" for index in range(x.rank))
            shape = [
                symbols.translate(derived[key], bound) if key in derived else size
                for key, size in zip(keys, x.shape, strict=True)
            ]
            inputs[x.name] = Input(x.name, shape, x.dtype)
        return inputs, dynamic

    def _recall(self, name: str, tensor: Any) -> Any:
        """The saved copy of a weight, found by name first, as the model may have replaced it."""
        saved = self._snapshot.get(name) or self._snapshot.get(place_of(tensor))
        return saved[1] if saved else tensor
