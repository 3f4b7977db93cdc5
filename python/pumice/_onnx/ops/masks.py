"""Operators that compare positions."""

from pumice._ir import elements, indexing, ordering, ratios, views
from pumice._ir import elementwise as ew
from pumice._ir.axes import wrap_axis
from pumice._ir.text import I64
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node
from pumice._onnx.ops.reshaping import to_matrix
from pumice._onnx.registry import operator
from pumice._onnx.tensors import element_type


@operator("Trilu", "upper")
def triangle(node: Node) -> Value:
    x, offset = node.inputs[0], views.reshape(node.optional("k") or Constant(0, I64), ())
    is_kept = ew.greater_equal if node.attribute("upper") else ew.less_equal
    return ew.select(is_kept(elements.diagonals(x), offset), x, 0)


@operator("EyeLike", "dtype", "k")
def eye_like(node: Node) -> Value:
    x, code = node.inputs[0], node.attribute("dtype")
    ones = views.broadcast(ew.equal(elements.diagonals(x), node.attribute("k")), x.shape)
    return ew.cast(ones, x.dtype if code is None else element_type(code))


@operator("OneHot", "axis", limits="The depth is known at import.")
def one_hot(node: Node) -> Value:
    indices, _, choices = node.inputs
    axis, depth = (
        wrap_axis(node.attribute("axis"), indices.rank + 1),
        ratios.to_size(node.number("depth")),
    )
    off, on = views.unstack(views.reshape(choices, [2]), 0)
    hot = views.add_axis(ew.cast(indices, I64), axis)
    hot = ew.select(ew.less(hot, 0), ew.add(hot, indexing.size(depth, I64)), hot)
    return ew.select(ew.equal(hot, indexing.positions(depth, axis, hot.rank, I64)), on, off)


@operator("Hardmax", "axis")
def hardmax(node: Node) -> Value:
    x = rows = node.inputs[0]
    axis = wrap_axis(node.attribute("axis"), x.rank)
    if node.version < 13:
        rows, axis = to_matrix(x, axis), 1
    positions = indexing.positions(rows.shape[axis], axis, rows.rank, I64)
    is_peak = ew.equal(positions, ordering.argmax(rows, axis, keep_axis=True))
    return views.reshape(ew.cast(is_peak, x.dtype), x.shape)
