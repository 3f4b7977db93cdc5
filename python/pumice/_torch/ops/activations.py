"""Activations and softmax."""

from collections.abc import Callable
from functools import partial

from pumice._errors import UnsupportedError
from pumice._ir import activations, doubles, functions, layers, views
from pumice._ir import elementwise as ew
from pumice._ir.axes import wrap_axis
from pumice._ir.text import F64, DType
from pumice._ir.values import Value
from pumice._torch.ops.arguments import Operand, as_tensor, promoting, with_an_axis
from pumice._torch.ops.arithmetic import scaled
from pumice._torch.registry import operator

_PLAIN: dict[str, Callable[[Value], Value]] = {
    "hardsigmoid": activations.hard_sigmoid,
    "hardswish": activations.hard_swish,
    "log_sigmoid": lambda x: -activations.softplus(-x),
    "mish": activations.mish,
    "relu": activations.relu,
    **{name: partial(ew.activation, name) for name in ("sigmoid", "silu", "tanh")},
}

for _name, _function in _PLAIN.items():
    operator(_name)(promoting(_function))
operator("gelu")(activations.gelu)


@operator("leaky_relu")
def leaky_relu(x: Value, slope: Operand) -> Value:
    return activations.below_zero(x, scaled(x, slope))


@operator("prelu")
def prelu(x: Value, slopes: Value) -> Value:
    slopes = views.along(slopes, 1, x.rank) if x.rank > 1 else views.reshape(slopes, ())
    return activations.below_zero(x, x * views.broadcast_like(slopes, x))


@operator("elu")
def elu(x: Value, alpha: Operand, scale: Operand, input_scale: Operand) -> Value:
    curve = scaled(functions.expm1(scaled(x, input_scale)), alpha)
    return scaled(activations.below_zero(x, curve), scale)


@operator("softplus")
def softplus(x: Value, beta: float, threshold: float) -> Value:
    steep = scaled(x, beta)
    curve = activations.softplus(steep)
    curve = curve if beta == 1 else curve / as_tensor(beta, x.dtype)
    return ew.select(ew.greater(steep, as_tensor(threshold, x.dtype)), x, curve)


@with_an_axis
def _softmax(log: bool, x: Value, axis: int, _: object, *, dtype: DType) -> Value:
    x, axis = ew.cast(x, dtype), wrap_axis(axis, x.rank)
    if dtype != F64:
        return layers.softmax(x, axis, log=log)
    below = x - layers.reduce("max", x, [axis], keep_axes=True)
    terms = doubles.exp(below)
    total = layers.reduce("sum", terms, [axis], keep_axes=True)
    return below - doubles.log(total) if log else terms / total


operator("softmax.int _softmax")(partial(_softmax, False))
operator("log_softmax.int _log_softmax")(partial(_softmax, True))


@operator("rrelu_with_noise_functional")
def random_leaky_relu(
    x: Value, noise: Value, low: float, high: float, training: bool, _: object
) -> list[Value]:
    if training:
        raise UnsupportedError("random numbers are not supported")
    return [leaky_relu(x, (low + high) / 2), noise]
