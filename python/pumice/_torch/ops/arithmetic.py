"""Arithmetic, comparisons, logic and casts."""

import math
from collections.abc import Callable
from functools import partial, reduce

from pumice._errors import UnsupportedError
from pumice._ir import arithmetic, doubles, functions, text, views
from pumice._ir import elementwise as ew
from pumice._ir.arithmetic import floor_divide
from pumice._ir.text import BOOL, F64, I32, DType
from pumice._ir.values import Constant, Value
from pumice._torch.ops.arguments import Operand, as_tensor, common_type, promoting, working_type
from pumice._torch.registry import operator, operator_named


def plus(a: Value, b: Value) -> Value:
    return a | b if a.dtype == BOOL else a + b


def times(a: Value, b: Value) -> Value:
    return a & b if a.dtype == BOOL else a * b


def scaled(x: Value, factor: Operand) -> Value:
    return x if factor == 1 else times(x, as_tensor(factor, x.dtype))


def truncate(x: Value) -> Value:
    return ew.select(ew.less(x, 0), ew.ceil(x), ew.floor(x))


def is_negative(x: Value) -> Value:
    """Whether `x` is negative, counting -0 as negative."""
    if x.dtype.kind in "ub":
        return views.full(x.shape, False, BOOL)
    return ew.less(functions.bits_of(x) if text.is_float(x.dtype) else x, 0)


def copy_sign(x: Value, sign: Value) -> Value:
    return ew.select(is_negative(sign), -abs(x), abs(x))


def is_nan(x: Value) -> Value:
    return functions.is_nan(x) if text.is_float(x.dtype) else views.full(x.shape, False, BOOL)


def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(ew.widen(y)), abs(ew.widen(x))
    # Two zeros or two infinities have no quotient.
    slope = ew.select(ew.equal(rise, run), functions.sign(rise), rise / run)
    angle = functions.atan(slope)
    return copy_sign(ew.select(is_negative(x), math.pi - angle, angle), y)


def hypot(a: Value, b: Value) -> Value:
    a, b = abs(ew.widen(a)), abs(ew.widen(b))
    longer = ew.maximum(a, b)
    ratio = ew.select(ew.equal(a, b), 1, ew.minimum(a, b) / longer)
    is_infinite = functions.is_infinite(a) | functions.is_infinite(b)
    return ew.select(is_infinite, math.inf, longer * ew.sqrt(ew.fma(ratio, ratio, 1)))


def _sign(x: Value) -> Value:
    return x if x.dtype == BOOL else ew.select(is_nan(x), 0, functions.sign(x))


def _by_width(
    usual: Callable[[Value], Value], wide: Callable[[Value], Value]
) -> Callable[[Value], Value]:
    return lambda x: wide(x) if x.dtype == F64 else usual(x)


def _unless_integer(rounding: Callable[[Value], Value]) -> Callable[[Value], Value]:
    return lambda x: rounding(x) if text.is_float(x.dtype) else x


