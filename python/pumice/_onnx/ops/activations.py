"""Activations."""

from pumice._ir import activations, views
from pumice._ir import elementwise as ew
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator


@operator("Relu")
def relu(node: Node) -> Value:
    return activations.relu(node.inputs[0])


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
    return activations.below_zero(x, ew.multiply(x, node.attribute("alpha")))


@operator("PRelu")
def prelu(node: Node) -> Value:
    x, slope = node.inputs
    return activations.below_zero(x, ew.multiply(x, views.broadcast(slope, x.shape, fold=False)))


@operator("ThresholdedRelu", "alpha")
def thresholded_relu(node: Node) -> Value:
    x = node.inputs[0]
    return ew.select(ew.less(node.attribute("alpha"), x), x, 0)


@operator("HardSigmoid", "alpha", "beta")
def hard_sigmoid(node: Node) -> Value:
    return activations.hard_sigmoid(node.inputs[0], node.attribute("alpha"), node.attribute("beta"))


@operator("HardSwish")
def hard_swish(node: Node) -> Value:
    return activations.hard_swish(node.inputs[0])


@operator("Elu", "alpha")
def elu(node: Node) -> Value:
    return activations.elu(node.inputs[0], node.attribute("alpha"))


@operator("Selu", "alpha", "gamma")
def selu(node: Node) -> Value:
    return ew.multiply(
        activations.elu(node.inputs[0], node.attribute("alpha")), node.attribute("gamma")
    )


@operator("Softplus")
def softplus(node: Node) -> Value:
    return activations.softplus(node.inputs[0])


@operator("Mish")
def mish(node: Node) -> Value:
    return activations.mish(node.inputs[0])


@operator("Softsign")
def softsign(node: Node) -> Value:
    x = node.inputs[0]
    return ew.divide(x, ew.add(ew.absolute(x), 1))
