"""Checks the options of `compile`, which Python callers may spell in several ways."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from pumice._errors import ArgumentError
from pumice._ir.sizes import Dim
from pumice._ir.text import Array
from pumice._support.dlpack import CONVERSION_ERRORS, PYTHON_TYPES, as_array

type StrPath = str | PathLike[str]
type Bounds = int | tuple[int, int] | tuple[int, int, int] | range | str | Dim
"""A size; (min, max) or (min, max, step), both ends included; a range; or as `--dim` spells it."""


def as_path(path: StrPath) -> Path:
    if not isinstance(path, str | PathLike) or "\0" in str(path):
        raise ArgumentError(f"expected a path, not {path!r:.80}")
    return Path(path)


def as_strings(option: str, given: StrPath | Iterable[StrPath] | None) -> list[str]:
    """The values as a list of strings. A lone value stands for a list of one."""
    if given is None:
        return []
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(item, str | PathLike) for item in items):
        raise ArgumentError(f"{option}: expected a string or a list of them, not {given!r:.80}")
    return [str(item) for item in items]


def read_values(values: Mapping[str, Any] | None) -> dict[str, Array]:
    """Python's numbers stay objects, as only the model knows their type."""
    arrays = {}
    for name, value in _items("values", values):
        try:
            array = as_array(value)
        except CONVERSION_ERRORS as error:
            raise ArgumentError(f"values: {name!r}: {error}") from error
        is_untyped = type(value) in PYTHON_TYPES and array.dtype.kind in "biuf"
        arrays[name] = array.astype(object if is_untyped else array.dtype)
    return arrays


def spell_shapes(shapes: Mapping[str, Sequence[int] | str] | None) -> list[str]:
    """The shapes as `--shape` takes them."""
    return [
        f"{name}={shape if isinstance(shape, str) else 'x'.join(_numbers(name, shape))}"
        for name, shape in _items("shapes", shapes)
    ]


def spell_dims(dims: Mapping[str, Bounds | None] | None) -> list[str]:
    """The bounds as `--dim` takes them. Dimensions without bounds are left out."""
    items = _items("dims", dims)
    return [f"{name}={_spell_bounds(name, bounds)}" for name, bounds in items if bounds is not None]


def _spell_bounds(name: str, bounds: Bounds) -> str:
    if isinstance(bounds, Dim):
        bounds = (bounds.min, bounds.max, bounds.step)
    elif isinstance(bounds, range) and bounds:
        bounds = (bounds[0], bounds[-1], bounds.step)
    if not isinstance(bounds, Sequence) or isinstance(bounds, str):
        return str(bounds)
    if len(bounds) not in (2, 3):
        raise ArgumentError(f"{name!r}: expected (min, max) or (min, max, step), not {bounds!r}")
    low, *rest = _numbers(name, bounds)
    return f"{low}..{':'.join(rest)}"


def _numbers(name: str, sizes: Sequence[int]) -> list[str]:
    try:
        return [str(operator.index(size)) for size in sizes]
    except TypeError:
        raise ArgumentError(f"{name!r}: expected whole numbers, not {sizes!r:.80}") from None


def _items[T](option: str, given: Mapping[str, T] | None) -> Iterable[tuple[str, T]]:
    if given is not None and not isinstance(given, Mapping):
        raise ArgumentError(f"{option}: expected a dict by name, not {given!r:.80}")
    return (given or {}).items()
