"""ONNX's element types and stored tensors."""

import math
from pathlib import Path

import numpy as np
import onnx

from pumice._errors import FileError, ModelError, UnsupportedError
from pumice._ir import sizes, text, values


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


def read_tensor(tensor: onnx.TensorProto, name: str, folder: Path) -> values.Known:
    """External data must lie within `folder`, which onnx enforces."""
    dtype = element_type(tensor.data_type)
    shape = tuple(tensor.dims)
    values.check_shape(shape)
    try:
        return values.known(name, onnx.numpy_helper.to_array(tensor, str(folder)))
    except (OSError, RuntimeError, TypeError, ValueError, onnx.checker.ValidationError) as error:
        wanted = (
            f"{math.prod(shape) * dtype.itemsize} bytes of tensor {name!r} "
            f"({dtype}, {sizes.describe(shape)})"
        )
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            raise ModelError(f"cannot read the {wanted}: {error}") from error
        location = {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
        raise FileError(f"cannot read the {wanted} from {location!r}: {error}") from error
