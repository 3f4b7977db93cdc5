"""Products, windows, normalization and reductions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import sizes, text, views
from pumice._ir.sizes import Size, describe
from pumice._ir.text import Array, Attributes, DType, Keyword
from pumice._ir.values import Operation, Value, unsupported_type


@dataclass(frozen=True)
class Window:
    """A window that slides over the spatial axes; each field has an item for each."""

    shape: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    low: Sequence[int]
    high: Sequence[int]

    @property
    def extents(self) -> list[int]:
        return [(n - 1) * d + 1 for n, d in zip(self.shape, self.dilations, strict=True)]

    def count_positions(self, x: Value) -> list[Size]:
        counts: list[Size] = []
        for axis, (size, extent) in enumerate(zip(x.shape[2:], self.extents, strict=True)):
            padded = size + self.low[axis] + self.high[axis]
            if (least := sizes.bounds(padded)[0]) < extent:
                raise ModelError(
                    f"a window of {extent} does not fit axis {axis + 2} of {x}, "
                    f"which with padding can be {least}"
                )
            counts.append((padded - extent) // self.strides[axis] + 1)
        return counts

    def attributes(self) -> Attributes:
        given = {
            "strides": (self.strides, 1),
            "dilations": (self.dilations, 1),
            "padding": ([*self.low, *self.high], 0),
        }
        return {
            name: values for name, (values, default) in given.items() if set(values) != {default}
        }


def matmul(
    a: Value,
    b: Value,
    *,
    transpose_lhs: bool = False,
    transpose_rhs: bool = False,
    dtype: DType | None = None,
) -> Value:
    a, b = _conform_factors(a, b, transpose_lhs, transpose_rhs)
    shape = _product_shape(a, b, transpose_lhs, transpose_rhs)
    if not text.is_float(a.dtype) and a.dtype != text.I32:
        rows = views.transpose_matrices(a) if transpose_lhs else a
        columns = views.transpose_matrices(b) if transpose_rhs else b
        terms = views.add_axis(rows, a.rank) * views.add_axis(columns, b.rank - 2)
        return reduce("sum", terms, [terms.rank - 2])
    attributes = {"transpose_lhs": transpose_lhs, "transpose_rhs": transpose_rhs}
    return Operation("pumice.matmul", [a, b], shape, dtype or a.dtype, attributes)


def multiply_matrices(a: Value, b: Value, *, transpose_a: int = 0, transpose_b: int = 0) -> Value:
    """NumPy's matmul: a vector is a row on the left, or a column on the right."""
    left = views.reshape(a, [1, *a.shape]) if a.rank == 1 else a
    right = views.reshape(b, [*b.shape, 1]) if b.rank == 1 else b
    y = matmul(
        left, right, transpose_lhs=bool(transpose_a) and a.rank > 1, transpose_rhs=bool(transpose_b)
    )
    *batch, rows, columns = y.shape
    return views.reshape(y, batch + [rows] * (a.rank > 1) + [columns] * (b.rank > 1))


def dense(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    activation: str | None = None,
    dtype: DType | None = None,
) -> Value:
    attributes = {"activation": activation and Keyword(activation)}
    shape = _product_shape(x, weights, False, False)
    return Operation("pumice.dense", [x, weights, bias], shape, dtype or x.dtype, attributes)


def conv(
    x: Value,
    weights: Value,
    bias: Value | None,
    window: Window,
    *,
    groups: int = 1,
    dtype: DType | None = None,
) -> Value:
    if not text.is_float(x.dtype) and (x.dtype != text.I32 or bias):
        raise unsupported_type(x.dtype)
    filters, depth = weights.shape[:2]
    check_filters(x, weights, bias, groups, depth * groups, filters)
    shape = [x.shape[0], filters, *window.count_positions(x)]
    attributes = {**window.attributes(), "groups": groups if groups > 1 else None}
    return Operation("pumice.conv", [x, weights, bias], shape, dtype or x.dtype, attributes)


def check_filters(
    x: Value, weights: Value, bias: Value | None, groups: int, inputs: Size, outputs: Size
) -> None:
    """For a convolution whose weights take `inputs` channels to `outputs`."""
    if groups < 1 or x.shape[1] != inputs or sizes.remainder(weights.shape[0], groups) != 0:
        raise ModelError(f"weights {weights} in {groups} group(s) do not fit the input {x}")
    if bias and bias.shape != (outputs,):
        raise ModelError(f"expected a bias of shape [{outputs}], found {bias}")


def add_bias(x: Value, bias: Value | None) -> Value:
    return x + views.broadcast_like(bias, x) if bias else x


def quantized_linear(
    x: Value,
    codes: Value,
    scales: Value,
    *,
    group_size: int,
    bits: int = 4,
    zero_points: Value | None = None,
    bias: Value | None = None,
    dtype: DType | None = None,
    levels: Array | None = None,
    quantize_input: bool = False,
) -> Value:
    return Operation(
        "pumice.quantized_linear",
        [x, codes, scales],
        [*x.shape[:-1], codes.shape[0]],
        dtype or x.dtype,
        {
            "group_size": group_size,
            "bits": bits,
            "levels": levels,
            "quantize_input": quantize_input,
        },
        {"zero_points": zero_points, "bias": bias},
    )


