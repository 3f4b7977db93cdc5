"""Turns a model's linear layers into quantized ones, and reports what that cost."""

import json
import logging
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from pumice._errors import ArgumentError, ModelError, concerning
from pumice._ir import quantized
from pumice._ir.linear import Matrix, find_matrix, replace_matrices
from pumice._ir.module import Module
from pumice._ir.quantized import DEFAULT_GROUP_SIZE, Quantized, QuantizedWeight
from pumice._ir.text import F32, F64, Array
from pumice._ir.values import Weight, with_nested
from pumice._run.description import REPORT_KEY, QuantizedLayer
from pumice._support.terminal import write_columns

BITS = {"int4": 4, "int8": 8, "w8a8": 8}

_log = logging.getLogger("pumice")


@dataclass(frozen=True)
class QuantizeOptions:
    bits: int
    group_size: int | None
    """None for w8a8, where a whole row shares a scale, and inputs are rounded as well."""
    keep: Sequence[str]


def read_options(
    kind: str | None, group_size: int | None, keep: Sequence[str]
) -> QuantizeOptions | None:
    if kind is None:
        if group_size is not None or keep:
            raise ArgumentError("a group size, and layers to keep as floats, need quantization")
        return None
    if str(kind) not in tuple(BITS):
        raise ArgumentError(f"quantize: expected one of {tuple(BITS)}, not {kind!r}")
    if kind == "w8a8":
        if group_size is not None:
            raise ArgumentError("w8a8 has one scale for each output, and so takes no group size")
        return QuantizeOptions(BITS[kind], None, keep)
    group_size = DEFAULT_GROUP_SIZE if group_size is None else group_size
    quantized.check_format(BITS[kind], group_size)
    return QuantizeOptions(BITS[kind], group_size, keep)


def quantize_module(module: Module, options: QuantizeOptions) -> Module:
    """A linear layer is a product whose right operand is a matrix of float weights."""
    matrices = _choose_matrices(module, options.keep)
    if not matrices:
        _log.warning("the model has no linear layer with float weights to quantize")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda matrix: _quantize(matrix, options), matrices))
    weights = {matrix: weight for matrix, (weight, _) in zip(matrices, results, strict=True)}
    report = json.dumps([astuple(layer) for _, layer in results])
    return replace(
        module,
        functions=[replace_matrices(function, weights.get) for function in module.functions],
        metadata={**module.metadata, REPORT_KEY: report},
    )


def format_report(layers: Sequence[QuantizedLayer]) -> str:
    rows = [("shape", "bytes before", "bytes after", "error", "layer")]
    for name, outputs, inputs, before, after, error in map(astuple, layers):
        rows.append((f"{outputs}x{inputs}", f"{before:,}", f"{after:,}", f"{error:.2%}", name))
    before, after = sum(x.bytes_before for x in layers), sum(x.bytes_after for x in layers)
    rows.append(("", f"{before:,}", f"{after:,}", "", "total"))
    return write_columns(rows, right=4)


def _choose_matrices(module: Module, keep: Sequence[str]) -> list[Matrix]:
    names: dict[Matrix, set[str]] = {}
    for op in (op for function in module.functions for op in with_nested(function.operations())):
        if (matrix := find_matrix(op)) and isinstance(weight := matrix.source, Weight):
            names.setdefault(matrix, {weight.name}).add(op.location or weight.name)
    kept: set[Matrix] = set()
    for glob in keep:
        matches = {x for x in names if any(fnmatchcase(name, glob) for name in names[x])}
        if not matches:
            raise ArgumentError(f"keep-float {glob!r} matches no linear layer's node or weight")
        kept |= matches
    return [matrix for matrix in names if matrix not in kept]


def _quantize(matrix: Matrix, options: QuantizeOptions) -> tuple[QuantizedWeight, QuantizedLayer]:
    assert isinstance(matrix.source, Weight)
    name, array = matrix.source.name, matrix.source.array
    array = array.T if matrix.transposed else array
    with concerning(f"weight {name!r}", ModelError):
        result = quantized.quantize(array, options.bits, options.group_size or array.shape[1])
    error_size = _relative_error(array, result)
    layer = QuantizedLayer(name, *result.shape, array.nbytes, result.nbytes, error_size)
    return QuantizedWeight(name, result, quantize_input=not options.group_size), layer


def _relative_error(array: Array, result: Quantized) -> float:
    lost = total = 0.0
    for rows in quantized.row_chunks(*result.shape):
        exact = array[rows].astype(F32)
        lost += np.square(exact - result.dequantize(rows), dtype=F64).sum()
        total += np.square(exact, dtype=F64).sum()
    return math.sqrt(lost / total) if total else 0.0
