"""Exponentials, logarithms and sines of f64, which Vulkan lacks, from series."""

import math

from pumice._ir import elementwise as ew
from pumice._ir import functions
from pumice._ir.functions import horner
from pumice._ir.text import F64, I32, I64
from pumice._ir.values import Value

_FRACTION_BITS, _BIAS = 52, 1023
# Each constant is split in two: a part with few digits, whose multiples are exact, and the rest.
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_HALF_PI = (1.5707963267341256, 6.077100506506192e-11)


def _reduce(x: Value, unit: tuple[float, float]) -> tuple[Value, Value]:
    """The nearest whole number of units, and what is left."""
    count = ew.floor(ew.fma(x, 1 / sum(unit), 0.5))
    return count, ew.fma(count, -unit[1], ew.fma(count, -unit[0], x))


def _power_of_two(exponent: Value) -> Value:
    return ew.bitcast(ew.cast(exponent + _BIAS, I64) << _FRACTION_BITS, F64)


def exp(x: Value) -> Value:
    count, rest = _reduce(ew.clamp(x, -800, 800), _LN2)
    series = horner(rest, [1 / math.factorial(n) for n in range(13, -1, -1)])
    # Scale by the power of two in two steps, since the whole of it may be out of range.
    whole = ew.cast(count, I32)
    half = whole >> 1
    y = series * _power_of_two(half) * _power_of_two(whole - half)
    return ew.select(functions.is_nan(x), x, y)


def log(x: Value) -> Value:
    is_tiny = ew.less(x, 2.0**-1000)
    bits = ew.bitcast(ew.select(is_tiny, x * 2.0**100, x), I64)
    # The mantissa is from sqrt(1/2) to sqrt(2).
    lowest = int.from_bytes(F64.type(math.sqrt(0.5)).tobytes(), "little")
    exponent = (bits - lowest) >> _FRACTION_BITS
    mantissa = ew.bitcast(bits - (exponent << _FRACTION_BITS), F64)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = horner(ratio * ratio, [2 / n for n in range(21, 0, -2)])
    count = ew.cast(ew.cast(exponent, I32), F64)
    count = ew.select(is_tiny, count - 100, count)
    y = ew.fma(count, math.log(2), ratio * series)
    y = ew.select(functions.is_infinite(x), x, y)
    return ew.select(ew.greater(x, 0), y, ew.select(ew.equal(x, 0), -math.inf, x * math.nan))


def power(base: Value, exponent: Value) -> Value:
    size = abs(base)
    is_one = ew.equal(size, 1) | ew.equal(exponent, 0)
    y = ew.select(is_one, 1, exp(log(size) * exponent))
    is_whole, half = ew.equal(ew.floor(exponent), exponent), exponent * 0.5
    is_odd = is_whole & ew.not_equal(ew.floor(half), half)
    y = ew.select(is_odd & ew.less(functions.bits_of(base), 0), -y, y)
    is_real = is_whole | functions.is_infinite(base)
    return ew.select(ew.less(base, 0) & ~is_real, math.nan, y)


def sin(x: Value, quarter_turns: int = 0) -> Value:
    """Of `x` plus so many quarter turns. The error grows with angles beyond a million."""
    count, rest = _reduce(x, _HALF_PI)
    square = rest * rest
    even, odd = (
        [(-1) ** (n // 2) / math.factorial(n) for n in range(top, -1, -2)] for top in (16, 17)
    )
    quadrant = ew.cast(count, I64) + quarter_turns
    is_cosine, is_negative = (ew.not_equal(quadrant & bit, 0) for bit in (1, 2))
    y = ew.select(is_cosine, horner(square, even), rest * horner(square, odd))
    return ew.select(is_negative, -y, y)


def cos(x: Value) -> Value:
    return sin(x, 1)
