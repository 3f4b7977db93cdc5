"""Functions that kernels lack, spelled with those that they have. They fuse all the same."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import text
from pumice._ir.text import BOOL, F32, F64, I32, I64, Keyword
from pumice._ir.values import Constant, Operation, Value, unsupported_type

type _Unary = Callable[[Value], Value]

# Past this, adding 1 to a square changes nothing.
_HUGE = 1e9


def in_f32(function: _Unary) -> _Unary:
    """Makes `function` compute in f32, the precision that the series here are made for."""

    @functools.wraps(function)
    def apply(x: Value) -> Value:
        if x.dtype == F64:
            raise unsupported_type(F64)
        return ew.cast(function(ew.cast(x, F32)), x.dtype)

    return apply


def bits_of(x: Value) -> Value:
    """A float as an integer of 32 or 64 bits."""
    return ew.bitcast(ew.widen(x), I64 if x.dtype == F64 else I32)


def is_nan(x: Value) -> Value:
    return Operation("arith.cmpf", [x, x], x.shape, BOOL, {"predicate": Keyword("uno")})


def is_infinite(x: Value) -> Value:
    bits = bits_of(x)
    return ew.equal(bits & np.iinfo(bits.dtype).max, bits_of(Constant(np.inf, x.dtype)))


def sign(x: Value) -> Value:
    rest = ew.select(ew.greater(x, 0), 1, x)
    return rest if x.dtype.kind == "u" else ew.select(ew.less(x, 0), -1, rest)


def horner(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluates a polynomial, whose coefficients start with the highest power."""
    total: Value = Constant(coefficients[0], x.dtype)
    for coefficient in coefficients[1:]:
        total = ew.fma(total, x, coefficient)
    return total


def integer_power(base: Value, exponent: Value) -> Value:
    """Both are integers. A negative exponent rounds the reciprocal toward zero."""
    exponent = ew.cast(exponent, I64)
    # With an exponent above 63, only the bases 0, 1 and -1 fit, and then only its parity matters.
    parity = exponent & 1
    is_usual = ew.greater_equal(exponent, 0) & ew.less(exponent, 64)
    bits = ew.select(is_usual, exponent, parity + 62)
    result: Value = Constant(1, base.dtype)
    square = base
    for bit in range(6):
        is_set = ew.not_equal(bits & (1 << bit), 0)
        result = ew.select(is_set, result * square, result)
        square = square * square
    is_unit = ew.equal(abs(ew.cast(base, I64)), 1)
    return ew.select(ew.less(exponent, 0), ew.select(is_unit, result, 0), result)


def norm(x: Value, p: int, add_up: _Unary) -> Value:
    """The p-norm of the groups of elements that `add_up` sums."""
    if p < 1:
        raise ModelError(f"expected a p of 1 or more, found {p}")
    if p == 1:
        return add_up(abs(x))
    if p == 2:
        return ew.sqrt(add_up(x * x))
    return ew.power(add_up(ew.power(abs(x), p)), 1 / p)


@in_f32
def expm1(x: Value) -> Value:
    series = x * horner(x, [1 / math.factorial(n) for n in range(8, 0, -1)])
    # Vulkan does not promise exp(-inf).
    far = ew.select(ew.less(x, -30), -1, ew.exp(x) - 1)
    return ew.select(ew.less(abs(x), 0.5), series, far)


@in_f32
def log1p(x: Value) -> Value:
    # log(1 + x) is 2 atanh(x / (2 + x)), and adding 1 would round a small x away.
    half = 1 / (x + 2)
    ratio = x * half
    series = horner(ratio * ratio, [2 / n for n in (9, 7, 5, 3, 1)])
    near = x * (half * series)
    return ew.select(ew.less(abs(x), 0.3), near, ew.log(x + 1))


@in_f32
def tan(x: Value) -> Value:
    return ew.sin(x) / ew.cos(x)


@in_f32
def atan(x: Value) -> Value:
    return _odd(x, _angle(ew.minimum(abs(x), _HUGE), Constant(1, F32)))


@in_f32
def asin(x: Value) -> Value:
    return _odd(x, _angle(abs(x), _other_leg(x)))


@in_f32
def acos(x: Value) -> Value:
    angle = _angle(_other_leg(x), abs(x))
    return ew.select(ew.less(x, 0), math.pi - angle, angle)


@in_f32
def sinh(x: Value) -> Value:
    series = horner(x * x, [1 / math.factorial(n) for n in (9, 7, 5, 3, 1)])
    far = _odd(x, ew.subtract(*_half_exponentials(x)))
    return ew.select(ew.less(abs(x), 1), x * series, far)


@in_f32
def cosh(x: Value) -> Value:
    return ew.add(*_half_exponentials(x))


@in_f32
def asinh(x: Value) -> Value:
    size, square = abs(x), x * x
    excess = size + square / (ew.sqrt(square + 1) + 1)
    return _odd(x, _unless_huge(size, log1p(excess)))


@in_f32
def acosh(x: Value) -> Value:
    above = x - 1
    root = ew.sqrt(above) * ew.sqrt(x + 1)
    return _unless_huge(x, log1p(above + root))


@in_f32
def atanh(x: Value) -> Value:
    return (log1p(x) - log1p(-x)) * 0.5


# ONNX and PyTorch both have these, under the same names.
ELEMENTARY = (acos, acosh, asin, asinh, atan, atanh, cosh, expm1, log1p, sinh, tan)


def _odd(x: Value, of_magnitude: Value) -> Value:
    return ew.select(ew.less(x, 0), -of_magnitude, of_magnitude)


def _other_leg(x: Value) -> Value:
    return ew.sqrt((1 - x) * (1 + x))


def _angle(y: Value, x: Value) -> Value:
    """The angle of a point in the first quadrant."""
    steep = ew.greater(y, x)
    slope = ew.select(steep, x, y) / ew.select(steep, y, x)
    # The tangent of half the angle is under 0.42, where the series is short.
    half = slope / (ew.sqrt(ew.fma(slope, slope, 1)) + 1)
    series = horner(half * half, [2 * (-1) ** n / (2 * n + 1) for n in range(8, -1, -1)])
    angle = half * series
    return ew.select(steep, math.pi / 2 - angle, angle)


def _half_exponentials(x: Value) -> tuple[Value, Value]:
    """exp(|x|) / 2, computed so that it overflows as late as it can, and exp(-|x|) / 2."""
    size = abs(x)
    falling = ew.exp(-math.log(2) - ew.minimum(size, 30))
    return ew.exp(size - math.log(2)), falling


def _unless_huge(x: Value, usual: Value) -> Value:
    return ew.select(ew.greater(x, _HUGE), ew.log(x) + math.log(2), usual)


def round_into(x: Value, dtype: text.DType, offset: ew.Operand = 0) -> Value:
    """Rounds floats to even, adds `offset`, and saturates at the limits of an integer type."""
    limits = np.iinfo(dtype)
    # As a float, a wide type's greatest integer would round up, out of the type's range.
    top = min(float(limits.max), float(np.nextafter(np.float32(limits.max + 1), np.float32(0))))
    return ew.cast(ew.clamp(ew.round_even(x) + offset, float(limits.min), top), dtype)
