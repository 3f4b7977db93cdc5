"""Reductions that take several ops. They drop the axes that they reduce."""

from collections.abc import Sequence

from pumice._ir import elementwise as ew
from pumice._ir import functions, layers, views
from pumice._ir.values import Value


def log_sum_exp(x: Value, axes: Sequence[int]) -> Value:
    peak = layers.reduce("max", x, axes)
    shift = ew.select(functions.is_infinite(peak), 0, peak)
    below = ew.subtract(x, restore_axes(shift, x, axes))
    # Vulkan does not promise exp(-inf).
    terms = ew.select(ew.less(below, -104), 0, ew.exp(below))
    result = ew.add(ew.log(layers.reduce("sum", terms, axes)), shift)
    return ew.select(functions.is_infinite(peak), peak, result)


def restore_axes(y: Value, x: Value, axes: Sequence[int]) -> Value:
    """Gives `y`, a reduction of `x`, its axes back with a size of 1."""
    return views.reshape(y, [1 if axis in axes else size for axis, size in enumerate(x.shape)])
