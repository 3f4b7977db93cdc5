"""Arithmetic, comparisons, logic and casts."""

import functools
from collections.abc import Callable

from pumice._errors import ModelError
from pumice._ir import arithmetic, functions, text
from pumice._ir import elementwise as ew
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node
from pumice._onnx.registry import Converter, operator
from pumice._onnx.tensors import element_type

_DIRECT: dict[str, Callable[..., Value]] = {
    "Abs": ew.absolute,
    "Acos": functions.acos,
    "Acosh": functions.acosh,
    "Add": ew.add,
    "And": ew.bitwise_and,
    "Asin": functions.asin,
    "Asinh": functions.asinh,
    "Atan": functions.atan,
    "Atanh": functions.atanh,
    "BitwiseAnd": ew.bitwise_and,
    "BitwiseNot": lambda x: ew.bitwise_xor(x, -1),
    "BitwiseOr": ew.bitwise_or,
    "BitwiseXor": ew.bitwise_xor,
    "Ceil": ew.ceil,
    "Cos": ew.cos,
    "Cosh": functions.cosh,
    "Div": ew.divide,
    "Equal": ew.equal,
    "Erf": ew.erf,
    "Exp": ew.exp,
    "Expm1": functions.expm1,
    "Floor": ew.floor,
    "Greater": ew.greater,
    "GreaterOrEqual": ew.greater_equal,
    "IsNaN": functions.is_nan,
    "Less": ew.less,
    "LessOrEqual": ew.less_equal,
    "Log": ew.log,
    "Log1p": functions.log1p,
    "Max": lambda *terms: functools.reduce(ew.maximum, terms),
    "Mean": lambda *terms: ew.divide(functools.reduce(ew.add, terms), len(terms)),
    "Min": lambda *terms: functools.reduce(ew.minimum, terms),
    "Mul": ew.multiply,
    "Neg": ew.negate,
    "Not": ew.logical_not,
    "Or": ew.bitwise_or,
    "Pow": arithmetic.power,
    "Reciprocal": lambda x: ew.divide(1, x),
    "Round": ew.round_even,
    "Sign": functions.sign,
    "Sin": ew.sin,
    "Sinh": functions.sinh,
    "Sqrt": ew.sqrt,
    "Sub": ew.subtract,
    "Sum": lambda *terms: functools.reduce(ew.add, terms),
    "Tan": functions.tan,
    "Where": ew.select,
    "Xor": ew.bitwise_xor,
}


def _direct(function: Callable[..., Value]) -> Converter:
    return lambda node: function(*node.inputs)


for _name, _function in _DIRECT.items():
    operator(_name)(_direct(_function))


@operator("Mod", "fmod", limits="For floats, the error grows with the quotient.")
def modulo(node: Node) -> Value:
    return (ew.remainder if node.choice("fmod", [0, 1]) else ew.modulo)(*node.inputs)


@operator("IsInf", "detect_negative", "detect_positive")
def is_infinite(node: Node) -> Value:
    x = node.inputs[0]
    wanted = (
        Constant(node.attribute(f"detect_{side}"), text.BOOL) for side in ("negative", "positive")
    )
    is_negative = ew.less(functions.bits_of(x), 0)
    return ew.bitwise_and(functions.is_infinite(x), ew.select(is_negative, *wanted))


@operator("BitShift", "direction")
def shift(node: Node) -> Value:
    is_left = node.choice("direction", ["LEFT", "RIGHT"]) == "LEFT"
    return arithmetic.shift(node.inputs[0], node.inputs[1], left=is_left)


@operator("BitCast", "to")
def bitcast(node: Node) -> Value:
    x, dtype = node.inputs[0], element_type(node.attribute("to"))
    if dtype.itemsize != x.dtype.itemsize:
        raise ModelError(f"{x.dtype} and {dtype} differ in width")
    if text.BOOL in (x.dtype, dtype):
        return ew.cast(x, dtype)
    return ew.bitcast(x, dtype)


# saturate and round_mode concern only 8-bit floats, which are refused as types.
@operator("Cast", "to", "saturate", "round_mode")
def cast(node: Node) -> Value:
    return ew.cast(node.inputs[0], element_type(node.attribute("to")))


@operator("CastLike", "saturate", "round_mode")
def cast_like(node: Node) -> Value:
    return ew.cast(node.inputs[0], node.inputs[1].dtype)
