"""Elementwise functions, reductions and indexing, named as in NumPy."""

from collections.abc import Callable, Sequence
from functools import partial

from numpy.typing import DTypeLike

from pumice._errors import ArgumentError, ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, ordering, sizes, text, views
from pumice._ir.sizes import Size
from pumice._ir.values import Value
from pumice.graph._arguments import (
    Axes,
    as_axes,
    as_axis,
    as_int,
    as_pairs,
    as_shape,
    as_size,
    element_type,
    expect,
)
from pumice.graph._tensor import Operand, Tensor, unify, unwrap


def _unary(function: Callable[[Value], Value]) -> Callable[[Tensor], Tensor]:
    return lambda x: Tensor(function(unwrap(x)))


exp = _unary(ew.exp)
log = _unary(ew.log)
sqrt = _unary(ew.sqrt)
rsqrt = _unary(ew.rsqrt)
sin = _unary(ew.sin)
cos = _unary(ew.cos)
tanh = _unary(ew.tanh)
erf = _unary(ew.erf)
floor = _unary(ew.floor)
ceil = _unary(ew.ceil)
rint = _unary(ew.round_even)
relu = _unary(partial(ew.activation, "relu"))
sigmoid = _unary(partial(ew.activation, "sigmoid"))
silu = _unary(partial(ew.activation, "silu"))
gelu = _unary(partial(ew.activation, "gelu"))
gelu_tanh = _unary(partial(ew.activation, "gelu_tanh"))


def maximum(a: Operand, b: Operand) -> Tensor:
    return Tensor(ew.maximum(*unify(a, b)))


def minimum(a: Operand, b: Operand) -> Tensor:
    return Tensor(ew.minimum(*unify(a, b)))


def where(condition: Tensor, chosen: Operand, otherwise: Operand) -> Tensor:
    if unwrap(condition).dtype != text.BOOL:
        raise ModelError(f"expected a condition of type bool, found {condition.dtype}")
    return Tensor(ew.select(unwrap(condition), *unify(chosen, otherwise)))


def polyval(coefficients: Tensor, x: Tensor) -> Tensor:
    """Highest power first."""
    return Tensor(layers.polyval(*unify(x, coefficients)))


def sum(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("sum", x, axis, keepdims)


def mean(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("mean", x, axis, keepdims)


def max(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("max", x, axis, keepdims)


def min(x: Tensor, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("min", x, axis, keepdims)


def argmax(x: Tensor, axis: int = -1, *, keepdims: bool = False) -> Tensor:
    """int64. The first of equals wins."""
    return Tensor(ordering.argmax(unwrap(x), as_axis(axis, x.ndim), keep_axis=keepdims))


def arange(count: Size, dtype: DTypeLike = "int32") -> Tensor:
    return Tensor(indexing.positions(as_size(count), dtype=element_type(dtype)))


def broadcast_to(x: Tensor, shape: Sequence[Size]) -> Tensor:
    return Tensor(views.broadcast(unwrap(x), as_shape(shape)))


def concat(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    if not expect(parts, Sequence, "a list of tensors"):
        raise ArgumentError("expected at least one tensor to join")
    return Tensor(views.concat(unify(*parts), as_axis(axis, unwrap(parts[0]).rank)))


def pad(x: Tensor, widths: Sequence[tuple[int, int]]) -> Tensor:
    """Adds zeros before and after each axis."""
    pairs = as_pairs(widths, "(before, after)")
    low, high = ([as_int(pair[side], "a width") for pair in pairs] for side in (0, 1))
    if len(pairs) != unwrap(x).rank or any(width < 0 for width in low + high):
        raise ModelError(f"cannot pad {sizes.describe(x.shape)} by {widths}")
    return Tensor(views.pad(unwrap(x), low, high))


def take(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    """The axes of `indices` stand in place of `axis`: `take(table, tokens)` is an embedding."""
    return Tensor(indexing.take(unwrap(x), unwrap(indices), as_axis(axis, x.ndim)))


def put(x: Tensor, indices: Tensor, updates: Tensor, axis: int = 0) -> Tensor:
    """`x` with the slices at a vector of `indices` replaced. A state is changed in place."""
    axis = as_axis(axis, unwrap(x).rank)
    return scatter(x, Tensor(views.along(unwrap(indices), axis, x.ndim)), updates, axis)


def gather(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """NumPy's take_along_axis."""
    return Tensor(indexing.gather(unwrap(x), unwrap(indices), as_axis(axis, x.ndim)))


def scatter(x: Tensor, indices: Tensor, updates: Tensor, axis: int) -> Tensor:
    """`x` after NumPy's put_along_axis. A state is changed in place."""
    data, new = unify(x, updates)
    return Tensor(indexing.scatter(data, unwrap(indices), new, as_axis(axis, unwrap(x).rank)))


def _reduce(kind: str, x: Tensor, axes: Axes, keepdims: bool) -> Tensor:
    return Tensor(layers.reduce(kind, unwrap(x), as_axes(axes, x.ndim), keep_axes=keepdims))
