"""Reductions and running totals."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pumice._ir import elementwise as ew
from pumice._ir import functions, indexing, layers, reductions, scans, sizes, values, views
from pumice._ir.axes import wrap_axis
from pumice._ir.text import BOOL, DType
from pumice._ir.values import Value
from pumice._torch.ops.arguments import as_tensor, read_axes, static, with_an_axis
from pumice._torch.registry import decompose, operator

type Axes = int | Sequence[int] | None

_OF_BOOLEANS = {"sum": "max", "product": "min"}

decompose("dist")


def _reduce(kind: str, x: Value, axes: Axes = None, keep: bool = False, *, dtype: DType) -> Value:
    name = _OF_BOOLEANS.get(kind, kind) if dtype == BOOL else kind
    return layers.reduce(name, ew.cast(x, dtype), read_axes(x, axes), keep_axes=keep)


def _test(kind: str, x: Value, axes: Axes = None, keep: bool = False) -> Value:
    chosen = [] if isinstance(axes, Sequence) and not axes else read_axes(x, axes)
    return layers.reduce(kind, ew.cast(x, BOOL), chosen, keep_axes=keep)


operator("sum sum.dim_IntList")(partial(_reduce, "sum"))
operator("mean mean.dim")(partial(_reduce, "mean"))
operator("prod prod.dim_int")(partial(_reduce, "product"))
operator("max amax")(partial(_reduce, "max"))
operator("min amin")(partial(_reduce, "min"))
operator("any any.dim any.dims")(partial(_test, "max"))
operator("all all.dim all.dims")(partial(_test, "min"))


@operator("var_mean.correction")
def variance_and_mean(
    x: Value, axes: Axes, *, correction: float | None, keepdim: bool
) -> list[Value]:
    x, chosen = ew.widen(x), read_axes(x, axes)
    mean = layers.reduce("mean", x, chosen, keep_axes=True)
    centred = x - mean
    variance = layers.reduce("mean", centred * centred, chosen, keep_axes=keepdim)
    if correction != 0:
        count = indexing.size(sizes.product(x.shape[axis] for axis in chosen), x.dtype)
        freedom = count - as_tensor(1 if correction is None else correction, x.dtype)
        variance = variance * (count / ew.maximum(freedom, 0))
    return [variance, views.reshape(mean, variance.shape)]


@operator("var.correction")
def variance(x: Value, axes: Axes, *, correction: float | None, keepdim: bool) -> Value:
    return variance_and_mean(x, axes, correction=correction, keepdim=keepdim)[0]


@operator("linalg_vector_norm")
def vector_norm(x: Value, order: float, axes: Axes, keep: bool, *, dtype: DType) -> Value:
    x, chosen = ew.widen(ew.cast(x, dtype)), read_axes(x, axes)
    add_up = partial(layers.reduce, "sum", axes=chosen, keep_axes=keep)
    if math.isinf(order):
        return layers.reduce("max" if order > 0 else "min", abs(x), chosen, keep_axes=keep)
    if order == 0:
        return add_up(ew.cast(ew.not_equal(x, 0), x.dtype))
    if order in (1, 2):
        return functions.norm(x, int(order), add_up)
    return ew.power(add_up(ew.power(abs(x), order)), 1 / order)


@operator("logsumexp")
def log_sum_exp(x: Value, axes: Axes, keep: bool, *, dtype: DType) -> Value:
    chosen = read_axes(x, axes)
    y = reductions.log_sum_exp(ew.widen(ew.cast(x, dtype)), chosen)
    return views.restore_axes(y, x, chosen) if keep else y


@with_an_axis
def _scan(kind: str, x: Value, axis: int, *, dtype: DType) -> Value:
    return scans.scan(kind, ew.cast(x, dtype), wrap_axis(axis, x.rank))


operator("cumsum")(partial(_scan, "sum"))
operator("cumprod")(partial(_scan, "product"))


@operator("logcumsumexp")
@with_an_axis
def running_log_sum_exp(x: Value, axis: int) -> Value:
    axis = wrap_axis(axis, x.rank)
    own, other = (indexing.positions(x.shape[axis], i, x.rank + 1) for i in (axis, axis + 1))
    prefixes = ew.select(ew.less_equal(other, own), views.add_axis(ew.widen(x), axis), -math.inf)
    return reductions.log_sum_exp(prefixes, [axis + 1])


@operator("_cdist_forward")
def distances(a: Value, b: Value, order: float, _: object) -> Value:
    differences = views.add_axis(a, a.rank - 1) - views.add_axis(b, b.rank - 2)
    return vector_norm(differences, order, -1, False, dtype=a.dtype)


@operator("_pdist_forward")
def distances_between_rows(x: Value, order: float, *, node: Any) -> Value:
    pairs = np.stack(np.triu_indices(static(x.shape[0], "the number of rows"), 1))
    first, second = views.unstack(indexing.take(x, values.known(node.name, pairs), 0), 0)
    return vector_norm(first - second, order, -1, False, dtype=x.dtype)
