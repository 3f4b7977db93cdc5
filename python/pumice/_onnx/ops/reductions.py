"""Reductions, running totals, and the search for the greatest elements."""

import functools
from collections.abc import Callable, Sequence
from functools import partial

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, ordering, reductions, scans, sizes, text, views
from pumice._ir.axes import wrap_axes, wrap_axis
from pumice._ir.ratios import Ratio
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import operator

# Takes the data and the axes, which it drops.
type _Reduction = Callable[[Value, Sequence[int]], Value]

_ON_SIZES: dict[str, Callable[[Value, Value], Value]] = {
    "max": ew.maximum,
    "min": ew.minimum,
    "product": ew.multiply,
    "sum": ew.add,
}


def _reduce(kind: str, x: Value, axes: Sequence[int]) -> Value:
    if kind in ("max", "min") and text.is_float(x.dtype) and _holds_sizes(x):
        # Exporters find the largest of several images' sizes as floats.
        return ew.cast(_reduce(kind, ew.cast(x, text.I64), axes), x.dtype)
    if text.is_float(x.dtype) or not axes:
        return layers.reduce(kind, x, axes)
    if kind == "mean":
        return reductions.integer_mean(x, axes, _reduce)
    if isinstance(x, Constant) and x.rank == 1 and x.array.size:
        # Exporters multiply the sizes in a shape this way.
        return functools.reduce(_ON_SIZES[kind], views.unstack(x, 0))
    return layers.reduce(kind, x, axes)


def _holds_sizes(x: Value) -> bool:
    if not isinstance(x, Constant) or x.rank != 1 or not x.array.size:
        return False
    return all(
        n.is_exact and n.denominator == 1 if isinstance(n, Ratio) else 0 < n < 2**24 and n % 1 == 0
        for n in x.array.tolist()
    )


def _in_floats(reduction: _Reduction, x: Value, axes: Sequence[int]) -> Value:
    floats = ew.widen(x) if text.is_float(x.dtype) else ew.cast(x, text.F32)
    return ew.cast(reduction(floats, axes), x.dtype)


_REDUCTIONS: dict[str, _Reduction] = {
    "ReduceL1": lambda x, axes: _reduce("sum", abs(x), axes),
    "ReduceL2": partial(_in_floats, lambda x, axes: ew.sqrt(_reduce("sum", x * x, axes))),
    "ReduceLogSum": partial(_in_floats, lambda x, axes: ew.log(_reduce("sum", x, axes))),
    "ReduceLogSumExp": partial(_in_floats, reductions.log_sum_exp),
    "ReduceMax": partial(_reduce, "max"),
    "ReduceMean": partial(_reduce, "mean"),
    "ReduceMin": partial(_reduce, "min"),
    "ReduceProd": partial(_reduce, "product"),
    "ReduceSum": partial(_reduce, "sum"),
    "ReduceSumSquare": lambda x, axes: _reduce("sum", x * x, axes),
}


def _convert(
    reduction: _Reduction, node: Node, x: Value, *, keepdims: bool, noop_with_empty_axes: bool
) -> Value:
    axes = wrap_axes(node.integers("axes") or range(0 if noop_with_empty_axes else x.rank), x.rank)
    y = reduction(x, axes)
    return views.restore_axes(y, x, axes) if keepdims else y


for _name, _reduction in _REDUCTIONS.items():
    operator(_name, "axes", limits="The axes are known at import.")(partial(_convert, _reduction))


def _scan(kind: str, node: Node, x: Value, *, exclusive: bool, reverse: bool) -> Value:
    axis = wrap_axis(static(node.number("axis"), "the axis"), x.rank)
    return scans.scan(kind, x, axis, exclusive=exclusive, reverse=reverse)


def _find(least: bool, x: Value, *, axis: int, keepdims: bool, select_last_index: bool) -> Value:
    axis = wrap_axis(axis, x.rank)
    return ordering.argmax(x, axis, least=least, last=select_last_index, keep_axis=keepdims)


operator("CumSum", limits="The axis is known at import.")(partial(_scan, "sum"))
operator("CumProd", limits="The axis is known at import.")(partial(_scan, "product"))
operator("ArgMax")(partial(_find, False))
operator("ArgMin")(partial(_find, True))


# The results are in order whatever `sorted` says, which it allows.
@operator("TopK", "sorted")
def top_k(node: Node, x: Value, *, axis: int, largest: bool) -> list[Value]:
    axis = wrap_axis(axis, x.rank)
    size = x.shape[axis]
    node.measure(
        "K",
        lambda _, k: sizes.minimum(node.measure_count(k, sizes.bounds(size)[1], checks=True), size),
    )
    count = node.number("K")
    if min(sizes.bounds(count)[0], sizes.bounds(x.shape[axis] - count)[0]) < 0:
        raise ModelError(f"axis {axis} of {x} may not have {count} elements")
    indices = ordering.top_k(x, count, axis, least=not largest)
    return [indexing.gather(x, indices, axis), indices]