def polyval(x: Value, coefficients: Value, mu: Value | None = None) -> Value:
    if x.dtype not in (text.F32, text.F64):
        raise unsupported_type(x.dtype)
    if coefficients.rank != 1:
        raise ModelError(f"expected a vector of coefficients, found {coefficients}")
    return Operation("pumice.polyval", [x, coefficients, mu], x.shape, x.dtype)


def pool(kind: str, x: Value, window: Window, *, count_padding: bool = False) -> Value:
    sliding = {"window": window.shape, **window.attributes(), "count_padding": count_padding}
    shape = [*x.shape[:2], *window.count_positions(x)]
    return Operation("pumice.pool", [x], shape, x.dtype, {"kind": Keyword(kind), **sliding})


def batch_norm(x: Value, statistics: Sequence[Value], epsilon: float) -> Value:
    """`statistics` are the scale, bias, mean and variance."""
    if x.rank < 2 or any(item.shape != (x.shape[1],) for item in statistics):
        found = ", ".join(describe(item.shape) for item in statistics)
        raise ModelError(f"the statistics {found} do not fit axis 1 of {x}")
    attributes = {"epsilon": float(epsilon)}
    return Operation("pumice.batch_norm", [x, *statistics], x.shape, x.dtype, attributes)


def reduce(kind: str, x: Value, axes: Sequence[int], *, keep_axes: bool = False) -> Value:
    if not axes:
        return x
    if kind in ("max", "min") and x.dtype.kind in "ub":
        return as_signed(lambda signed: reduce(kind, signed, axes, keep_axes=keep_axes), x)
    if x.dtype == text.BOOL or (kind == "mean" and not text.is_float(x.dtype)):
        raise unsupported_type(x.dtype)
    shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
    attributes: Attributes = {"kind": Keyword(kind), "axes": sorted(axes)}
    result = Operation("pumice.reduce", [x], shape, x.dtype, attributes)
    return views.restore_axes(result, x, axes) if keep_axes else result


def identity(kind: str, dtype: DType) -> float:
    """The element that leaves a reduction of this kind unchanged."""
    if kind not in ("max", "min") or dtype == text.BOOL:
        return int(kind in ("product", "min"))
    if text.is_float(dtype):
        return -np.inf if kind == "max" else np.inf
    return np.iinfo(dtype).min if kind == "max" else np.iinfo(dtype).max


def as_signed(function: Callable[..., Value], *operands: Value) -> Value:
    """Lets an op that compares integers as signed pick among unsigned ones, or booleans."""
    dtype = operands[0].dtype
    if dtype == text.BOOL:
        return ew.greater(function(*(ew.cast(x, text.I32) for x in operands)), 0)
    signed, top_bit = np.dtype(f"i{dtype.itemsize}"), 1 << (8 * dtype.itemsize - 1)
    result = function(*(ew.cast(x ^ top_bit, signed) for x in operands))
    return ew.cast(result, dtype) ^ top_bit


def softmax(x: Value, axis: int, *, log: bool = False) -> Value:
    if x.dtype not in (text.F16, text.BF16, text.F32):
        raise unsupported_type(x.dtype)
    return Operation("pumice.softmax", [x], x.shape, x.dtype, {"axis": axis, "log": log})


def _conform_factors(a: Value, b: Value, transpose_a: bool, transpose_b: bool) -> list[Value]:
    """Gives the two the same depth and batch, where those are measured."""
    if min(a.rank, b.rank) < 2 or not any(map(sizes.is_measured, (*a.shape, *b.shape))):
        return [a, b]
    axes = a.rank - 1 - transpose_a, b.rank - 2 + transpose_b
    depth = min(a.shape[axes[0]], b.shape[axes[1]], key=sizes.is_measured)
    batch = views.broadcast_shapes([a.shape[:-2], b.shape[:-2]])
    shapes = ((*batch[len(batch) + 2 - x.rank :], *x.shape[-2:]) for x in (a, b))
    return [
        views.conform(x, views.resized(shape, axis, depth), broadcasts=True)
        for x, shape, axis in zip((a, b), shapes, axes, strict=True)
    ]


def _product_shape(a: Value, b: Value, transpose_a: bool, transpose_b: bool) -> list[Size]:
    if a.rank >= 2 and b.rank >= 2:
        m, k = a.shape[-2:][:: -1 if transpose_a else 1]
        depth, n = b.shape[-2:][:: -1 if transpose_b else 1]
        if k == depth:
            return [*views.broadcast_shapes([a.shape[:-2], b.shape[:-2]]), m, n]
    left, right = " transposed" * transpose_a, " transposed" * transpose_b
    raise ModelError(f"cannot multiply {a}{left} by {b}{right}")
