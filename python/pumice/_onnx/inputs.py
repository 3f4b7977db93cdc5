"""Gives every axis of every input a size, from the model and from --shape and --dim."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx

from pumice._errors import ArgumentError, UnsupportedError, concerning
from pumice._ir.sizes import MAX_DIMS, Dim, Size
from pumice._ir.text import Array, is_float
from pumice._ir.values import Input, Known, known
from pumice._onnx.tensors import element_type

_NUMBER = r"[0-9]{1,10}"


def parse_shapes(options: Iterable[str]) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for name, value in _split(options, "--shape").items():
        if not re.fullmatch(f"({_NUMBER}(x{_NUMBER})*)?", value):
            raise ArgumentError(f"--shape {name}={value}: expected sizes such as 1x3x224x224")
        shapes[name] = tuple(int(size) for size in value.split("x") if size)
    return shapes


def parse_dims(options: Iterable[str]) -> dict[str, Dim]:
    dims = {}
    for name, value in _split(options, "--dim").items():
        match = re.fullmatch(rf"({_NUMBER})(?:\.\.({_NUMBER})(?::({_NUMBER}))?)?", value)
        if not match:
            raise ArgumentError(f"--dim {name}={value}: expected SIZE, MIN..MAX or MIN..MAX:STEP")
        low, high, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        if not low <= high < 2**31:
            raise ArgumentError(f"--dim {name}={value}: expected MIN <= MAX < 2^31")
        if step == 0 or (high - low) % step:
            raise ArgumentError(f"--dim {name}={value}: steps of {step} do not reach {high}")
        dims[name] = Dim(name, low, high, step)
    return dims


def parse_values(options: Iterable[str]) -> dict[str, Array]:
    """The arrays hold Python's numbers, as only the model knows their type."""
    values = {}
    for name, text in _split(options, "--value").items():
        try:
            values[name] = np.array(json.loads(text), object)
            is_numeric = all(isinstance(item, int | float) for item in values[name].ravel())
        except (RecursionError, ValueError):
            is_numeric = False
        if not is_numeric:
            raise ArgumentError(f"--value {name}: expected numbers such as 5, true or [1, 3]")
    return values


