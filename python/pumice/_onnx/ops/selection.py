"""Operators that select a number of elements which depends on their data."""

from typing import Literal

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, ragged, sizes, views
from pumice._ir.axes import wrap_axis
from pumice._ir.distinct import find_distinct
from pumice._ir.suppression import suppress
from pumice._ir.text import BOOL
from pumice._ir.values import Constant, Known, Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator


@operator("NonZero")
def non_zero(node: Node, x: Value) -> Value:
    return ragged.list_indices(node.find_true(x), x.shape, 0)


@operator("Compress")
def compress(node: Node, x: Value, condition: Value, *, axis: int | None) -> Value:
    if condition.rank != 1:
        raise ModelError(f"expected a condition of one axis, found {condition}")
    if axis is None:
        x, axis = views.flatten(x), 0
    return indexing.take(x, node.find_true(condition), wrap_axis(axis, x.rank))


@operator("Unique")
def unique(node: Node, x: Value, *, axis: int | None, sorted: bool) -> list[Value]:
    axis = None if axis is None else wrap_axis(axis, x.rank)
    return list(find_distinct(x, axis, "ascending" if sorted else "first seen", node.find_true))


@operator("NonMaxSuppression")
def non_max_suppression(
    node: Node,
    boxes: Value,
    scores: Value,
    limit: Value | None,
    overlap: Value | None,
    least: Value | None,
    *,
    center_point_box: Literal[0, 1],
) -> Value:
    if scores.rank == 3:
        boxes = views.conform(boxes, (scores.shape[0], scores.shape[2], 4))
    if scores.rank != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ModelError(f"boxes {boxes} do not fit scores {scores}")
    first, second = (views.slice_axes(boxes, {2: (start, 1, 2)}) for start in (0, 2))
    if center_point_box:
        first, second = first - second * 0.5, first + second * 0.5
    corners = views.concat([ew.minimum(first, second), ew.maximum(first, second)], 2)
    candidates = views.full(scores.shape, True, BOOL)
    if least:
        candidates = ew.greater(scores, views.reshape(least, ()))
    overlap = views.reshape(overlap or Constant(0, boxes.dtype), ())
    if limit is None or isinstance(limit, Known):
        most = node.number("max_output_boxes_per_class") or 0
        limit = indexing.size(sizes.minimum(sizes.maximum(most, 0), 2**31 - 1))
    return suppress(corners, scores, candidates, overlap, views.reshape(limit, ()))
