"""Finds out that a model looks only at the first rows of a result whose length is measured.

Detectors suppress all of their boxes and then keep the best hundred or so. Knowing that number
lets the suppression stop there.
"""

import functools
from collections.abc import Callable, Sequence

from pumice._ir import sizes
from pumice._ir.sizes import Size
from pumice._ir.values import Measured, Operation, Value


def count_wanted(dim: Measured, operations: Sequence[Operation], results: Sequence[Value]) -> int:
    """How many rows can reach `results`, of the one tensor whose length was measured as `dim`."""
    users = [op for op in operations if any(_has(x, dim) for x in (op, *op.operands))]
    slices = (op for op in users if op.name == "pumice.slice")
    cuts = {sizes.bounds(n)[1] for op in slices for n in op.shape if dim in Measured.within([n])}
    for cut in sorted(n for n in cuts if 0 < n < dim.max):
        is_uncut = functools.cache(functools.partial(sizes.varies_beyond, dim=dim, least=cut))
        is_returned = any(is_uncut(size) for x in results for size in x.shape)
        if not is_returned and all(_keeps_rows(op, is_uncut) for op in users):
            return cut
    return dim.max


def _has(x: Value, dim: Measured) -> bool:
    return dim in (x.measured if isinstance(x, Operation) else Measured.within(x.shape))


def _keeps_rows(op: Operation, is_uncut: Callable[[Size], bool]) -> bool:
    """Whether each row of an uncut axis leads only to the same row of the result."""
    if any(map(is_uncut, op.attribute_sizes)):
        return False
    if not any(is_uncut(size) for x in (op, *op.operands) for size in x.shape):
        return True
    shape = op.operands[0].shape if op.operands else ()
    match op.name:
        case "pumice.reshape":
            return [n for n in shape if n != 1] == [n for n in op.shape if n != 1]
        case "pumice.slice":
            ways = zip(shape, op.attributes["starts"], op.attributes["steps"], strict=True)
            return all((start, step) == (0, 1) for size, start, step in ways if is_uncut(size))
        case "pumice.concat":
            return not is_uncut(op.shape[op.attributes["axis"]])
        case "pumice.gather":
            return not is_uncut(shape[op.attributes["axis"]])
        case "pumice.reduce":
            return not any(is_uncut(shape[axis]) for axis in op.attributes["axes"])
    return op.is_elementwise or op.name in ("pumice.broadcast", "pumice.iota", "pumice.transpose")
