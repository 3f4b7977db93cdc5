"""Matches callers' tensors to a model's inputs, in the form that the runtime reads."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from pumice._errors import ArgumentError
from pumice._ir.text import Array, DType, is_float
from pumice._run.description import TensorInfo
from pumice._run.device_tensor import DeviceTensor
from pumice._support.dlpack import CONVERSION_ERRORS, PYTHON_TYPES, as_array

type Inputs = Mapping[str, Any] | Sequence[Any]


def as_inputs(given: object) -> Inputs:
    """A lone tensor stands for a list of one."""
    return given if isinstance(given, (dict, list, tuple, Mapping)) else [given]


def name_arguments(
    names: Sequence[str], positional: Sequence[Any], named: Mapping[str, Any]
) -> Mapping[str, Any]:
    if len(positional) > len(names):
        raise ArgumentError(f"{len(positional)} inputs were given; the model takes {list(names)}")
    given = dict(zip(names, positional, strict=False))
    for name in given.keys() & named.keys():
        raise ArgumentError(f"input {name!r} is given twice")
    return given | dict(named)


def name_inputs(names: Sequence[str], given: Inputs) -> Mapping[str, Any]:
    given = as_inputs(given)
    return given if isinstance(given, Mapping) else name_arguments(names, given, {})


def write_back(name: str, tensor: Any, result: Array | DeviceTensor) -> None:
    """Gives a caller's tensor the value that the model left in that input."""
    if isinstance(tensor, DeviceTensor):
        tensor.handle.upload(np.asarray(result))
    elif (torch := sys.modules.get("torch")) and isinstance(tensor, torch.Tensor):
        tensor.detach().copy_(torch.from_dlpack(result))
    elif type(tensor) not in (*PYTHON_TYPES, type(None)):
        try:
            as_array(tensor)[...] = result
        except CONVERSION_ERRORS as error:
            raise ArgumentError(f"the model changes input {name!r} in place: {error}") from error


def read_inputs(declared: Sequence[TensorInfo], given: Inputs) -> list[Any]:
    """The inputs in the model's order and declared types, C-contiguous or on the device."""
    tensors: Any = as_inputs(given)
    is_by_name = not isinstance(tensors, (list, tuple))
    if len(tensors) != len(declared) or (
        is_by_name and any(x.name not in tensors for x in declared)
    ):
        _refuse([tensor.name for tensor in declared], tensors)
    return [_read_input(x, tensors[x.name if is_by_name else i]) for i, x in enumerate(declared)]


def _refuse(names: list[str], given: Inputs) -> NoReturn:
    given = name_inputs(names, given)
    for name in given.keys() - names:
        raise ArgumentError(f"the model has no input {name!r}; its inputs are {names}")
    raise ArgumentError(f"the inputs {[name for name in names if name not in given]} are missing")


def _read_input(declared: TensorInfo, value: Any) -> Array | DeviceTensor:
    if type(value) is np.ndarray and value.dtype is declared.dtype and value.flags.c_contiguous:
        return value
    try:
        if type(value) in PYTHON_TYPES:
            value = _from_python(value, declared.dtype)
        elif not isinstance(value, DeviceTensor):
            value = as_array(value)
    except CONVERSION_ERRORS as error:
        raise ArgumentError(f"input {declared.name!r}: {error}") from error
    if value.dtype != declared.dtype and value.dtype.newbyteorder() != declared.dtype:
        raise ArgumentError(
            f"input {declared.name!r}: expected elements of {declared.dtype}, found {value.dtype}"
        )
    if isinstance(value, DeviceTensor):
        return value
    return np.asarray(value, declared.dtype, order="C")


def _from_python(value: Any, dtype: DType) -> Array:
    """Python's numbers take the declared type, if that keeps their kind."""
    found = np.asarray(value)
    kinds = "biuf" if is_float(dtype) else "b" if dtype.kind == "b" else "biu"
    if found.size and found.dtype.kind not in kinds:
        return found
    # NumPy checks the range of Python's integers, but lets those in an array wrap.
    return np.asarray(found.tolist() if dtype.kind in "iu" else value, dtype)
