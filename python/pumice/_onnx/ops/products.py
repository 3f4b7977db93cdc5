"""Matrix products. The compiler fuses the scaling and the bias back into them."""

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import layers, text
from pumice._ir.einsum import einsum
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator

operator("MatMul")(lambda a, b: layers.multiply_matrices(a, b))


@operator("Gemm", "transA", "transB")
def gemm(node: Node, a: Value, b: Value, c: Value | None, *, alpha: float, beta: float) -> Value:
    if b.rank != 2 or (a.rank != 2 and node.version < 29):
        raise ModelError(f"expected matrices, found {a} and {b}")
    y = layers.multiply_matrices(
        a, b, transpose_a=node.attribute("transA"), transpose_b=node.attribute("transB")
    )
    return layers.add_bias(_scale(y, alpha), _scale(c, beta) if c and beta != 0 else None)


@operator("Einsum")
def einstein_sum(*operands: Value, equation: str) -> Value:
    return einsum(equation, operands)


def _scale(x: Value, factor: float) -> Value:
    if not text.is_float(x.dtype) and not factor.is_integer():
        raise UnsupportedError(f"integers cannot be scaled by {factor}")
    return x if factor == 1 else x * factor
