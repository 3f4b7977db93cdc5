"""Tensors and their operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pumice._errors import ArgumentError, ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, sizes, text, values, views
from pumice._ir.sizes import Shape, Size, describe
from pumice._ir.values import Value
from pumice.graph._arguments import as_array, as_axes, as_int, as_name, as_shape, element_type

type Operand = Tensor | float | Size
type Subscript = Size | slice | EllipsisType | None
type _Operator = Callable[[Tensor, Operand], Tensor]


def _binary(function: Callable[[Value, Value], Value], *, swap: bool = False) -> _Operator:
    def apply(self: Tensor, other: Operand) -> Tensor:
        a, b = unify(self, other)
        return Tensor(function(b, a) if swap else function(a, b))

    return apply


def _divide(a: Value, b: Value) -> Value:
    if not text.is_float(a.dtype):
        raise ModelError(f"/ takes floats, found {a.dtype}; convert with astype")
    return ew.divide(a, b)


class Tensor:
    """A value that the model computes. Operators follow NumPy, but never change element types."""

    # NumPy then leaves `array + tensor` to us.
    __array_ufunc__ = None

    def __init__(self, value: Value) -> None:
        self._value = value

    @property
    def shape(self) -> Shape:
        return self._value.shape

    @property
    def dtype(self) -> text.DType:
        return self._value.dtype

    @property
    def ndim(self) -> int:
        return self._value.rank

    def astype(self, dtype: DTypeLike) -> Tensor:
        return Tensor(ew.cast(self._value, element_type(dtype)))

    def reshape(self, *shape: Size | Sequence[Size]) -> Tensor:
        """One size may be -1, for whatever is left."""
        return Tensor(views.reshape_inferring(self._value, as_shape(_flatten(shape))))

    def transpose(self, *axes: int | Sequence[int]) -> Tensor:
        """With no axes, reverses them."""
        order = as_axes(_flatten(axes) or range(self.ndim)[::-1], self.ndim)
        return Tensor(views.transpose(self._value, order))

    def named(self, name: str) -> Tensor:
        """Names the ops that lead here and have no name yet, for errors and profiles."""
        values.locate([self._value], as_name(name))
        return self

    def numpy(self) -> text.Array:
        """The elements of a weight or a constant."""
        if not isinstance(self._value, values.Known):
            raise ArgumentError("the tensor's elements are not known until the model runs")
        return self._value.array

    def __getitem__(self, key: Subscript | tuple[Subscript, ...]) -> Tensor:
        x, axis = self._value, 0
        for item in _expand(key if isinstance(key, tuple) else (key,), self.ndim):
            if item is None:
                x = views.add_axis(x, axis)
            elif isinstance(item, slice):
                x = _slice(x, axis, item)
            else:
                x, axis = _pick(x, axis, item), axis - 1
            axis += 1
        return Tensor(x)

    def __matmul__(self, other: Tensor) -> Tensor:
        return Tensor(layers.multiply_matrices(*unify(self, other)))

    def __neg__(self) -> Tensor:
        return Tensor(ew.negate(self._value))

    def __abs__(self) -> Tensor:
        return Tensor(ew.absolute(self._value))

    def __invert__(self) -> Tensor:
        if text.is_float(self.dtype):
            raise ModelError(f"~ takes booleans or integers, found {self.dtype}")
        return self ^ (True if self.dtype == text.BOOL else int(~self.dtype.type(0)))

    __add__ = __radd__ = _binary(ew.add)
    __mul__ = __rmul__ = _binary(ew.multiply)
    __sub__, __rsub__ = _binary(ew.subtract), _binary(ew.subtract, swap=True)
    __truediv__, __rtruediv__ = _binary(_divide), _binary(_divide, swap=True)
    __pow__, __rpow__ = _binary(ew.power), _binary(ew.power, swap=True)
    __and__ = __rand__ = _binary(ew.bitwise_and)
    __or__ = __ror__ = _binary(ew.bitwise_or)
    __xor__ = __rxor__ = _binary(ew.bitwise_xor)
    __lt__, __gt__ = _binary(ew.less), _binary(ew.greater)
    __le__, __ge__ = _binary(ew.less_equal), _binary(ew.greater_equal)
    __eq__, __ne__ = _binary(ew.equal), _binary(ew.not_equal)  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise ArgumentError("a tensor's elements are not known until the model runs; use where")

    def __iter__(self) -> NoReturn:
        raise ArgumentError("a tensor is not a sequence; index it")

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}, {describe(self.shape)})"


def constant(elements: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """Python's floats become float32, and its integers int32."""
    array = as_array(elements, None if dtype is None else element_type(dtype))
    if dtype is None and not isinstance(elements, np.ndarray | np.generic):
        array = as_array(elements, {"f": text.F32, "i": text.I32}.get(array.dtype.kind))
    return Tensor(values.known("constant", array))


