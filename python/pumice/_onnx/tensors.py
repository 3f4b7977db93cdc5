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
    nibbles = _NIBBLE_TYPES.get(tensor.data_type)
    dtype = np.dtype(np.uint8) if nibbles else element_type(tensor.data_type)
    values.check_shape(shape := tuple(tensor.dims))
    count = math.prod(shape)
    length = (count + 1) // 2 if nibbles else count * dtype.itemsize
    wanted = f"{length} bytes of tensor {name!r} ({nibbles or dtype}, {sizes.describe(shape)})"
    if tensor.data_location == onnx.TensorProto.EXTERNAL:
        array = np.frombuffer(_read_external(tensor, length, wanted, external), dtype)
    elif nibbles:
        array = np.frombuffer(tensor.raw_data or np.array(tensor.int32_data).astype(dtype), dtype)
    else:
        try:
            array = onnx.numpy_helper.to_array(tensor)
        except (TypeError, ValueError) as error:
            raise ModelError(f"cannot read the {wanted}: {error}") from error
    if not nibbles:
        return values.known(name, array.reshape(shape))
    if len(array) != length:
        raise ModelError(f"cannot read the {wanted}: the model stores {len(array)}")
    codes = quantized.decode(array[None], 4)[0, :count].reshape(shape)
    is_signed = nibbles == "int4"
    return Nibbles(name, np.asarray((codes << 4).view(np.int8) >> 4) if is_signed else codes)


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
