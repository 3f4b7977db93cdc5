"""ONNX Runtime's product with weights of a few bits."""

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import quantized
from pumice._ir.quantized import Quantized, QuantizedWeight
from pumice._ir.text import Array
from pumice._ir.values import Value, Weight
from pumice._onnx.node import Node
from pumice._onnx.registry import contrib_operator


# accuracy_level only permits an engine to round the input further.
@contrib_operator(
    "MatMulNBits",
    "A B scales zero_points? g_idx? bias?",
    "Y",
    limits="Constant weights, not prepacked; g_idx in order. 2-bit codes are stored in 4 bits.",
    K=int,
    N=int,
    block_size=int,
    accuracy_level=0,
    bits=4,
    weight_prepacked=0,
)
def matmul_nbits(node: Node, x: Value, weights: Value) -> Value:
    node.choice("weight_prepacked", [0])
    bits = node.choice("bits", [4, 8, 2])
    k, n, block = (node.attribute(name) for name in ("K", "N", "block_size"))
    if min(k, n, block) < 1 or block * bits % 8:
        raise ModelError(f"K = {k} and N = {n} in blocks of {block} are not a matrix")
    blocks = -(-k // block)
    _check_order(node, k, block)

    codes = read_matrix(node, "B", n, blocks * block * bits // 8)
    if codes.dtype != np.uint8:
        raise ModelError(f"input 'B' must be uint8, found {codes.dtype}")
    zeros = _read_zero_points(node, n, blocks, bits)
    if bits == 2:
        # Adding 6 moves the default zero point from 2 to 8.
        codes = quantized.encode(quantized.decode(codes, 2) + (6 if zeros is None else 0), 4)
        bits = 4
    scales = read_matrix(node, "scales", n, blocks).T
    matrix = Quantized(codes[:, : -(-k * bits // 8)], scales, k, bits, block, zeros)

    bias = node.optional("bias")
    if bias and (bias.shape, bias.dtype) != ((n,), x.dtype):
        raise ModelError(f"expected a bias of {x.dtype} [{n}], found {bias.dtype} {bias}")
    name = weights.name if isinstance(weights, Weight) else node.outputs[0]
    return QuantizedWeight(name, matrix).multiply(x, bias)


def read_matrix(node: Node, name: str, rows: int, columns: int) -> Array:
    """Reads a constant input as a matrix. Older files store scales and zero points flat."""
    value = node.known(name)
    assert value, "the input is required, or was found"
    if value.array.size != rows * columns:
        raise ModelError(f"expected {rows} x {columns} elements in input {name!r}, found {value}")
    return value.array.reshape(rows, columns)


def _read_zero_points(node: Node, n: int, blocks: int, bits: int) -> Array | None:
    given = node.optional("zero_points")
    if given is None:
        return None
    if given.dtype != np.uint8:
        return read_matrix(node, "zero_points", n, blocks).T
    encoded = read_matrix(node, "zero_points", n, -(-blocks * bits // 8))
    return quantized.decode(encoded, bits)[:, :blocks].T


def _check_order(node: Node, k: int, block: int) -> None:
    groups = node.known("g_idx")
    if groups and not np.array_equal(groups.array.ravel()[:k], np.arange(k) // block):
        raise UnsupportedError("a g_idx that reorders the blocks (act-order) is not supported")
