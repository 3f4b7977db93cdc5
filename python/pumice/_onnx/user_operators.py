"""Operators that the caller of `compile` defines with the graph builder."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx

from pumice._errors import ArgumentError, UnsupportedError
from pumice._ir.values import Known, Value
from pumice._onnx.tensors import refuse_nibbles
from pumice.graph._tensor import Tensor, unwrap

type Definition = Callable[..., Tensor | Sequence[Tensor]]
type _Read = Callable[[onnx.TensorProto, str], Known]


def check_definitions(given: Mapping[str, Definition] | None) -> dict[str, Definition]:
    if not isinstance(given, Mapping | None) or not all(map(callable, (given or {}).values())):
        raise ArgumentError(f"operators: expected functions or shaders by name, not {given!r:.80}")
    return dict(given or {})


def call_definition(
    define: Definition, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Sequence[Tensor]:
    try:
        inspect.signature(define).bind(*arguments, **keywords)
    except TypeError as error:
        raise ArgumentError(f"its definition does not fit the node: {error}") from None
    returned = define(*arguments, **keywords)
    return returned if isinstance(returned, Sequence) else [returned]


def apply_definition(
    define: Definition, node: onnx.NodeProto, inputs: Sequence[Value | None], read: _Read
) -> dict[str, Value]:
    """Inputs go by position, and attributes by name."""
    tensors = [x and Tensor(refuse_nibbles(x)) for x in inputs]
    attributes = {
        item.name: _to_python(onnx.helper.get_attribute_value(item), item.name, read)
        for item in node.attribute
    }
    results = call_definition(define, tensors, attributes)
    if any(node.output[len(results) :]):
        raise ArgumentError(f"its definition gives {len(results)} of {len(node.output)} outputs")
    return {name: unwrap(x) for name, x in zip(node.output, results, strict=False) if name}


def _to_python(value: Any, name: str, read: _Read) -> object:
    match value:
        case list():
            return [_to_python(item, name, read) for item in value]
        case bytes():
            return value.decode(errors="replace")
        case onnx.TensorProto():
            return Tensor(refuse_nibbles(read(value, name)))
        case int() | float():
            return value
    raise UnsupportedError(f"the attribute {name!r} is not numbers, text or tensors")
