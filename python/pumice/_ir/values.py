"""The tensors of a model. Each refers to its operands, so the outputs hold the whole graph."""

import copy
import enum
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import sizes, text
from pumice._ir.ratios import Ratio
from pumice._ir.sizes import Dim, Shape, Size
from pumice._ir.text import Array, Attributes, DType
from pumice._support.graphs import reachable

MAX_INLINE_ELEMENTS = 32
MAX_RANK = 16
MANY_PARTS = 4
"""From this many measured parts on, a concatenation treats them as one batch."""

next_serial = itertools.count().__next__
"""Numbers ops in the order in which they are made."""


def _operator(name: str, *, swap: bool = False) -> Callable[..., "Value"]:
    def apply(*operands: object) -> "Value":
        # Imported late, since it is written in terms of this module.
        from pumice._ir import elementwise

        function: Callable[..., Value] = getattr(elementwise, name)
        return function(*(operands[::-1] if swap else operands))

    return apply


class Value:
    """A tensor. In a message, it reads as its shape.

    The operators are functions of `elementwise`, so `/` rounds integers toward zero. Comparisons
    have no operators: `==` tells whether two values are the same one.
    """

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", swap=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", swap=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", swap=True)
    __mod__, __neg__, __abs__ = _operator("modulo"), _operator("negate"), _operator("absolute")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __xor__, __invert__ = _operator("bitwise_xor"), _operator("bitwise_not")
    __lshift__, __rshift__ = _operator("shift_left"), _operator("shift_right")

    def __init__(self, shape: Iterable[Size], dtype: DType) -> None:
        self.shape: Shape = tuple(shape)
        self.dtype = dtype
        check_shape(self.shape)
        if dtype not in text.ELEMENT_TYPES:
            raise UnsupportedError(f"elements of type {dtype} are not supported")

    def __str__(self) -> str:
        return sizes.describe(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def type(self) -> str:
        return text.tensor_type(self.shape, self.dtype)


class Input(Value):
    def __init__(self, name: str, shape: Iterable[Size], dtype: DType) -> None:
        super().__init__(shape, dtype)
        self.name = name


class Known(Value):
    """A tensor whose elements are known before the model runs."""

    def __init__(self, array: Array, dtype: DType) -> None:
        super().__init__(array.shape, dtype)
        self.array = array


class Weight(Known):
    """Kept in the weights file. Work on it is left to the device, at load.

    Those with the same name and bits are one weight, so entry points imported apart share them.
    """

    def __init__(self, name: str, array: Array) -> None:
        super().__init__(array, array.dtype)
        self.name = name

    def __hash__(self) -> int:
        return hash((type(self), self.name, self.shape, self.dtype))

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, Weight) or hash(self) != hash(other):
            return self is other
        bits = f"u{self.dtype.itemsize}"
        return np.array_equal(self.array.view(bits), other.array.view(bits))


class Constant(Known):
    """Written in the IR. Work on it is done at once, which is what folds shape arithmetic.

    While any element is a symbolic size or a ratio of one, the array holds Python objects.
    """

    def __init__(self, elements: object, dtype: DType) -> None:
        array = np.asarray(elements)
        self.is_symbolic = array.dtype == object and any(
            isinstance(element, sizes.Symbolic | Ratio) for element in array.flat
        )
        if array.dtype == object and not self.is_symbolic and not text.is_float(dtype):
            # Python's integers do not wrap by themselves.
            array = np.asarray(array % 2**64).astype(np.uint64)
        with np.errstate(all="ignore"):
            super().__init__(array if self.is_symbolic else array.astype(dtype), dtype)


class Operation(Value):
    """An op with one result. Operands that are None are left out. `optional` has named ones."""

    def __init__(
        self,
        name: str,
        operands: Sequence[Value | None],
        shape: Iterable[Size],
        dtype: DType,
        attributes: Attributes | None = None,
        optional: Mapping[str, Value | None] | None = None,
    ) -> None:
        super().__init__(shape, dtype)
        present = {key: x for key, x in (optional or {}).items() if x}
        self.name = name
        self.operands = tuple(map(as_data, filter(None, [*operands, *present.values()])))
        self.optional = tuple(present)
        self.attributes: dict[str, Any] = dict(attributes or {})
        self.regions: Sequence[Region] = ()
        self.depth = 0
        """How deeply regions are nested within it."""
        self.location: str | None = None
        self.serial = next_serial()
        self.measured = Measured.within((*self.shape, *self.attribute_sizes))

    @property
    def attribute_sizes(self) -> Shape:
        lists = (x.items for x in self.attributes.values() if isinstance(x, text.Sizes))
        return tuple(size for items in lists for size in items)

    @property
    def needs(self) -> tuple[Value, ...]:
        """Its operands, and the ops that measure its sizes."""
        return (*self.operands, *(dim.count for dim in self.measured))

    @property
    def is_elementwise(self) -> bool:
        is_own = self.name in ("pumice.activation", "pumice.polyval")
        return is_own or self.name.startswith(("arith.", "math."))

    def with_operands(self, operands: Sequence[Value]) -> Self:
        """A copy of this op, ordered after all others, on operands of the same types."""
        other = copy.copy(self)
        other.operands, other.serial = tuple(operands), next_serial()
        return other


class Group(Operation):
    """An op with a result like each of `types`. Other ops use its `results`, never itself."""

    def __init__(
        self,
        name: str,
        operands: Sequence[Value],
        types: Sequence[Value],
        attributes: Attributes | None = None,
    ) -> None:
        super().__init__(name, operands, (), text.BOOL, attributes)
        self.types = types

    def results(self) -> list[Value]:
        return [Member(self, index) for index in range(len(self.types))]


