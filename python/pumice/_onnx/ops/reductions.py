"""Reductions."""

import functools
from collections.abc import Callable, Sequence

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import layers, sizes, text, views
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node, wrap_axes
from pumice._onnx.registry import operator

_KINDS = {
    "ReduceMax": "max",
    "ReduceMean": "mean",
    "ReduceMin": "min",
    "ReduceProd": "product",
    "ReduceSum": "sum",
}
_ON_SIZES: dict[str, Callable[[Value, Value], Value]] = {
    "max": ew.maximum,
    "min": ew.minimum,
    "product": ew.multiply,
    "sum": ew.add,
}


def _convert(kind: str, node: Node) -> Value:
    x, given = node.inputs[0], node.integers("axes")
    if not given and node.attribute("noop_with_empty_axes"):
        return x
    axes = wrap_axes(given or range(x.rank), x.rank)
    keep = bool(node.attribute("keepdims"))
    if text.is_float(x.dtype):
        return layers.reduce(kind, x, axes, keep_axes=keep)
    return _reduce_integers(kind, x, axes, keep)


def _reduce_integers(kind: str, x: Value, axes: Sequence[int], keep: bool) -> Value:
    if kind == "mean":
        count = Constant(sizes.product(x.shape[axis] for axis in axes), x.dtype)
        return ew.divide(_reduce_integers("sum", x, axes, keep), count)
    if isinstance(x, Constant) and x.rank == 1 and x.array.size:
        # Exporters multiply the sizes in a shape this way.
        items: list[Value] = [Constant(item, x.dtype) for item in x.array.tolist()]
        return views.reshape(functools.reduce(_ON_SIZES[kind], items), [1] * keep)
    if x.dtype.kind == "i" or kind in ("sum", "product"):
        return layers.reduce(kind, x, axes, keep_axes=keep)
    # The dialect compares integers as signed, so others are widened first.
    if x.dtype.itemsize == 8 or any(x.shape[axis] == 0 for axis in axes):
        raise UnsupportedError(f"this reduction of {x.dtype} is not supported")
    return ew.cast(layers.reduce(kind, ew.cast(x, text.I64), axes, keep_axes=keep), x.dtype)


for _name, _kind in _KINDS.items():
    operator(
        _name, "axes", "keepdims", "noop_with_empty_axes", limits="The axes are known at import."
    )(functools.partial(_convert, _kind))
