"""Reductions that take several ops. They drop the axes that they reduce."""

from collections.abc import Callable, Sequence

from pumice._ir import elementwise as ew
from pumice._ir import functions, indexing, layers, sizes, text, views
from pumice._ir.values import Value


def log_sum_exp(x: Value, axes: Sequence[int]) -> Value:
    peak = layers.reduce("max", x, axes)
    shift = ew.select(functions.is_infinite(peak), 0, peak)
    below = x - views.restore_axes(shift, x, axes)
    # Vulkan does not promise exp(-inf).
    terms = ew.select(ew.less(below, -104), 0, ew.exp(below))
    result = ew.log(layers.reduce("sum", terms, axes)) + shift
    return ew.select(functions.is_infinite(peak), peak, result)


def integer_mean(
    x: Value,
    axes: Sequence[int],
    reduce: Callable[[str, Value, Sequence[int]], Value] = layers.reduce,
) -> Value:
    """Rounded toward zero, and exact even where the sum would not fit the type."""
    wide = x if x.dtype.itemsize == 8 else ew.cast(x, text.I64)
    count = indexing.size(sizes.product(x.shape[axis] for axis in axes), wide.dtype)
    if wide is not x:
        return ew.cast(reduce("sum", wide, axes) / count, x.dtype)

    def split(number: Value) -> tuple[Value, Value]:
        quotient = number / count
        return quotient, number - quotient * count

    whole, rest = (reduce("sum", part, axes) for part in split(x))
    carry, rest = split(rest)
    whole = whole + carry
    # A remainder of the other sign takes the mean toward zero.
    below = ew.select(ew.less(rest, 0), whole - 1, whole)
    above = ew.select(ew.less(0, rest), whole + 1, whole)
    return ew.select(ew.less(0, whole), below, ew.select(ew.less(whole, 0), above, whole))
