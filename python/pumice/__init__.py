"""Pumice compiles trained models into one file that runs on any Vulkan GPU."""

from pumice._compile import compile
from pumice._description import Benchmark, Dispatch, EntryPoint, MemoryEstimate, Program, TensorInfo
from pumice._device import Device, DeviceInfo, devices
from pumice._device_tensor import DeviceTensor, to_device
from pumice._errors import (
    ArgumentError,
    CompileError,
    DeviceError,
    DeviceLostError,
    Error,
    ExecutionError,
    FileError,
    ModelError,
    NoDeviceError,
    OutOfMemoryError,
    UnsupportedError,
)
from pumice._module import Module, load
from pumice._quantize import QuantizedLayer
from pumice._session import Session

__all__ = [
    "ArgumentError",
    "Benchmark",
    "CompileError",
    "Device",
    "DeviceError",
    "DeviceInfo",
    "DeviceLostError",
    "DeviceTensor",
    "Dispatch",
    "EntryPoint",
    "Error",
    "ExecutionError",
    "FileError",
    "MemoryEstimate",
    "ModelError",
    "Module",
    "NoDeviceError",
    "OutOfMemoryError",
    "Program",
    "QuantizedLayer",
    "Session",
    "TensorInfo",
    "UnsupportedError",
    "compile",
    "devices",
    "load",
    "to_device",
]
