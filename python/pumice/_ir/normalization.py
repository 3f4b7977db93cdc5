"""Norms with their scales and biases, spelled in the way that fuses best."""

from collections.abc import Sequence

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import layers, sizes, text, transformer, views
from pumice._ir.sizes import Size
from pumice._ir.values import Value


def batch_norm(x: Value, statistics: Sequence[Value], epsilon: float) -> Value:
    """`statistics` are the scale, bias, mean and variance, and may be wider than `x`."""
    dtypes = {value.dtype for value in (x, *statistics)}
    common = dtypes.pop() if len(dtypes) == 1 else text.F64 if text.F64 in dtypes else text.F32
    y = layers.batch_norm(ew.cast(x, common), [ew.cast(s, common) for s in statistics], epsilon)
    return ew.cast(y, x.dtype)


def scale_and_shift(x: Value, scale: Value, bias: Value | None) -> Value:
    return layers.add_bias(x * views.broadcast_like(scale, x), bias)


def group_norm(x: Value, groups: Size, scale: Value, bias: Value, epsilon: float) -> Value:
    """Channels are axis 1, and each has its own scale and bias."""
    if not scale.shape == bias.shape == (count_channels(x),):
        raise ModelError(f"the scale {scale} and bias {bias} do not fit axis 1 of {x}")
    grouped = x if groups == count_channels(x) and x.rank > 2 else split_groups(x, groups)
    y = views.reshape(transformer.norm("layer", grouped, range(2, grouped.rank), epsilon), x.shape)
    return scale_and_shift(y, views.along(scale, 1, x.rank), views.along(bias, 1, x.rank))


def count_channels(x: Value) -> Size:
    if x.rank < 2:
        raise ModelError(f"expected axes of batches and channels, found {x}")
    return x.shape[1]


def split_groups(x: Value, groups: Size) -> Value:
    each = sizes.divide_exactly([count_channels(x)], [groups])
    if each is None:
        raise ModelError(f"cannot divide {count_channels(x)} channels into {groups} groups")
    return views.split_axis(x, 1, [groups, each])


def statistics(x: Value, axes: Sequence[int], epsilon: float) -> tuple[Value, Value]:
    """The mean, and the inverse of the standard deviation."""
    x = ew.widen(x)
    mean = layers.reduce("mean", x, axes, keep_axes=True)
    centred = x - mean
    variance = layers.reduce("mean", centred * centred, axes, keep_axes=True)
    return mean, ew.rsqrt(variance + epsilon)
