"""Which ONNX operators import, at which opsets and with which attributes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Literal, get_args, get_origin

import onnx
from onnx.defs import OpSchema

from pumice._errors import ModelError, UnsupportedError
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.schemas import make_schema

# The versions of each domain that the converters were checked against. A later one may change
# what an operator means.
OPSETS = {"": range(11, 30), "com.microsoft": range(1, 2)}
CONVERTED_OPSETS = range(7, OPSETS[""].start)
NO_SUCH_OPERATOR = "no such operator in Pumice"

DEFINED_BY_ONNX = {
    schema.name
    for schema in onnx.defs.get_all_schemas()
    if not schema.domain and schema.all_function_opset_versions  # type: ignore[attr-defined]
}

type Converter = Callable[..., Value | Sequence[Value | None]]


@dataclass(frozen=True)
class Operator:
    """`function` gets what it declares: first the `node`, and then the node's inputs in order,
    with None for those that are absent. Its keyword-only parameters are attributes.
    """

    function: Converter
    attributes: Collection[str]
    limits: str
    schema: OpSchema | None = None

    def convert(self, node: Node) -> Value | Sequence[Value | None]:
        inputs, arguments, keywords = iter(node.slots), list[object](), {}
        for parameter in signature(self.function).parameters.values():
            if parameter.kind == Parameter.KEYWORD_ONLY:
                keywords[parameter.name] = _read_attribute(node, parameter)
            elif parameter.kind == Parameter.VAR_POSITIONAL:
                arguments += inputs
            else:
                arguments.append(node if parameter.name == "node" else next(inputs, None))
        return self.function(*arguments, **keywords)


def _read_attribute(node: Node, parameter: Parameter) -> object:
    """A `Literal` lists the values that are supported. The first stands in for no value."""
    if get_origin(parameter.annotation) is Literal:
        return node.choice(parameter.name, get_args(parameter.annotation))
    fallback = None if parameter.default is Parameter.empty else parameter.default
    value = node.attribute(parameter.name, fallback)
    return bool(value) if parameter.annotation is bool else value


def _declared_attributes(function: Converter) -> dict[str, object]:
    """Each one's default, or else its type."""
    keywords = (x for x in signature(function).parameters.values() if x.kind == x.KEYWORD_ONLY)
    return {x.name: x.annotation if x.default is x.empty else x.default for x in keywords}


OPERATORS: dict[tuple[str, str], Operator] = {}


def operator[F: Converter](names: str, *attributes: str, limits: str = "") -> Callable[[F], F]:
    """Registers a converter, the attributes that it reads by name, and a note for the manual."""

    def register(convert: F) -> F:
        understood = {*attributes, *_declared_attributes(convert)}
        for name in names.split():
            OPERATORS["", name] = Operator(convert, understood, limits)
        return convert

    return register


def contrib_operator[F: Converter](
    name: str,
    inputs: str,
    outputs: str,
    *,
    limits: str = "",
    domain: str = "com.microsoft",
    **attributes: object,
) -> Callable[[F], F]:
    """Registers a converter for an operator that ONNX lacks; see `make_schema`."""

    def register(convert: F) -> F:
        understood = _declared_attributes(convert) | attributes
        schema = make_schema(name, domain, inputs, outputs, understood)
        OPERATORS[domain, name] = Operator(convert, understood, limits, schema)
        return convert

    return register


def normalize_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def read_opsets(model: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    opsets = {normalize_domain(item.domain): item.version for item in model.opset_import}
    for domain, known in OPSETS.items():
        if opsets.get(domain, known.start) not in range(1, known.stop):
            raise _wrong_opset(opsets[domain], known)
    return opsets


def _wrong_opset(opset: int, known: range) -> UnsupportedError:
    first = CONVERTED_OPSETS[0] if known == OPSETS[""] else known[0]
    return UnsupportedError(
        f"the model uses opset {opset}, and Pumice reads {first} to {known[-1]}; "
        "export it again, or convert it with onnx.version_converter"
    )


def qualified_name(node: onnx.NodeProto) -> str:
    return ".".join(filter(None, [normalize_domain(str(node.domain)), str(node.op_type)]))


def look_up(node: onnx.NodeProto, opsets: Mapping[str, int]) -> tuple[Operator | None, OpSchema]:
    """Also checks the node against its schema, so that converters can rely on that.

    With no operator, the schema defines the node in terms of others.
    """
    domain = normalize_domain(node.domain)
    found = OPERATORS.get((domain, node.op_type))
    if found is None and (domain or node.op_type not in DEFINED_BY_ONNX):
        raise UnsupportedError(NO_SUCH_OPERATOR)
    if domain not in opsets:
        raise ModelError("the model does not say which opset it uses")
    schema = (found and found.schema) or _find_schema(node.op_type, opsets[domain], domain)
    _check_node(node, schema, opsets[domain], found)
    return found, schema


def find_lack(node: onnx.NodeProto, opsets: Mapping[str, int]) -> str | None:
    """Why a node cannot be compiled, as far as that shows without its inputs."""
    try:
        found, schema = look_up(node, opsets)
    except UnsupportedError as error:
        return str(error)
    except ModelError:
        return None
    definition = None if found else schema.function_body
    for inner in definition.node if definition else []:
        if ("", inner.op_type) not in OPERATORS and inner.op_type not in DEFINED_BY_ONNX:
            return f"its definition uses {inner.op_type}: {NO_SUCH_OPERATOR}"
    return None


def _find_schema(name: str, opset: int, domain: str) -> OpSchema:
    # ONNX Runtime had this one before ONNX did, and its optimizer writes it at any opset.
    version = max(opset, 17) if name == "LayerNormalization" else opset
    try:
        schema = onnx.defs.get_schema(name, version, domain)
    except onnx.defs.SchemaError:
        raise ModelError(f"the operator does not exist in opset {opset}") from None
    # An earlier opset will do for an operator that had not changed by the first that is known.
    checked = onnx.defs.get_schema(name, max(version, OPSETS[domain].start), domain)
    if schema.since_version != checked.since_version:
        raise _wrong_opset(opset, OPSETS[domain])
    return schema


def _check_node(node: onnx.NodeProto, schema: OpSchema, opset: int, found: Operator | None) -> None:
    for what, count, low, high in [
        ("inputs", len(node.input), schema.min_input, schema.max_input),
        ("outputs", len(node.output), schema.min_output, schema.max_output),
    ]:
        if not low <= count <= high:
            expected = f"at least {low}" if count < low else f"at most {high}"
            raise ModelError(f"expected {expected} {what}, found {count}")
    given = {attribute.name: attribute for attribute in node.attribute}
    for name, attribute in given.items():
        # ONNX Runtime adds attributes to its operators without raising their version.
        if name not in schema.attributes and not (found and found.schema):
            raise ModelError(f"there is no attribute {name!r} in opset {opset}")
        if found and name not in found.attributes:
            raise UnsupportedError(f"the attribute {name!r} is not supported")
        kind = str(schema.attributes[name].type).removeprefix("AttrType.")
        if (
            onnx.AttributeProto.AttributeType.Name(attribute.type) != kind
            or attribute.ref_attr_name
        ):
            raise ModelError(f"the attribute {name!r} must hold {kind}")
    for name, formal in schema.attributes.items():
        if formal.required and name not in given:
            raise ModelError(f"the attribute {name!r} is missing")
