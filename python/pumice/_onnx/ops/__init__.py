"""Converters, by family. Importing a family registers it."""

from pumice._onnx.ops import (
    activations,
    arithmetic,
    constants,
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
    "indexing",
    "normalization",
    "products",
    "reductions",
    "reshaping",
    "windows",
]
