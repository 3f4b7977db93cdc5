"""Sizes that depend on dimensions known only at run time.

A size is an int or a `Symbolic`. The algebra is the compiler's own (pumice/Format/Size.h), which
keeps every size in one canonical form: `==` here agrees with the dialect's verifiers.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import _pumice
from pumice._errors import ModelError, UnsupportedError

# The enumerators of `Operation` in Module.fbs.
_CONSTANT, _DIMENSION, _ADD, _MULTIPLY, _FLOOR_DIVIDE, _, _, _MINIMUM, _MAXIMUM = range(9)
MAX_DIMS = 64
FIRST_MEASURED = 1 << 20
"""Dimensions that a model measures have numbers from here on, until they join a module's."""
_UNBOUNDED = (-(2**63), 2**63)

type Size = int | Symbolic
type Shape = tuple[Size, ...]
type Arithmetic[T] = Sequence[Callable[[T, T], T]]
"""What a size's expression is made of: add, multiply, floor divide, minimum and maximum."""
type _Terms = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Dim:
    """One of min, min + step, ... max."""

    name: str
    min: int
    max: int
    step: int = 1

    def as_size(self, index: int) -> Symbolic:
        """This dimension, as the module's `index`th."""
        # Counting in steps keeps halving exact: `h // 2 * 2` is then `h`.
        step = max(math.gcd(self.min, self.step), 1)
        size = Symbolic(((_DIMENSION, index),), {index: self}) // step * step
        assert isinstance(size, Symbolic)
        return size


@dataclass(frozen=True)
class Symbolic:
    terms: _Terms
    """Operations and their values, in postfix order."""
    dims: Mapping[int, Dim] = field(compare=False)

    def __add__(self, other: Size) -> Size:
        return _apply(_ADD, self, other) if isinstance(other, int | Symbolic) else NotImplemented

    def __mul__(self, other: Size) -> Size:
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        return _apply(_MULTIPLY, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, divisor: Size) -> Size:
        if not isinstance(divisor, int | Symbolic):
            return NotImplemented
        if bounds(divisor)[1] < 1:
            raise ModelError(f"cannot divide the size {self} by {divisor}")
        return floor_divide(self, divisor)

    def __rfloordiv__(self, size: int) -> Size:
        return floor_divide(size, self)

    def __mod__(self, divisor: Size) -> Size:
        return modulo(self, divisor)

    def __rmod__(self, size: int) -> Size:
        return modulo(size, self)

    def __repr__(self) -> str:
        return _pumice.print_size(self.terms, lambda index: self.dims[index].name, "//")

    @cached_property
    def bounds(self) -> tuple[int, int]:
        order = {index: place for place, index in enumerate(sorted(self.dims))}
        ranges = [(dim.min, dim.max, dim.step) for dim in map(self.dims.__getitem__, order)]
        return _pumice.bound_size(_renumbered(self.terms, order), ranges) or _UNBOUNDED


def fold[T](size: Size, leaf: Callable[[Size], T], arithmetic: Arithmetic[T]) -> T:
    """Computes `size` from what `leaf` makes of its numbers and dimensions."""
    operations = _ADD, _MULTIPLY, _FLOOR_DIVIDE, _MINIMUM, _MAXIMUM
    functions = dict(zip(operations, arithmetic, strict=True))
    stack: list[T] = []
    for term in _terms(size):
        if function := functions.get(term[0]):
            stack[-2:] = [function(*stack[-2:])]
        else:
            stack.append(leaf(_as_size([term], size)))
    return stack[0]


def renumber(size: Size, others: Mapping[Dim, tuple[int, Dim]]) -> Size:
    """Replaces some dimensions by others with the same bounds, each given with its number."""
    if not isinstance(size, Symbolic) or not is_measured(size):
        return size
    pairs = {index: others.get(dim, (index, dim)) for index, dim in size.dims.items()}
    terms = _renumbered(size.terms, {index: new for index, (new, _) in pairs.items()})
    return Symbolic(tuple(_pumice.simplify_size(terms) or terms), dict(pairs.values()))


def _renumbered(terms: _Terms, numbers: Mapping[int, int]) -> _Terms:
    return tuple((kind, numbers[n] if kind == _DIMENSION else n) for kind, n in terms)


def is_measured(size: Size) -> bool:
    """Whether it depends on a model's data."""
    return isinstance(size, Symbolic) and max(size.dims) >= FIRST_MEASURED


def varies_beyond(size: Size, dim: Dim, least: int) -> bool:
    """Whether `size` may change as `dim` grows from `least` on."""
    if not isinstance(size, Symbolic) or dim not in size.dims.values():
        return False
    narrowed = {i: replace(x, min=least) if x == dim else x for i, x in size.dims.items()}
    exact: Arithmetic[Size] = (operator.add, operator.mul, floor_divide, minimum, maximum)
    at_least = fold(size, lambda part: least if dims_of([part]) == (dim,) else part, exact)
    return bounds(Symbolic(size.terms, narrowed) - at_least) != (0, 0)


