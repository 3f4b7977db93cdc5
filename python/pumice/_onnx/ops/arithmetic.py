"""Arithmetic, comparisons and casts."""

import functools
from collections.abc import Callable

from pumice._ir import elementwise as ew
from pumice._ir import text
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import Converter, operator
from pumice._onnx.tensors import element_type

_DIRECT: dict[str, Callable[..., Value]] = {
    "Add": ew.add,
    "Ceil": ew.ceil,
    "Cos": ew.cos,
    "Div": ew.divide,
    "Equal": ew.equal,
    "Erf": ew.erf,
    "Exp": ew.exp,
    "Floor": ew.floor,
    "Greater": lambda a, b: ew.less(b, a),
    "Less": ew.less,
    "Log": ew.log,
    "Max": lambda *terms: functools.reduce(ew.maximum, terms),
    "Mean": lambda *terms: ew.divide(functools.reduce(ew.add, terms), len(terms)),
    "Min": lambda *terms: functools.reduce(ew.minimum, terms),
    "Mul": ew.multiply,
    "Neg": ew.negate,
    "Reciprocal": lambda x: ew.divide(1, x),
    "Round": ew.round_even,
    "Sin": ew.sin,
    "Sqrt": ew.sqrt,
    "Sub": ew.subtract,
    "Sum": lambda *terms: functools.reduce(ew.add, terms),
    "Where": ew.select,
}


def _direct(function: Callable[..., Value]) -> Converter:
    return lambda node: function(*node.inputs)


for _name, _function in _DIRECT.items():
    operator(_name)(_direct(_function))


@operator("Abs")
def absolute(node: Node) -> Value:
    x = node.inputs[0]
    return x if x.dtype.kind == "u" else ew.absolute(x)


@operator("Pow", limits="The base is a float.")
def power(node: Node) -> Value:
    base, exponent = node.inputs
    # A narrow base must not round the exponent.
    narrow = base.dtype in (text.F16, text.BF16) and exponent.dtype != base.dtype
    dtype = text.F32 if narrow else base.dtype
    return ew.cast(ew.power(ew.cast(base, dtype), ew.cast(exponent, dtype)), base.dtype)


# saturate and round_mode concern only 8-bit floats, which are refused as types.
@operator("Cast", "to", "saturate", "round_mode")
def cast(node: Node) -> Value:
    return ew.cast(node.inputs[0], element_type(node.attribute("to")))


@operator("CastLike", "saturate", "round_mode")
def cast_like(node: Node) -> Value:
    return ew.cast(node.inputs[0], node.inputs[1].dtype)
