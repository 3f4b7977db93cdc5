"""Reads ONNX files. Large tensors are mapped, not copied, so a model is never in memory twice."""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy as shallow_copy
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

import _pumice
from pumice._errors import FileError, ModelError, reading
from pumice._support.files import scratch_folder

_LARGE = 1 << 16
# Messages that are nested deeper than this are left to protobuf, which has its own limit.
_MAX_DEPTH = 16
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


def read_model(path: Path) -> tuple[onnx.ModelProto, "ExternalData"]:
    """Large tensors come back as external data with no location: they lie in the file itself."""
    with reading(path):
        # A pipe cannot be mapped.
        data = _pumice.map_file(path).data if path.is_file() else memoryview(path.read_bytes())
    external = ExternalData(path.absolute().parent, path.absolute())
    external.files[""] = data
    return parse_model(data, str(path), whole=False), external


def parse_model(data: memoryview, name: str, *, whole: bool) -> onnx.ModelProto:
    """Unless it is to be `whole`, the model only points to its large tensors in `data`."""
    model = onnx.ModelProto()
    try:
        _merge(model, data, slice(0, len(data)), _MAX_DEPTH if whole else 0)
    except DecodeError as error:
        why = _explain(data) or ", or is damaged or cut short"
        raise ModelError(f"{name} is not an ONNX model{why}") from error
    if not model.HasField("graph"):
        raise ModelError(f"{name} is not an ONNX model{_explain(data) or ': it holds no graph'}")
    return model


def _explain(data: memoryview) -> str:
    return _pumice.explain_foreign_file(np.frombuffer(data, np.uint8))


class ExternalData:
    """The regular files within a model's folder."""

    def __init__(self, folder: Path, model: Path | None = None) -> None:
        self._folder = folder
        # In a download cache, the model and its data are both links into another folder.
        self._roots = [folder.resolve(), *([model.resolve().parent] if model else [])]
        self.files: dict[str, memoryview] = {}
        """Those that are open, by location."""

    def read(self, location: str, offset: int, length: int) -> memoryview:
        data = self._open(location)
        # A Git LFS pointer file may be longer than a small tensor, and must not be read as one.
        if "LFS" in (kind := _explain(data[:64])):
            raise FileError(kind.removeprefix("; "))
        if not 0 <= offset <= len(data) - length:
            raise FileError(f"they start at {offset}, and the file has {len(data)} bytes")
        return data[offset : offset + length]

    def snapshot(self, model: onnx.ModelProto) -> "ExternalData":
        """A private copy of all that the model names. A mapping would follow its file's changes."""
        sources = {}
        for location in set(_find_locations(model)):
            # A file that cannot be read is an error only once a tensor in it is needed.
            with suppress(FileError, OSError, RuntimeError, TypeError, ValueError):
                sources[location] = self._open(location)
        copy = shallow_copy(self)
        copy.files = {}
        if sources:
            with scratch_folder() as folder:
                for index, (location, data) in enumerate(sources.items()):
                    (folder / str(index)).write_bytes(data)
                    copy.files[location] = _pumice.map_file(folder / str(index)).data
        return copy

    def _open(self, location: str) -> memoryview:
        if location not in self.files:
            path = (self._folder / location).resolve()
            if not any(map(path.is_relative_to, self._roots)):
                raise FileError("it is outside the model's folder")
            if not path.is_file():
                raise FileError("no such regular file")
            self.files[location] = _pumice.map_file(path).data
        return self.files[location]


def _find_locations(model: onnx.ModelProto) -> Iterator[str]:
    pending: list[Message] = [model]
    while pending:
        message = pending.pop()
        if not isinstance(message, onnx.TensorProto):
            for field, value in message.ListFields():
                if field.message_type:
                    pending += [value] if isinstance(value, Message) else value
        elif message.data_location == onnx.TensorProto.EXTERNAL:
            yield {x.key: x.value for x in message.external_data}.get("location", "")


def _merge(message: Message, data: memoryview, span: slice, depth: int = 0) -> None:
    """Parses `data[span]` into `message`, hiding large tensors from protobuf, which copies them."""
    parsed, raw_data = span.start, None
    is_worth_a_look = span.stop - span.start >= _LARGE and depth < _MAX_DEPTH
    for number, start, payload in _large_fields(data, span) if is_worth_a_look else ():
        field = message.DESCRIPTOR.fields_by_number.get(number)
        if field and (field.message_type or field.full_name == "onnx.TensorProto.raw_data"):
            message.MergeFromString(data[parsed:start])
            parsed = payload.stop
            if field.message_type:
                child = getattr(message, field.name)
                child = child if isinstance(child, Message) else child.add()
                _merge(child, data, payload, depth + 1)
            else:
                raw_data = payload
    message.MergeFromString(data[parsed : span.stop])
    if raw_data and message.data_location != onnx.TensorProto.EXTERNAL:
        _point_to(message, raw_data)


def _point_to(tensor: onnx.TensorProto, span: slice) -> None:
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="offset", value=str(span.start))
    tensor.external_data.add(key="length", value=str(span.stop - span.start))


def _large_fields(data: memoryview, span: slice) -> Iterator[tuple[int, int, slice]]:
    """The field number, start and payload of each large field in `data[span]`."""
    position = span.start
    while position < span.stop:
        start = position
        key, position = _read_varint(data, position)
        number, kind = divmod(key, 8)
        if kind == _VARINT:
            position, length = _read_varint(data, position)[1], 0
        elif kind == _DELIMITED:
            length, position = _read_varint(data, position)
        elif kind in (_FIXED64, _FIXED32):
            length = 8 if kind == _FIXED64 else 4
        else:
            raise DecodeError
        position += length
        if position > span.stop or number == 0:
            raise DecodeError
        if length >= _LARGE:
            yield number, start, slice(position - length, position)


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    """The value of the varint at `position`, and where it ends."""
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise DecodeError
