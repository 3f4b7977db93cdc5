"""Cases for the four products. Operands are scaled so that results are about 1."""

import math

import numpy as np
import pytest

from pumice._ir import layers
from pumice._ir.text import BF16, F16, F32
from support import reference
from support.compare import TOLERANCES
from support.model import annotate

SCALAR_SCHEDULES = ["small_batch", "gemv", "register_tile"]
MATRIX_SCHEDULES = ["staged_matrix", "packed_matrix"]

on_every_schedule = pytest.mark.parametrize(
    ("target", "schedule"),
    [(target, schedule) for target in ("device", "portable") for schedule in SCALAR_SCHEDULES]
    + [pytest.param("device", name, marks=pytest.mark.matrix) for name in MATRIX_SCHEDULES],
    indirect=["target"],
)


def operand_types(target, schedule):
    if schedule not in MATRIX_SCHEDULES:
        return [F32, F16, BF16]
    return [F16, BF16] if target.has_matrices("bf16") else [F16]


def check_on(model, tools, target, schedule, split_k=1):
    """Gives every case `#pumice.{schedule}`, and asserts that it ran on that."""
    schedule = f"#pumice.{schedule}"
    given = f"{schedule[:-1]}, split_k = {split_k}>" if split_k > 1 else schedule
    for case in model.cases.values():
        annotate(case.value, f"pumice.schedule = {given}")
    run = model.check(tools, target)
    for name in model.cases:
        ran = [dispatch["schedule"] for dispatch in run.dispatches if name in dispatch["nodes"]]
        assert schedule in ran, name
        # The kernel that adds the partial sums follows the product.
        assert split_k == 1 or ran[-1] != schedule, name


def window(shape, strides=None, dilations=None, low=None, high=None):
    ones, zeros = [1] * len(shape), [0] * len(shape)
    return layers.Window(
        shape, strides or ones, dilations or ones, low or zeros, high or low or zeros
    )


def _scale(k):
    return 1 / math.sqrt(max(k, 1))


def _tolerance(operands, result):
    # Matrix units truncate their f32 sums.
    return 1e-4 if result == F32 and operands != F32 else TOLERANCES[result]


def add_matmul(model, dtype, m, n, k, *, batches=((), ()), transpose="", weight=True, wide=False):
    left, right = "a" in transpose, "b" in transpose
    a, a_data = model.normal((*batches[0], *((k, m) if left else (m, k))), dtype)
    b_shape = (*batches[1], *((n, k) if right else (k, n)))
    b, b_data = model.normal(b_shape, dtype, scale=_scale(k), weight=weight)
    y = layers.matmul(a, b, transpose_lhs=left, transpose_rhs=right, dtype=F32 if wide else dtype)
    want = (a_data.mT if left else a_data) @ (b_data.mT if right else b_data)
    model.expect(f"matmul_{m}x{n}x{k}{transpose}", y, want, _tolerance(dtype, y.dtype))


def add_dense(
    model, dtype, m, n, k, activation=None, *, batch=(), own_weights=False, bias=True, wide=False
):
    result = F32 if wide else dtype
    own = batch if own_weights else ()
    x, x_data = model.normal((*batch, m, k), dtype)
    w, w_data = model.normal((*own, k, n), dtype, scale=_scale(k), weight=True)
    b, b_data = None, 0
    if bias:
        offset = 12 if activation in reference.NEEDS_POSITIVE else 0
        b, b_data = model.uniform((*own, n), offset - 1, offset + 1, result, weight=True)
        b_data = b_data[..., None, :]
    y = layers.dense(x, w, b, activation=activation, dtype=result)
    want = x_data @ w_data + b_data
    want = reference.ACTIVATIONS[activation](want) if activation else want
    model.expect(f"dense_{activation}_{m}x{n}x{k}", y, want, _tolerance(dtype, result))


def add_conv(model, dtype, shape, filters, sliding, *, groups=1, bias=True, wide=False):
    result = F32 if wide else dtype
    w_shape = (filters, shape[1] // groups, *sliding.shape)
    x, x_data = model.normal(shape, dtype)
    w, w_data = model.normal(w_shape, dtype, scale=_scale(math.prod(w_shape[1:])), weight=True)
    want = reference.conv(x_data, w_data, sliding, groups)
    b = None
    if bias:
        b, b_data = model.normal((filters,), result, weight=True)
        want += b_data.reshape(-1, *[1] * len(sliding.shape))
    y = layers.conv(x, w, b, sliding, groups=groups, dtype=result)
    model.expect("conv", y, want, _tolerance(dtype, result))


def add_quantized(
    model, dtype, rows, n, k, group_size, *, bits=4, zeros=None, padding=0, bias=True, wide=False
):
    """`rows` are the input's leading sizes, and `zeros` is the type of the zero points."""
    result = F32 if wide else dtype
    groups, unit = (-(-k // group_size), n + padding), _scale(k) / 2 ** (bits - 1)
    x, x_data = model.normal((*rows, k), dtype)
    codes, packed = model.uniform((n, -(-k * bits // 8)), 0, 256, np.uint8, weight=True)
    scales, scales_data = model.uniform(groups, unit / 2, unit * 2, dtype, weight=True)
    z, z_data = (None, None)
    if zeros:
        z, z_data = model.uniform(groups, 2**bits / 4, 2**bits * 3 / 4, zeros, weight=True)
    b, b_data = model.normal((n,), result, weight=True) if bias else (None, 0)
    y = layers.quantized_linear(
        x, codes, scales, group_size=group_size, bits=bits, zero_points=z, bias=b, dtype=result
    )
    want = x_data @ reference.dequantize(packed, scales_data, z_data, k, group_size, bits) + b_data
    # Matrices round each weight to the input's type.
    model.expect(f"quantized_{bits}_{n}x{k}_by_{group_size}", y, want, TOLERANCES[dtype])
