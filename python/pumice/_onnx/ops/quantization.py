"""Linear quantization, and products of quantized tensors."""

from collections.abc import Sequence

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import functions, indexing, layers, sizes, text, views
from pumice._ir.arithmetic import centre, round_codes
from pumice._ir.axes import wrap_axis
from pumice._ir.text import F32, DType
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node
from pumice._onnx.ops.windows import SLIDING, SPATIAL, read_kernel, read_window
from pumice._onnx.quantized_weights import remember_codes
from pumice._onnx.registry import contrib_operator, operator
from pumice._onnx.tensors import element_type

_U8 = np.dtype(np.uint8)
_SCALING = ("axis", "block_size", "output_dtype")


# saturate concerns only 8-bit floats, which are refused as types.
@operator("QuantizeLinear", *_SCALING, "precision", "saturate", limits="To 8 or 16 bits.")
@contrib_operator("QuantizeLinear", "x y_scale y_zero_point?", "y", axis=1)
def quantize(node: Node, x: Value, scale: Value, zero: Value | None) -> Value:
    zero = zero or Constant(0, _read_type(node, "output_dtype", _U8))
    if zero.dtype != _read_type(node, "output_dtype", zero.dtype) or zero.dtype.kind not in "iu":
        raise ModelError(f"output_dtype does not fit a zero point of {zero.dtype}")
    precision = _read_type(node, "precision", scale.dtype if text.is_float(scale.dtype) else F32)
    steps = _divide_closely(ew.cast(x, precision), _spread(node, ew.cast(scale, precision), x))
    return round_codes(steps, _spread(node, zero, x))


@operator("DequantizeLinear", *_SCALING, limits="4-bit codes are constant.")
@contrib_operator("DequantizeLinear", "x x_scale x_zero_point?", "y", axis=1)
def dequantize(node: Node, x: Value, scale: Value, zero: Value | None) -> Value:
    steps = ew.cast(centre(x, zero, lambda zero: _spread(node, zero, x)), F32)
    y = steps * _spread(node, ew.cast(scale, F32), x)
    return remember_codes(node, ew.cast(y, _read_type(node, "output_dtype", scale.dtype)))


@operator("DynamicQuantizeLinear")
def quantize_by_range(x: Value) -> list[Value]:
    """The codes, their scale and their zero point."""
    return _quantize_within(x, *(layers.reduce(kind, x, range(x.rank)) for kind in ("min", "max")))


def round_by_range(x: Value, axes: Sequence[int]) -> Value:
    """`x` once it has been through bytes, with a range for each index of the other axes."""
    ends = (layers.reduce(kind, x, axes, keep_axes=True) for kind in ("min", "max"))
    codes, scale, zero = _quantize_within(x, *ends)
    return ew.cast(centre(codes, zero), F32) * scale


def _quantize_within(x: Value, low: Value, high: Value) -> list[Value]:
    low, high = ew.minimum(low, 0), ew.maximum(high, 0)
    scale = ew.select(ew.equal(low, high), 1, _divide_closely(high - low, 255))
    zero = functions.round_into(_divide_closely(-low, scale), _U8)
    return [round_codes(_divide_closely(x, scale), zero), scale, zero]


@operator("QLinearMatMul")
def quantized_matmul(node: Node) -> Value:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = node.inputs
    factor = _rescaling(_by_row(a_scale), b_scale, scale)
    return round_codes(ew.cast(multiply_codes(a, b, a_zero, b_zero), F32) * factor, zero)


@operator("QLinearConv", *SLIDING, "group", limits=SPATIAL)
def convolve_and_round(node: Node, x: Value) -> Value:
    _, x_scale, _, weights, w_scale, _, scale, zero = node.inputs[:8]
    sums = convolve(node, x, weights)
    if bias := node.optional("B"):
        sums = sums + views.along(bias, 1, x.rank)
    factor = _rescaling(x_scale, views.along(w_scale, 1, x.rank), scale)
    return round_codes(ew.cast(sums, F32) * factor, zero)


def _read_type(node: Node, name: str, default: DType) -> DType:
    return element_type(code) if (code := node.attribute(name)) else default


def _spread(node: Node, parameter: Value, x: Value) -> Value:
    """A scale or zero point for the tensor, for each index of an axis, or for each block."""
    block = node.attribute("block_size", 0)
    if sizes.product(parameter.shape) == 1:
        return views.reshape(parameter, ())
    axis = wrap_axis(node.attribute("axis", 1), x.rank)
    if block == 0 and parameter.shape == (x.shape[axis],):
        return views.along(parameter, axis, x.rank)
    length = x.shape[axis]
    if block > 0 and parameter.shape == views.resized(x.shape, axis, (length + block - 1) // block):
        return indexing.truncate(views.repeat_each(parameter, axis, block), axis, length)
    raise ModelError(
        f"a scale or zero point of shape {parameter} does not fit "
        f"axis {axis} of {x}" + f" in blocks of {block}" * bool(block)
    )


def _divide_closely(x: Value, divisor: Value | int) -> Value:
    """Divides, then corrects by the residual, as a GPU's last-bit error could decide a tie."""
    quotient = x / divisor
    if quotient.dtype != F32 or isinstance(quotient, Constant):
        return quotient
    residual = ew.fma(-quotient, divisor, x)
    mended = quotient + residual / divisor
    # An infinite quotient has no residual.
    return ew.select(functions.is_nan(mended), quotient, mended)


def _rescaling(a: Value, b: Value, result: Value) -> Value:
    return ew.cast(a, F32) * ew.cast(b, F32) / ew.cast(result, F32)


def _by_row(parameter: Value) -> Value:
    is_vector = parameter.rank == 1 and parameter.shape != (1,)
    return views.add_axis(parameter, 1) if is_vector else parameter


@operator("MatMulInteger")
def multiply_codes(a: Value, b: Value, a_zero: Value | None, b_zero: Value | None) -> Value:
    """In i32. The compiler finds the bytes again, and multiplies those."""
    return layers.multiply_matrices(centre(a, a_zero, _by_row), centre(b, b_zero))


@operator("ConvInteger", *SLIDING, "group", limits=SPATIAL)
def convolve(node: Node, x: Value, weights: Value) -> Value:
    window = read_window(node, x, read_kernel(node, x, weights))
    zero = node.optional("w_zero_point")
    x = centre(x, node.optional("x_zero_point"))
    weights = centre(weights, zero, lambda zero: views.along(zero, 0, x.rank))
    return layers.conv(x, weights, None, window, groups=node.attribute("group"))
