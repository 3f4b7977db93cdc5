"""Functions whose results have a size that depends on their data."""

from pumice._errors import ModelError
from pumice._ir import indexing, ragged, views
from pumice._ir.distinct import find_distinct
from pumice._ir.suppression import suppress_alike
from pumice.graph._arguments import as_axis, as_float, as_int
from pumice.graph._tensor import Tensor, unwrap


def argwhere(x: Tensor) -> Tensor:
    """The indices of the elements that are not zero, as int64 `[count, x.ndim]`."""
    return Tensor(ragged.list_indices(ragged.find_true(unwrap(x)), x.shape, 1))


def compress(condition: Tensor, x: Tensor, axis: int = 0) -> Tensor:
    """The slices of `x` along `axis` for which the vector `condition` is true."""
    flags, axis = unwrap(condition), as_axis(axis, unwrap(x).rank)
    flags = views.conform(flags, [x.shape[axis]])
    if flags.shape != (x.shape[axis],):
        raise ModelError(f"the condition {flags} does not fit axis {axis} of {unwrap(x)}")
    return Tensor(indexing.take(unwrap(x), ragged.find_true(flags), axis))


def unique(x: Tensor) -> Tensor:
    """The distinct elements, in ascending order."""
    return Tensor(find_distinct(unwrap(x), None, "ascending", ragged.find_true).values)


def nms(boxes: Tensor, scores: Tensor, overlap: float, most: int = 2**31 - 1) -> Tensor:
    """Non-maximum suppression: the int64 numbers of the best `most` boxes to keep, best first.

    A box is (left, top, right, bottom). It is dropped if its IoU with one that is kept exceeds
    `overlap`.
    """
    limits = as_float(overlap, "overlap"), as_int(most, "most")
    return Tensor(suppress_alike(unwrap(boxes), unwrap(scores), *limits))
