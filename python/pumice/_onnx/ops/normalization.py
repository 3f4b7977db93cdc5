"""Normalization and softmax."""

import functools

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import functions, layers, normalization, sizes, text, transformer, views
from pumice._ir.axes import wrap_axis
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.ops.reshaping import to_matrix
from pumice._onnx.registry import contrib_operator, operator
from pumice._onnx.tensors import element_type


@operator(
    "BatchNormalization", "epsilon", "momentum", "training_mode", limits="Not in training mode."
)
def batch_normalization(node: Node) -> Value:
    # Before opset 14, asking for the statistics is what selects training.
    if node.attribute("training_mode") or any(node.outputs[1:]):
        raise UnsupportedError("training mode is not supported")
    return normalization.batch_norm(node.inputs[0], node.inputs[1:], node.attribute("epsilon"))


@operator("LayerNormalization", "axis", "epsilon", "stash_type", limits="Not float64.")
def layer_normalization(node: Node) -> list[Value]:
    x, scale = node.inputs[:2]
    axes, epsilon = _trailing_axes(node), node.attribute("epsilon")
    y = normalization.scale_and_shift(
        transformer.norm("layer", x, axes, epsilon), scale, node.optional("B")
    )
    if not any(node.outputs[1:]):
        return [y]
    stash_type = element_type(node.attribute("stash_type"))
    return [y, *(ew.cast(item, stash_type) for item in normalization.statistics(x, axes, epsilon))]


@operator("RMSNormalization", "axis", "epsilon", "stash_type", limits="Not float64.")
@contrib_operator(
    "SimplifiedLayerNormalization",
    "X scale",
    "Y inv_std_var?",
    domain="",
    limits="ONNX Runtime's name for RMSNormalization.",
    axis=-1,
    epsilon=1e-5,
    stash_type=1,
)
def rms_normalization(node: Node) -> Value:
    x, scale = node.inputs
    # If the scale is wider than x, normalize in f32, so that the result is rounded only once.
    x = ew.cast(x, text.F32) if x.dtype.itemsize < scale.dtype.itemsize else x
    y = transformer.norm("rms", x, _trailing_axes(node), node.attribute("epsilon"))
    return normalization.scale_and_shift(ew.cast(y, scale.dtype), scale, None)


@operator("InstanceNormalization", "epsilon", limits="Not float64.")
def instance_normalization(node: Node) -> Value:
    x, scale, bias = node.inputs
    return normalization.group_norm(
        x, normalization.count_channels(x), scale, bias, node.attribute("epsilon")
    )


@operator("GroupNormalization", "epsilon", "num_groups", "stash_type", limits="Not float64.")
def group_normalization(node: Node) -> Value:
    x, scale, bias = node.inputs
    groups, epsilon = node.attribute("num_groups"), node.attribute("epsilon")
    if node.version >= 21:
        return normalization.group_norm(x, groups, scale, bias, epsilon)
    # Before opset 21, each group had one scale and one bias.
    return views.reshape(
        normalization.group_norm(
            normalization.split_groups(x, groups), groups, scale, bias, epsilon
        ),
        x.shape,
    )


@operator("LpNormalization", "axis", "p")
def lp_normalization(node: Node) -> Value:
    x = ew.widen(node.inputs[0])
    axes = [wrap_axis(node.attribute("axis"), x.rank)]
    add_up = functools.partial(layers.reduce, "sum", axes=axes, keep_axes=True)
    length = functions.norm(x, node.choice("p", [2, 1]), add_up)
    return ew.cast(ew.select(ew.equal(length, 0), 0, ew.divide(x, length)), node.inputs[0].dtype)


@operator("LRN", "alpha", "beta", "bias", "size", limits="Not float64.")
def local_response_normalization(node: Node) -> Value:
    x, size = ew.widen(node.inputs[0]), node.attribute("size")
    if size < 1:
        raise ModelError(f"expected a positive size, found {size}")
    # The channels become the rows of one plane, for a window to slide over.
    channels = normalization.count_channels(x)
    plane = [x.shape[0], 1, channels, sizes.product(x.shape[2:])]
    window = layers.Window([size, 1], [1, 1], [1, 1], [(size - 1) // 2, 0], [size // 2, 0])
    squares = views.reshape(ew.multiply(x, x), plane)
    mean = views.reshape(layers.pool("average", squares, window, count_padding=True), x.shape)
    base = ew.fma(mean, node.attribute("alpha"), node.attribute("bias"))
    return ew.cast(ew.divide(x, ew.power(base, node.attribute("beta"))), node.inputs[0].dtype)


def _trailing_axes(node: Node) -> range:
    rank = node.inputs[0].rank
    return range(wrap_axis(node.attribute("axis"), rank), rank)


@operator("Softmax", "axis", limits="Not float64.")
def softmax(node: Node) -> Value:
    return _softmax(node, log=False)


@operator("LogSoftmax", "axis", limits="Not float64.")
def log_softmax(node: Node) -> Value:
    return _softmax(node, log=True)


def _softmax(node: Node, *, log: bool) -> Value:
    x = node.inputs[0]
    axis = wrap_axis(node.attribute("axis"), x.rank)
    if node.version >= 13 or axis == x.rank - 1:
        return layers.softmax(x, axis, log=log)
    # Earlier opsets normalize over this axis and all later ones together.
    return views.reshape(layers.softmax(to_matrix(x, axis), 1, log=log), x.shape)
