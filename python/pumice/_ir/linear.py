"""Finds a function's linear layers, and gives them quantized weights."""

from collections.abc import Callable
from typing import NamedTuple

from pumice._ir import views
from pumice._ir.module import Function
from pumice._ir.quantized import QuantizedWeight
from pumice._ir.rewriting import rewrite
from pumice._ir.text import F64
from pumice._ir.values import Operation, Value

_SEEN_THROUGH = ("pumice.transpose", "arith.extf", "arith.truncf")


class Matrix(NamedTuple):
    """The right operand of a product, before transposes and casts: `[N, K]`, or transposed."""

    source: Value
    transposed: bool


def find_matrix(op: Operation) -> Matrix | None:
    if op.name != "pumice.matmul" or op.operands[1].rank != 2 or op.dtype == F64:
        return None
    source, transposed = op.operands[1], "transpose_rhs" not in op.details
    while isinstance(source, Operation) and source.name in _SEEN_THROUGH:
        transposed ^= source.name == "pumice.transpose"
        source = source.operands[0]
    return None if 0 in source.shape else Matrix(source, transposed)


def replace_matrices(
    function: Function, choose: Callable[[Matrix], QuantizedWeight | None]
) -> Function:
    def replace_product(op: Operation) -> Value:
        matrix = find_matrix(op)
        if not (weight := matrix and choose(matrix)):
            return op
        x = op.operands[0]
        if "transpose_lhs" in op.details:
            x = views.move_axis(x, x.rank - 1, x.rank - 2)
        return weight.multiply(x, dtype=op.dtype)

    return rewrite(function, replace_product)
