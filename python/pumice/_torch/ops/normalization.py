"""Norms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from pumice._ir import elementwise as ew
from pumice._ir import normalization, transformer
from pumice._ir.sizes import Size
from pumice._ir.values import Value
from pumice._torch.ops.arguments import filled
from pumice._torch.registry import DECOMPOSITIONS, decompose, operator

# In training, a batch norm is plain arithmetic, which also gives the buffers' next values.
decompose(
    "_native_batch_norm_legit_functional _native_batch_norm_legit.no_stats "
    "_batch_norm_with_update_functional native_group_norm"
)


def _or_neutral(x: Value, scale: Value | None, bias: Value | None) -> tuple[Value, Value]:
    channels = [normalization.count_channels(x)]
    return scale or filled(channels, 1, x.dtype), bias or filled(channels, 0, x.dtype)


def _norm(
    kind: str, x: Value, count: int, scale: Value | None, bias: Value | None, epsilon: float
) -> Value:
    # If the scale or bias has another type, normalize in f32, so as to round only once.
    x = ew.widen(x) if any(y and y.dtype != x.dtype for y in (scale, bias)) else x
    y = transformer.norm(kind, x, range(x.rank - count, x.rank), epsilon)
    bias = bias and ew.cast(bias, x.dtype)
    if scale:
        return normalization.scale_and_shift(y, ew.cast(scale, x.dtype), bias)
    return y + bias if bias else y


@operator("layer_norm")
def layer_norm(x: Value, shape: Sequence[Size], *settings: Any) -> Value:
    scale, bias, epsilon, *_ = settings
    return _norm("layer", x, len(shape), scale, bias, epsilon)


@operator("native_layer_norm")
def layer_norm_with_statistics(
    x: Value, shape: Sequence[Size], scale: Value | None, bias: Value | None, epsilon: float
) -> list[Value]:
    statistics = normalization.statistics(x, range(x.rank - len(shape), x.rank), epsilon)
    return [layer_norm(x, shape, scale, bias, epsilon), *statistics]


@operator("rms_norm")
def rms_norm(x: Value, shape: Sequence[Size], scale: Value | None, epsilon: float | None) -> Value:
    epsilon = float(np.finfo(np.float32).eps) if epsilon is None else epsilon
    return _norm("rms", x, len(shape), scale, None, epsilon)


@operator("group_norm")
def group_norm(
    x: Value, groups: Size, scale: Value | None, bias: Value | None, epsilon: float, *_: object
) -> Value:
    scale, bias = (ew.cast(y, x.dtype) for y in _or_neutral(x, scale, bias))
    return normalization.group_norm(x, groups, scale, bias, epsilon)


@operator("_native_batch_norm_legit_no_training _batch_norm_no_update")
def batch_norm(x: Value, scale: Value | None, bias: Value | None, *settings: Any) -> list[Value]:
    mean, variance, _momentum, epsilon = settings
    return [normalization.batch_norm(x, [*_or_neutral(x, scale, bias), mean, variance], epsilon)]


@operator("instance_norm")
def instance_norm(x: Value, scale: Value | None, bias: Value | None, *settings: Any) -> Value:
    mean, variance, uses_own, momentum, epsilon, _ = settings
    if uses_own:
        return group_norm(x, normalization.count_channels(x), scale, bias, epsilon)
    return batch_norm(x, scale, bias, mean, variance, momentum, epsilon)[0]


def _decompose_if_tracking(*arguments: Any) -> Any:
    """An instance norm changes its running statistics, though its schema does not say so."""
    mean, _, uses_own = arguments[3:6]
    if mean is None or not uses_own:
        return NotImplemented
    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    return torch.ops.aten.instance_norm.default._op_dk(composite, *arguments)


DECOMPOSITIONS[torch.ops.aten.instance_norm.default] = _decompose_if_tracking
