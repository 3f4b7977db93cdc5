"""Finds the greatest or least elements. NaN beats every number, and the first of equals wins."""

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, sizes, text, views
from pumice._ir.text import F32, I32, I64
from pumice._ir.values import Value

_LAST_INDEX = 2**31 - 1


def argmax(
    x: Value, axis: int, *, least: bool = False, last: bool = False, keep_axis: bool = False
) -> Value:
    """int64 indices. `least` makes this argmin, and `last` lets the last of equals win."""
    if x.shape[axis] == 0:
        raise ModelError(f"axis {axis} of {sizes.describe(x.shape)} is empty")
    keys = _keys(x, least=least, nan_wins=True)
    position = indexing.positions(x.shape[axis], axis, x.rank, I64)
    priority = position if last else ew.subtract(_LAST_INDEX, position)
    if keys.dtype == I32:
        # With the priority under the key, one reduction finds both.
        ranks = ew.bitwise_or(ew.shift_left(ew.cast(keys, I64), 32), priority)
    else:
        peak = layers.reduce("max", keys, [axis], keep_axes=True)
        ranks = ew.select(ew.equal(keys, peak), priority, 0)
    best = ew.bitwise_and(layers.reduce("max", ranks, [axis]), _LAST_INDEX)
    index = best if last else ew.subtract(_LAST_INDEX, best)
    return views.merge_axes(index, axis, axis) if keep_axis else index


def _keys(x: Value, *, least: bool, nan_wins: bool) -> Value:
    """Signed integers of 32 or 64 bits, of which the greatest belongs to the winner."""
    dtype = I64 if x.dtype.itemsize == 8 else I32
    limits = np.iinfo(dtype)
    if not text.is_float(x.dtype):
        keys = ew.cast(x, dtype)
        if x.dtype.kind == "u" and x.dtype.itemsize == dtype.itemsize:
            keys = ew.bitwise_xor(keys, limits.min)
        return ew.bitwise_xor(keys, -1) if least else keys
    x = x if dtype == I64 else ew.cast(x, F32)
    bits = ew.bitcast(x, dtype)
    magnitude = ew.bitwise_and(bits, limits.max)
    falls = ew.greater_equal(bits, 0) if least else ew.less(bits, 0)
    is_nan = ew.greater(magnitude, int(np.array(np.inf, x.dtype).view(dtype)))
    keys = ew.select(falls, ew.negate(magnitude), magnitude)
    return ew.select(is_nan, limits.max if nan_wins else limits.min, keys)
