"""Activations. Those that the dialect does not name are spelled out, and fuse all the same."""

from typing import Literal

from pumice._ir import elementwise as ew
from pumice._ir import functions, text
from pumice._ir.values import Value


def relu(x: Value) -> Value:
    return ew.activation("relu", x) if text.is_float(x.dtype) else ew.maximum(x, 0)


def gelu(x: Value, *, approximate: Literal["none", "tanh"]) -> Value:
    return ew.activation("gelu" if approximate == "none" else "gelu_tanh", x)


def below_zero(x: Value, replacement: Value) -> Value:
    return ew.select(ew.less(x, 0), replacement, x)


def hard_sigmoid(x: Value, *, alpha: float = 1 / 6, beta: float = 0.5) -> Value:
    return ew.clamp(x * alpha + beta, 0, 1)


def elu(x: Value, *, alpha: float) -> Value:
    return below_zero(x, functions.expm1(x) * alpha)


def softplus(x: Value) -> Value:
    # In this form, nothing overflows.
    return ew.maximum(x, 0) + functions.log1p(ew.exp(-abs(x)))


def hard_swish(x: Value) -> Value:
    return x * hard_sigmoid(x)


def mish(x: Value) -> Value:
    return x * ew.activation("tanh", softplus(x))
