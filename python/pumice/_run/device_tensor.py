"""Tensors that stay on a device between calls."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import _pumice
from pumice._errors import ArgumentError
from pumice._ir.text import Array, DType
from pumice._run.description import TYPE_NAMES
from pumice._run.device import Device, DeviceLike, as_device, claim_vulkan
from pumice._support.dlpack import CONVERSION_ERRORS, DLPACK_HOST, as_array, new_array


class DeviceTensor:
    """An input for any module on the same `Device`. `to_device` and `run` make one.

    NumPy and DLPack get a copy in host memory.
    """

    def __init__(self, shape: Sequence[int], dtype: DType, device: Device) -> None:
        self.shape = tuple(shape)
        self.dtype = dtype
        self.device = device
        self.handle = _pumice.Tensor.allocate(device.open(), TYPE_NAMES[dtype], shape)

    def numpy(self) -> Array:
        claim_vulkan()
        array = new_array(self.shape, self.dtype)
        self.handle.download(array)
        return array

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a DeviceTensor must be copied to reach the host")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("a DeviceTensor must be copied to reach the host")
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_HOST, 0

    def __reduce__(self) -> tuple[Any, ...]:
        return to_device, (np.asarray(self), self.device)

    def __repr__(self) -> str:
        return f"<pumice.DeviceTensor {self.dtype}{list(self.shape)}>"


def to_device(tensor: Any, device: DeviceLike = None) -> DeviceTensor:
    """Copies an array, or anything that speaks DLPack."""
    try:
        array = as_array(tensor)
    except CONVERSION_ERRORS as error:
        raise ArgumentError(f"cannot read the tensor: {error}") from error
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    if dtype not in TYPE_NAMES:
        raise ArgumentError(f"elements of type {dtype} cannot go to a device")
    result = DeviceTensor(array.shape, dtype, as_device(device))
    result.handle.upload(np.asarray(array, dtype, order="C"))
    return result
