"""The 8-bit operators that ONNX Runtime's quantizer and optimizer write, taken apart again."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import layers, views
from pumice._ir.arithmetic import centre, round_codes
from pumice._ir.axes import wrap_axis
from pumice._ir.text import F32
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node
from pumice._onnx.ops import microsoft, microsoft_attention, pools, quantization, recurrent
from pumice._onnx.ops.quantization import multiply_codes
from pumice._onnx.ops.reshaping import as_rows
from pumice._onnx.ops.windows import SPATIAL
from pumice._onnx.registry import contrib_operator

_BINARY = "A A_scale A_zero_point? B B_scale B_zero_point? C_scale C_zero_point?"
_UNARY = "X X_scale X_zero_point? Y_scale Y_zero_point?"
_SLIDING: dict[str, Any] = {"auto_pad": "NOTSET", "pads": [], "strides": [], "channels_last": 0}


@contrib_operator("DynamicQuantizeMatMul", "A B b_scale b_zero_point? bias?", "Y")
def quantize_and_multiply(node: Node, a: Value, b: Value) -> Value:
    codes, scale, zero = quantization.quantize_by_range(a)
    return layers.add_bias(_project(node, codes, scale, zero, b, "b"), node.optional("bias"))


@contrib_operator(
    "MatMulIntegerToFloat", "A B a_scale b_scale a_zero_point? b_zero_point? bias?", "Y"
)
def multiply_into_floats(node: Node, a: Value, b: Value, scale: Value) -> Value:
    y = _project(node, a, scale, node.optional("a_zero_point"), b, "b")
    return layers.add_bias(y, node.optional("bias"))


@contrib_operator(
    "QGemm", "A a_scale a_zero_point B b_scale b_zero_point C? y_scale? y_zero_point?", "Y"
)
def gemm(node: Node, *, alpha: float = 1.0, transA: bool = False, transB: bool = False) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero = node.inputs[:6]
    if a.rank != 2 or b.rank != 2:
        raise ModelError(f"expected matrices, found {a} and {b}")
    a, b = views.move_axis(a, 0, transA), views.move_axis(b, 0, transB)
    sums = layers.add_bias(multiply_codes(a, b, a_zero, b_zero), node.optional("C"))
    factor = a_scale * alpha * b_scale
    if not (scale := node.optional("y_scale")):
        return ew.cast(sums, F32) * factor
    steps = ew.cast(sums, F32) * (factor / scale)
    return round_codes(steps, node.optional("y_zero_point") or Constant(0, a.dtype))


@contrib_operator(
    "QAttention",
    "input weight bias input_scale weight_scale mask_index? input_zero_point? weight_zero_point? "
    "past?",
    "output present?",
    limits="As for Attention.",
    **microsoft_attention.PROJECTING,
)
def attention(node: Node, x: Value, weights: Value, _bias: Value, scale: Value) -> list[Value]:
    projected = _project(node, x, scale, node.optional("input_zero_point"), weights, "weight")
    return microsoft_attention.attend_to_projection(node, projected)


@contrib_operator(
    "QEmbedLayerNormalization",
    "input_ids segment_ids? word_embedding position_embedding segment_embedding? gamma beta mask? "
    "word_embedding_scale position_embedding_scale segment_embedding_scale? gamma_scale beta_scale "
    "word_embedding_zero_point position_embedding_zero_point segment_embedding_zero_point? "
    "gamma_zero_point beta_zero_point",
    "output mask_index",
    epsilon=1e-12,
)
def embed_layer_normalization(node: Node) -> list[Value]:
    return microsoft.embed_and_normalize(node, functools.partial(_read, node))[:2]


@contrib_operator(
    "DynamicQuantizeLSTM",
    "X W R B? sequence_lens? initial_h? initial_c? P? W_scale W_zero_point R_scale R_zero_point",
    "Y? Y_h? Y_c?",
    limits="Multiplies in floats, after rounding its operands to bytes.",
    hidden_size=int,
    direction="forward",
    input_forget=0,
)
def lstm(node: Node) -> list[Value]:
    def read(name: str) -> Value | None:
        if name not in ("W", "R"):
            return node.optional(name)
        # The weights are transposed. Scales are for each direction, or for each of its outputs.
        codes, *parameters = (node.required(name + end) for end in ("", "_scale", "_zero_point"))
        if codes.rank != 3:
            raise ModelError(f"expected {name} of 3 axes, found {codes}")
        scale, zero = (views.reshape(x, [*x.shape, *[1] * (3 - x.rank)]) for x in parameters)
        return _to_floats(views.move_axis(codes, 2, 1), scale, zero)

    return recurrent.convert_lstm(node, read, round_operand=quantization.round_by_range)


@contrib_operator(
    "QLinearConv",
    "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B?",
    "y",
    limits=SPATIAL,
    dilations=[],
    group=1,
    kernel_shape=[],
    **_SLIDING,
)
def conv(node: Node) -> Value:
    return _with_channels_first(node, lambda x: quantization.convolve_and_round(node, x))


@contrib_operator("QLinearAdd", _BINARY, "C")
def add(node: Node) -> Value:
    return _write(node, "C", _read(node, "A") + _read(node, "B"))


@contrib_operator("QLinearMul", _BINARY, "C")
def multiply(node: Node) -> Value:
    return _write(node, "C", _read(node, "A") * _read(node, "B"))


@contrib_operator("QLinearSigmoid", _UNARY, "Y")
def sigmoid(node: Node) -> Value:
    return _write(node, "Y", ew.activation("sigmoid", _read(node, "X")))


@contrib_operator("QLinearLeakyRelu", _UNARY, "Y")
def leaky_relu(node: Node, *, alpha: float = 0.01) -> Value:
    x = _read(node, "X")
    return _write(node, "Y", ew.select(ew.less(x, 0), x * alpha, x))


@contrib_operator("QLinearSoftmax", _UNARY, "Y")
def softmax(node: Node, codes: Value, *, opset: int, axis: int = -1) -> Value:
    rows, axis = as_rows(_read(node, "X"), axis, opset)
    return _write(node, "Y", views.reshape(layers.softmax(rows, axis), codes.shape))


@contrib_operator("QLinearGlobalAveragePool", _UNARY, "Y", channels_last=0)
def global_average_pool(node: Node) -> Value:
    return _pool(node, functools.partial(pools.pool_globally, "mean"))


@contrib_operator(
    "QLinearAveragePool",
    _UNARY,
    "Y",
    limits=SPATIAL,
    kernel_shape=list,
    ceil_mode=0,
    count_include_pad=0,
    **_SLIDING,
)
def average_pool(node: Node) -> Value:
    return _pool(node, functools.partial(pools.average, node))


@contrib_operator("QLinearConcat", "Y_scale Y_zero_point inputs*", "Y")
def concat(node: Node, _scale: Value, _zero: Value, *rest: Value, axis: int) -> Value:
    if len(rest) % 3:
        raise ModelError("expected a scale and a zero point after each tensor")
    parts = [_to_floats(*triple) for triple in itertools.batched(rest, 3)]
    return views.concat([_write(node, "Y", x) for x in parts], wrap_axis(axis, parts[0].rank))


@contrib_operator(
    "QLinearWhere",
    "condition X X_scale X_zero_point Y Y_scale Y_zero_point Z_scale Z_zero_point",
    "Z",
)
def where(node: Node) -> Value:
    return _write(node, "Z", ew.select(node.inputs[0], _read(node, "X"), _read(node, "Y")))


def _to_floats(codes: Value, scale: Value, zero: Value | None) -> Value:
    return ew.cast(centre(codes, zero), F32) * ew.cast(scale, F32)


def _read(node: Node, name: str, codes: Value | None = None) -> Value:
    """Dequantizes an input, or `codes` in its place."""
    scale, zero = node.required(f"{name}_scale"), node.optional(f"{name}_zero_point")
    return _to_floats(codes or node.required(name), scale, zero)


def _write(node: Node, name: str, x: Value) -> Value:
    """Quantizes an output. Without a zero point, the codes have the type of the first input."""
    zero = node.optional(f"{name}_zero_point") or Constant(0, node.inputs[0].dtype)
    return round_codes(x / ew.cast(node.required(f"{name}_scale"), F32), zero)


def _project(node: Node, a: Value, scale: Value, zero: Value | None, b: Value, name: str) -> Value:
    """The product in floats. The inputs that go with `b` start with `name`."""
    sums = ew.cast(multiply_codes(a, b, zero, node.optional(f"{name}_zero_point")), F32)
    for factor in (scale, node.required(f"{name}_scale")):
        sums = sums * views.broadcast_like(ew.cast(factor, F32), sums)
    return ew.cast(sums, scale.dtype)


def _pool(node: Node, pool: Callable[[Value], Value]) -> Value:
    return _with_channels_first(node, lambda x: _write(node, "Y", pool(_read(node, "X", x))))


def _with_channels_first(node: Node, compute: Callable[[Value], Value]) -> Value:
    x = node.inputs[0]
    if x.rank < 3:
        raise ModelError(f"expected 3 or more axes, found {x}")
    channels = x.rank - 1 if node.attribute("channels_last") else 1
    return views.move_axis(compute(views.move_axis(x, channels, 1)), 1, channels)
