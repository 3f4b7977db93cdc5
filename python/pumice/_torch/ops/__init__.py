"""Converters of ATen's operators. Importing this package registers them."""

from pumice._torch.ops import (  # noqa: F401
    activations,
    arithmetic,
    attention,
    complex,
    control,
    creation,
    indexing,
    matrices,
    normalization,
    numbers,
    ordering,
    pools,
    products,
    recurrent,
    reductions,
    resampling,
    scatters,
    shapes,
    special,
    vision,
)