class Member(Operation):
    def __init__(self, group: Group, index: int) -> None:
        super().__init__("", [group], group.types[index].shape, group.types[index].dtype)
        self.index = index


class Trust(enum.Enum):
    """Where a measured dimension's bounds come from."""

    HOLDS = "the ops that compute it"
    CHECKED = "the user, or the rules for valid inputs"
    GUESSED = "nowhere yet"


@dataclass(frozen=True, kw_only=True)
class Measured(Dim):
    """A dimension whose value the int32 scalar `count` gives. `settling` replaces it."""

    count: Operation
    trust: Trust
    totals: dict[Shape, Size] = field(default_factory=dict, compare=False)
    """Sums of sizes that start with this one, and have become dimensions of their own."""

    @staticmethod
    def within(shape: Iterable[Size]) -> tuple["Measured", ...]:
        dims = sizes.dims_of(filter(sizes.is_measured, shape))
        return tuple(dim for dim in dims if isinstance(dim, Measured))


def measured_size(count: Operation, bounds: Dim, trust: Trust) -> Size:
    dim = Measured(bounds.name, bounds.min, bounds.max, bounds.step, count=count, trust=trust)
    return dim.as_size(sizes.FIRST_MEASURED + count.serial)


def add_sizes(parts: Shape) -> Size:
    """The sum of many measured sizes is one new dimension, which keeps expressions short."""
    if sum(map(sizes.is_measured, parts)) < MANY_PARTS:
        return sum(parts)
    totals = Measured.within(parts)[0].totals
    if parts not in totals:
        low, high = map(sum, zip(*map(sizes.bounds, parts), strict=True))
        total = Operation("total", [], (), text.I32, {"parts": text.Sizes(parts)})
        totals[parts] = measured_size(total, Dim("", max(low, 0), high), Trust.HOLDS)
    return totals[parts]


@dataclass(frozen=True)
class Region:
    """A body within an op. Only its arguments, constants and weights come from outside."""

    arguments: Sequence[Value]
    results: Sequence[Value]

    def operations(self) -> list[Operation]:
        return find_operations(self.results, set(self.arguments))


def find_operations(results: Iterable[Value], given: Collection[Value] = ()) -> list[Operation]:
    """Those that lead from `given` to `results`, in the order in which they were made."""

    def computed(values: Iterable[Value]) -> list[Operation]:
        return [x for x in values if isinstance(x, Operation) and x not in given]

    needed = reachable(computed(results), lambda op: computed(op.needs))
    return sorted(needed, key=lambda op: op.serial)


def with_nested(operations: Iterable[Operation]) -> Iterator[Operation]:
    """Yields these ops, and those in their regions."""
    for op in operations:
        yield op
        for region in op.regions:
            yield from with_nested(region.operations())


def known(name: str, array: Array) -> Known:
    small = array.size <= MAX_INLINE_ELEMENTS
    return Constant(array, array.dtype) if small else Weight(name, array)


def check_shape(shape: Shape) -> None:
    if len(shape) > MAX_RANK:
        raise UnsupportedError(f"a tensor has {len(shape)} axes; the limit is {MAX_RANK}")
    if any(sizes.bounds(size)[1] < 0 for size in shape):
        raise ModelError(f"the shape {sizes.describe(shape)} has a negative size")
    if sizes.bounds(sizes.product(size for size in shape if size != 0))[1] >= 2**31:
        raise UnsupportedError(
            f"a tensor of shape {sizes.describe(shape)} is over the limit of 2^31 - 1 elements"
        )


def unsupported_type(dtype: DType) -> UnsupportedError:
    return UnsupportedError(f"elements of type {dtype} are not supported here")


def as_data(value: Value) -> Value:
    """`value`, with ops that make its elements if they are run-time sizes."""
    if not isinstance(value, Constant) or not value.is_symbolic:
        return value
    parts = [_element_as_data(element, value.dtype) for element in value.array.flat]
    if len(parts) > 1:
        parts = [Operation("pumice.concat", parts, [len(parts)], value.dtype, {"axis": 0})]
    return Operation("pumice.reshape", parts, value.shape, value.dtype)


def _element_as_data(element: Size | Ratio | float, dtype: DType) -> Value:
    """A tensor of shape [1]."""
    if isinstance(element, sizes.Symbolic):
        size = Operation("pumice.size", [], (), dtype, {"value": text.Sizes((element,))})
        return Operation("pumice.reshape", [size], [1], dtype)
    if not isinstance(element, Ratio):
        return Constant([element], dtype)
    first, *others = element.operands
    if isinstance(first, sizes.Symbolic):
        return Operation("arith.sitofp", [_element_as_data(first, text.I64)], [1], dtype)
    if not others:
        return _element_as_data(first, dtype)
    name = f"arith.{element.function.__name__[:3]}f"  # addf, mulf or divf
    return Operation(name, [_element_as_data(x, dtype) for x in element.operands], [1], dtype)


def locate[T: Iterable[Value]](results: T, location: str | None) -> T:
    """Names the ops that lead to `results` and have no name yet. Gives `results` back."""
    pending = [] if location is None else list(results)
    while pending:
        value = pending.pop()
        if isinstance(value, Operation) and value.location is None:
            value.location = location
            pending += [*value.needs, *(x for body in value.regions for x in body.results)]
    return results
