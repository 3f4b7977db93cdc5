"""Arithmetic that is defined for all operands, where the op of that name is not."""

from pumice._ir import elementwise as ew
from pumice._ir import functions, text
from pumice._ir.values import Constant, Value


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


def shift(x: Value, count: Value, *, left: bool) -> Value:
    """A count that is negative, or the type's width or more, shifts every bit out."""
    width = 8 * x.dtype.itemsize
    fits = ew.bitwise_and(ew.greater_equal(count, 0), ew.less(count, width))
    shifted = (ew.shift_left if left else ew.shift_right)(x, ew.select(fits, count, width - 1))
    return shifted if x.dtype.kind == "i" and not left else ew.select(fits, shifted, 0)
