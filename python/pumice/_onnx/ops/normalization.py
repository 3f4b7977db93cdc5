"""Normalization and softmax."""

from functools import partial
from typing import Literal

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import functions, layers, normalization, sizes, text, transformer, views
from pumice._ir.axes import wrap_axis
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.ops.reshaping import as_rows
from pumice._onnx.registry import contrib_operator, operator
from pumice._onnx.tensors import element_type


@operator("BatchNormalization", "momentum", "training_mode", limits="Not in training mode.")
def batch_normalization(node: Node, x: Value, *statistics: Value, epsilon: float) -> Value:
    # Before opset 14, asking for the statistics is what selects training.
    if node.attribute("training_mode") or any(node.outputs[1:]):
        raise UnsupportedError("training mode is not supported")
    return normalization.batch_norm(x, statistics, epsilon)


@operator("LayerNormalization", "stash_type", limits="Not float64.")
def layer_normalization(
    node: Node, x: Value, scale: Value, bias: Value | None, *, axis: int, epsilon: float
) -> list[Value]:
    axes = range(wrap_axis(axis, x.rank), x.rank)
    y = normalization.scale_and_shift(transformer.norm("layer", x, axes, epsilon), scale, bias)
    if not any(node.outputs[1:]):
        return [y]
    stash_type = element_type(node.attribute("stash_type"))
    return [y, *(ew.cast(item, stash_type) for item in normalization.statistics(x, axes, epsilon))]


@operator("RMSNormalization", "stash_type", limits="Not float64.")
@contrib_operator(
    "SimplifiedLayerNormalization",
    "X scale",
    "Y inv_std_var?",
    domain="",
    limits="ONNX Runtime's name for RMSNormalization.",
    stash_type=1,
)
def rms_normalization(x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5) -> Value:
    # If the scale is wider than x, normalize in f32, so that the result is rounded only once.
    x = ew.cast(x, text.F32) if x.dtype.itemsize < scale.dtype.itemsize else x
    y = transformer.norm("rms", x, range(wrap_axis(axis, x.rank), x.rank), epsilon)
    return normalization.scale_and_shift(ew.cast(y, scale.dtype), scale, None)


@operator("InstanceNormalization", limits="Not float64.")
def instance_normalization(x: Value, scale: Value, bias: Value, *, epsilon: float) -> Value:
    return normalization.group_norm(x, normalization.count_channels(x), scale, bias, epsilon)


@operator("GroupNormalization", "stash_type", limits="Not float64.")
def group_normalization(
    node: Node, x: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float
) -> Value:
    # Before opset 21, each group had one scale and one bias.
    grouped = x if node.version >= 21 else normalization.split_groups(x, num_groups)
    y = normalization.group_norm(grouped, num_groups, scale, bias, epsilon)
    return views.reshape(y, x.shape)


@operator("LpNormalization")
def lp_normalization(x: Value, *, axis: int, p: Literal[2, 1]) -> Value:
    add_up = partial(layers.reduce, "sum", axes=[wrap_axis(axis, x.rank)], keep_axes=True)
    length = functions.norm(wide := ew.widen(x), p, add_up)
    return ew.cast(ew.select(ew.equal(length, 0), 0, wide / length), x.dtype)


@operator("LRN", limits="Not float64.")
def local_response_normalization(
    x: Value, *, alpha: float, beta: float, bias: float, size: int
) -> Value:
    if size < 1:
        raise ModelError(f"expected a positive size, found {size}")
    # The channels become the rows of one plane, for a window to slide over.
    wide, channels = ew.widen(x), normalization.count_channels(x)
    plane = [x.shape[0], 1, channels, sizes.product(x.shape[2:])]
    window = layers.Window([size, 1], [1, 1], [1, 1], [(size - 1) // 2, 0], [size // 2, 0])
    squares = views.reshape(wide * wide, plane)
    mean = views.reshape(layers.pool("average", squares, window, count_padding=True), x.shape)
    return ew.cast(wide / ew.power(ew.fma(mean, alpha, bias), beta), x.dtype)


def _softmax(log: bool, node: Node, x: Value, *, axis: int) -> Value:
    return views.reshape(layers.softmax(*as_rows(x, axis, node.version), log=log), x.shape)


operator("Softmax", limits="Not float64.")(partial(_softmax, False))
operator("LogSoftmax", limits="Not float64.")(partial(_softmax, True))
