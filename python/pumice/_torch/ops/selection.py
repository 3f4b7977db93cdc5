"""Operators whose results have a size that depends on their data."""

from typing import Any

from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, ragged, sizes, views
from pumice._ir.axes import wrap_axis
from pumice._ir.distinct import find_distinct
from pumice._ir.sizes import Size
from pumice._ir.text import I64, DType
from pumice._ir.values import Value
from pumice._torch.context import Context
from pumice._torch.registry import operator


@operator("nonzero")
def nonzero(x: Value, *, node: Any, context: Context) -> Value:
    return ragged.list_indices(context.find_true(node, x), x.shape, 1)


@operator("nonzero_static")
def nonzero_static(x: Value, *, size: Size, fill_value: int) -> Value:
    positions, count = ragged.pack_true(x)
    indices = ragged.list_indices(views.fit(positions, 0, size), x.shape, 1)
    return ew.select(ew.less(indexing.positions(size, 0, 2), count), indices, fill_value)


@operator("masked_select")
def masked_select(x: Value, mask: Value, *, node: Any, context: Context) -> Value:
    shape = views.broadcast_shapes([x.shape, mask.shape])
    positions = context.find_true(node, views.broadcast(mask, shape))
    return indexing.take(views.flatten(views.broadcast(x, shape)), positions, 0)


def _find_unique(
    x: Value, axis: int | None, order: str, node: Any, context: Context
) -> list[Value]:
    """The elements, the inverse and the counts. PyTorch leaves empty what was not asked for."""
    axis = None if axis is None else wrap_axis(axis, x.rank)
    found = find_distinct(x, axis, order, lambda mask: context.find_true(node, mask))
    inverse = views.reshape(found.inverse, x.shape) if axis is None else found.inverse
    results = zip([found.values, inverse, found.counts], node.meta["val"], strict=False)
    return [
        views.full([0], 0, y.dtype) if str(list(like.shape)) == "[0]" else y for y, like in results
    ]


@operator("_unique _unique2")
def unique(x: Value, *_: bool, node: Any, context: Context) -> list[Value]:
    return _find_unique(x, None, "ascending", node, context)


@operator("unique_dim")
def unique_slices(x: Value, axis: int, *_: bool, node: Any, context: Context) -> list[Value]:
    return _find_unique(x, axis, "ascending", node, context)


@operator("unique_consecutive")
def runs(x: Value, *options: Any, node: Any, context: Context) -> list[Value]:
    return _find_unique(x, options[-1], "runs", node, context)


@operator("bincount")
def count_each(
    x: Value, weights: Value | None, least: Size, *, dtype: DType, node: Any, context: Context
) -> Value:
    x = ew.cast(x, I64)
    count = ew.maximum(
        layers.reduce("max", x, [0]), indexing.size(sizes.maximum(least, 0) - 1, I64)
    )
    length = context.measure(node, "length", count + 1)
    terms = ew.cast(weights, dtype) if weights else views.full(x.shape, 1, dtype)
    # A negative number is an error, and not an index from the end.
    places = ew.select(ew.less(x, 0), indexing.size(length, I64), x)
    return indexing.scatter(views.full([length], 0, dtype), places, terms, 0, "sum")
