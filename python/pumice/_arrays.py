"""Brings callers' tensors into the form that the runtime reads, and results back."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import _pumice
from pumice._description import TensorInfo
from pumice._errors import ArgumentError
from pumice._ir.text import BF16, Array, DType, is_float

type Inputs = Mapping[str, Any] | Sequence[Any]

_DLPACK_HOST = 1


class Bfloat16Array(np.ndarray[Any, Any]):
    """NumPy itself cannot hand bf16 over by DLPack."""

    def __dlpack__(self, **options: Any) -> Any:
        if self.dtype != BF16:
            return super().__dlpack__(**options)
        return _pumice.export_bf16(self.view(np.uint16, np.ndarray)).__dlpack__(**options)


def copy_result(data: memoryview, shape: Sequence[int], dtype: DType) -> Array:
    array: Array = np.ndarray(shape, dtype, data).copy()
    return array.view(Bfloat16Array) if dtype == BF16 else array


def as_inputs(given: object) -> Inputs:
    """A lone tensor stands for a list of one."""
    return given if isinstance(given, Mapping | list | tuple) else [given]


def name_arguments(
    names: Sequence[str], positional: Sequence[Any], named: Mapping[str, Any]
) -> Mapping[str, Any]:
    if len(positional) > len(names):
        raise ArgumentError(f"{len(positional)} inputs were given; the model takes {list(names)}")
    given = dict(zip(names, positional, strict=False))
    for name in given.keys() & named.keys():
        raise ArgumentError(f"input {name!r} is given twice")
    return given | dict(named)


def read_inputs(declared: Sequence[TensorInfo], given: Inputs) -> list[Array]:
    """In the model's order, each C-contiguous and of its declared type."""
    names = [tensor.name for tensor in declared]
    given = as_inputs(given)
    if not isinstance(given, Mapping):
        given = name_arguments(names, given, {})
    for name in given.keys() - names:
        raise ArgumentError(f"the model has no input {name!r}; its inputs are {names}")
    if len(given) < len(names):
        raise ArgumentError(f"the inputs {[n for n in names if n not in given]} are missing")
    return [_read_input(tensor, given[tensor.name]) for tensor in declared]


def _read_input(declared: TensorInfo, value: Any) -> Array:
    try:
        is_untyped = type(value) in (list, tuple, bool, int, float)
        array = _from_python(value, declared.dtype) if is_untyped else as_array(value)
    except (BufferError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentError(f"input {declared.name!r}: {error}") from error
    if array.dtype != declared.dtype and array.dtype.newbyteorder() != declared.dtype:
        raise ArgumentError(
            f"input {declared.name!r}: expected elements of {declared.dtype}, found {array.dtype}"
        )
    return np.asarray(array, declared.dtype, order="C")


def _from_python(value: Any, dtype: DType) -> Array:
    """Python's numbers take the declared type, if that keeps their kind."""
    found = np.asarray(value)
    kinds = "biuf" if is_float(dtype) else "b" if dtype.kind == "b" else "biu"
    return np.asarray(value, dtype) if found.dtype.kind in kinds or not found.size else found


def as_array(value: Any) -> Array:
    """Copies only what is not in host memory."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        # DLPack carries neither a gradient nor a pending negation.
        value = value.detach().resolve_neg().cpu()
    if not hasattr(value, "__dlpack__"):
        if value is None:
            raise TypeError("expected a tensor, found None")
        return np.asarray(value)
    if value.__dlpack_device__()[0] != _DLPACK_HOST:
        return np.from_dlpack(value, device="cpu")
    array, is_bf16 = _pumice.import_dlpack(value)
    return array.view(BF16) if is_bf16 else array
