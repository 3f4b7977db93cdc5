"""Operators that are defined by other operators: a model's own, and some of ONNX's."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import onnx
from onnx import helper

from pumice._errors import ModelError, UnsupportedError
from pumice._ir.values import Value
from pumice._onnx.graph import Graph, check_nesting, subgraphs
from pumice._onnx.registry import NO_SUCH_OPERATOR, normalize_domain

MAX_NODES = 1_000_000

type Attributes = Mapping[str, onnx.AttributeProto]
type _Key = tuple[str, str, str]


class LocalFunctions:
    def __init__(self, model: onnx.ModelProto) -> None:
        # ONNX's own operators keep their meaning.
        own = [
            f for f in model.functions if normalize_domain(f.domain) or not onnx.defs.has(f.name)
        ]
        self._functions = {(normalize_domain(f.domain), f.name, f.overload): f for f in own}
        if self._functions and self._count_inlined(model.graph.node) > MAX_NODES:
            raise UnsupportedError(
                f"the model's functions expand past {MAX_NODES} nodes, the limit"
            )

    def find(self, node: onnx.NodeProto) -> onnx.FunctionProto | None:
        return self._functions.get(_key(node))

    def _count_inlined(self, nodes: Iterable[onnx.NodeProto]) -> int:
        """Counts the nodes without inlining them, since inlining may take exponential time."""

        @functools.cache
        def count_call(key: _Key, depth: int) -> int:
            return count(self._functions[key].node, depth) if key in self._functions else 0

        def count(body: Iterable[onnx.NodeProto], depth: int) -> int:
            check_nesting(depth)
            total = 0
            for node in body:
                total += 1 + count_call(_key(node), depth + 1)
                total += sum(count(subgraph.node, depth + 1) for subgraph in subgraphs(node))
            return total

        return count(nodes, 0)


def _key(node: onnx.NodeProto) -> _Key:
    return normalize_domain(node.domain), node.op_type, node.overload


def find_definition(
    node: onnx.NodeProto, schema: Any, opset: int, inputs: Sequence[Value | None]
) -> onnx.FunctionProto:
    """ONNX's own definition of a node. `schema` is an OpSchema, whose stubs lack these methods."""
    versions = schema.all_function_opset_versions
    if not versions:
        raise UnsupportedError(NO_SUCH_OPERATOR)
    version = max((v for v in versions if v <= opset), default=min(versions))
    if version in schema.function_opset_versions:
        data = schema.get_function_with_opset_version(version)
    else:
        types = [_type_of(value).SerializeToString() for value in inputs]
        try:
            data = schema.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), types
            )
        except (RuntimeError, ValueError, onnx.shape_inference.InferenceError) as error:
            raise ModelError(str(error)) from error
    if not data:
        raise UnsupportedError("ONNX does not define it for these inputs and attributes")
    function: onnx.FunctionProto = onnx.FunctionProto.FromString(data)
    function.attribute.extend(schema.attributes)
    defaults = (formal.default_value for formal in schema.attributes.values())
    function.attribute_proto.extend(default for default in defaults if default.type)
    return function


def _type_of(value: Value | None) -> onnx.TypeProto:
    if value is None:
        return onnx.TypeProto()
    shape = [size if isinstance(size, int) else None for size in value.shape]
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), shape)


def body_of(function: onnx.FunctionProto) -> Graph:
    inputs = [onnx.ValueInfoProto(name=name) for name in function.input]
    return Graph(onnx.GraphProto(node=function.node, input=inputs))


def bind_attributes(call: onnx.NodeProto, function: onnx.FunctionProto) -> Attributes:
    """Also checks that the call fits the function."""
    for what, given, formal in [
        ("inputs", call.input, function.input),
        ("outputs", call.output, function.output),
    ]:
        if any(given[len(formal) :]):
            raise ModelError(f"expected at most {len(formal)} {what}, found {len(given)}")
    if subgraphs(call):
        raise UnsupportedError("a function cannot take a graph")
    bound = {default.name: default for default in function.attribute_proto}
    for attribute in call.attribute:
        if attribute.name not in bound and attribute.name not in function.attribute:
            raise ModelError(f"the function has no attribute {attribute.name!r}")
        bound[attribute.name] = attribute
    return bound


def resolve_attributes(node: onnx.NodeProto, bound: Attributes) -> onnx.NodeProto:
    """`node`, with the caller's attributes where it refers to them."""
    if not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    resolved = onnx.NodeProto()
    resolved.CopyFrom(node)
    resolved.ClearField("attribute")
    for attribute in node.attribute:
        source = bound.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute
        if source is not None:
            resolved.attribute.append(source)
            resolved.attribute[-1].name = attribute.name
    return resolved
