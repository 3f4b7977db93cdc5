"""Activations."""

from functools import partial

from pumice._ir import activations, views
from pumice._ir import elementwise as ew
from pumice._ir.values import Value
from pumice._onnx.registry import operator

operator("Elu")(activations.elu)
operator("Gelu")(activations.gelu)
operator("HardSigmoid")(activations.hard_sigmoid)
operator("HardSwish")(activations.hard_swish)
operator("Mish")(activations.mish)
operator("Relu")(activations.relu)
operator("Sigmoid")(partial(ew.activation, "sigmoid"))
operator("Softplus")(activations.softplus)
operator("Softsign")(lambda x: x / (abs(x) + 1))
operator("Tanh")(partial(ew.activation, "tanh"))


@operator("Swish")
def swish(x: Value, *, alpha: float) -> Value:
    return ew.activation("silu", x) if alpha == 1 else x * ew.activation("sigmoid", x * alpha)


@operator("Clip")
def clip(x: Value, low: Value | None, high: Value | None) -> Value:
    # In this order, a min above the max gives the max, as ONNX defines.
    x = ew.maximum(x, views.reshape(low, ())) if low else x
    return ew.minimum(x, views.reshape(high, ())) if high else x


@operator("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float) -> Value:
    return activations.below_zero(x, x * alpha)


@operator("PRelu")
def prelu(x: Value, slope: Value) -> Value:
    return activations.below_zero(x, x * views.broadcast_like(slope, x))


@operator("ThresholdedRelu")
def thresholded_relu(x: Value, *, alpha: float) -> Value:
    return ew.select(ew.less(alpha, x), x, 0)


@operator("Selu")
def selu(x: Value, *, alpha: float, gamma: float) -> Value:
    return activations.elu(x, alpha=alpha) * gamma
