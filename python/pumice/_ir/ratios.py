"""Sizes as floats, so that an exporter's `floor(float(height) * 0.5)` is still a size."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from pumice._errors import UnsupportedError
from pumice._ir import sizes
from pumice._ir.sizes import Size

_MAX_TERM = 2**12
# What NumPy can do with an array of ratios. Its `equal` would compare how they are spelled.
UFUNCS = (np.add, np.subtract, np.multiply, np.divide, np.negative, np.floor, np.ceil)


def intended_fraction(number: float) -> Fraction:
    """3/5 for the f32 nearest to 0.6. `number` is finite."""
    exact = Fraction(float(number))
    simple = exact.limit_denominator(_MAX_TERM)
    return simple if np.float32(float(simple)) == np.float32(number) else exact


@dataclass(frozen=True)
class Ratio:
    """NumPy applies these operators to arrays of objects."""

    numerator: Size
    denominator: int = 1

    def __add__(self, other: Real) -> Real:
        other = _as_ratio(other)
        numerator = self.numerator * other.denominator + other.numerator * self.denominator
        return to_real(numerator, self.denominator * other.denominator)

    def __mul__(self, other: Real) -> Real:
        other = _as_ratio(other)
        return to_real(self.numerator * other.numerator, self.denominator * other.denominator)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Ratio:
        return Ratio(-self.numerator, self.denominator)

    def __sub__(self, other: Real) -> Real:
        return self + -other

    def __rsub__(self, other: Real) -> Real:
        return -self + other

    def __truediv__(self, other: Real) -> Real:
        other = _as_ratio(other)
        divisor = other.numerator
        if not isinstance(divisor, int) or divisor <= 0:
            raise UnsupportedError(f"cannot divide by {divisor} at import")
        return self * Ratio(other.denominator, divisor)

    def __floor__(self) -> Real:
        return to_real(self.numerator // self.denominator)

    def __ceil__(self) -> Real:
        return to_real((self.numerator + self.denominator - 1) // self.denominator)

    def __str__(self) -> str:
        return (
            str(self.numerator)
            if self.denominator == 1
            else f"({self.numerator}) / {self.denominator}"
        )


type Real = float | Ratio


def to_real(number: Size | Real, denominator: int = 1) -> Real:
    if not isinstance(number, sizes.Symbolic):
        return number / denominator
    if denominator > _MAX_TERM:
        raise UnsupportedError(f"{number} / {denominator} is too fine to be a size")
    if sizes.remainder(number, denominator) == 0:
        return Ratio(number // denominator)
    return Ratio(number, denominator)


def to_size(number: Size | Real) -> Size:
    """Rounds toward zero."""
    if isinstance(number, int | sizes.Symbolic):
        return number
    ratio = _as_ratio(number)
    if ratio.denominator > 1 and sizes.is_less(ratio.numerator, 0):
        return -to_size(-ratio)
    return ratio.numerator // ratio.denominator


def _as_ratio(number: Real) -> Ratio:
    if isinstance(number, Ratio):
        return number
    if not math.fabs(number) < 2**31:
        raise UnsupportedError(f"{number} cannot be part of a size")
    return Ratio(*intended_fraction(number).as_integer_ratio())
