"""The inputs that a check is given, and those that it invents."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pumice._errors import ArgumentError
from pumice._ir.text import Array, is_float
from pumice._ir.values import check_shape
from pumice._onnx.importer import ImportOptions
from pumice._onnx.model import UNKNOWN_RANK, UNKNOWN_SIZE, OnnxModel
from pumice._run.arrays import read_inputs
from pumice._run.description import TensorInfo
from pumice._support.files import read_arrays

_UNBOUNDED_SIZE = 32


def load_inputs(options: Sequence[str], names: Sequence[str]) -> dict[str, Array]:
    """Reads `--input` options: NAME=@FILE.npy, @FILE.npz by name, or @FILE.npy in order."""
    given: dict[str, Array] = {}
    unnamed = []
    for option in options:
        name = max((n for n in names if option.startswith(f"{n}=@")), key=len, default="")
        if not name and not option.startswith("@"):
            raise ArgumentError(f"--input {option}: expected NAME=@FILE, with a name from {names}")
        loaded = read_arrays(Path(option[len(name) :].partition("@")[2]))
        if not name and not isinstance(loaded, dict):
            unnamed.append(loaded)
            continue
        arrays = loaded if isinstance(loaded, dict) else {name: loaded}
        for repeated in arrays.keys() & given.keys():
            raise ArgumentError(f"--input is given twice for {repeated!r}")
        given |= arrays
    remaining = [name for name in names if name not in given]
    if len(unnamed) > len(remaining):
        raise ArgumentError(f"--input: too many are given; the model takes {names}")
    return given | dict(zip(remaining, unnamed, strict=False))


def complete_inputs(
    model: OnnxModel, options: ImportOptions, given: Mapping[str, Array], seed: int
) -> dict[str, Array]:
    declared = model.signature(options).inputs
    known = {**options.values, **given}
    shapes = {**options.shapes, **{name: array.shape for name, array in known.items()}}
    sizes = {name: dim.max for name, dim in options.dims.items()}
    # An input that --value makes a constant still passes its sizes to the others.
    for tensor in model.signature(replace(options, values={})).inputs:
        for axis, symbol in enumerate(tensor.shape):
            if isinstance(symbol, str) and symbol != UNKNOWN_SIZE:
                if axis < len(shapes.get(tensor.name, ())):
                    sizes[symbol] = shapes[tensor.name][axis]
                elif f"{tensor.name}:{axis}" in sizes:
                    sizes.setdefault(symbol, sizes[f"{tensor.name}:{axis}"])

    rng, tables = np.random.default_rng(seed), _find_tables(model)
    feeds = dict(given)
    for tensor in declared:
        if tensor.name not in given:
            shape = shapes[tensor.name] if tensor.name in shapes else _choose_shape(tensor, sizes)
            check_shape(tuple(shape))
            feeds[tensor.name] = _invent(rng, tensor, shape, tables.get(tensor.name))
    return dict(zip((x.name for x in declared), read_inputs(declared, feeds), strict=True))


def _choose_shape(tensor: TensorInfo, sizes: dict[str, int]) -> list[int]:
    if tensor.shape == UNKNOWN_RANK:
        raise ArgumentError(f"input {tensor.name!r} declares no shape; give it with --shape")
    shape = []
    for axis, size in enumerate(tensor.shape):
        key = f"{tensor.name}:{axis}"
        if isinstance(size, str):
            name = key if key in sizes or size == UNKNOWN_SIZE else size
            size = sizes.setdefault(name, _UNBOUNDED_SIZE if axis else 1)
        shape.append(size)
    return shape


def _find_tables(model: OnnxModel) -> dict[str, int]:
    """How many rows each tensor that indexes an embedding can choose from."""
    graph = model.proto.graph
    rows = {tensor.name: tensor.dims[0] for tensor in graph.initializer if tensor.dims}
    tables: dict[str, int] = {}
    for node in graph.node:
        is_by_row = node.op_type == "Gather" and not any(item.i for item in node.attribute)
        if is_by_row and len(node.input) == 2 and (count := rows.get(node.input[0])):
            tables[node.input[1]] = min(count, tables.get(node.input[1], count))
    return tables


def _invent(
    rng: np.random.Generator, tensor: TensorInfo, shape: Sequence[int], rows: int | None
) -> Array:
    """Random floats, bytes and indices. Other integers are 1, which suits masks and sizes."""
    if is_float(tensor.dtype):
        return np.asarray(rng.standard_normal(shape, np.float32), tensor.dtype)
    is_image = tensor.dtype.kind in "iu" and tensor.dtype.itemsize == 1
    count = 256 if is_image else rows
    return np.asarray(rng.integers(count, size=shape) if count else np.ones(shape)).astype(
        tensor.dtype
    )
