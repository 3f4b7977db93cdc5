"""ONNX Runtime's products with weights of a few bits, in its own format and in bitsandbytes'."""

import math

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import quantized
from pumice._ir.quantized import Quantized, QuantizedWeight
from pumice._ir.text import Array
from pumice._ir.values import Value, Weight
from pumice._onnx.node import Node
from pumice._onnx.registry import contrib_operator

# What each code stands for, as a share of its block's largest magnitude.
_FP4 = [sign * level / 12 for sign in (1, -1) for level in (0, 0.0625, 8, 12, 4, 6, 2, 3)]
_NF4 = [
    *(-1.0, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0.0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0),
]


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

    codes = _read_matrix(node, "B", n, blocks * block * bits // 8)
    zeros = _read_zero_points(node, n, blocks, bits)
    if bits == 2:
        # Adding 6 moves the default zero point from 2 to 8.
        codes = quantized.encode(quantized.decode(codes, 2) + (6 if zeros is None else 0), 4)
        bits = 4
    scales = _read_matrix(node, "scales", n, blocks).T
    matrix = Quantized(codes[:, : -(-k * bits // 8)], scales, k, bits, block, zeros)

    bias = node.optional("bias")
    if bias and (bias.shape, bias.dtype) != ((n,), x.dtype):
        raise ModelError(f"expected a bias of {x.dtype} [{n}], found {bias.dtype} {bias}")
    name = weights.name if isinstance(weights, Weight) else node.outputs[0]
    return QuantizedWeight(name, matrix).multiply(x, bias)


@contrib_operator(
    "MatMulBnb4",
    "A B absmax",
    "Y",
    limits="Constant weights, transposed.",
    K=int,
    N=int,
    block_size=int,
    quant_type=int,
    training_mode=0,
    transB=1,
)
def matmul_bnb4(node: Node, x: Value, weights: Value) -> Value:
    node.choice("transB", [1])
    levels = np.array([_FP4, _NF4][node.choice("quant_type", [0, 1])], np.float32)
    k, n, block = (node.attribute(name) for name in ("K", "N", "block_size"))
    if min(k, n, block) < 1:
        raise ModelError(f"K = {k} and N = {n} in blocks of {block} are not a matrix")
    pairs = _read_matrix(node, "B", 1, -(-n * k // 2))
    # The first of two codes is in the high nibble, and a row may start in the middle of a byte.
    codes = quantized.decode(pairs << 4 | pairs >> 4, 4)[0, : n * k].reshape(n, k)
    # A block may straddle two rows, so blocks are cut into smaller groups that never do.
    group = math.gcd(k, block)
    [peaks] = _read_matrix(node, "absmax", 1, -(-n * k // block))
    scales = peaks[np.arange(0, n * k, group) // block].reshape(n, -1).T
    matrix = Quantized(quantized.encode(codes, 4), scales, k, 4, group)
    name = weights.name if isinstance(weights, Weight) else node.outputs[0]
    return QuantizedWeight(name, matrix, levels=levels).multiply(x)


def _read_matrix(node: Node, name: str, rows: int, columns: int) -> Array:
    """Reads a constant input as a matrix. Older files store scales and zero points flat."""
    value = node.known(name)
    assert value, "the input is required, or was found"
    if value.array.size != rows * columns:
        raise ModelError(f"expected {rows} x {columns} elements in input {name!r}, found {value}")
    if name == "B" and value.dtype != np.uint8:
        raise ModelError(f"input 'B' must be uint8, found {value.dtype}")
    return value.array.reshape(rows, columns)


def _read_zero_points(node: Node, n: int, blocks: int, bits: int) -> Array | None:
    given = node.optional("zero_points")
    if given is None:
        return None
    if given.dtype != np.uint8:
        return _read_matrix(node, "zero_points", n, blocks).T
    encoded = _read_matrix(node, "zero_points", n, -(-blocks * bits // 8))
    return quantized.decode(encoded, bits)[:, :blocks].T


def _check_order(node: Node, k: int, block: int) -> None:
    groups = node.known("g_idx")
    if groups and not np.array_equal(groups.array.ravel()[:k], np.arange(k) // block):
        raise UnsupportedError("a g_idx that reorders the blocks (act-order) is not supported")
