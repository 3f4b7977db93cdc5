"""Keeps a matrix quantized when DequantizeLinear feeds it to a product."""

import functools

import numpy as np

from pumice._ir import quantized
from pumice._ir.linear import find_matrix, replace_matrices
from pumice._ir.module import Function
from pumice._ir.quantized import Quantized, QuantizedWeight
from pumice._ir.text import Array, is_float
from pumice._ir.values import Known, Operation, Value, Weight, with_nested
from pumice._onnx.node import Node
from pumice._onnx.tensors import Nibbles


class _Dequantized(Operation):
    """The floats, for any other use, and the codes that they came from."""

    def __init__(self, floats: Value, node: Node) -> None:
        super().__init__("pumice.reshape", [floats], floats.shape, floats.dtype)
        self.as_weight = functools.cache(functools.partial(_repack, node))


def remember_codes(node: Node, floats: Value) -> Value:
    """Marks the result of a DequantizeLinear node, so that a product can find its codes."""
    return _Dequantized(floats, node) if floats.rank == 2 else floats


def keep_quantized(function: Function) -> Function:
    matrices = filter(None, map(find_matrix, with_nested(function.operations())))
    if not any(isinstance(matrix.source, _Dequantized) for matrix in matrices):
        return function
    return replace_matrices(
        function,
        lambda x: x.source.as_weight(x.transposed) if isinstance(x.source, _Dequantized) else None,
    )


def _repack(node: Node, transposed: bool) -> QuantizedWeight | None:
    """None unless the codes are weights of 4 or 8 bits, whose scales span runs of K."""
    codes, scale, *zero = node.inputs
    parameters = [x.array for x in (scale, *zero) if isinstance(x, Known)]
    if not isinstance(codes, Weight) or codes.dtype.itemsize > 1 or len(parameters) <= len(zero):
        return None
    matrix = codes.array.T if transposed else codes.array
    (rows, columns), block = matrix.shape, node.attribute("block_size", 0)
    along_k = node.attribute("axis", 1) % 2 != transposed
    if not is_float(scale.dtype) or (along_k != bool(block) and max(map(np.size, parameters)) > 1):
        return None
    group_size = block if block and along_k else columns

    def by_group(parameter: Array) -> Array:
        oriented = parameter.T if parameter.ndim == 2 and not transposed else parameter
        return np.broadcast_to(oriented, (-(-columns // group_size), rows)).copy()

    bits = 4 if isinstance(codes, Nibbles) else 8
    middle = 1 << bits - 1
    # Bytes wrap, so adding this to signed codes and zero points makes them unsigned.
    offset = np.uint8(middle if codes.dtype.kind == "i" else 0)
    zeros = by_group(parameters[1].view(np.uint8) + offset if zero else np.asarray(offset))
    encoded = quantized.encode(np.add(matrix.view(np.uint8), offset, order="C"), bits)
    zero_points = None if (zeros == middle).all() else zeros
    result = Quantized(encoded, by_group(parameters[0]), columns, bits, group_size, zero_points)
    return QuantizedWeight(codes.name, result)
