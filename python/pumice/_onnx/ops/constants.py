"""Operators whose results are known at import, or are their inputs."""

import math
from typing import Any

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, ratios, sizes, text, values, views
from pumice._ir.sizes import Size
from pumice._ir.values import Constant, Known, Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator

_LITERALS: dict[str, text.DType] = {
    "value_float": text.F32,
    "value_floats": text.F32,
    "value_int": text.I64,
    "value_ints": text.I64,
}


@operator("Constant", "value", *_LITERALS)
def constant(node: Node) -> Value:
    given: list[Value] = [tensor] if (tensor := node.attribute("value")) else []
    for name, dtype in _LITERALS.items():
        if (literal := node.attribute(name)) is not None:
            given.append(values.known(node.outputs[0], np.array(literal, dtype)))
    if len(given) != 1:
        raise ModelError(f"expected one value attribute, found {len(given)}")
    return given[0]


@operator("ConstantOfShape", "value")
def constant_of_shape(node: Node) -> Value:
    node.measure("input")
    fill = node.attribute("value", Constant(0, text.F32))
    return views.broadcast(views.reshape(fill, ()), tuple(node.sizes("input") or ()))


@operator("Range", "stash_type")
def make_range(node: Node) -> Value:
    start, limit, delta = (views.reshape(x, ()) for x in node.inputs)
    if isinstance(start, Known) and isinstance(delta, Known) and _counts_up(start, delta):
        # The limit is then likely to be the size of other tensors too.
        node.measure("limit")
    unknown = [x for x in (start, node.required("limit"), delta) if not isinstance(x, Known)]
    if unknown and node.may_measure(*unknown):
        return _measure_range(node, start, limit, delta)
    count = _count_range(node.number("start"), node.number("limit"), node.number("delta"))
    first, step = ew.widen(start), ew.widen(delta)
    if isinstance(count, int) and count <= values.MAX_INLINE_ELEMENTS:
        steps: Value = Constant(np.arange(count), step.dtype)
    else:
        steps = indexing.positions(count, dtype=step.dtype)
    steps = steps if node.number("delta") == 1 else steps * step
    return ew.cast(steps if node.number("start") == 0 else steps + first, start.dtype)


def _counts_up(start: Known, delta: Known) -> bool:
    first, step = start.array.item(), delta.array.item()
    return isinstance(first, int) and isinstance(step, int) and first >= 0 and step > 0


def _measure_range(node: Node, start: Value, limit: Value, delta: Value) -> Value:
    first, step = ew.widen(start), ew.widen(delta)
    span = ew.widen(limit) - first
    if text.is_float(step.dtype):
        count = ew.cast(ew.ceil(span / step), text.I64)
    else:
        count = span / step + ew.cast(ew.not_equal(ew.remainder(span, step), 0), step.dtype)
        count = ew.select(ew.equal(ew.less(span, 0), ew.less(step, 0)), count, 0)
    steps = indexing.positions(node.measure_count(ew.maximum(count, 0)), dtype=step.dtype)
    return ew.cast(steps * step + first, start.dtype)


def _count_range(start: Any, limit: Any, delta: Any) -> Size:
    if delta == 0 or any(
        isinstance(n, float) and not math.isfinite(n) for n in (start, limit, delta)
    ):
        raise ModelError(f"steps of {delta} do not lead from {start} to {limit}")
    if not isinstance(delta, int | float):
        raise UnsupportedError(f"delta must be known at import, but is {delta}")
    span, step = (limit - start, delta) if delta > 0 else (start - limit, -delta)
    count = (span + step - 1) // step if isinstance(step, int) else math.ceil(span / step)
    return sizes.maximum(ratios.to_size(count), 0)


@operator("Shape", limits="Folded at import.")
def shape(x: Value, *, start: int | None, end: int | None) -> Value:
    return Constant(np.array(x.shape[start:end], dtype=object), text.I64)


@operator("Size", limits="Folded at import.")
def size(x: Value) -> Value:
    return Constant(sizes.product(x.shape), text.I64)


@operator("Identity")
def identity(x: Value) -> Value:
    return x


@operator("Dropout", "ratio", "seed", limits="Not in training mode.")
def dropout(node: Node, x: Value) -> list[Value]:
    if node.number("training_mode"):
        raise UnsupportedError("training mode is not supported")
    return [x, views.full(x.shape, True, text.BOOL)]
