"""Special functions of f32, spelled with series and with polynomials that are fitted here."""

import functools
import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial, chebyshev

from pumice._ir import elementwise as ew
from pumice._ir import functions
from pumice._ir.functions import horner
from pumice._ir.values import Value

# Stirling's series is accurate from here on, and a smaller argument is first moved up by this.
_STIRLING = 6
# Below this, the Bessel functions take their power series, and above it their asymptotic one.
_BESSEL = 8


@functools.cache
def _fit(function: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    sample: Any = np.vectorize(lambda point: function(low + (high - low) * (point + 1) / 2))
    return list(chebyshev.cheb2poly(chebyshev.chebinterpolate(sample, degree))[::-1])


def _approximate(
    function: Callable[[float], float], x: Value, low: float, high: float, degree: int
) -> Value:
    """`function` of `x`, which lies between `low` and `high`."""
    centred = ew.fma(x, 2 / (high - low), -(high + low) / (high - low))
    return horner(centred, _fit(function, low, high, degree))


def _scaled_tail(t: float) -> float:
    """erfcx(x) / t for t = 2 / (2 + x), which is smooth all the way to infinity."""
    x = 2 / t - 2
    if x < 25:
        return math.exp(x * x) * math.erfc(x) / t
    return (1 - 1 / (2 * x**2) + 3 / (4 * x**4)) / (x * math.sqrt(math.pi) * t)


def _erfcx_of_magnitude(x: Value) -> Value:
    t = 2 / (abs(x) + 2)
    return t * _approximate(_scaled_tail, t, 0, 1, 10)


def erfcx(x: Value) -> Value:
    """exp(x^2) erfc(x)."""
    tail = _erfcx_of_magnitude(x)
    return ew.select(ew.less(x, 0), ew.fma(ew.exp(x * x), 2, -tail), tail)


def erfc(x: Value) -> Value:
    # Vulkan does not promise exp(-inf).
    falling = ew.exp(-ew.minimum(x * x, 200))
    tail = falling * _erfcx_of_magnitude(x)
    return ew.select(ew.less(x, 0), 2 - tail, tail)


def _quantile_over_offset(depth: float) -> float:
    """The normal quantile of p over 2p - 1, for a depth of -log(4p(1 - p))."""
    offset = math.sqrt(-math.expm1(-depth))
    return -NormalDist().inv_cdf(math.exp(-depth) / (2 + 2 * offset)) / offset


def _far_quantile(root: float) -> float:
    return _quantile_over_offset(root * root)


def _quantile(offset: Value, product: Value) -> Value:
    """The normal quantile of p, from 2p - 1 and 4p(1 - p). Each has digits that the other lacks."""
    depth = -ew.log(product)
    near = _approximate(_quantile_over_offset, depth, 0, 5, 9)
    far = _approximate(_far_quantile, ew.sqrt(depth), 2.2, 10.2, 14)
    ratio = ew.select(ew.equal(product, 0), math.inf, ew.select(ew.less(depth, 5), near, far))
    return ew.select(ew.less(product, 0), math.nan, offset * ratio)


def normal_quantile(p: Value) -> Value:
    return _quantile(ew.fma(p, 2, -1), p * 4 * (1 - p))


def erfinv(x: Value) -> Value:
    product = (1 - x) * (1 + x)
    return _quantile(x * math.sqrt(0.5), product)


def _sine_of_turn(x: Value) -> Value:
    """sin(pi x) for x from -1/2 to 1/2. A device's own sine is not accurate near 0."""
    terms = [(-1) ** n * math.pi ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(7)]
    return x * horner(x * x, terms[::-1])


def _cotangent_of_turn(x: Value) -> Value:
    """cot(pi x)."""
    turn = x - ew.round_even(x)
    return _sine_of_turn(0.5 - abs(turn)) / _sine_of_turn(turn)


def _is_pole(x: Value) -> Value:
    return ew.less_equal(x, 0) & ew.equal(x, ew.floor(x))


def _shifted(x: Value) -> tuple[Value, list[Value], Value]:
    """Moves z, which is x or else 1 - x if x is negative, up to where Stirling's series holds.

    Gives whether z had to move, the values z, z + 1, ... on the way, and where it ends.
    """
    start = ew.select(ew.less(x, 0), 1 - x, x)
    is_small = ew.less(start, _STIRLING)
    steps = [start + step for step in range(_STIRLING)]
    return is_small, steps, ew.select(is_small, start + _STIRLING, start)


def lgamma(x: Value) -> Value:
    is_small, steps, z = _shifted(x)
    inverse = 1 / z
    series = inverse * horner(inverse * inverse, [1 / 1260, -1 / 360, 1 / 12])
    main = ew.fma(z - 0.5, ew.log(z) - 1, (math.log(2 * math.pi) - 1) / 2)
    skipped = ew.select(is_small, ew.log(functools.reduce(ew.multiply, steps)), 0)
    y = main + series - skipped
    sine = abs(_sine_of_turn(x - ew.round_even(x)))
    y = ew.select(ew.less(x, 0), ew.log(math.pi / sine) - y, y)
    y = ew.select(ew.equal(x, 1) | ew.equal(x, 2), 0, y)
    return ew.select(_is_pole(x) | functions.is_infinite(x), math.inf, y)


def digamma(x: Value) -> Value:
    is_small, steps, z = _shifted(x)
    inverse = 1 / z
    series = horner(inverse, [-1 / 252, 0, 1 / 120, 0, -1 / 12, -1 / 2, 0])
    skipped = functools.reduce(ew.add, (1 / step for step in steps))
    y = ew.log(z) + series - ew.select(is_small, skipped, 0)
    reflected = ew.select(_is_pole(x), math.nan, ew.fma(_cotangent_of_turn(x), -math.pi, y))
    return ew.select(ew.less(x, 0), reflected, ew.select(ew.equal(x, 0), -1 / x, y))


def scaled_bessel_i(x: Value, order: int) -> Value:
    """exp(-|x|) times the modified Bessel function of the first kind, of order 0 or 1."""
    size = abs(x)
    small, large = ew.minimum(size, _BESSEL), ew.maximum(size, _BESSEL)
    powers = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(16)]
    half = small * 0.5
    near = horner(half * half, powers[::-1]) * ew.exp(-small)
    factors = [((2 * k - 1) ** 2 - 4 * order**2) / (8 * k) for k in range(1, 9)]
    terms = [math.prod(factors[:k]) / math.sqrt(2 * math.pi) for k in range(9)]
    far = horner(1 / large, terms[::-1]) * ew.rsqrt(large)
    y = ew.select(ew.less(size, _BESSEL), near * half if order else near, far)
    return ew.select(ew.less(x, 0), -y, y) if order else y


