"""Names, bounds and remembers the sizes that an imported model computes from its data."""

import contextlib
import functools
import operator
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from pumice._errors import ArgumentError
from pumice._ir import control, ragged, sizes, views
from pumice._ir.module import Function, State
from pumice._ir.settling import PREFIX, settle
from pumice._ir.sizes import Dim, Size
from pumice._ir.text import I32, I64, Array
from pumice._ir.values import (
    MAX_INLINE_ELEMENTS,
    Constant,
    Input,
    Known,
    Measured,
    Operation,
    Trust,
    Value,
    Weight,
    find_operations,
    known,
)

_MIN_GUESS, _MAX_GUESS = 1024, 4096
_MAX_DEPTH = 24
_ARITHMETIC = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}


class Measurers:
    """Gives each entry point of a module its `Measurer`."""

    def __init__(
        self, dims: Mapping[str, Dim], inputs: Iterable[str], guesses: Mapping[str, Dim]
    ) -> None:
        """`dims` are the user's bounds, and `guesses` Python's. `inputs` are names."""
        names = set(inputs)
        own = (key for key in dims if key.rpartition(":")[0] not in names)
        self._given = {key: dims[key] for key in own if key.startswith(PREFIX)}
        self._bounds = {**guesses, **self._given}
        self._measurers: list[Measurer] = []
        self.input_dims = {key: dim for key, dim in dims.items() if key not in self._given}

    def add(self, inputs: Iterable[Value]) -> "Measurer":
        # A size such as a box's width is likely to stay within the image's.
        longest = max((sizes.bounds(size)[1] for x in inputs for size in x.shape), default=1)
        guess = (
            1 << (longest - 1).bit_length() if _MIN_GUESS < longest <= _MAX_GUESS else _MIN_GUESS
        )
        self._measurers.append(Measurer(self._bounds, guess))
        return self._measurers[-1]

    def settle(
        self, functions: Iterable[Function], dims: Iterable[Dim]
    ) -> tuple[list[Function], list[Dim]]:
        """Takes a function for each call of `add`, and the dimensions of their inputs."""
        names = list(dict.fromkeys(name for x in self._measurers for name in x.names))
        for name in self._given.keys() - set(names):
            raise ArgumentError(f"--dim: the model does not measure {name!r}; it measures {names}")
        dims, pairs = list(dims), zip(functions, self._measurers, strict=True)
        return [settle(function, dims, x.pinned) for function, x in pairs], dims


class Measurer:
    def __init__(self, bounds: Mapping[str, Dim], guess: int) -> None:
        self.names: list[str] = []
        self.pinned: list[Measured] = []
        """Those whose bounds leave them one value, which then stands in their place."""
        self._bounds = bounds
        self._guess = guess
        self._depth = 0
        self._sizes: dict[Value, Size] = {}
        self._elements: dict[Value, list[Value]] = {}
        self._selections: dict[Value, Value] = {}

    @contextlib.contextmanager
    def within_body(self) -> Iterator[None]:
        """What is measured in a loop's or a branch's body is forgotten after it."""
        saved = dict(self._sizes), dict(self._elements), dict(self._selections)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            self._sizes, self._elements, self._selections = saved

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """If it fails, its names are free again."""
        count = len(self.names)
        try:
            yield
        except Exception:
            del self.names[count:]
            raise

    def may_measure(self, node: str, values: Iterable[Value]) -> bool:
        """Whether to read sizes from these at run time.

        If they follow from a few small inputs, it is better to compile for those inputs' values,
        unless the user has given bounds.
        """
        sources = _find_sources(values)
        has_inputs = any(isinstance(x, Input) for x in sources)
        return PREFIX + node in self._bounds or not has_inputs or any(map(_is_data, sources))

    def measure(
        self,
        node: str,
        count: Value,
        most: int | None = None,
        *,
        checks: bool = False,
        guess: range | None = None,
    ) -> Size:
        """The integer scalar `count` as a size.

        It is from 0 to `most`; with `checks`, only if the model's inputs are valid. Without
        `most`, the user gives bounds, or else Python tries some within `guess`.
        """
        if most == 0:
            return 0
        if count not in self._sizes:
            dim, trust = self.reserve(node, most, checks=checks, guess=guess)
            size = ragged.measure(count, dim, trust)
            if dim.min == dim.max and not self._depth:
                self.pinned += Measured.within([size])
                size = dim.min
            self._sizes[count] = size
        return self._sizes[count]

    def reserve(
        self,
        node: str,
        most: int | None = None,
        *,
        checks: bool = False,
        guess: range | None = None,
    ) -> tuple[Dim, Trust]:
        """A name and bounds for the next size that `node` measures."""
        name = PREFIX + node
        while name in self.names:
            name += "+"
        self.names.append(name)
        if name in self._bounds:
            return self._bounds[name], Trust.CHECKED
        if most is not None:
            return Dim(name, 0, most), Trust.CHECKED if checks else Trust.HOLDS
        # Layers need an element, but what a loop pads each trip with is often empty.
        guess = guess or range(0 if self._depth else 1, 2**31)
        return Dim(name, guess.start, min(self._guess, guess[-1])), Trust.GUESSED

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
            self._elements[x] = views.unstack(views.flatten(x), 0)
        return [self._sizes.get(element, element) for element in self._elements[x]]

    def find_true(self, node: str, mask: Value) -> Value:
        """The positions of the elements that are not zero, in row-major order, as int32."""
        if isinstance(mask, Known) and mask.array.dtype != object:
            return known(node, np.flatnonzero(mask.array).astype(I32))
        if mask not in self._selections:
            packed, count = ragged.pack_true(mask)
            size = self.measure(node, count, sizes.bounds(packed.shape[0])[1] - 1)
            self._selections[mask] = views.fit(packed, 0, size)
        return self._selections[mask]


def follows_data(values: Iterable[Value]) -> bool:
    """Whether these depend on more than shapes and a few small inputs."""
    return any(map(_is_data, _find_sources(values)))


def _find_sources(values: Iterable[Value]) -> list[Value]:
    values = list(values)
    return [*values, *(x for op in find_operations(values) for x in op.operands)]


def _is_data(x: Value) -> bool:
    if isinstance(x, Input):
        return sizes.bounds(sizes.product(x.shape))[1] > MAX_INLINE_ELEMENTS
    return isinstance(x, Weight | State | control.Argument)


def _is_small(*values: Value) -> bool:
    counts = [sizes.product(x.shape) for x in values]
    are_integers = all(x.dtype in (I32, I64) for x in values)
    return are_integers and all(isinstance(n, int) and n <= MAX_INLINE_ELEMENTS for n in counts)


def _static(x: Value) -> list[int]:
    return [sizes.bounds(size)[1] for size in x.shape]


def _fold(op: Operation, operands: list[Array]) -> Array | None:
    match op.name:
        case "pumice.reshape" | "arith.extsi" | "arith.trunci":
            return operands[0].reshape(_static(op))
        case "pumice.broadcast":
            return np.broadcast_to(operands[0], _static(op))
        case "pumice.concat":
            return np.concatenate(operands, op.attributes["axis"])
        case "pumice.slice" if op.rank == 1:
            [start], [step] = op.attributes["starts"], op.attributes["steps"]
            return operands[0][start::step][: _static(op)[0]]
        case "pumice.size":
            return Constant(np.array(op.attribute_sizes[0], object), I64).array
    are_sizes = not any(isinstance(x, Value) for array in operands for x in array.flat)
    if op.name in _ARITHMETIC and are_sizes:
        return np.asarray(_ARITHMETIC[op.name](*operands), object)
    return None
