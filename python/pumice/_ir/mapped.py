"""Weights that stay in a file of their own, which the runtime maps when the module loads."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from pumice._errors import ArgumentError, FileError, ModelError, reading
from pumice._ir import text
from pumice._ir.values import Operation, with_nested
from pumice._support.options import StrPath, as_path


@dataclass(frozen=True, init=False)
class Mapped:
    """A row-major array in a file, from the byte `offset` on. Only the device's upload reads it."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: text.DType

    def __init__(self, path: StrPath, offset: int, shape: Iterable[int], dtype: DTypeLike) -> None:
        try:
            numbers, element = [offset, *shape], np.dtype(dtype)
        except TypeError as error:
            raise ArgumentError(f"expected a shape and an element type: {error}") from error
        if not all(isinstance(n, Integral) and n >= 0 for n in numbers):
            raise ArgumentError(f"expected an offset and sizes of 0 or more, found {numbers}")
        start, *sizes = map(int, numbers)
        self.__dict__.update(
            path=as_path(path).absolute(), offset=start, shape=tuple(sizes), dtype=element
        )

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class MappedWeight(Operation):
    """No `Known`, since nothing may look at its elements."""

    def __init__(self, name: str, array: Mapped) -> None:
        with reading(array.path):
            size = array.path.stat().st_size
        if (end := array.offset + array.nbytes) > size:
            raise FileError(
                f"weight {name!r} ends at byte {end} of {array.path}, which has only {size}"
            )
        attributes: text.Attributes = {
            "name": text.Keyword(text.quote(name)),
            "file": array.path.name,
            "offset": array.offset,
        }
        super().__init__("pumice.weight", [], array.shape, array.dtype, attributes)
        self.path = array.path


def find_files(operations: Iterable[Operation]) -> list[Path]:
    """The files of the mapped weights. A module knows them only by their names."""
    files: dict[str, Path] = {}
    for op in with_nested(operations):
        if isinstance(op, MappedWeight) and files.setdefault(op.path.name, op.path) != op.path:
            raise ModelError(
                f"weights lie in two files of one name: {files[op.path.name]}, {op.path}"
            )
    return list(files.values())
