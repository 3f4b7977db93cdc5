"""Turns an ONNX model into a module of the pumice dialect."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

import pumice._onnx.ops  # noqa: F401 (fills the registry)
from pumice._errors import Error, FileError, ModelError, UnsupportedError
from pumice._ir.module import Function, Module
from pumice._ir.sizes import Dim
from pumice._ir.values import Input, Value, as_data, locate
from pumice._onnx import registry
from pumice._onnx.graph import Graph, node_name
from pumice._onnx.inputs import declare_inputs
from pumice._onnx.node import Node
from pumice._onnx.tensors import read_tensor


@dataclass(frozen=True)
class ImportOptions:
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    dims: Mapping[str, Dim] = field(default_factory=dict)
    outputs: Sequence[str] = ()


def import_file(path: Path, options: ImportOptions) -> Module:
    return import_model(_read_model(path), path.parent, options)


def import_model(model: onnx.ModelProto, folder: Path, options: ImportOptions) -> Module:
    """`folder` holds the model's external data."""
    _check_names(model)
    opsets = registry.read_opsets(model)
    graph = Graph(model.graph)
    outputs = graph.choose_outputs(options.outputs)
    nodes = graph.nodes_for(outputs)
    used = {name for node in nodes for name in node.input}.union(outputs)
    # A cut drops the inputs that only the rest needed.
    infos = [info for info in graph.inputs if info.name in used or not options.outputs]
    inputs, dims = declare_inputs(infos, options.shapes, options.dims)

    converter = _GraphConverter(graph, opsets, folder, inputs, used)
    for node in nodes:
        converter.convert(node)
    results = converter.finish(outputs)
    metadata = {item.key: item.value for item in model.metadata_props if item.key}
    return Module([Function("main", inputs, results)], dims, metadata)


def _read_model(path: Path) -> onnx.ModelProto:
    try:
        with path.open("rb") as file:
            model = onnx.load_model(file, "protobuf", load_external_data=False)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except DecodeError as error:
        raise ModelError(f"{path} is not an ONNX model, or is damaged or cut short") from error
    if not model.HasField("graph"):
        raise ModelError(f"{path} is not an ONNX model: it holds no graph")
    return model


def _check_names(model: onnx.ModelProto) -> None:
    """protobuf hands back bytes for a string that is not UTF-8."""
    graph = model.graph
    names: list[object] = [item.name for item in (*graph.input, *graph.initializer)]
    names += [d.dim_param for info in graph.input for d in info.type.tensor_type.shape.dim]
    names += [text for node in graph.node for text in (node.name, node.op_type, *node.output)]
    names += [text for item in model.metadata_props for text in (item.key, item.value)]
    for name in names:
        if not isinstance(name, str):
            raise ModelError(f"the name {name!r} is not UTF-8")


class _GraphConverter:
    """Goes on past an unsupported node, so that one error can list them all."""

    def __init__(
        self,
        graph: Graph,
        opsets: Mapping[str, int],
        folder: Path,
        inputs: Sequence[Input],
        used: set[str],
    ) -> None:
        self._graph = graph
        self._opsets = opsets
        self._folder = folder
        self._used = used
        self._values: dict[str, Value] = {value.name: value for value in inputs}
        self._unsupported: dict[tuple[str, str], list[onnx.NodeProto]] = defaultdict(list)

    def convert(self, node: onnx.NodeProto) -> None:
        op = ".".join(filter(None, [registry.normalize_domain(str(node.domain)), node.op_type]))
        try:
            self._convert(node)
        except UnsupportedError as error:
            self._unsupported[op, str(error)].append(node)
        except Error as error:
            raise type(error)(f"{op} node {node_name(node)!r}: {error}") from error

    def finish(self, outputs: Sequence[str]) -> dict[str, Value]:
        if self._unsupported:
            raise UnsupportedError(self._list_unsupported())
        results = {}
        for name in outputs:
            try:
                results[name] = as_data(self._get(name))
            except Error as error:
                raise type(error)(f"output {name!r}: {error}") from error
        return results

    def _convert(self, node: onnx.NodeProto) -> None:
        operator, schema = registry.look_up(node, self._opsets)
        if not all(self._is_available(name) for name in node.input if name):
            return
        inputs = [self._get(name) if name else None for name in node.input]
        converted = operator.convert(Node(node, schema, inputs, self._folder))
        results = [converted] if isinstance(converted, Value) else converted
        for index, name in enumerate(node.output):
            if name and name in self._used and index >= len(results):
                raise UnsupportedError(
                    f"the output {schema.outputs[index].name!r} is not supported"
                )
        locate(results, node_name(node))
        self._values.update(zip(node.output, results, strict=False))

    def _is_available(self, name: str) -> bool:
        """False for what follows from an unsupported node."""
        return any(name in s for s in (self._values, self._graph.initializers, self._graph.sparse))

    def _get(self, name: str) -> Value:
        if name in self._graph.sparse:
            raise UnsupportedError("sparse tensors are not supported")
        if name not in self._values:
            self._values[name] = read_tensor(self._graph.initializers[name], name, self._folder)
        return self._values[name]

    def _list_unsupported(self) -> str:
        lines = ["the model has operators that Pumice cannot compile:"]
        for (op, reason), nodes in self._unsupported.items():
            others = f" and {len(nodes) - 1} more" if len(nodes) > 1 else ""
            lines.append(f"  {op} (node {node_name(nodes[0])!r}{others}): {reason}")
        lines.append("--outputs TENSOR,... compiles only the part of the model before them.")
        return "\n".join(lines)