def _ignoring_nan(choose: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: ew.select(is_nan(a), b, ew.select(is_nan(b), a, choose(a, b)))


def _with_numbers(name: str) -> str:
    return f"{name}.Tensor {name}.Scalar"


def _shifts(side: str) -> str:
    named = (f"bitwise_{side}_shift.{x}" for x in ("Tensor", "Tensor_Scalar", "Scalar_Tensor"))
    return " ".join([*named, _with_numbers(f"__{side[0]}shift__")])


_PROMOTING: dict[str, Callable[..., Value]] = {
    **{function.__name__: function for function in functions.ELEMENTARY},
    "abs": lambda x: x if x.dtype == BOOL else abs(x),
    "angle": lambda x: ew.select(
        is_nan(x), x, ew.select(ew.less(x, 0), math.pi, Constant(0, x.dtype))
    ),
    "atan2": atan2,
    "bitwise_not logical_not": ew.bitwise_not,
    "ceil": _unless_integer(ew.ceil),
    "cos": _by_width(ew.cos, doubles.cos),
    "erf": ew.erf,
    "exp": _by_width(ew.exp, doubles.exp),
    "exp2": lambda x: ew.power(2, x),
    "floor": _unless_integer(ew.floor),
    "floor_divide floor_divide.Scalar": floor_divide,
    "fmax": _ignoring_nan(ew.maximum),
    "fmin": _ignoring_nan(ew.minimum),
    "hypot": hypot,
    "ldexp.Tensor": lambda x, exponent: x * ew.power(2, exponent),
    "log": _by_width(ew.log, doubles.log),
    "log10": lambda x: ew.log(x) * (1 / math.log(10)),
    "maximum": ew.maximum,
    "minimum": ew.minimum,
    "neg": ew.negate,
    "reciprocal": lambda x: 1 / x,
    "round": _unless_integer(ew.round_even),
    "rsqrt": ew.rsqrt,
    "sign": _sign,
    "sin": _by_width(ew.sin, doubles.sin),
    "sqrt": ew.sqrt,
    "trunc": _unless_integer(truncate),
    _with_numbers("copysign"): copy_sign,
    _with_numbers("div"): ew.divide,
    _with_numbers("fmod"): ew.remainder,
    _with_numbers("mul"): times,
    _with_numbers("remainder") + " remainder.Scalar_Tensor": ew.modulo,
    _with_numbers("bitwise_and") + " bitwise_and.Scalar_Tensor logical_and": ew.bitwise_and,
    _with_numbers("bitwise_or") + " bitwise_or.Scalar_Tensor logical_or": ew.bitwise_or,
    _with_numbers("bitwise_xor") + " bitwise_xor.Scalar_Tensor logical_xor": ew.bitwise_xor,
    _shifts("left"): lambda x, count: arithmetic.shift(x, count, left=True),
    _shifts("right"): lambda x, count: arithmetic.shift(x, count, left=False),
}
_COMPARISONS: dict[str, Callable[[Value, Value], Value]] = {
    "eq": ew.equal,
    "ge": ew.greater_equal,
    "gt": ew.greater,
    "le": ew.less_equal,
    "lt": ew.less,
    "ne": ew.not_equal,
}


def _compare(compare: Callable[[Value, Value], Value], a: Operand, b: Operand) -> Value:
    dtype = common_type(a, b)
    # Booleans have no order of their own.
    dtype = I32 if dtype == BOOL and compare not in (ew.equal, ew.not_equal) else dtype
    return compare(as_tensor(a, dtype), as_tensor(b, dtype))


for _names, _function in _PROMOTING.items():
    operator(_names)(promoting(_function))
for _name, _function in _COMPARISONS.items():
    operator(_with_numbers(_name))(partial(_compare, _function))
operator("isnan")(is_nan)
operator("signbit")(is_negative)


@operator("isinf")
def is_infinite(x: Value) -> Value:
    return functions.is_infinite(x) if text.is_float(x.dtype) else views.full(x.shape, False, BOOL)


@operator("log2")
def log2(x: Value, *, dtype: DType) -> Value:
    """Exact at the powers of two, since models round it down."""
    x = ew.widen(ew.cast(x, dtype))
    rough = ew.log(x) * (1 / math.log(2))
    fraction = functions.bits_of(x) & (2**23 - 1)
    return ew.select(ew.equal(fraction, 0), ew.round_even(rough), rough)


def _sum(join: Callable[..., Value], *terms: Operand, alpha: Operand = 1, dtype: DType) -> Value:
    """With a number as the second term, a third may scale it in place of `alpha`."""
    dtype, (a, b, *factors) = working_type(dtype, *terms, alpha), terms
    return join(as_tensor(a, dtype), reduce(scaled, [*factors, alpha], as_tensor(b, dtype)))


operator("add.Tensor add.Scalar")(partial(_sum, plus))
operator("sub.Tensor sub.Scalar")(partial(_sum, ew.subtract))


@operator("div.Tensor_mode div.Scalar_mode")
def divide(a: Operand, b: Operand, *, rounding_mode: str | None, dtype: DType) -> Value:
    dtype = working_type(dtype, a, b)
    a, b = as_tensor(a, dtype), as_tensor(b, dtype)
    if rounding_mode == "floor":
        return floor_divide(a, b)
    return _unless_integer(truncate)(a / b) if rounding_mode else a / b


@operator("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar")
def power(base: Operand, exponent: Operand, *, dtype: DType) -> Value:
    if dtype == BOOL:
        return as_tensor(base, BOOL) | ~as_tensor(exponent, BOOL)
    x = as_tensor(base, working_type(dtype, base))
    if exponent in (0.5, -0.5):
        return ew.sqrt(x) if exponent == 0.5 else ew.rsqrt(x)
    if exponent == 2 and (dtype == F64 or not text.is_float(dtype)):
        return x * x
    if dtype == F64:
        return doubles.power(x, as_tensor(exponent, F64))
    is_exact = isinstance(exponent, Value) or exponent in range(-256, 257)
    return arithmetic.power(x, as_tensor(exponent, x.dtype if is_exact else ew.widen(x).dtype))


@operator("round.decimals")
def round_to_decimals(x: Value, *, decimals: int) -> Value:
    x, unit = ew.widen(x), 10.0 ** abs(decimals)
    there, back = (ew.multiply, ew.divide) if decimals >= 0 else (ew.divide, ew.multiply)
    return back(ew.round_even(there(x, unit)), unit)


@operator("clamp clamp.Tensor hardtanh")
def clamp(x: Value, low: Operand | None, high: Operand | None, *, dtype: DType) -> Value:
    # In this order, a lower bound above the upper gives the upper.
    x = ew.cast(x, dtype) if low is None else ew.maximum(ew.cast(x, dtype), as_tensor(low, dtype))
    return x if high is None else ew.minimum(x, as_tensor(high, dtype))


@operator("where.self")
def where(condition: Value, a: Value, b: Value, *, dtype: DType) -> Value:
    return ew.select(ew.cast(condition, BOOL), ew.cast(a, dtype), ew.cast(b, dtype))


@operator("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(x: Value, mask: Value, number: Operand) -> Value:
    return ew.select(mask, as_tensor(number, x.dtype), x)


@operator("_to_copy scalar_tensor")
@operator_named("prims.convert_element_type")
def cast(x: Operand, *_: object, dtype: DType) -> Value:
    return as_tensor(x, dtype)


@operator("view.dtype")
def reinterpret(x: Value, _: object, *, dtype: DType) -> Value:
    if dtype.itemsize != x.dtype.itemsize:
        raise UnsupportedError(f"{x.dtype} and {dtype} differ in width")
    return ew.bitcast(x, dtype)
