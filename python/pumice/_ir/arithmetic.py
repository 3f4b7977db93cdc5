"""Arithmetic that is defined for all operands, where the ops are not, and that of codes."""

from collections.abc import Callable

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import functions, text, views
from pumice._ir.values import Constant, Known, Value


def power(base: Value, exponent: Value) -> Value:
    """`base ** exponent`, in the type of `base` whatever that of `exponent` is."""
    if text.is_float(base.dtype):
        if isinstance(exponent, Constant) and exponent.rank == 0 and exponent.array == 2:
            return ew.multiply(base, base)
        # A narrow base must not round the exponent.
        wide = base if exponent.dtype == base.dtype else ew.widen(base)
        return ew.cast(ew.power(wide, ew.cast(exponent, wide.dtype)), base.dtype)
    exact = functions.integer_power(base, exponent)
    if not text.is_float(exponent.dtype):
        return exact
    rough = ew.cast(ew.power(ew.cast(base, text.F32), ew.cast(exponent, text.F32)), base.dtype)
    return ew.select(ew.equal(ew.floor(exponent), exponent), exact, rough)


def floor_divide(a: Value, b: Value) -> Value:
    if not text.is_float(a.dtype):
        return (a - a % b) / b
    # Taking the remainder off first keeps the quotient's rounding from crossing an integer.
    a, b = ew.widen(a), ew.widen(b)
    rest = ew.remainder(a, b)
    wraps = ew.select(ew.less(b, 0), ew.greater(rest, 0), ew.less(rest, 0))
    quotient = ew.round_even((a - rest) / b) - ew.cast(wraps, a.dtype)
    return ew.select(ew.equal(b, 0), a / b, quotient)


def shift(x: Value, count: Value, *, left: bool) -> Value:
    """A count that is negative, or the type's width or more, shifts every bit out."""
    width = 8 * x.dtype.itemsize
    fits = ew.greater_equal(count, 0) & ew.less(count, width)
    shifted = (ew.shift_left if left else ew.shift_right)(x, ew.select(fits, count, width - 1))
    return shifted if x.dtype.kind == "i" and not left else ew.select(fits, shifted, 0)


def round_codes(steps: Value, zero: Value) -> Value:
    return functions.round_into(ew.cast(steps, text.F32), zero.dtype, ew.cast(zero, text.F32))


def centre(x: Value, zero: Value | None, align: Callable[[Value], Value] = lambda x: x) -> Value:
    """`x - zero` in i32. `align` gives the zero point a shape that broadcasts."""
    if x.dtype.kind not in "iu":
        raise ModelError(f"expected integer codes, found {x.dtype}")
    if zero is None:
        return ew.cast(x, text.I32)
    centred = ew.cast(x, text.I32) - ew.cast(align(zero), text.I32)
    # Quantizers repeat one zero point for every output. The compiler sees no weight's values, and
    # would spend a dispatch on correcting for them.
    if isinstance(zero, Known) and len(common := np.unique(zero.array)) == 1:
        return views.broadcast(ew.cast(x, text.I32) - int(common[0]), centred.shape)
    return centred
