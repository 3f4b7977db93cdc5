"""Reads the header of a GGUF file, and of the other parts of a split one."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGUFValueType

import _pumice
from pumice import graph as g
from pumice._errors import FileError, ModelError, UnsupportedError
from pumice._ir.text import Array
from pumice._language.checkpoint import FLOATS, Stored

_PART = re.compile(r"(.*)-\d{5}-of-(\d{5})\.gguf")
_LENGTH = struct.Struct("<Q")
# Real files have dozens of keys and thousands of tensors. The reader would take minutes over
# the millions that a corrupt count can ask for.
_MAX_ENTRIES = 1 << 16
_MAX_STRINGS = 1 << 22


def list_parts(name: str) -> list[str]:
    """The names of all the parts of a split file, given any of them."""
    if match := _PART.fullmatch(name):
        return [f"{match[1]}-{i + 1:05}-of-{match[2]}.gguf" for i in range(int(match[2]) or 1)]
    return [name]


class GgufFile:
    def __init__(self, path: Path) -> None:
        self.paths = [path.with_name(name) for name in list_parts(path.name)]
        readers = [_open(part) for part in self.paths]
        self._fields = readers[0].fields
        if (count := self.get("split.count") or 1) != len(readers):
            raise FileError(
                f"{path} is part of a model in {count} files, whose names must end in "
                "-00001-of-NNNNN.gguf and so on"
            )
        self._listed = [(p, x) for p, r in zip(self.paths, readers, strict=True) for x in r.tensors]

    def get(self, key: str, default: Any = None) -> Any:
        """An array of numbers is NumPy's, and one of strings is a list."""
        if (field := self._fields.get(key)) is None:
            return default
        try:
            if field.types[0] != GGUFValueType.ARRAY:
                return field.contents()
            if field.types[1] != GGUFValueType.STRING:
                return field.parts[-1]
            data = field.parts[-1].tobytes()
            return [data[a:b].decode(errors="replace") for a, b in _find_strings(data)]
        except UnicodeDecodeError as error:
            raise ModelError(f"{self.paths[0]}: the value of {key!r} is not UTF-8") from error

    def list_tensors(self) -> dict[str, Stored]:
        tensors = {}
        for path, tensor in self._listed:
            encoding = tensor.tensor_type.name
            if encoding not in FLOATS and encoding not in g.ENCODINGS:
                raise UnsupportedError(
                    f"{path}: tensor {tensor.name!r} has the type {encoding}, which is not "
                    f"supported; the types are {', '.join([*FLOATS, *g.ENCODINGS])}"
                )
            if tensor.name in tensors:
                raise ModelError(f"{path}: an earlier part has the tensor {tensor.name!r} too")
            shape = tuple(reversed(tensor.shape.tolist()))
            tensors[tensor.name] = Stored(encoding, shape, ((path, tensor.data_offset),))
        return tensors


def _open(path: Path) -> "_Reader":
    data = _pumice.map_file(path)
    if data[:4].tobytes() != b"GGUF":
        raise ModelError(f"{path} is not a GGUF file{_pumice.explain_foreign_file(data)}")
    try:
        return _Reader(path)
    except (EOFError, struct.error) as error:
        raise ModelError(f"{path} is truncated: it ends after {len(data):,} bytes") from error
    except UnsupportedError as error:
        raise UnsupportedError(f"{path}: {error}") from None
    except (ValueError, LookupError, OverflowError) as error:
        raise ModelError(f"{path} is not a valid GGUF file: {error}") from error


class _Reader(gguf.GGUFReader):
    """Takes each array whole, and checks counts against the file.

    The package makes several NumPy arrays for each token, which takes seconds for a vocabulary.
    """

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Array:
        if int(offset) + np.dtype(dtype).itemsize * int(count) > len(self.data):
            raise EOFError
        return super()._get(offset, dtype, count, override_order)

    def _get_field_parts(
        self, orig_offs: int, raw_type: int
    ) -> tuple[int, list[Array], list[int], list[GGUFValueType]]:
        if raw_type != GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        item, count = struct.unpack_from("<IQ", self.data, orig_offs)
        start = end = orig_offs + 12
        if item == GGUFValueType.STRING:
            _check_count(count, _MAX_STRINGS, "strings in an array")
            view = memoryview(self.data)
            for _ in range(count):
                end += _LENGTH.size + _LENGTH.unpack_from(view, end)[0]
            items = self._get(start, np.uint8, end - start)
        elif item == GGUFValueType.ARRAY:
            raise UnsupportedError("arrays of arrays are not supported")
        else:
            items = self._get(start, self.gguf_scalar_to_np[GGUFValueType(item)], count)
        return 12 + items.nbytes, [items], [0], [GGUFValueType.ARRAY, GGUFValueType(item)]

    def _build_fields(self, offs: int, count: int) -> int:
        if self.endianess != gguf.GGUFEndian.LITTLE:
            raise UnsupportedError("big-endian GGUF files are not supported")
        return super()._build_fields(offs, _check_count(count, _MAX_ENTRIES, "keys"))

    def _build_tensor_info(self, offs: int, count: int) -> tuple[int, list[gguf.ReaderField]]:
        end, fields = super()._build_tensor_info(offs, _check_count(count, _MAX_ENTRIES, "tensors"))
        for field in fields:
            if (number := int(field.parts[4][0])) not in gguf.GGML_QUANT_SIZES:
                raise UnsupportedError(f"tensor {field.name!r} has the unknown type {number}")
        return end, fields


def _check_count(count: int, limit: int, what: str) -> int:
    if count > limit:
        raise ValueError(f"it claims {count:,} {what}; the limit is {limit:,}")
    return count


def _find_strings(data: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while end < len(data):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(data, end)[0]
        yield start, end
