"""Tensors whose sizes depend on data, such as the elements that a mask selects.

Each such size is a `Measured` dimension. While a model is imported it is a dimension like any
other, and `settling` then decides whether the host reads it or the device keeps it.
"""

from collections.abc import Mapping, Sequence

from pumice._ir import elementwise as ew
from pumice._ir import indexing, scans, sizes, views
from pumice._ir.layers import reduce
from pumice._ir.sizes import Dim, Size
from pumice._ir.text import BOOL, I32, I64
from pumice._ir.values import Constant, Operation, Trust, Value, measured_size


def measure(count: Value, bounds: Dim, trust: Trust = Trust.HOLDS) -> Size:
    """The one integer in `count`, as a size."""
    count = views.reshape(count, ())
    if count.dtype != I32:
        count = ew.cast(ew.clamp(ew.cast(count, I64), -(2**31), 2**31 - 1), I32)
    return measured_size(Operation("measure", [count], (), I32), bounds, trust)


def measure_up_to(count: Value, most: int) -> Size:
    """For a count that cannot lie outside 0 to `most`."""
    return measure(count, Dim("", 0, most)) if most else 0


def pack_true(mask: Value) -> tuple[Value, Value]:
    """The row-major positions of the elements that are not zero and then zeros, and their count."""
    flags = views.merge_axes(ew.cast(mask, BOOL), 0, mask.rank)
    flags = indexing.to_upper_bound(flags, 0) if sizes.is_measured(flags.shape[0]) else flags
    ones, (total,) = ew.cast(flags, I32), flags.shape
    # Each true element goes to the slot of its rank, and the others to a spare one.
    slots = ew.select(flags, scans.scan("sum", ones, 0, exclusive=True), indexing.size(total))
    spread = views.broadcast(Constant(0, I32), (total + 1,), fold=False)
    packed = indexing.scatter(spread, slots, indexing.positions(total), 0)
    return packed, reduce("sum", ones, [0])


def find_true(mask: Value) -> Value:
    """The row-major positions of the elements that are not zero, as int32."""
    packed, count = pack_true(mask)
    return views.fit(packed, 0, measure_up_to(count, sizes.bounds(packed.shape[0])[1] - 1))


def unravel(positions: Value, shape: sizes.Shape) -> list[Value]:
    """The index along each axis of `shape`, for positions in row-major order."""
    indices = []
    for size in reversed(shape[1:]):
        divisor = indexing.size(sizes.maximum(size, 1))
        quotient = positions / divisor
        indices.append(positions - quotient * divisor)
        positions = quotient
    return [positions, *reversed(indices)][: len(shape)]


def list_indices(positions: Value, shape: sizes.Shape, axis: int) -> Value:
    """`unravel` as one int64 matrix, in which `axis` counts through the axes of `shape`."""
    if not shape:
        return views.broadcast(Constant(0, I64), views.resized(positions.shape * 2, axis, 0))
    return ew.cast(views.stack(unravel(positions, shape), axis), I64)


def refit(x: Value, shape: Mapping[int, Size]) -> Value:
    """`views.fit` along several axes."""
    for axis, size in shape.items():
        x = views.fit(x, axis, size)
    return x


def differing_axes(a: Value, b: Value) -> Sequence[int]:
    return [axis for axis, size in enumerate(a.shape) if size != b.shape[axis]]
