"""Running sums and products, as reductions within blocks and a scan of the blocks' totals."""

import numpy as np

from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, sizes, views
from pumice._ir.values import Value

_BLOCK = 16
# Up to this many terms, summing every prefix anew in one dispatch beats a scan in three.
_CHEAP_TERMS = 2**22


def scan(
    kind: str, x: Value, axis: int, *, exclusive: bool = False, reverse: bool = False
) -> Value:
    """`kind` is "sum" or "product"."""
    return ew.cast(_scan(kind, ew.widen(x), axis, exclusive, reverse), x.dtype)


def _scan(kind: str, x: Value, axis: int, exclusive: bool, reverse: bool) -> Value:
    length, elements = sizes.bounds(x.shape[axis])[1], sizes.bounds(sizes.product(x.shape))[1]
    # Pairing each element with its block forms a tensor, which must stay within the size limit.
    block = max(2, min(_BLOCK, 2**30 // max(elements, 1)))
    if length <= block or length * elements <= _CHEAP_TERMS:
        return _scan_directly(kind, x, axis, exclusive, reverse)
    combine = ew.add if kind == "sum" else ew.multiply
    blocks = views.to_blocks(x, axis, block, np.array(layers.identity(kind, x.dtype), x.dtype))
    before = _scan(kind, layers.reduce(kind, blocks, [axis + 1]), axis, True, reverse)
    within = _scan_directly(kind, blocks, axis + 1, exclusive, reverse)
    joined = views.merge_axes(combine(within, views.add_axis(before, axis + 1)), axis, axis + 2)
    return indexing.truncate(joined, axis, x.shape[axis])


def _scan_directly(kind: str, x: Value, axis: int, exclusive: bool, reverse: bool) -> Value:
    own, other = (indexing.positions(x.shape[axis], i, x.rank + 1) for i in (axis, axis + 1))
    precedes = ew.less if exclusive else ew.less_equal
    counts = precedes(own, other) if reverse else precedes(other, own)
    terms = ew.select(counts, views.add_axis(x, axis), layers.identity(kind, x.dtype))
    return layers.reduce(kind, terms, [axis + 1])
