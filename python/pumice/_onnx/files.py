"""Reads ONNX files. Large tensors are mapped, not copied, so a model is never in memory twice."""

import mmap
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError, Message

from pumice._errors import FileError, ModelError

_LARGE = 1 << 16
# Below this many levels of messages, protobuf takes over and applies its own limit.
_MAX_DEPTH = 16
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


def read_model(path: Path) -> onnx.ModelProto:
    """Large tensors come back as external data with no location: they lie in the file itself."""
    model = onnx.ModelProto()
    try:
        data = _map(path)
        if path.is_file():
            _merge(model, data, slice(0, len(data)))
        else:
            # A pipe cannot be read again.
            model.MergeFromString(data)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except DecodeError as error:
        raise ModelError(f"{path} is not an ONNX model, or is damaged or cut short") from error
    if not model.HasField("graph"):
        raise ModelError(f"{path} is not an ONNX model: it holds no graph")
    return model


class ExternalData:
    """The regular files within a model's folder."""

    def __init__(self, folder: Path, model: Path | None = None) -> None:
        self._folder = folder
        self._model = model
        # In a download cache, the model and its data are both links into another folder.
        self._roots = [folder.resolve(), *([model.resolve().parent] if model else [])]
        self._files: dict[Path, memoryview] = {}

    def read(self, location: str, offset: int, length: int) -> memoryview:
        path = (self._model if self._model and not location else self._folder / location).resolve()
        if not any(map(path.is_relative_to, self._roots)):
            raise FileError("it is outside the model's folder")
        if path not in self._files:
            if not path.is_file():
                raise FileError("no such regular file")
            self._files[path] = _map(path)
        data = self._files[path]
        if not 0 <= offset <= len(data) - length:
            raise FileError(f"they start at {offset}, and the file has {len(data)} bytes")
        return data[offset : offset + length]


def _map(path: Path) -> memoryview:
    with path.open("rb") as file:
        # Each mapping keeps a descriptor, and a pipe or an empty file cannot be mapped.
        if path.stat().st_size < _LARGE:
            return memoryview(file.read())
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _merge(message: Message, data: memoryview, span: slice, depth: int = 0) -> None:
    """Parses `data[span]`. protobuf copies all that it parses, so it is not shown large tensors."""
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
    """Each one's number, start and payload."""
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
    """Its value, and where it ends."""
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise DecodeError
