"""Reductions, running totals, and the search for the greatest elements."""

import functools
from collections.abc import Callable, Sequence

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, ordering, reductions, scans, sizes, text, views
from pumice._ir.axes import wrap_axes, wrap_axis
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
    if text.is_float(x.dtype) or not axes:
        return layers.reduce(kind, x, axes)
    if kind == "mean":
        return reductions.integer_mean(x, axes, _reduce)
    if isinstance(x, Constant) and x.rank == 1 and x.array.size:
        # Exporters multiply the sizes in a shape this way.
        return functools.reduce(_ON_SIZES[kind], views.unstack(x, 0))
    return layers.reduce(kind, x, axes)


def _in_floats(reduction: _Reduction) -> _Reduction:
    def apply(x: Value, axes: Sequence[int]) -> Value:
        floats = ew.widen(x) if text.is_float(x.dtype) else ew.cast(x, text.F32)
        return ew.cast(reduction(floats, axes), x.dtype)

    return apply


_REDUCTIONS: dict[str, _Reduction] = {
    "ReduceL1": lambda x, axes: _reduce("sum", ew.absolute(x), axes),
    "ReduceL2": _in_floats(lambda x, axes: ew.sqrt(_reduce("sum", ew.multiply(x, x), axes))),
    "ReduceLogSum": _in_floats(lambda x, axes: ew.log(_reduce("sum", x, axes))),
    "ReduceLogSumExp": _in_floats(reductions.log_sum_exp),
    "ReduceMax": functools.partial(_reduce, "max"),
    "ReduceMean": functools.partial(_reduce, "mean"),
    "ReduceMin": functools.partial(_reduce, "min"),
    "ReduceProd": functools.partial(_reduce, "product"),
    "ReduceSum": functools.partial(_reduce, "sum"),
    "ReduceSumSquare": lambda x, axes: _reduce("sum", ew.multiply(x, x), axes),
}


def _convert(reduction: _Reduction, node: Node) -> Value:
    x, given = node.inputs[0], node.integers("axes")
    axes = wrap_axes(
        given or range(0 if node.attribute("noop_with_empty_axes") else x.rank), x.rank
    )
    y = reduction(x, axes)
    return reductions.restore_axes(y, x, axes) if node.attribute("keepdims") else y


for _name, _reduction in _REDUCTIONS.items():
    operator(
        _name, "axes", "keepdims", "noop_with_empty_axes", limits="The axes are known at import."
    )(functools.partial(_convert, _reduction))


@operator("CumSum", "exclusive", "reverse", limits="The axis is known at import.")
def cumulative_sum(node: Node) -> Value:
    return _scan("sum", node)


@operator("CumProd", "exclusive", "reverse", limits="The axis is known at import.")
def cumulative_product(node: Node) -> Value:
    return _scan("product", node)


def _scan(kind: str, node: Node) -> Value:
    x, exclusive, reverse = node.inputs[0], node.attribute("exclusive"), node.attribute("reverse")
    axis = wrap_axis(static(node.number("axis"), "the axis"), x.rank)
    return scans.scan(kind, x, axis, exclusive=bool(exclusive), reverse=bool(reverse))


@operator("ArgMax", "axis", "keepdims", "select_last_index")
def argmax(node: Node) -> Value:
    return _find(node, least=False)


@operator("ArgMin", "axis", "keepdims", "select_last_index")
def argmin(node: Node) -> Value:
    return _find(node, least=True)


def _find(node: Node, *, least: bool) -> Value:
    x, last, keep = node.inputs[0], node.attribute("select_last_index"), node.attribute("keepdims")
    axis = wrap_axis(node.attribute("axis"), x.rank)
    return ordering.argmax(x, axis, least=least, last=bool(last), keep_axis=bool(keep))


# The results are in order whatever `sorted` says, which it allows.
@operator("TopK", "axis", "largest", "sorted")
def top_k(node: Node) -> list[Value]:
    x = node.inputs[0]
    axis = wrap_axis(node.attribute("axis"), x.rank)
    size = x.shape[axis]
    node.measure(
        "K", lambda _, k: sizes.minimum(node.measure_count(k, sizes.bounds(size)[1]), size)
    )
    count = node.number("K")
    if min(sizes.bounds(count)[0], sizes.bounds(x.shape[axis] - count)[0]) < 0:
        raise ModelError(f"axis {axis} of {sizes.describe(x.shape)} may not have {count} elements")
    indices = ordering.top_k(x, count, axis, least=not node.attribute("largest"))
    return [indexing.gather(x, indices, axis), indices]
