"""Sizes that depend on data, such as the number of elements that a mask selects.

Each is a dimension of its own, which the host reads in the middle of a run. The ops that are made
after a measurement become the body of a `pumice.measure`, so none of them can run before it.
"""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pumice._errors import UnsupportedError
from pumice._ir import control, indexing, scans, sizes, views
from pumice._ir import elementwise as ew
from pumice._ir.layers import reduce
from pumice._ir.sizes import MAX_DIMS, Dim, Size
from pumice._ir.text import BOOL, I32, I64, Array, Sizes
from pumice._ir.values import Constant, Known, Operation, Value, known, locate, next_serial

PREFIX = "measured:"
_FIRST_GUESS = 1024
_MAX_DEPTH = 24
_ARITHMETIC = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}


class _Measurement(NamedTuple):
    value: Value
    dimension: int
    name: str
    serial: int


class Measurer:
    """Serves one function. `dims` are the module's so far, and `bounds` the user's, by name."""

    def __init__(self, dims: Sequence[Dim], bounds: Mapping[str, Dim]) -> None:
        self.dims = list(dims)
        self.bounds = bounds
        self.guessed: list[Dim] = []
        """The dimensions that neither the user nor the model has bounded."""
        self._measurements: list[_Measurement] = []
        self._sizes: dict[Value, Size] = {}
        self._elements: dict[Value, list[Value]] = {}
        self._selections: dict[Value, Value] = {}

    def measure(self, node: str, count: Value, most: int | None = None) -> Size:
        """The integer scalar `count` as a size. `most` is a bound that it is known to keep."""
        if most == 0:
            return 0
        if count not in self._sizes:
            if len(self.dims) == MAX_DIMS:
                raise UnsupportedError(
                    f"its size depends on data, and the model has reached the limit of {MAX_DIMS} "
                    "dynamic dimensions"
                )
            narrow = ew.cast(ew.clamp(ew.cast(count, I64), -(2**31), 2**31 - 1), I32)
            locate([narrow], node)
            self.dims.append(dim := self._make_dim(node, most))
            index = len(self.dims) - 1
            self._measurements.append(_Measurement(narrow, index, node, next_serial()))
            self._sizes[count] = dim.min if dim.min == dim.max else dim.as_size(index)
        return self._sizes[count]

    def _make_dim(self, node: str, most: int | None) -> Dim:
        name, taken = PREFIX + node, {dim.name for dim in self.dims}
        while name in taken:
            name += "+"
        if name in self.bounds:
            return self.bounds[name]
        if most is not None:
            return Dim(name, 0, most)
        self.guessed.append(Dim(name, 1, _FIRST_GUESS))
        return self.guessed[-1]

    def resolve(self, integers: Value) -> list[Size | Value]:
        """Each element of a small tensor: as a size where that is known, or else as a scalar.

        It looks through the way in which exporters put shapes together, so that a number which
        has been measured once is the same size wherever it is used.
        """

        @functools.cache
        def visit(x: Value, depth: int) -> Array:
            if isinstance(x, Known):
                return x.array.astype(object)
            if isinstance(x, Operation) and depth < _MAX_DEPTH and _is_small(x, *x.operands):
                found = _fold(x, [visit(operand, depth + 1) for operand in x.operands])
                if found is not None:
                    return found
            return np.array(self._take_apart(x), object).reshape(_static(x))

        return list(visit(integers, 0).flat)

    def _take_apart(self, x: Value) -> list[Size | Value]:
        if x not in self._elements:
            self._elements[x] = views.unstack(views.merge_axes(x, 0, x.rank), 0)
        return [self._sizes.get(element, element) for element in self._elements[x]]

    def find_true(self, node: str, mask: Value) -> Value:
        """The positions of the elements that are not zero, in row-major order, as int32."""
        if isinstance(mask, Known) and mask.array.dtype != object:
            return known(node, np.flatnonzero(mask.array).astype(I32))
        if mask not in self._selections:
            flags = views.merge_axes(ew.cast(mask, BOOL), 0, mask.rank)
            ones, (total,) = ew.cast(flags, I32), flags.shape
            # Each true element goes to the slot of its rank, and the others to a spare one.
            slots = ew.select(
                flags, scans.scan("sum", ones, 0, exclusive=True), indexing.size(total)
            )
            spread = control.zeros((total + 1,), ones)
            packed = indexing.scatter(spread, slots, indexing.positions(total), 0)
            count = self.measure(node, reduce("sum", ones, [0]), sizes.bounds(total)[1])
            self._selections[mask] = indexing.truncate(packed, 0, count)
        return self._selections[mask]

    def enclose(self, outputs: Mapping[str, Value]) -> dict[str, Value]:
        """The function's outputs, with the ops after each measurement in its body."""
        results = dict(outputs)
        for count, index, name, serial in reversed(self._measurements):
            later = (x for x in results.values() if isinstance(x, Operation) and x.serial > serial)
            inner: list[Value] = list(dict.fromkeys(later))
            if inner:
                made = control.wrap("pumice.measure", count, [inner], serial, {"dimension": index})
                locate(made, name)
                outer = dict(zip(inner, made, strict=True))
                results = {key: outer.get(x, x) for key, x in results.items()}
        return results


def unravel(positions: Value, shape: sizes.Shape) -> list[Value]:
    """The index along each axis of `shape`, for positions in row-major order."""
    indices = []
    for size in reversed(shape):
        divisor = indexing.size(sizes.maximum(size, 1))
        quotient = ew.divide(positions, divisor)
        indices.append(ew.subtract(positions, ew.multiply(quotient, divisor)))
        positions = quotient
    return indices[::-1]


def _is_small(*values: Value) -> bool:
    counts = [sizes.product(x.shape) for x in values]
    are_integers = all(x.dtype in (I32, I64) for x in values)
    return are_integers and all(isinstance(n, int) and n <= 32 for n in counts)


def _static(x: Value) -> list[int]:
    return [sizes.bounds(size)[1] for size in x.shape]


def _fold(op: Operation, operands: list[Array]) -> Array | None:
    attributes: Mapping[str, Any] = op.attributes
    match op.name:
        case "pumice.reshape" | "arith.extsi" | "arith.trunci":
            return operands[0].reshape(_static(op))
        case "pumice.broadcast":
            return np.broadcast_to(operands[0], _static(op))
        case "pumice.concat":
            return np.concatenate(operands, attributes["axis"])
        case "pumice.slice" if op.rank == 1:
            [start], [step] = attributes["starts"], attributes["steps"]
            return operands[0][start::step][: _static(op)[0]]
        case "pumice.size" if isinstance(attributes["value"], Sizes):
            return Constant(np.array(attributes["value"].items[0], object), I64).array
    are_sizes = not any(isinstance(x, Value) for array in operands for x in array.flat)
    if op.name in _ARITHMETIC and are_sizes:
        return np.asarray(_ARITHMETIC[op.name](*operands), object)
    return None
