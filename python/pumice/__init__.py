"""Pumice compiles trained models into one file that runs on any Vulkan GPU."""

import typing as _typing

from _pumice import version as __version__
from pumice._compile.entry import compile
from pumice._compile.inference_session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)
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
    OverflowWarning,
    UnsupportedError,
)
from pumice._run.description import (
    Benchmark,
    Dispatch,
    EntryPoint,
    MemoryEstimate,
    Program,
    QuantizedLayer,
    TensorInfo,
)
from pumice._run.device import Device, DeviceInfo, devices
from pumice._run.device_tensor import DeviceTensor, to_device
from pumice._run.module import Module, load
from pumice._run.session import Session
from pumice._support import extras as _extras
from pumice._support import pickles as _pickles

_pickles.register_old_names()

if _typing.TYPE_CHECKING:
    from pumice._language.model import LanguageModel as LanguageModel
else:

    def __getattr__(name: str) -> type:
        """`LanguageModel` needs the extra `llm`, so it is imported on first use."""
        if name != "LanguageModel":
            raise AttributeError(f"module 'pumice' has no attribute {name!r}")
        return _extras.import_extra("pumice._language.model", "llm").LanguageModel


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
    "ExecutionMode",
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "MemoryEstimate",
    "ModelError",
    "Module",
    "NoDeviceError",
    "OutOfMemoryError",
    "OverflowWarning",
    "Program",
    "QuantizedLayer",
    "RunOptions",
    "Session",
    "SessionOptions",
    "TensorInfo",
    "UnsupportedError",
    "__version__",
    "compile",
    "devices",
    "get_available_providers",
    "get_device",
    "load",
    "set_default_logger_severity",
    "to_device",
]