def bessel_i(x: Value, order: int) -> Value:
    return scaled_bessel_i(x, order) * ew.exp(abs(x))


def polygamma(order: int, x: Value) -> Value:
    """Derivative number `order` of digamma, for an order from 1 to 8."""
    is_small, steps, z = _shifted(x)
    bernoulli = {0: 1, 1: 1 / 2, 2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66}
    terms = [
        bernoulli.get(k, 0) * math.factorial(k + order - 1) / math.factorial(k) for k in range(11)
    ]
    series = horner(1 / z, [*terms[::-1], *[0] * order])
    skipped = (horner(1 / step, [math.factorial(order), *[0] * (order + 1)]) for step in steps)
    size = series + ew.select(is_small, functools.reduce(ew.add, skipped), 0)
    # Each derivative of cot(pi x) is a polynomial in cot(pi x).
    derivative = Polynomial([0, -math.pi])
    for _ in range(order):
        derivative = derivative.deriv() * Polynomial([-math.pi, 0, -math.pi])
    reflected = horner(_cotangent_of_turn(x), list(derivative.coef[::-1])) - size
    sign = 1 if order % 2 else -1
    y = ew.select(ew.less(x, 0), reflected, size * sign)
    return ew.select(_is_pole(x), sign * math.inf, y)
