"""Sizes as floats, so that an exporter's `floor(float(height) * 0.5)` is still a size.

Floats round: in f32, 25 * 0.6 is a little over 15, and its ceiling is 16. So a ratio keeps the
arithmetic that made it. Before it becomes a size again, that arithmetic is done at every value
within the bounds, and the size is corrected wherever the fraction would differ.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pumice._errors import UnsupportedError
from pumice._ir import sizes
from pumice._ir.sizes import Size, Symbolic

_MAX_TERM = 2**12
_MAX_POINTS = 2**24
_MAX_CORRECTIONS = 32
_MAX_STEPS = 64
# What NumPy can do with an array of ratios. Its `equal` would compare how they are spelled.
UFUNCS = (np.add, np.subtract, np.multiply, np.divide, np.negative, np.floor, np.ceil)

type Real = float | Ratio
type _Points = Mapping[Symbolic, NDArray[Any]]


def intended_fraction(number: float) -> Fraction:
    """The simple fraction that a finite float stands for: 3/5 for the f32 nearest to 0.6."""
    exact = Fraction(float(number))
    simple = exact.limit_denominator(_MAX_TERM)
    return simple if np.float32(float(simple)) == np.float32(number) else exact


@dataclass(frozen=True)
class Ratio:
    """About `numerator / denominator`. NumPy applies these operators to arrays of objects."""

    numerator: Size
    denominator: int
    dtype: np.dtype[Any]
    function: np.ufunc
    operands: tuple[Real | Symbolic, ...]
    """Of `function`, which is `np.positive` for a cast."""
    is_exact: bool
    steps: int

    def __add__(self, other: Real) -> Real:
        above, below = _as_fraction(other)
        numerator = self.numerator * below + above * self.denominator
        return _derive(numerator, self.denominator * below, self.dtype, np.add, self, other)

    def __mul__(self, other: Real) -> Real:
        above, below = _as_fraction(other)
        fraction = self.numerator * above, self.denominator * below
        return _derive(*fraction, self.dtype, np.multiply, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Real:
        return self * -1

    def __sub__(self, other: Real) -> Real:
        return self + -other

    def __rsub__(self, other: Real) -> Real:
        return -self + other

    def __truediv__(self, other: Real) -> Real:
        above, below = _as_fraction(other)
        if not isinstance(above, int) or above <= 0:
            raise UnsupportedError(f"cannot divide by {other} at import")
        fraction = self.numerator * below, self.denominator * above
        return _derive(*fraction, self.dtype, np.divide, self, other)

    def __floor__(self) -> Real:
        return to_real(_floor(self), self.dtype)

    def __ceil__(self) -> Real:
        return to_real(-_floor(-self), self.dtype)

    def __str__(self) -> str:
        whole = self.denominator == 1
        return str(self.numerator) if whole else f"({self.numerator}) / {self.denominator}"


def to_real(number: Size | Real, dtype: np.dtype[Any]) -> Real:
    if not isinstance(number, Ratio | Symbolic):
        return float(dtype.type(number))
    return _derive(*_as_fraction(number), dtype, np.positive, number)


def to_size(number: Size | Real) -> Size:
    """Rounds toward zero."""
    if isinstance(number, int | Symbolic):
        return number
    if not isinstance(number, Ratio):
        return int(_check_finite(number))
    low, high = sizes.bounds(number.numerator)
    if low >= 0 or high <= 0:
        return _floor(number) if low >= 0 else -_floor(-number)
    return sizes.maximum(_floor(number), 0) - sizes.maximum(_floor(-number), 0)


def _check_finite(number: float) -> float:
    if not math.fabs(number) < 2**31:
        raise UnsupportedError(f"{number} cannot be part of a size")
    return number


def _as_fraction(number: Real | Symbolic) -> tuple[Size, int]:
    if isinstance(number, Ratio):
        return number.numerator, number.denominator
    if isinstance(number, Symbolic):
        return number, 1
    return Fraction(_check_finite(number)).limit_denominator(_MAX_TERM).as_integer_ratio()


def _derive(
    numerator: Size, denominator: int, dtype: np.dtype[Any], function: np.ufunc, *operands: Any
) -> Real:
    if isinstance(numerator, int) and all(map(_is_exact, operands)):
        return numerator / denominator
    if sizes.remainder(numerator, denominator) == 0:
        numerator, denominator = numerator // denominator, 1
    steps = 1 + sum(x.steps for x in operands if isinstance(x, Ratio))
    if denominator > _MAX_TERM or steps > _MAX_STEPS:
        raise UnsupportedError(f"{numerator} / {denominator} is too fine to be a size")
    is_exact = all(map(_is_exact, operands)) and denominator.bit_count() == 1
    is_exact = is_exact and _fits(numerator, dtype)
    return Ratio(numerator, denominator, dtype, function, operands, is_exact, steps)


def _is_exact(number: Real | Symbolic) -> bool:
    if isinstance(number, Ratio):
        return number.is_exact
    return isinstance(number, Symbolic) or _as_fraction(number) == float(number).as_integer_ratio()


def _fits(size: Size, dtype: np.dtype[Any]) -> bool:
    return max(map(abs, sizes.bounds(size))) <= 2 << int(np.finfo(dtype).nmant)


def _floor(ratio: Real) -> Size:
    if not isinstance(ratio, Ratio):
        return math.floor(ratio)
    # One rounding cannot carry a quotient of small integers over to the next integer.
    rounds_once = all(map(_is_exact, ratio.operands)) and _fits(ratio.numerator, ratio.dtype)
    return (ratio.numerator + (0 if rounds_once else _correct(ratio))) // ratio.denominator


def _correct(ratio: Ratio) -> Size:
    """What to add to the numerator, for the fraction's floor to be that of the floats."""
    ranges = {size: _list_values(size) for size in _find_sizes(ratio)}
    refusal = UnsupportedError(
        f"no size follows how {ratio.dtype} rounds {ratio} over these bounds; narrow them"
    )
    if math.prod(map(len, ranges.values())) > _MAX_POINTS:
        raise refusal
    axes = np.ix_(*(np.arange(x.start, x.stop, x.step) for x in ranges.values()))
    points = dict(zip(ranges, axes, strict=True))
    real = _evaluate(ratio, points, lambda x, dtype: np.asarray(x, dtype))
    ideal = _evaluate(ratio, points, lambda x, _: _as_intended(x))
    # At each point, any correction from this one up to a denominator more will do.
    least = np.floor(real).astype(np.int64) * ratio.denominator - np.rint(ideal * ratio.denominator)
    least, (size, values), *others = least.ravel(), *ranges.items()

    correction: Size = 0
    start = current = 0
    for _ in range(_MAX_CORRECTIONS):
        wrong = (least[start:] > current) | (least[start:] + ratio.denominator <= current)
        if not wrong.any():
            return correction
        if others:
            break
        start += int(wrong.argmax())
        change = int(np.clip(current, least[start], least[start] + ratio.denominator - 1)) - current
        # This quotient is 0 before `start`, and 1 from there on.
        span = values.stop - values.start
        correction += change * ((size + span - values[start]) // span)
        current += change
    raise refusal


def _as_intended(number: Any) -> Any:
    if isinstance(number, np.ndarray):
        return number.astype(np.float64, copy=False)
    return float(Fraction(number).limit_denominator(_MAX_TERM))


def _find_sizes(ratio: Ratio) -> list[Symbolic]:
    inner = (size for x in ratio.operands if isinstance(x, Ratio) for size in _find_sizes(x))
    return [*inner, *(x for x in ratio.operands if isinstance(x, Symbolic))]


def _list_values(size: Symbolic) -> range:
    """In the longest steps that miss none, which must divide the distance between the bounds."""
    low, high = size.bounds
    span = min(high - low, 2**31)
    short = [n for n in range(1, math.isqrt(span) + 1) if span % n == 0]
    steps = [*(span // n for n in short), *reversed(short)]
    step = next((n for n in steps if sizes.remainder(size, n) == low % n), 1)
    return range(low, high + 1, step)


def _evaluate(ratio: Ratio, points: _Points, convert: Callable[[Any, np.dtype[Any]], Any]) -> Any:
    def read(x: Real | Symbolic) -> Any:
        if isinstance(x, Ratio):
            return _evaluate(x, points, convert)
        return points[x] if isinstance(x, Symbolic) else x

    return ratio.function(*(convert(read(x), ratio.dtype) for x in ratio.operands))
