"""Converters, by family. Importing a family registers it."""

from pumice._onnx.ops import (
    activations,
    arithmetic,
    attention,
    constants,
    control,
    indexing,
    microsoft,
    microsoft_attention,
    normalization,
    products,
    reductions,
    reshaping,
    windows,
)

__all__ = [
    "activations",
    "arithmetic",
    "attention",
    "constants",
    "control",
    "indexing",
    "microsoft",
    "microsoft_attention",
    "normalization",
    "products",
    "reductions",
    "reshaping",
    "windows",
]