def _split(options: Iterable[str], flag: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for option in options:
        # A name may hold any character; a value holds no "=".
        name, _, value = option.rpartition("=")
        if not name:
            raise ArgumentError(f"{flag} {option}: expected NAME=VALUE")
        if name in pairs:
            raise ArgumentError(f"{flag} is given twice for {name!r}")
        pairs[name] = value
    return pairs


@dataclass
class _Axis:
    key: str
    symbol: str
    declared: int | None
    given: Dim | None = None

    def give(self, flag: str, low: int, high: int, step: int = 1) -> None:
        if self.given:
            raise ArgumentError(f"both --shape and --dim give the size of {self.key!r}")
        # Exporters bake a fixed size into constants, so another could give wrong answers.
        if self.declared is not None and (low, high) != (self.declared, self.declared):
            raise ArgumentError(f"{flag}: the model fixes axis {self.key!r} at {self.declared}")
        self.given = Dim(self.key, low, high, step)


def fix_inputs(
    infos: Sequence[onnx.ValueInfoProto], values: Mapping[str, Array]
) -> dict[str, Known]:
    codes = {info.name: info.type.tensor_type.elem_type for info in infos}
    fixed: dict[str, Known] = {}
    for name, array in values.items():
        if name not in codes:
            raise ArgumentError(f"the model has no input {name!r}; its inputs are {list(codes)}")
        dtype = element_type(codes[name])
        if array.dtype not in (dtype, object):
            raise ArgumentError(f"input {name!r} holds {dtype}, not {array.dtype}")
        try:
            typed = array.astype(dtype)
            fits = is_float(dtype) or np.array_equal(typed, array)
        except (OverflowError, TypeError, ValueError):
            fits = False
        if not fits:
            raise ArgumentError(f"input {name!r} holds {dtype}, and cannot be {array.tolist()}")
        fixed[name] = known(name, typed)
    return fixed


def declare_inputs(
    infos: Sequence[onnx.ValueInfoProto],
    shapes: Mapping[str, Sequence[int]],
    dims: Mapping[str, Dim],
) -> tuple[list[Input], list[Dim]]:
    names = [info.name for info in infos]
    for name in shapes.keys() - set(names):
        raise ArgumentError(f"--shape: the model has no input {name!r}; its inputs are {names}")
    axes = [_read_axes(info, shapes.get(info.name)) for info in infos]
    resolved = _resolve([axis for group in axes for axis in group], dims)

    dynamic = list(dict.fromkeys(dim for dim in resolved.values() if dim.min != dim.max))
    if len(dynamic) > MAX_DIMS:
        raise UnsupportedError(f"{len(dynamic)} dimensions are dynamic; the limit is {MAX_DIMS}")
    size: dict[Dim, Size] = {dim: dim.as_size(index) for index, dim in enumerate(dynamic)}
    inputs = []
    for info, group in zip(infos, axes, strict=True):
        shape = [size.get(dim, dim.min) for dim in (resolved[axis.key] for axis in group)]
        with concerning(f"input {info.name!r}"):
            inputs.append(Input(info.name, shape, element_type(info.type.tensor_type.elem_type)))
    return inputs, dynamic


def fixed_size(dim: onnx.TensorShapeProto.Dimension) -> int | None:
    """The size that the model fixes, if any. Some exporters write -1 for an unknown one."""
    return dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None


def _read_axes(info: onnx.ValueInfoProto, shape: Sequence[int] | None) -> list[_Axis]:
    if not info.type.HasField("tensor_type"):
        raise UnsupportedError(f"input {info.name!r} is not a tensor")
    if info.type.tensor_type.HasField("shape"):
        declared = list(info.type.tensor_type.shape.dim)
    elif shape is not None:
        declared = [onnx.TensorShapeProto.Dimension() for _ in shape]
    else:
        raise ArgumentError(f"input {info.name!r} declares no shape; give it with --shape")

    axes = [_Axis(f"{info.name}:{i}", d.dim_param, fixed_size(d)) for i, d in enumerate(declared)]
    if shape is not None:
        if len(shape) != len(axes):
            raise ArgumentError(f"--shape: {info.name!r} has {len(axes)} axes, not {len(shape)}")
        for axis, size in zip(axes, shape, strict=True):
            axis.give("--shape", size, size)
    return axes


def _resolve(axes: Sequence[_Axis], dims: Mapping[str, Dim]) -> dict[str, Dim]:
    by_key = {axis.key: axis for axis in axes}
    symbols = list(dict.fromkeys(axis.symbol for axis in axes if axis.symbol))
    for key, dim in dims.items():
        if key in symbols:
            continue
        if key not in by_key:
            choices = symbols + [axis.key for axis in axes if axis.declared is None]
            raise ArgumentError(f"--dim: the model has no dimension {key!r}; it has {choices}")
        by_key[key].give("--dim", dim.min, dim.max, dim.step)

    # An axis that was given a size passes it to the others with its symbol, unless several differ.
    shared = {symbol: dims[symbol] for symbol in symbols if symbol in dims}
    for symbol in set(symbols) - shared.keys():
        given = [axis.given for axis in axes if axis.symbol == symbol and axis.given]
        if len(given) == 1 or len({(dim.min, dim.max) for dim in given}) == 1:
            shared[symbol] = given[0]

    resolved, missing = {}, []
    for axis in axes:
        if axis.declared is not None:
            resolved[axis.key] = Dim(axis.key, axis.declared, axis.declared)
        elif found := axis.given or shared.get(axis.symbol):
            resolved[axis.key] = found
        else:
            missing.append(axis.symbol or axis.key)
    if missing:
        flags = " ".join(
            f"--dim {shlex.quote(f'{key}=MIN..MAX')}" for key in dict.fromkeys(missing)
        )
        raise ArgumentError(f"the inputs have sizes with no bounds; give {flags}, or --shape")
    return resolved
