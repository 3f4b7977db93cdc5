"""ONNX's element types and stored tensors."""

import math

import numpy as np
import onnx

from pumice._errors import FileError, ModelError, UnsupportedError
from pumice._ir import quantized, sizes, text, values
from pumice._onnx.files import ExternalData

_NIBBLE_TYPES: dict[int, str] = {onnx.TensorProto.INT4: "int4", onnx.TensorProto.UINT4: "uint4"}


class Nibbles(values.Weight):
    """4-bit integers, a byte each. Ops that do not dequantize would take them for 8 bits."""


def element_name(value: values.Value) -> str:
    return value.dtype.name.replace("8", "4") if isinstance(value, Nibbles) else value.dtype.name


def refuse_nibbles(value: values.Value) -> values.Value:
    if isinstance(value, Nibbles):
        name = element_name(value)
        raise UnsupportedError(f"elements of type {name} are not supported, except to dequantize")
    return value


def element_type(code: int) -> text.DType:
    if code == onnx.TensorProto.UNDEFINED or code not in onnx.TensorProto.DataType.values():
        raise ModelError(f"{code} is not an ONNX element type")
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    if dtype not in text.ELEMENT_TYPES:
        name = onnx.TensorProto.DataType.Name(code).lower()
        raise UnsupportedError(f"elements of type {name} are not supported")
    return dtype


def type_name(dtype: text.DType) -> str:
    """As operator schemas spell it."""
    code = onnx.helper.np_dtype_to_tensor_dtype(dtype)
    return f"tensor({onnx.TensorProto.DataType.Name(code).lower()})"


def read_tensor(tensor: onnx.TensorProto, name: str, external: ExternalData) -> values.Known:
    if tensor.data_type in _NIBBLE_TYPES:
        return _read_nibbles(tensor, name, external)
    dtype = element_type(tensor.data_type)
    shape = tuple(tensor.dims)
    values.check_shape(shape)
    length = math.prod(shape) * dtype.itemsize
    wanted = f"{length} bytes of tensor {name!r} ({dtype}, {sizes.describe(shape)})"
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        data = _read_external(tensor, length, wanted, external)
        return values.known(name, np.frombuffer(data, dtype).reshape(shape))
    try:
        return values.known(name, onnx.numpy_helper.to_array(tensor))
    except (TypeError, ValueError) as error:
        raise ModelError(f"cannot read the {wanted}: {error}") from error


def _read_nibbles(tensor: onnx.TensorProto, name: str, external: ExternalData) -> Nibbles:
    kind, shape = _NIBBLE_TYPES[tensor.data_type], tuple(tensor.dims)
    values.check_shape(shape)
    count = math.prod(shape)
    length = (count + 1) // 2
    wanted = f"{length} bytes of tensor {name!r} ({kind}, {sizes.describe(shape)})"
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        encoded = np.frombuffer(_read_external(tensor, length, wanted, external), np.uint8)
    else:
        encoded = np.frombuffer(tensor.raw_data or np.array(tensor.int32_data).astype("u1"), "u1")
    if len(encoded) != length:
        raise ModelError(f"cannot read the {wanted}: the model stores {len(encoded)}")
    codes = quantized.decode(encoded[None], 4)[0, :count].reshape(shape)
    return Nibbles(name, np.asarray((codes << 4).view(np.int8) >> 4) if kind == "int4" else codes)


def _read_external(
    tensor: onnx.TensorProto, length: int, wanted: str, external: ExternalData
) -> memoryview:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    try:
        if int(entries.get("length", length)) != length:
            raise ModelError(f"cannot read the {wanted}: the model stores {entries['length']}")
        return external.read(location, int(entries.get("offset", 0)), length)
    except (FileError, OSError, RuntimeError, TypeError, ValueError) as error:
        raise FileError(f"cannot read the {wanted} from {location!r}: {error}") from error
