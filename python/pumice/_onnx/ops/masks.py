"""Operators that compare positions."""

from pumice._ir import elements, indexing, ordering, ratios, views
from pumice._ir import elementwise as ew
from pumice._ir.axes import wrap_axis
from pumice._ir.text import I64
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node
from pumice._onnx.ops.reshaping import as_rows
from pumice._onnx.registry import operator
from pumice._onnx.tensors import element_type


@operator("Trilu")
def triangle(x: Value, offset: Value | None, *, upper: bool) -> Value:
    return elements.triangle(x, views.reshape(offset or Constant(0, I64), ()), upper=upper)


@operator("EyeLike")
def eye_like(x: Value, *, dtype: int | None, k: int) -> Value:
    ones = views.broadcast(ew.equal(elements.diagonals(x), k), x.shape)
    return ew.cast(ones, x.dtype if dtype is None else element_type(dtype))


@operator("OneHot", limits="The depth is known at import.")
def one_hot(node: Node, indices: Value, _depth: Value, choices: Value, *, axis: int) -> Value:
    axis, depth = wrap_axis(axis, indices.rank + 1), ratios.to_size(node.number("depth"))
    off, on = views.unstack(views.reshape(choices, [2]), 0)
    hot = views.add_axis(ew.cast(indices, I64), axis)
    hot = indexing.from_start(hot, indexing.size(depth, I64))
    return ew.select(ew.equal(hot, indexing.positions(depth, axis, hot.rank, I64)), on, off)


@operator("Hardmax")
def hardmax(node: Node, x: Value, *, axis: int) -> Value:
    rows, axis = as_rows(x, axis, node.version)
    positions = indexing.positions(rows.shape[axis], axis, rows.rank, I64)
    is_peak = ew.equal(positions, ordering.argmax(rows, axis, keep_axis=True))
    return views.reshape(ew.cast(is_peak, x.dtype), x.shape)
