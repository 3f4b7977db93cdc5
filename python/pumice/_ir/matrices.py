"""Solves and factors batches of small matrices, with the steps unrolled for each column."""

from pumice._errors import UnsupportedError
from pumice._ir import elements, indexing, ordering, views
from pumice._ir import elementwise as ew
from pumice._ir.text import I64
from pumice._ir.values import Value

MAX_ORDER = 32


def identity_like(x: Value) -> Value:
    return ew.cast(ew.equal(elements.diagonals(x), 0), x.dtype)


def solve(a: Value, b: Value) -> tuple[Value, Value]:
    """The x of a x = b, and factors along a last axis whose product is the determinant of a.

    This is Gauss-Jordan elimination, in which each column's largest element is the pivot.
    """
    order, batch = _order(a), views.broadcast_shapes([a.shape[:-2], b.shape[:-2]])
    down, across = len(batch), len(batch) + 1
    both = views.concat([views.broadcast(x, (*batch, *x.shape[-2:])) for x in (a, b)], across)
    rows, factors = indexing.positions(order, down, across + 1, I64), []
    for step in range(order):
        candidates = indexing.window(_column(both, step), down, step, 1, order - step)
        best = ordering.argmax(abs(candidates), down, keep_axis=True) + step
        swapped = ew.select(ew.equal(rows, step), best, ew.select(ew.equal(rows, best), step, rows))
        both = indexing.gather(both, swapped, down)
        pivot = _column(_row(both, step), step)
        factors.append(ew.select(ew.equal(best, step), pivot, -pivot))
        # A pivot of 0 must leave the other pivots finite, so that the determinant is 0.
        row = _row(both, step) / pivot
        cleared = both - _column(both, step) * row
        both = ew.select(ew.equal(rows, step), row, ew.select(ew.equal(pivot, 0), both, cleared))
    x = indexing.window(both, across, order, 1, b.shape[-1])
    return x, views.merge_axes(views.concat(factors, across), down, across + 1)


def substitute(a: Value, b: Value, *, upper: bool, unit_diagonal: bool = False) -> Value:
    """The x of a x = b, where only one triangle of `a` counts."""
    rows, order = indexing.positions(b.shape[-2], 0, 2), _order(a)
    for step in reversed(range(order)) if upper else range(order):
        known = _row(b, step)
        known = known if unit_diagonal else known / _column(_row(a, step), step)
        is_later = ew.less(rows, step) if upper else ew.greater(rows, step)
        rest = ew.select(is_later, b - _column(a, step) * known, b)
        b = ew.select(ew.equal(rows, step), known, rest)
    return b


def cholesky(a: Value) -> Value:
    """The lower factor, from the lower triangle. It has NaNs unless `a` is positive definite."""
    columns = []
    for step in range(_order(a)):
        column = _column(a, step)
        column = column / ew.sqrt(_row(column, step))
        columns.append(column)
        a = a - column * views.transpose_matrices(column)
    return elements.triangle(views.concat(columns, a.rank - 1), 0, upper=False)


def _order(a: Value) -> int:
    order = a.shape[-1]
    if not isinstance(order, int) or not 1 <= order <= MAX_ORDER:
        raise UnsupportedError(f"expected a fixed size of 1 to {MAX_ORDER} columns, found {order}")
    return order


def _row(x: Value, index: int) -> Value:
    return indexing.window(x, x.rank - 2, index, 1, 1)


def _column(x: Value, index: int) -> Value:
    return indexing.window(x, x.rank - 1, index, 1, 1)
