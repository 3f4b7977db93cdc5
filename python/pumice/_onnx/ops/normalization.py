"""Batch normalization and softmax."""

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import layers, text, views
from pumice._ir.values import Value
from pumice._onnx.node import Node, wrap_axis
from pumice._onnx.ops.reshaping import to_matrix
from pumice._onnx.registry import operator


@operator(
    "BatchNormalization", "epsilon", "momentum", "training_mode", limits="Not in training mode."
)
def batch_normalization(node: Node) -> Value:
    # Before opset 14, asking for the statistics is what selects training.
    if node.attribute("training_mode") or any(node.outputs[1:]):
        raise UnsupportedError("training mode is not supported")
    dtypes = {value.dtype for value in node.inputs}
    common = dtypes.pop() if len(dtypes) == 1 else text.F64 if text.F64 in dtypes else text.F32
    x, *statistics = (ew.cast(value, common) for value in node.inputs)
    y = layers.batch_norm(x, statistics, node.attribute("epsilon"))
    return ew.cast(y, node.inputs[0].dtype)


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
