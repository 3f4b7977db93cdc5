"""Matrix products and convolutions. The compiler fuses scales and biases back into them."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, views
from pumice._ir.einsum import einsum
from pumice._ir.experts import multiply_by_experts
from pumice._ir.layers import Window
from pumice._ir.sizes import Size
from pumice._ir.transposed_conv import transposed_conv
from pumice._ir.values import Value
from pumice._torch.ops.arguments import Operand, per_axis, with_batch
from pumice._torch.ops.arithmetic import scaled
from pumice._torch.ops.indexing import count_at_most
from pumice._torch.registry import name_of, operator, operator_named

type _Setting = Sequence[Size]

operator("matmul mm bmm mv dot")(layers.multiply_matrices)


@operator("linear")
def linear(x: Value, weights: Value, bias: Value | None) -> Value:
    y = layers.multiply_matrices(x, weights, transpose_b=weights.rank > 1)
    return y + bias if bias else y


@operator("addmm addmv addbmm baddbmm")
def add_product(x: Value, a: Value, b: Value, *, beta: Operand, alpha: Operand, node: Any) -> Value:
    """With a `beta` of 0, even a NaN in `x` is ignored."""
    sums_batch = name_of(node.target) == "aten.addbmm"
    y = einsum("bik,bkj->ij", [a, b]) if sums_batch else layers.multiply_matrices(a, b)
    return scaled(y, alpha) if beta == 0 else scaled(y, alpha) + scaled(x, beta)


@operator("einsum")
def einstein_sum(equation: str, operands: Sequence[Value], *, path: object) -> Value:
    return einsum(equation, operands)


@operator("bilinear")
def bilinear(a: Value, b: Value, weights: Value, bias: Value | None) -> Value:
    y = einsum("...i,oij,...j->...o", [a, weights, b])
    return y + bias if bias else y


@operator("_grouped_mm")
@operator_named("transformers.grouped_mm_fallback")
def grouped_product(x: Value, matrices: Value, ends: Value | None, *rest: Any) -> Value:
    """A mixture of experts whose rows are sorted: those of matrix i stop before `ends[i]`."""
    if (x.rank, matrices.rank) != (2, 3) or not ends or any(rest):
        raise UnsupportedError("only groups of rows are supported, without a bias or another type")
    chosen, last = count_at_most(ends, x.shape[0]), indexing.size(matrices.shape[0] - 1)
    y = multiply_by_experts(x, views.transpose(matrices, [0, 2, 1]), ew.minimum(chosen, last))
    return ew.select(views.add_axis(ew.less_equal(chosen, last), 1), y, 0)


@operator("conv1d conv2d conv3d conv1d.padding conv2d.padding conv3d.padding")
def conv(x: Value, weights: Value, bias: Value | None, *settings: Any) -> Value:
    strides, padding, dilations, groups = settings
    window = _read_window(weights, strides, padding, dilations)
    apply = partial(layers.conv, weights=weights, bias=bias, window=window, groups=groups)
    return with_batch(x, weights.rank - 2, apply)


@operator("conv_transpose1d conv_transpose2d.input conv_transpose3d.input")
def conv_transpose(x: Value, weights: Value, bias: Value | None, *settings: Any) -> Value:
    strides, padding, extra, groups, dilations = settings
    window = _read_window(weights, strides, padding, dilations)
    high = [a - b for a, b in zip(window.high, per_axis(extra, len(window.high)), strict=True)]
    window = dataclasses.replace(window, high=high)
    apply = partial(transposed_conv, weights=weights, bias=bias, window=window, groups=groups)
    return with_batch(x, weights.rank - 2, apply)


@operator("convolution")
def convolution(x: Value, weights: Value, bias: Value | None, *settings: Any) -> Value:
    strides, padding, dilations, transposed, extra, groups = settings
    if transposed:
        return conv_transpose(x, weights, bias, strides, padding, extra, groups, dilations)
    return conv(x, weights, bias, strides, padding, dilations, groups)


def _read_window(
    weights: Value, strides: _Setting, padding: _Setting | str, gaps: _Setting
) -> Window:
    count = weights.rank - 2
    shape, steps, dilations = (per_axis(n, count) for n in (weights.shape[2:], strides, gaps))
    if not isinstance(padding, str):
        return Window(shape, steps, dilations, per_axis(padding, count), per_axis(padding, count))
    totals = [(n - 1) * gap * (padding == "same") for n, gap in zip(shape, dilations, strict=True)]
    return Window(shape, steps, dilations, [n // 2 for n in totals], [n - n // 2 for n in totals])
