"""Converters, by family. Importing a family registers it."""

from pumice._onnx.ops import (
    activations,
    arithmetic,
    constants,
    control,
    indexing,
    normalization,
    products,
    reductions,
    reshaping,
    windows,
)

__all__ = [
    "activations",
    "arithmetic",
    "constants",
    "control",
    "indexing",
    "normalization",
    "products",
    "reductions",
    "reshaping",
    "windows",
]
