"""Converters of ATen's operators. Importing this package registers them."""

from pumice._torch.ops import (  # noqa: F401
    activations,
    arithmetic,
    attention,
    complex,
    creation,
    indexing,
    matrices,
    normalization,
    numbers,
    ordering,
    pools,
    products,
    reductions,
    resampling,
    scatters,
    shapes,
    special,
    vision,
)
