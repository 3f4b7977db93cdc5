"""Operators that select a number of elements which depends on their data."""

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, views
from pumice._ir.axes import wrap_axis
from pumice._ir.measuring import unravel
from pumice._ir.sizes import describe
from pumice._ir.suppression import suppress
from pumice._ir.text import BOOL, I64
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import operator

_LIMITS = "Outside loops and branches."


@operator("NonZero", limits=_LIMITS)
def non_zero(node: Node) -> Value:
    x = node.inputs[0]
    positions = node.find_true(x)
    if x.rank == 0:
        return views.broadcast(Constant(0, I64), (0, *positions.shape))
    return _stack(unravel(positions, x.shape), 0)


@operator("Compress", "axis", limits=_LIMITS)
def compress(node: Node) -> Value:
    (x, condition), axis = node.inputs, node.attribute("axis")
    if condition.rank != 1:
        raise ModelError(f"expected a condition of one axis, found {describe(condition.shape)}")
    if axis is None:
        x, axis = views.merge_axes(x, 0, x.rank), 0
    return indexing.take(x, node.find_true(condition), wrap_axis(axis, x.rank))


@operator(
    "NonMaxSuppression",
    "center_point_box",
    limits=f"{_LIMITS} max_output_boxes_per_class is known at import.",
)
def non_max_suppression(node: Node) -> Value:
    boxes, scores = node.inputs[:2]
    if scores.rank != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
        raise ModelError(
            f"boxes {describe(boxes.shape)} do not fit scores {describe(scores.shape)}"
        )
    wanted = static(node.number("max_output_boxes_per_class") or 0, "max_output_boxes_per_class")
    most = min(wanted, sizes.bounds(scores.shape[2])[1])
    if most <= 0 or 0 in scores.shape:
        return Constant(np.zeros((0, 3)), I64)

    first, second = (views.slice_axes(boxes, {2: (start, 1, 2)}) for start in (0, 2))
    if node.choice("center_point_box", [0, 1]):
        half = ew.multiply(second, 0.5)
        first, second = ew.subtract(first, half), ew.add(first, half)
    overlap = views.reshape(node.optional("iou_threshold") or Constant(0, boxes.dtype), ())
    candidates = views.broadcast(Constant(True, BOOL), scores.shape)
    if least := node.optional("score_threshold"):
        candidates = ew.greater(scores, views.reshape(least, ()))
    corners = ew.minimum(first, second), ew.maximum(first, second)
    kept = suppress(*corners, scores, candidates, overlap, most)

    positions = node.find_true(ew.greater_equal(kept, 0))
    batches, classes, _ = unravel(positions, kept.shape)
    return _stack([batches, classes, indexing.take(views.merge_axes(kept, 0, 3), positions, 0)], 1)


def _stack(indices: list[Value], axis: int) -> Value:
    return ew.cast(views.concat([views.add_axis(x, axis) for x in indices], axis), I64)
