"""Matrix products. The compiler fuses the scaling and the bias back into them."""

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import layers, text, views
from pumice._ir.einsum import einsum
from pumice._ir.sizes import describe
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator


@operator("MatMul")
def matmul(node: Node) -> Value:
    return layers.multiply_matrices(*node.inputs)


@operator("Gemm", "alpha", "beta", "transA", "transB")
def gemm(node: Node) -> Value:
    a, b = node.inputs[:2]
    if b.rank != 2 or (a.rank != 2 and node.version < 29):
        raise ModelError(f"expected matrices, found {describe(a.shape)} and {describe(b.shape)}")
    y = layers.multiply_matrices(
        a, b, transpose_a=node.attribute("transA"), transpose_b=node.attribute("transB")
    )
    y = _scale(y, node.attribute("alpha"))
    c, beta = node.optional("C"), node.attribute("beta")
    if c is None or beta == 0:
        return y
    return ew.add(y, views.broadcast(_scale(c, beta), y.shape, fold=False))


@operator("Einsum", "equation")
def einstein_sum(node: Node) -> Value:
    return einsum(node.attribute("equation"), node.inputs)


def _scale(x: Value, factor: float) -> Value:
    if not text.is_float(x.dtype) and not factor.is_integer():
        raise UnsupportedError(f"integers cannot be scaled by {factor}")
    return x if factor == 1 else ew.multiply(x, factor)
