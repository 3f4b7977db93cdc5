"""Pumice compiles trained models into one file that runs on any Vulkan GPU."""

from pumice._errors import (
    ArgumentError,
    CompileError,
    Error,
    FileError,
    ModelError,
    UnsupportedError,
)

__all__ = ["ArgumentError", "CompileError", "Error", "FileError", "ModelError", "UnsupportedError"]
