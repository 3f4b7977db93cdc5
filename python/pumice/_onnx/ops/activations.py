"""Activations. Those that the dialect does not name are spelled out, and fuse all the same."""

from pumice._ir import elementwise as ew
from pumice._ir import functions, text, views
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator


@operator("Relu")
def relu(node: Node) -> Value:
    x = node.inputs[0]
    return ew.activation("relu", x) if text.is_float(x.dtype) else ew.maximum(x, 0)


@operator("Sigmoid")
def sigmoid(node: Node) -> Value:
    return ew.activation("sigmoid", node.inputs[0])


@operator("Tanh")
def tanh(node: Node) -> Value:
    return ew.activation("tanh", node.inputs[0])


@operator("Gelu", "approximate")
def gelu(node: Node) -> Value:
    exact = node.choice("approximate", ["none", "tanh"]) == "none"
    return ew.activation("gelu" if exact else "gelu_tanh", node.inputs[0])


@operator("Swish", "alpha")
def swish(node: Node) -> Value:
    x, alpha = node.inputs[0], node.attribute("alpha")
    if alpha == 1:
        return ew.activation("silu", x)
    return ew.multiply(x, ew.activation("sigmoid", ew.multiply(x, alpha)))


@operator("Clip")
def clip(node: Node) -> Value:
    x = node.inputs[0]
    # In this order, a min above the max gives the max, as ONNX defines.
    for name, bound in [("min", ew.maximum), ("max", ew.minimum)]:
        if limit := node.optional(name):
            x = bound(x, views.reshape(limit, ()))
    return x


@operator("LeakyRelu", "alpha")
def leaky_relu(node: Node) -> Value:
    x = node.inputs[0]
    return _below_zero(x, ew.multiply(x, node.attribute("alpha")))


@operator("PRelu")
def prelu(node: Node) -> Value:
    x, slope = node.inputs
    return _below_zero(x, ew.multiply(x, views.broadcast(slope, x.shape, fold=False)))


@operator("ThresholdedRelu", "alpha")
def thresholded_relu(node: Node) -> Value:
    x = node.inputs[0]
    return ew.select(ew.less(node.attribute("alpha"), x), x, 0)


@operator("HardSigmoid", "alpha", "beta")
def hard_sigmoid(node: Node) -> Value:
    return _hard_sigmoid(node.inputs[0], node.attribute("alpha"), node.attribute("beta"))


@operator("HardSwish")
def hard_swish(node: Node) -> Value:
    x = node.inputs[0]
    return ew.multiply(x, _hard_sigmoid(x, 1 / 6, 0.5))


@operator("Elu", "alpha")
def elu(node: Node) -> Value:
    return _elu(node.inputs[0], node.attribute("alpha"))


@operator("Selu", "alpha", "gamma")
def selu(node: Node) -> Value:
    return ew.multiply(_elu(node.inputs[0], node.attribute("alpha")), node.attribute("gamma"))


@operator("Softplus")
def softplus(node: Node) -> Value:
    return _softplus(node.inputs[0])


@operator("Mish")
def mish(node: Node) -> Value:
    x = node.inputs[0]
    return ew.multiply(x, ew.activation("tanh", _softplus(x)))


@operator("Softsign")
def softsign(node: Node) -> Value:
    x = node.inputs[0]
    return ew.divide(x, ew.add(ew.absolute(x), 1))


def _below_zero(x: Value, replacement: Value) -> Value:
    return ew.select(ew.less(x, 0), replacement, x)


def _hard_sigmoid(x: Value, alpha: float, beta: float) -> Value:
    return ew.clamp(ew.add(ew.multiply(x, alpha), beta), 0, 1)


def _elu(x: Value, alpha: float) -> Value:
    return _below_zero(x, ew.multiply(functions.expm1(x), alpha))


def _softplus(x: Value) -> Value:
    # In this form, nothing overflows.
    return ew.add(ew.maximum(x, 0), functions.log1p(ew.exp(ew.negate(ew.absolute(x)))))
