"""ONNX Runtime's product with weights in the 4-bit formats of bitsandbytes."""

import math

import numpy as np

from pumice._errors import ModelError
from pumice._ir import quantized
from pumice._ir.quantized import Quantized, QuantizedWeight
from pumice._ir.values import Value, Weight
from pumice._onnx.node import Node
from pumice._onnx.ops.matmul_nbits import read_matrix
from pumice._onnx.registry import contrib_operator

# What each code stands for, as a share of its block's largest magnitude.
_FP4 = [sign * level / 12 for sign in (1, -1) for level in (0, 0.0625, 8, 12, 4, 6, 2, 3)]
_NF4 = [
    *(-1.0, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0.0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0),
]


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
    pairs = read_matrix(node, "B", 1, -(-n * k // 2))
    if pairs.dtype != np.uint8:
        raise ModelError(f"input 'B' must be uint8, found {pairs.dtype}")
    # The first of two codes is in the high nibble, and a row may start in the middle of a byte.
    codes = quantized.decode(pairs << 4 | pairs >> 4, 4)[0, : n * k].reshape(n, k)
    # A block may straddle two rows, so blocks are cut into smaller groups that never do.
    group = math.gcd(k, block)
    [peaks] = read_matrix(node, "absmax", 1, -(-n * k // block))
    scales = peaks[np.arange(0, n * k, group) // block].reshape(n, -1).T
    matrix = Quantized(quantized.encode(codes, 4), scales, k, 4, group)
    name = weights.name if isinstance(weights, Weight) else node.outputs[0]
    return QuantizedWeight(name, matrix, levels=levels).multiply(x)
