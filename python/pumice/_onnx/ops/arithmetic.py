"""Arithmetic, comparisons, logic and casts."""

import functools
from collections.abc import Callable
from typing import Literal

from pumice._errors import ModelError
from pumice._ir import arithmetic, functions, text
from pumice._ir import elementwise as ew
from pumice._ir.values import Constant, Value
from pumice._onnx.registry import operator
from pumice._onnx.tensors import element_type

_DIRECT: dict[str, Callable[..., Value]] = {
    **{function.__name__.capitalize(): function for function in functions.ELEMENTARY},
    "Abs": ew.absolute,
    "Add": ew.add,
    "BitwiseAnd And": ew.bitwise_and,
    "BitwiseNot Not": ew.bitwise_not,
    "BitwiseOr Or": ew.bitwise_or,
    "BitwiseXor Xor": ew.bitwise_xor,
    "Ceil": ew.ceil,
    "Cos": ew.cos,
    "Div": ew.divide,
    "Equal": ew.equal,
    "Erf": ew.erf,
    "Exp": ew.exp,
    "Floor": ew.floor,
    "Greater": ew.greater,
    "GreaterOrEqual": ew.greater_equal,
    "IsNaN": functions.is_nan,
    "Less": ew.less,
    "LessOrEqual": ew.less_equal,
    "Log": ew.log,
    "Max": lambda *terms: functools.reduce(ew.maximum, terms),
    "Mean": lambda *terms: functools.reduce(ew.add, terms) / len(terms),
    "Min": lambda *terms: functools.reduce(ew.minimum, terms),
    "Mul": ew.multiply,
    "Neg": ew.negate,
    "Pow": arithmetic.power,
    "Reciprocal": lambda x: 1 / x,
    "Round": ew.round_even,
    "Sign": functions.sign,
    "Sin": ew.sin,
    "Sqrt": ew.sqrt,
    "Sub": ew.subtract,
    "Sum": lambda *terms: functools.reduce(ew.add, terms),
    "Where": ew.select,
}


for _names, _function in _DIRECT.items():
    operator(_names)(_function)


@operator("Mod", limits="For floats, the error grows with the quotient.")
def modulo(a: Value, b: Value, *, fmod: Literal[0, 1]) -> Value:
    return ew.remainder(a, b) if fmod else a % b


@operator("IsInf")
def is_infinite(x: Value, *, detect_negative: bool, detect_positive: bool) -> Value:
    is_negative = ew.less(functions.bits_of(x), 0)
    is_wanted = ew.select(is_negative, Constant(detect_negative, text.BOOL), detect_positive)
    return functions.is_infinite(x) & is_wanted


@operator("BitShift")
def shift(x: Value, count: Value, *, direction: Literal["LEFT", "RIGHT"]) -> Value:
    return arithmetic.shift(x, count, left=direction == "LEFT")


@operator("BitCast")
def bitcast(x: Value, *, to: int) -> Value:
    if (dtype := element_type(to)).itemsize != x.dtype.itemsize:
        raise ModelError(f"{x.dtype} and {dtype} differ in width")
    return ew.bitcast(x, dtype)


# saturate and round_mode concern only 8-bit floats, which are refused as types.
@operator("Cast", "saturate", "round_mode")
def cast(x: Value, *, to: int) -> Value:
    return ew.cast(x, element_type(to))


@operator("CastLike", "saturate", "round_mode")
def cast_like(x: Value, like: Value) -> Value:
    return ew.cast(x, like.dtype)
