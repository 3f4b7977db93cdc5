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
from pumice._torch.registry import operator_named


@operator_named("quantized_decomposed.quantize_per_tensor")
def quantize(
    x: Value, scale: Operand, zero: Operand, low: Any, high: Any, *_: object, dtype: DType
) -> Value:
    steps = ew.cast(x, F32) * (1 / as_tensor(scale, F32))
    codes = round_codes(steps, as_tensor(zero, dtype))
    limits = np.iinfo(dtype)
    if (low, high) == (limits.min, limits.max):
        return codes
    return ew.clamp(codes, as_tensor(low, dtype), as_tensor(high, dtype))


@operator_named("quantized_decomposed.dequantize_per_tensor")
def dequantize(
    x: Value, scale: Operand, zero: Operand | None, *_: object, out_dtype: object
) -> Value:
    steps = centre(x, None if zero is None else as_tensor(zero, x.dtype))
    return ew.cast(steps, F32) * as_tensor(scale, F32)


def _lay_out(x: Value, scales: Value, zeros: Value | None, axis: int, *rest: Any) -> list[Any]:
    """The arguments of an operator for each channel, as the one for a whole tensor takes them."""
    parameters = (y and views.along(y, wrap_axis(axis, x.rank), x.rank) for y in (scales, zeros))
    return [x, *parameters, *rest]


@operator_named("quantized_decomposed.quantize_per_channel")
def quantize_channels(*arguments: Any, dtype: DType) -> Value:
    return quantize(*_lay_out(*arguments), dtype=dtype)


@operator_named("quantized_decomposed.dequantize_per_channel")
def dequantize_channels(*arguments: Any, out_dtype: object) -> Value:
    return dequantize(*_lay_out(*arguments), out_dtype=out_dtype)
