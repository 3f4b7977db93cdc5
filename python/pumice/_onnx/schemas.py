"""Describes operators that ONNX does not know, so that their nodes are checked like any other."""

from collections.abc import Mapping

import onnx
from onnx.defs import OpSchema

from pumice._ir.text import ELEMENT_TYPES
from pumice._onnx.tensors import type_name

_KINDS = {bool: "INT", int: "INT", float: "FLOAT", str: "STRING", list: "INTS"}


def make_schema(
    name: str, domain: str, inputs: str, outputs: str, attributes: Mapping[str, object]
) -> OpSchema:
    """Inputs and outputs are names between spaces, with "?" after the optional ones and "*" after
    one that stands for any number.

    Each attribute has its default, or its type if it is required. A list holds integers.
    """
    parameters = [list(map(_make_parameter, words.split())) for words in (inputs, outputs)]
    any_type = [type_name(dtype) for dtype in ELEMENT_TYPES]
    types = {parameter.type_str for group in parameters for parameter in group}
    return OpSchema(
        name,
        domain,
        1,
        inputs=parameters[0],
        outputs=parameters[1],
        type_constraints=[(variable, any_type, "") for variable in types],
        attributes=[_make_attribute(*item) for item in attributes.items()],
    )


def _make_parameter(word: str) -> OpSchema.FormalParameter:
    name, options = word.rstrip("?*"), OpSchema.FormalParameterOption
    option = {"?": options.Optional, "*": options.Variadic}.get(word[-1], options.Single)
    alike = option != options.Variadic
    return OpSchema.FormalParameter(name, f"T_{name}", param_option=option, is_homogeneous=alike)


def _make_attribute(name: str, default: object) -> OpSchema.Attribute:
    if isinstance(default, type):
        return OpSchema.Attribute(name, getattr(OpSchema.AttrType, _KINDS[default]), required=True)
    kind = getattr(onnx.AttributeProto, _KINDS[type(default)])
    return OpSchema.Attribute(name, onnx.helper.make_attribute(name, default, attr_type=kind))
