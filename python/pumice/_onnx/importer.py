"""Turns an ONNX model into a module of the pumice dialect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import onnx

import pumice._onnx.ops  # noqa: F401 (fills the registry)
from pumice._errors import ArgumentError, ModelError, concerning
from pumice._ir.measuring import Measurers
from pumice._ir.module import Function, Module
from pumice._ir.sizes import Dim
from pumice._ir.text import Array
from pumice._ir.values import Value, as_data
from pumice._onnx import registry
from pumice._onnx.files import ExternalData
from pumice._onnx.functions import LocalFunctions
from pumice._onnx.graph import Graph
from pumice._onnx.inputs import declare_inputs, fix_inputs
from pumice._onnx.quantized_weights import keep_quantized
from pumice._onnx.refusals import Refusals
from pumice._onnx.scope import Context, Scope
from pumice._onnx.sequences import refuse_sequence
from pumice._onnx.states import StatefulModel, find_buffers, pair_names
from pumice._onnx.tensors import refuse_nibbles
from pumice._onnx.user_operators import Definition


@dataclass(frozen=True)
class ImportOptions:
    """The inputs in `values` become constants."""

    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    dims: Mapping[str, Dim] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    values: Mapping[str, Array] = field(default_factory=dict)
    states: Sequence[str] = ()
    operators: Mapping[str, Definition] = field(default_factory=dict)
    guesses: Mapping[str, Dim] = field(default_factory=dict)
    """Bounds for measured sizes, which unlike `dims` need not occur in the model."""


def import_model(model: onnx.ModelProto, external: ExternalData, options: ImportOptions) -> Module:
    _check_names(model)
    context = Context(
        registry.read_opsets(model), external, LocalFunctions(model), Refusals(), options.operators
    )
    graph = Graph(model.graph)
    outputs = graph.choose_outputs(options.outputs)
    pairs = pair_names(options.states, graph.inputs, model.graph.output)
    outputs = list(dict.fromkeys([*outputs, *pairs.values()]))
    nodes = graph.nodes_for(outputs)
    infos = graph.inputs_for(outputs) if options.outputs else graph.inputs
    fixed = fix_inputs(graph.inputs, options.values)
    metadata = {item.key: item.value for item in model.metadata_props if item.key}

    measurers = Measurers(options.dims, (x.name for x in infos), options.guesses)

    def convert(inputs: Mapping[str, Value]) -> dict[str, Value]:
        measurer = measurers.add(inputs.values())
        scope = Scope(replace(context, measurer=measurer), graph, {**inputs, **fixed})
        scope.convert(nodes, outputs)
        if context.refusals:
            raise context.refusals.to_error(scope.find_cut(nodes, outputs))
        return {name: _get_output(scope, name) for name in outputs}

    if pairs:
        infos = [x for x in infos if x.name not in fixed]
        for name in pairs.keys() - {x.name for x in infos}:
            raise ArgumentError(f"--state: the input {name!r} has a value, or is not used")
        buffers = find_buffers(nodes)
        stateful = StatefulModel(infos, pairs, buffers, options.shapes, measurers.input_dims)
        functions, dims = stateful.make_functions(convert), stateful.dims
    else:
        shapes = {x.name: options.values[x.name].shape for x in infos if x.name in fixed}
        declared, dims = declare_inputs(infos, {**shapes, **options.shapes}, measurers.input_dims)
        inputs = [x for x in declared if x.name not in fixed]
        functions = [Function("main", inputs, convert({x.name: x for x in inputs}))]
    functions, dims = measurers.settle(functions, dims)
    return Module(list(map(keep_quantized, functions)), dims, metadata)


def _get_output(scope: Scope, name: str) -> Value:
    with concerning(f"output {name!r}"):
        return as_data(refuse_nibbles(refuse_sequence(scope.get_present(name))))


def _check_names(model: onnx.ModelProto) -> None:
    """Refuses names that are not UTF-8, which protobuf hands back as bytes."""
    graph = model.graph
    names: list[object] = [item.name for item in (*graph.input, *graph.initializer)]
    names += [d.dim_param for info in graph.input for d in info.type.tensor_type.shape.dim]
    names += [function.name for function in model.functions]
    names += [text for node in graph.node for text in (node.name, node.op_type, *node.output)]
    names += [text for item in model.metadata_props for text in (item.key, item.value)]
    for name in names:
        if not isinstance(name, str):
            raise ModelError(f"the name {name!r} is not UTF-8")