def to_mlir(size: Size) -> str:
    return _pumice.print_size(_terms(size), "s{}".format, "floordiv")


def describe(shape: Iterable[Size]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def dims_of(shape: Iterable[Size]) -> tuple[Dim, ...]:
    symbolic = (size for size in shape if isinstance(size, Symbolic))
    return tuple(dict.fromkeys(dim for size in symbolic for dim in size.dims.values()))


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes)


def bounds(size: Size) -> tuple[int, int]:
    return size.bounds if isinstance(size, Symbolic) else (size, size)


def is_less(a: Size, b: Size) -> bool:
    low, high = _gap(a, b)
    if low <= 0 < high:
        raise UnsupportedError(f"whether {a} is less than {b} is known only at run time")
    return low > 0


def is_equal(a: Size, b: Size) -> bool:
    low, high = _gap(a, b)
    if low <= 0 <= high and low != high:
        raise UnsupportedError(f"whether {a} equals {b} is known only at run time")
    return low == high == 0


def minimum(a: Size, b: Size) -> Size:
    low, high = _gap(a, b)
    return a if low >= 0 else b if high <= 0 else _apply(_MINIMUM, a, b)


def maximum(a: Size, b: Size) -> Size:
    low, high = _gap(a, b)
    return a if high <= 0 else b if low >= 0 else _apply(_MAXIMUM, a, b)


def if_negative(size: Size, chosen: Size, otherwise: Size) -> Size:
    return otherwise + (chosen - otherwise) * minimum(maximum(-size, 0), 1)


def floor_divide(size: Size, divisor: Size) -> Size:
    if divisor == 0:
        raise ModelError(f"{size} is divided by zero")
    if isinstance(size, int) and isinstance(divisor, int):
        return size // divisor
    if bounds(divisor)[1] < 0:
        size, divisor = -size, -divisor
    quotient = _apply(_FLOOR_DIVIDE, size, divisor)
    if isinstance(divisor, int):
        return quotient
    low, high = bounds(quotient)
    if (low, high) == _UNBOUNDED:
        raise UnsupportedError(f"cannot divide {size} by {divisor}, which may not be positive")
    return low if low == high else quotient


def divide_toward_zero(size: Size, divisor: Size) -> Size:
    """As C and ONNX divide integers."""
    if bounds(divisor)[1] < 0:
        size, divisor = -size, -divisor
    return floor_divide(maximum(size, 0), divisor) - floor_divide(maximum(-size, 0), divisor)


def modulo(size: Size, divisor: Size) -> Size:
    """Has the sign of the divisor."""
    return size - floor_divide(size, divisor) * divisor


def remainder(size: Size, divisor: int) -> int | None:
    """`size % divisor`, or None if that may differ from run to run."""
    return rest if isinstance(rest := size % divisor, int) else None


def divide_exactly(factors: Sequence[Size], divisors: Sequence[Size]) -> Size | None:
    """The quotient of two products, or None if it is not known to be whole."""
    above, below = Counter(factors), Counter(divisors)
    if 0 in below:
        return None
    size, divisor = product((above - below).elements()), product((below - above).elements())
    quotient = _pumice.divide_size_exactly(_terms(size), _terms(divisor))
    return None if quotient is None else _as_size(quotient, size, divisor)


def _gap(a: Size, b: Size) -> tuple[int, int]:
    """Bounds `b - a`, where a number may be too large to be part of a size."""
    if isinstance(a, Symbolic) and isinstance(b, Symbolic):
        return bounds(b - a)
    return bounds(b)[0] - bounds(a)[1], bounds(b)[1] - bounds(a)[0]


def _apply(operation: int, a: Size, b: Size) -> Size:
    terms = _pumice.simplify_size((*_terms(a), *_terms(b), (operation, 0)))
    if terms is None:
        raise UnsupportedError("a size's expression is over the limit of 2048 terms of 64 bits")
    return _as_size(terms, a, b)


def _terms(size: Size) -> _Terms:
    if isinstance(size, Symbolic):
        return size.terms
    if abs(size) >= 2**63:
        raise UnsupportedError(f"{size} is too large to be part of a size")
    return ((_CONSTANT, int(size)),)


def _as_size(terms: Sequence[tuple[int, int]], *sources: Size) -> Size:
    known = {i: dim for x in sources if isinstance(x, Symbolic) for i, dim in x.dims.items()}
    dims = {index: known[index] for operation, index in terms if operation == _DIMENSION}
    return Symbolic(tuple(terms), dims) if dims else terms[0][1]
