"""Finds a function's linear layers, and gives them quantized weights.

This is no pass of the compiler, because it needs the weights' elements and the compiler's passes
see only their names.
"""

from collections.abc import Callable
from typing import NamedTuple

from pumice._ir import views
from pumice._ir.module import Function
from pumice._ir.quantized import QuantizedWeight
from pumice._ir.text import F64, I32
from pumice._ir.values import Operation, Region, Value, locate

_SEEN_THROUGH = ("pumice.transpose", "arith.extf", "arith.truncf")


class Matrix(NamedTuple):
    """The right operand of a product, before transposes and casts: `[N, K]`, or transposed."""

    source: Value
    transposed: bool


def find_matrix(op: Operation) -> Matrix | None:
    if op.name != "pumice.matmul" or op.operands[1].rank != 2 or op.dtype in (F64, I32):
        return None
    source, transposed = op.operands[1], not op.attributes["transpose_rhs"]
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
        if op.attributes["transpose_lhs"]:
            x = views.move_axis(x, x.rank - 1, x.rank - 2)
        return weight.multiply(x, dtype=op.dtype)

    def rewrite(operations: list[Operation]) -> dict[Value, Value]:
        new: dict[Value, Value] = {}
        for old in operations:
            op = old.with_operands([new.get(x, x) for x in old.operands])
            op.regions = [rewrite_region(region) for region in old.regions]
            new[old] = replace_product(op)
            locate([new[old]], old.location)
        return new

    def rewrite_region(region: Region) -> Region:
        new = rewrite(region.operations())
        return Region(region.arguments, [new.get(x, x) for x in region.results])

    new = rewrite(function.operations())
    outputs = {name: new.get(x, x) for name, x in function.outputs.items()}
    updates = {state: new.get(x, x) for state, x in function.updates.items()}
    return Function(function.name, function.inputs, outputs, updates)
