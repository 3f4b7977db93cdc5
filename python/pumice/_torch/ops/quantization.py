"""The operators that PyTorch's quantizers put around a model's layers."""

from typing import Any

import numpy as np

from pumice._ir import elementwise as ew
from pumice._ir import views
from pumice._ir.arithmetic import centre, round_codes
from pumice._ir.axes import wrap_axis
from pumice._ir.text import F32, DType
from pumice._ir.values import Value
from pumice._torch.ops.arguments import Operand, as_tensor
from pumice._torch.registry import CONVERTERS, Converter


def quantize(
    x: Value, scale: Operand, zero: Operand, low: Any, high: Any, *_: object, dtype: DType
) -> Value:
    steps = ew.cast(x, F32) * (1 / as_tensor(scale, F32))
    codes = round_codes(steps, as_tensor(zero, dtype))
    limits = np.iinfo(dtype)
    if (low, high) == (limits.min, limits.max):
        return codes
    return ew.clamp(codes, as_tensor(low, dtype), as_tensor(high, dtype))


def dequantize(
    x: Value, scale: Operand, zero: Operand | None, *_: object, out_dtype: object
) -> Value:
    steps = centre(x, None if zero is None else as_tensor(zero, x.dtype))
    return ew.cast(steps, F32) * as_tensor(scale, F32)


def _along_axis(x: Value, axis: int, *parameters: Value | None) -> list[Any]:
    return [y and views.along(y, wrap_axis(axis, x.rank), x.rank) for y in parameters]


def quantize_channels(
    x: Value,
    scales: Value,
    zeros: Value,
    axis: int,
    low: int,
    high: int,
    _: object,
    *,
    dtype: DType,
) -> Value:
    scales, zeros = _along_axis(x, axis, scales, zeros)
    return quantize(x, scales, zeros, low, high, dtype=dtype)


def dequantize_channels(
    x: Value, scales: Value, zeros: Value | None, axis: int, *_: object, out_dtype: object
) -> Value:
    scales, zeros = _along_axis(x, axis, scales, zeros)
    return dequantize(x, scales, zeros, out_dtype=out_dtype)


# These operators exist only once a quantizer has been imported, so they go by name.
CONVERTERS["quantized_decomposed.quantize_per_tensor"] = Converter(quantize)
CONVERTERS["quantized_decomposed.quantize_per_channel"] = Converter(quantize_channels)
CONVERTERS["quantized_decomposed.dequantize_per_tensor"] = Converter(dequantize)
CONVERTERS["quantized_decomposed.dequantize_per_channel"] = Converter(dequantize_channels)
