"""Einstein summation, as a chain of matrix products."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import indexing, layers, sizes, views
from pumice._ir.sizes import Size
from pumice._ir.values import Value

MAX_OPERANDS = 64
_TERM = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"


@dataclass(frozen=True, eq=False)
class _Term:
    """A tensor with a label for each axis. Those under an ellipsis are numbered from its end."""

    value: Value
    labels: Sequence[str]

    def sizes(self, labels: Sequence[str]) -> list[Size]:
        known = dict(zip(self.labels, self.value.shape, strict=True))
        return [known.get(label, 1) for label in labels]

    def arrange(self, labels: Sequence[str]) -> Value:
        """A label that the term lacks gets an axis of size 1."""
        order = [self.labels.index(label) for label in labels if label in self.labels]
        return views.reshape(views.transpose(self.value, order), self.sizes(labels))

    def sum_all_but(self, kept: Collection[str]) -> "_Term":
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        labels = [label for label in self.labels if label in kept]
        return _Term(layers.reduce("sum", self.value, axes), labels)


def einsum(equation: str, operands: Sequence[Value]) -> Value:
    if len(operands) > MAX_OPERANDS:
        raise UnsupportedError(f"{len(operands)} operands are over the limit of {MAX_OPERANDS}")
    terms, result = _parse(equation, operands)
    extents = _find_extents(terms)
    terms = [_simplify(term) for term in terms]

    def needed_after(pair: Collection[_Term]) -> set[str]:
        return set(result).union(*(term.labels for term in terms if term not in pair))

    def cost(pair: Collection[_Term]) -> int:
        labels = needed_after(pair) & {label for term in pair for label in term.labels}
        return sizes.bounds(sizes.product(extents[label] for label in labels))[1]

    while len(terms) > 1:
        pair = min(itertools.combinations(terms, 2), key=cost)
        product = _contract(*pair, needed_after(pair))
        terms = [product, *(term for term in terms if term not in pair)]
    return terms[0].sum_all_but(result).arrange(result)


def _parse(equation: str, operands: Sequence[Value]) -> tuple[list[_Term], list[str]]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    parts = left.split(",")
    if len(parts) != len(operands) or not all(re.fullmatch(_TERM, p) for p in [*parts, right]):
        raise ModelError(f"{equation!r} is not an equation for {len(operands)} operand(s)")

    def expand(part: str, hidden: int) -> list[str]:
        before, ellipsis, after = part.partition("...")
        return [*before, *map(str, range(hidden if ellipsis else 0, 0, -1)), *after]

    counts = [x.rank - len(p.replace(".", "")) for x, p in zip(operands, parts, strict=True)]
    terms = list(map(_Term, operands, map(expand, parts, counts)))
    for term, part in zip(terms, parts, strict=True):
        if len(term.labels) != term.value.rank:
            raise ModelError(f"the term {part!r} does not fit {term.value}")
    letters = Counter(filter(str.isalpha, left))
    implicit = "..." + "".join(sorted(letter for letter, n in letters.items() if n == 1))
    result = expand(right if arrow else implicit, max(counts))
    if len(set(result)) < len(result) or set(filter(str.isalpha, result)) - letters.keys():
        raise ModelError(f"the result of {equation!r} repeats a label, or has a new one")
    return terms, result


def _find_extents(terms: Sequence[_Term]) -> dict[str, Size]:
    extents: dict[str, Size] = {}
    for term in terms:
        for label, size in zip(term.labels, term.value.shape, strict=True):
            if size != 1 and extents.get(label, 1) not in (1, size):
                name = label if label.isalpha() else "..."
                raise ModelError(f"{name!r} stands for both {extents[label]} and {size}")
            extents[label] = extents.get(label, 1) if size == 1 else size
    return extents


def _simplify(term: _Term) -> _Term:
    """Drops the axes of size 1, which broadcast, and takes diagonals for repeated labels."""
    labels = [label for label, n in zip(term.labels, term.value.shape, strict=True) if n != 1]
    x = views.reshape(term.value, [size for size in term.value.shape if size != 1])
    for axis in reversed(range(x.rank)):
        if (first := labels.index(labels[axis])) != axis:
            diagonal = indexing.gather(x, indexing.positions(x.shape[first], first, x.rank), axis)
            x = views.split_axis(diagonal, axis, [])
            del labels[axis]
    return _Term(x, labels)


def _contract(a: _Term, b: _Term, needed: set[str]) -> _Term:
    a, b = a.sum_all_but(needed | set(b.labels)), b.sum_all_but(needed | set(a.labels))
    batch = [label for label in a.labels if label in b.labels and label in needed]
    summed = [label for label in a.labels if label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    labels = batch + rows + columns
    if not summed:
        return _Term(a.arrange(labels) * b.arrange(labels), labels)

    def as_matrices(term: _Term, first: list[str], second: list[str]) -> Value:
        shape = [*term.sizes(batch), *(sizes.product(term.sizes(part)) for part in (first, second))]
        return views.reshape(term.arrange(batch + first + second), shape)

    # Transpose inside the product where that lets an operand keep its last axis last.
    flip_a, flip_b = a.labels[-1] in rows, b.labels[-1] in summed
    product = layers.matmul(
        as_matrices(a, summed, rows) if flip_a else as_matrices(a, rows, summed),
        as_matrices(b, columns, summed) if flip_b else as_matrices(b, summed, columns),
        transpose_lhs=flip_a,
        transpose_rhs=flip_b,
    )
    return _Term(views.reshape(product, a.sizes(batch + rows) + b.sizes(columns)), labels)
