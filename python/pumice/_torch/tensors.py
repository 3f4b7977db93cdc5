"""PyTorch's element types, and its tensors as NumPy arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from pumice._errors import UnsupportedError
from pumice._ir.text import BF16, ELEMENT_TYPES, Array, DType
from pumice._ir.values import Value

TORCH_TYPES: dict[DType, Any] = {dtype: getattr(torch, dtype.name) for dtype in ELEMENT_TYPES}
NUMPY_TYPES: dict[Any, DType] = {theirs: ours for ours, theirs in TORCH_TYPES.items()}


@dataclass(frozen=True)
class Complex:
    real: Value
    imag: Value


def element_type(tensor: Any) -> DType:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise UnsupportedError("sparse and nested tensors are not supported")
    if tensor.dtype not in NUMPY_TYPES:
        name = str(tensor.dtype).removeprefix("torch.")
        raise UnsupportedError(f"elements of type {name} are not supported")
    return NUMPY_TYPES[tensor.dtype]


def part_type(tensor: Any) -> DType:
    """The element type, or for a complex tensor that of its two parts."""
    return NUMPY_TYPES[tensor.dtype.to_real()] if tensor.is_complex() else element_type(tensor)


def to_torch(array: Array) -> Any:
    if array.dtype == BF16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
