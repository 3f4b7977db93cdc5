"""Sizes that depend on dimensions known only at run time.

A size is an int or a polynomial with integer coefficients. Polynomials are kept in one
canonical form, so `==` tells whether two sizes are the same expression. The form simplifies no
further than the dialect's verifier does, which must find them equal to its own.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pumice._errors import ModelError, UnsupportedError

_MAX_TEXT = 4096

type Size = int | Symbolic
type Shape = tuple[Size, ...]
type _Term = tuple[tuple[_Atom, ...], int]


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
        mlir, label = f"s{index}", self.name
        if step > 1:
            mlir, label = f"({mlir} floordiv {step})", f"({label} // {step})"
        atom = _Atom(mlir, label, (self.min // step, self.max // step), (self,))
        return Symbolic((((atom,), step),))


@dataclass(frozen=True, order=True)
class _Atom:
    """A dimension or a floor division. It holds all that is known of it, so nothing recurses."""

    mlir: str
    label: str = field(compare=False)
    bounds: tuple[int, int] = field(compare=False)
    dims: tuple[Dim, ...] = field(compare=False)
    quotient: tuple[Size, int] | None = field(default=None, compare=False)
    """The dividend and the divisor."""


@dataclass(frozen=True)
class Symbolic:
    terms: tuple[_Term, ...]

    def __add__(self, other: Size) -> Size:
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        return _sum([*self.terms, *_terms(other)])

    def __mul__(self, other: Size) -> Size:
        if not isinstance(other, int | Symbolic):
            return NotImplemented
        return _sum((a + b, i * j) for a, i in self.terms for b, j in _terms(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        return self + -other

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, divisor: int) -> Size:
        if not isinstance(divisor, int):
            return NotImplemented
        if divisor < 1:
            raise ModelError(f"cannot divide the size {self} by {divisor}")
        whole = _sum((a, c // divisor) for a, c in self.terms if not a or c % divisor == 0)
        return whole + _floor_of(self - whole * divisor, divisor)

    def __repr__(self) -> str:
        return _spell(self, for_people=True)


def to_mlir(size: Size) -> str:
    return _spell(size, for_people=False)


def describe(shape: Iterable[Size]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def dims_of(shape: Iterable[Size]) -> tuple[Dim, ...]:
    atoms = (atom for size in shape for factors, _ in _terms(size) for atom in factors)
    return tuple(dict.fromkeys(dim for atom in atoms for dim in atom.dims))


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def bounds(size: Size) -> tuple[int, int]:
    """Also sees that `x - x // 2` is not negative, which its terms one by one do not show."""
    low, high = _bounds_by_terms(size)
    # `scale` times the original size is this one, plus from `below` to `above`.
    scale, below, above = 1, 0, 0
    while len(_terms(size)) > 1:
        lone = [(a[0], a[0].quotient, c) for a, c in _terms(size) if len(a) == 1 and a[0].quotient]
        if not lone:
            break
        atom, (dividend, divisor), factor = max(lone, key=lambda item: len(item[0].mlir))
        rest = [(atoms, c * divisor) for atoms, c in _terms(size) if atoms != (atom,)]
        size = _collect([*rest, *((atoms, c * factor) for atoms, c in _terms(dividend))])
        dropped = -factor * (divisor - 1)
        below, above = below * divisor + min(dropped, 0), above * divisor + max(dropped, 0)
        scale *= divisor
        least, most = _bounds_by_terms(size)
        low, high = max(low, -(-(least + below) // scale)), min(high, (most + above) // scale)
    return low, high


def _bounds_by_terms(size: Size) -> tuple[int, int]:
    low = high = 0
    for atoms, coefficient in _terms(size):
        corners = [coefficient]
        for atom in atoms:
            corners = [c * end for c in (min(corners), max(corners)) for end in atom.bounds]
        low, high = low + min(corners), high + max(corners)
    return low, high


def is_less(a: Size, b: Size) -> bool:
    low, high = bounds(b - a)
    if low <= 0 < high:
        raise UnsupportedError(f"whether {a} is less than {b} is known only at run time")
    return low > 0


def is_equal(a: Size, b: Size) -> bool:
    low, high = bounds(b - a)
    if low <= 0 <= high and low != high:
        raise UnsupportedError(f"whether {a} equals {b} is known only at run time")
    return low == high == 0


def minimum(a: Size, b: Size) -> Size:
    low, high = bounds(b - a)
    if low < 0 < high:
        raise UnsupportedError(f"the lesser of {a} and {b} is known only at run time")
    return a if low >= 0 else b


def maximum(a: Size, b: Size) -> Size:
    return -minimum(-a, -b)


def remainder(size: Size, divisor: int) -> int | None:
    """None if it may differ from run to run."""
    constant = sum(c for atoms, c in _terms(size) if not atoms)
    return None if _multiple_of(size - constant) % divisor else constant % divisor


def divide_exactly(factors: Sequence[Size], divisors: Sequence[Size]) -> Size | None:
    """The quotient of two products, or None if it is not known to be whole."""
    above, below = Counter(factors), Counter(divisors)
    if 0 in below:
        return None
    size, divisor = product((above - below).elements()), product((below - above).elements())
    if isinstance(divisor, int):
        return size // divisor if remainder(size, divisor) == 0 else None
    # Long division by the leading term; each step leaves only terms that sort later.
    (lead, coefficient), *_ = divisor.terms
    quotient: Size = 0
    while size != 0:
        atoms, multiple = _terms(size)[0]
        if Counter(lead) - Counter(atoms) or multiple % coefficient:
            return None
        step = _sum([(tuple((Counter(atoms) - Counter(lead)).elements()), multiple // coefficient)])
        quotient, size = quotient + step, size - step * divisor
    return quotient


def _terms(size: Size) -> tuple[_Term, ...]:
    return size.terms if isinstance(size, Symbolic) else (((), size),)


def _sum(terms: Iterable[_Term]) -> Size:
    size = _collect(terms)
    if len(to_mlir(size)) > _MAX_TEXT:
        raise UnsupportedError(f"a size's expression is over the limit of {_MAX_TEXT} characters")
    return size


def _collect(terms: Iterable[_Term]) -> Size:
    totals: Counter[tuple[_Atom, ...]] = Counter()
    for atoms, coefficient in terms:
        totals[tuple(sorted(atoms))] += coefficient
    kept = sorted((t for t in totals.items() if t[1]), key=lambda t: (-len(t[0]), t[0]))
    if not any(atoms for atoms, _ in kept):
        return totals[()]
    return Symbolic(tuple(kept))


def _multiple_of(size: Size) -> int:
    return math.gcd(*(coefficient for _, coefficient in _terms(size)))


def _floor_of(size: Size, divisor: int) -> Size:
    """`size // divisor`, where the constant term is in [0, divisor)."""
    if isinstance(size, int):
        return 0
    (atoms, coefficient), *others = size.terms
    if len(atoms) == 1 and coefficient == 1 and atoms[0].quotient and not any(a for a, _ in others):
        dividend, first = atoms[0].quotient
        if first * divisor < 2**31 and all(0 < c < first for _, c in _terms(dividend)):
            return (dividend + first * sum(c for _, c in others)) // (first * divisor)
    low, high = bounds(size)
    atom = _Atom(
        f"(({to_mlir(size)}) floordiv {divisor})",
        f"(({size}) // {divisor})",
        (low // divisor, high // divisor),
        dims_of([size]),
        (size, divisor),
    )
    return _sum([((atom,), 1)])


def _spell(size: Size, *, for_people: bool) -> str:
    text = ""
    for atoms, coefficient in _terms(size):
        factors = [atom.label if for_people else atom.mlir for atom in atoms]
        if abs(coefficient) != 1 or not factors:
            factors.append(str(abs(coefficient)))
        plus, minus = (" + ", " - ") if text else ("", "-")
        text += (minus if coefficient < 0 else plus) + " * ".join(factors)
    return text
