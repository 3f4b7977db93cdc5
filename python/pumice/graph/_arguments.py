"""Checks what callers pass beside tensors, so that a mistake fails on its own line."""

import numbers
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from pumice._errors import ArgumentError
from pumice._ir import text
from pumice._ir.axes import wrap_axes, wrap_axis
from pumice._ir.sizes import Shape, Size, Symbolic

type Axes = int | Sequence[int] | None


def expect[T](given: T, kind: type, what: str) -> T:
    if not isinstance(given, kind):
        raise ArgumentError(f"expected {what}, found {given!r:.80}")
    return given


def as_name(name: str) -> str:
    if expect(name, str, "a string as a name").encode(errors="replace").decode() != name:
        raise ArgumentError(f"the name {name!r:.80} is not valid Unicode")
    return name


def as_int(number: int, what: str) -> int:
    return int(expect(number, numbers.Integral, f"one integer as {what}"))


def as_float(number: float, what: str) -> float:
    return float(expect(number, numbers.Real, f"a number as {what}"))


def as_size(size: Size) -> Size:
    if isinstance(size, Symbolic):
        return size
    return int(expect(size, numbers.Integral, "a size from Graph.dim or an int"))


def as_shape(shape: Sequence[Size]) -> Shape:
    return tuple(map(as_size, expect(shape, Iterable, "a sequence of sizes")))


def as_axis(axis: int, rank: int) -> int:
    return wrap_axis(as_int(axis, "an axis"), rank)


def as_axes(axes: Axes, rank: int) -> list[int]:
    listed = range(rank) if axes is None else axes if isinstance(axes, Iterable) else [axes]
    return wrap_axes([as_int(axis, "an axis") for axis in listed], rank)


def as_pairs[A, B](pairs: Sequence[tuple[A, B]], what: str) -> Sequence[tuple[A, B]]:
    if not isinstance(pairs, Sequence) or not all(
        isinstance(pair, Sequence) and len(pair) == 2 for pair in pairs
    ):
        raise ArgumentError(f"expected a list of {what}, found {pairs!r:.80}")
    return pairs


def as_array(elements: ArrayLike, dtype: text.DType | None = None) -> text.Array:
    try:
        array = np.asarray(elements, dtype)
    except (OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"cannot make an array of {elements!r:.80}: {error}") from error
    if array.dtype.kind in "OSU":
        raise ArgumentError(f"expected an array of numbers, found {elements!r:.80}")
    return array


def element_type(dtype: DTypeLike) -> text.DType:
    try:
        found = np.dtype(dtype)
        if found in text.ELEMENT_TYPES:
            return found
    except (TypeError, ValueError):
        pass
    raise ArgumentError(f"{dtype!r} is not one of {', '.join(map(str, text.ELEMENT_TYPES))}")
