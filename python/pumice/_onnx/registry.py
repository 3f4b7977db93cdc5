"""Which ONNX operators import, at which opsets and with which attributes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import onnx

from pumice._errors import ModelError, UnsupportedError
from pumice._ir.values import Value
from pumice._onnx.node import Node

# The versions of each domain that the converters were checked against. A later one may change
# what an operator means.
OPSETS = {"": range(11, 30)}

type Converter = Callable[[Node], Value | Sequence[Value]]


@dataclass(frozen=True)
class Operator:
    convert: Converter
    attributes: Sequence[str]
    limits: str


OPERATORS: dict[tuple[str, str], Operator] = {}


def operator(
    name: str, *attributes: str, limits: str = "", domain: str = ""
) -> Callable[[Converter], Converter]:
    """Registers a converter, the attributes that it understands, and a note for the manual."""

    def register(convert: Converter) -> Converter:
        OPERATORS[domain, name] = Operator(convert, attributes, limits)
        return convert

    return register


def normalize_domain(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def read_opsets(model: onnx.ModelProto) -> dict[str, int]:
    opsets = {normalize_domain(item.domain): item.version for item in model.opset_import}
    for domain, known in OPSETS.items():
        if opsets.get(domain, known.start) not in known:
            raise UnsupportedError(
                f"the model uses opset {opsets[domain]}, and Pumice reads {known[0]} to "
                f"{known[-1]}; export it again, or convert it with onnx.version_converter"
            )
    return opsets


def look_up(node: onnx.NodeProto, opsets: Mapping[str, int]) -> tuple[Operator, onnx.defs.OpSchema]:
    """Also checks the node against its schema, so that converters can rely on that."""
    domain = normalize_domain(node.domain)
    found = OPERATORS.get((domain, node.op_type))
    if found is None:
        raise UnsupportedError("no such operator in Pumice")
    if domain not in opsets:
        raise ModelError("the model does not say which opset it uses")
    try:
        schema = onnx.defs.get_schema(node.op_type, opsets[domain], domain)
    except onnx.defs.SchemaError:
        raise ModelError(f"the operator does not exist in opset {opsets[domain]}") from None

    for what, count, low, high in [
        ("inputs", len(node.input), schema.min_input, schema.max_input),
        ("outputs", len(node.output), schema.min_output, schema.max_output),
    ]:
        if not low <= count <= high:
            expected = f"at least {low}" if count < low else f"at most {high}"
            raise ModelError(f"expected {expected} {what}, found {count}")
    given = {attribute.name: attribute for attribute in node.attribute}
    for name, attribute in given.items():
        if name not in schema.attributes:
            raise ModelError(f"there is no attribute {name!r} in opset {opsets[domain]}")
        if name not in found.attributes:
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
    return found, schema
