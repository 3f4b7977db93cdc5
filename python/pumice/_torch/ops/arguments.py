"""Reads arguments by PyTorch's rules."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, views
from pumice._ir.axes import wrap_axes
from pumice._ir.sizes import Shape, Size
from pumice._ir.text import DType
from pumice._ir.values import Constant, Value
from pumice._torch.tensors import NUMPY_TYPES, TORCH_TYPES

type Operand = Value | Size | float


def as_tensor(x: Operand, dtype: DType) -> Value:
    if isinstance(x, Value):
        return ew.cast(x, dtype)
    if isinstance(x, complex):
        raise UnsupportedError("complex numbers are not supported here")
    return indexing.size(x, dtype) if isinstance(x, sizes.Symbolic) else Constant(x, dtype)


def filled(shape: Shape | Sequence[Size], number: Operand, dtype: DType) -> Value:
    return views.broadcast(as_tensor(number, dtype), tuple(shape))


def common_type(a: Operand, b: Operand) -> DType:
    """Numbers and tensors with no axes count only if they are of a higher kind."""

    def stand_in(x: Operand) -> Any:
        if isinstance(x, Value):
            return torch.empty([1] * min(x.rank, 1), dtype=TORCH_TYPES[x.dtype], device="meta")
        return 1 if isinstance(x, sizes.Symbolic) else x

    return NUMPY_TYPES[torch.result_type(stand_in(a), stand_in(b))]


def working_type(dtype: DType, *operands: Operand) -> DType:
    """PyTorch computes 16-bit floats in f32, which shows if a number is out of their range."""
    if dtype != np.float16:
        return dtype
    limits = np.finfo(dtype)
    numbers = (abs(x) for x in operands if isinstance(x, int | float) and np.isfinite(x) and x)
    fits = all(float(limits.tiny) <= number <= float(limits.max) for number in numbers)
    return dtype if fits else np.dtype(np.float32)


def promoting(function: Callable[..., Value]) -> Callable[..., Value]:
    """Gives all operands the type of the result first."""

    def convert(*operands: Operand, dtype: DType) -> Value:
        working = working_type(dtype, *operands)
        return function(*(as_tensor(x, working) for x in operands))

    return convert


def with_an_axis[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """PyTorch takes a tensor with no axes for a vector where an operator wants an axis.

    The results may keep that axis: the translator drops it.
    """

    @functools.wraps(function)
    def convert(*arguments: P.args, **keywords: P.kwargs) -> R:
        vectors: Any = [
            views.reshape(x, [1]) if isinstance(x, Value) and not x.rank else x for x in arguments
        ]
        return function(*vectors, **keywords)

    return convert


def read_axes(x: Value, axes: int | Sequence[int] | None) -> list[int]:
    """None, or no axes, stand for all of them."""
    given = [axes] if isinstance(axes, int) else axes
    return wrap_axes(given, x.rank) if given and x.rank else list(range(x.rank))


def static(size: Size, what: str) -> int:
    if not isinstance(size, int):
        raise UnsupportedError(f"{what} must be fixed, but is {size}")
    return size


def per_axis(given: Size | Sequence[Size], count: int) -> list[int]:
    """A setting of a sliding window, where one number may stand for all axes."""
    items = [static(n, "a window") for n in (given if isinstance(given, Sequence) else [given])]
    return items * count if len(items) == 1 else items


def with_batch(x: Value, spatial: int, layer: Callable[[Value], Value]) -> Value:
    """Applies a layer for `[N, C, ...]` to `x`, which may lack the axis N."""
    if x.rank == spatial + 2:
        return layer(x)
    return views.split_axis(layer(views.add_axis(x, 0)), 0, [])