def unwrap(tensor: Tensor) -> Value:
    if not isinstance(tensor, Tensor):
        raise ArgumentError(
            f"expected a Tensor, found {type(tensor).__name__}; "
            "arrays come in through Graph.weight or constant"
        )
    return tensor._value


def unify(*operands: Operand) -> list[Value]:
    """Numbers and sizes take the element type of the tensors among them, or else float32."""
    dtypes = list(dict.fromkeys(x.dtype for x in operands if isinstance(x, Tensor))) or [text.F32]
    if len(dtypes) > 1:
        found = " and ".join(map(str, dtypes))
        raise ModelError(f"expected one element type, found {found}; convert with astype")
    return [_as_value(x, dtypes[0]) for x in operands]


def _as_value(x: Operand, dtype: text.DType) -> Value:
    if isinstance(x, sizes.Symbolic):
        return ew.cast(indexing.size(x), dtype)
    if not isinstance(x, int | float | np.generic):
        return unwrap(x)
    value = values.Constant(x, dtype)
    if not text.is_float(dtype) and value.array.item() != x:
        raise ModelError(f"{x} is not a number of type {dtype}")
    return value


def _flatten[T](items: Sequence[T | Sequence[T]]) -> list[T]:
    """NumPy's methods take both `f(1, 2)` and `f((1, 2))`."""
    return [x for item in items for x in (item if isinstance(item, Sequence) else [item])]


def _expand(key: tuple[Subscript, ...], rank: int) -> list[Size | slice | None]:
    """Spells out the ellipsis."""
    spare = rank - sum(item is not None and item is not ... for item in key)
    if spare < 0 or sum(item is ... for item in key) > 1:
        raise ModelError(f"too many indices for {rank} axes")
    items: list[Size | slice | None] = []
    for item in key:
        items += [slice(None)] * spare if isinstance(item, EllipsisType) else [item]
    return items


def _from_start(index: Size, size: Size) -> Size:
    if isinstance(index, np.integer):
        index = int(index)
    if isinstance(index, bool) or not isinstance(index, int | sizes.Symbolic):
        raise ArgumentError(f"cannot index with a {type(index).__name__}; use take or gather")
    return index + size if sizes.is_less(index, 0) else index


def _pick(x: Value, axis: int, index: Size) -> Value:
    start = _from_start(index, x.shape[axis])
    if sizes.bounds(start)[0] < 0 or sizes.bounds(x.shape[axis] - start)[0] < 1:
        raise ModelError(f"index {index} can be outside an axis of {x.shape[axis]}")
    return views.split_axis(indexing.window(x, axis, start, 1, 1), axis, [])


def _slice(x: Value, axis: int, part: slice) -> Value:
    size, step = x.shape[axis], 1 if part.step is None else as_int(part.step, "a step")
    if step < 1:
        raise ArgumentError(f"expected a positive step, found {step}")
    start, stop = (
        end if index is None else sizes.minimum(sizes.maximum(_from_start(index, size), 0), size)
        for index, end in [(part.start, 0), (part.stop, size)]
    )
    count = (sizes.maximum(stop - start, 0) + step - 1) // step
    return indexing.window(x, axis, start, step, count)
