"""Exchanges tensors in host memory with other libraries."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

import _pumice
from pumice._ir.text import BF16, Array, DType

CONVERSION_ERRORS = (BufferError, OverflowError, RuntimeError, TypeError, ValueError)
DLPACK_HOST = 1
PYTHON_TYPES = (list, tuple, bool, int, float)


class Bfloat16Array(np.ndarray[Any, Any]):
    """NumPy itself cannot hand bf16 over by DLPack."""

    def __dlpack__(self, **options: Any) -> Any:
        if self.dtype != BF16:
            return super().__dlpack__(**options)
        return _pumice.export_bf16(self.view(np.uint16, np.ndarray)).__dlpack__(**options)


def new_array(shape: Sequence[int], dtype: DType) -> Array:
    return Bfloat16Array(shape, dtype) if dtype == BF16 else np.empty(shape, dtype)


def as_array(value: Any) -> Array:
    """Copies only what is not in host memory."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        # DLPack carries neither a gradient nor a pending negation.
        value = value.detach().resolve_neg().cpu()
    if not hasattr(value, "__dlpack__"):
        if value is None:
            raise TypeError("expected a tensor, found None")
        return np.asarray(value)
    if value.__dlpack_device__()[0] != DLPACK_HOST:
        return np.from_dlpack(value, device="cpu")
    array, is_bf16 = _pumice.import_dlpack(value)
    return array.view(BF16) if is_bf16 else array
