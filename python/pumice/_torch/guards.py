"""Proves the conditions on sizes under which a trace stands for its model."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import sympy
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from pumice._errors import ArgumentError
from pumice._torch.symbols import as_function

# A box of at most this many sizes is tried one by one, and a larger one by interval arithmetic.
_SMALL_BOX = 4096
MAX_BOXES = 1024

type Box = Mapping[Any, range]
type Point = dict[Any, int]


def find_violation(guard: Any, ranges: Box) -> Point | None:
    """Sizes within `ranges` at which `guard` is false; the least, where it has one symbol."""
    symbols = sorted(guard.free_symbols, key=str)
    holds, pending = as_function(guard), [{symbol: ranges[symbol] for symbol in symbols}]
    for _ in range(MAX_BOXES):
        box = pending.pop()
        if math.prod(map(len, box.values())) <= _SMALL_BOX:
            for sizes in itertools.product(*box.values()):
                if not _holds_at(holds, point := dict(zip(symbols, sizes, strict=True))):
                    return point
        elif not _holds_throughout(guard, box):
            widest = max(symbols, key=lambda symbol: len(box[symbol]))
            half = len(box[widest]) // 2
            pending += [box | {widest: box[widest][half:]}, box | {widest: box[widest][:half]}]
        if not pending:
            return None
    raise ArgumentError(
        f"dims: PyTorch's trace of the model holds only while {guard}, and the bounds are too "
        "wide to prove that"
    )


def _holds_at(holds: Any, point: Point) -> bool:
    try:
        return bool(holds(point))
    except ArithmeticError:
        return False


def _holds_throughout(guard: Any, box: Box) -> bool:
    """Whether `guard` provably holds in all of `box`. Counting in steps proves `h % 32 == 0`."""
    steps = {symbol: sympy.Dummy(integer=True, nonnegative=True) for symbol in box}
    counted = guard.xreplace({s: box[s].start + box[s].step * steps[s] for s in box})
    limits = {steps[symbol]: ValueRanges(0, len(sizes) - 1) for symbol, sizes in box.items()}
    return counted is sympy.true or bound_sympy(counted, limits).lower is sympy.true


def is_corner_case(guard: Any, ranges: Box) -> bool:
    """Whether `guard` sets only single sizes apart: as `n != 64` does, or 0, 1 and the bounds.

    PyTorch records these when it takes a shortcut at such a size, which mostly changes no result.
    """
    if len(guard.free_symbols) == 1:
        (symbol,) = guard.free_symbols
        sizes = ranges[symbol]
        if find_violation(guard, {symbol: sizes[2 if sizes[:2] == range(2) else 1 : -1]}) is None:
            return True
    return _is_inequation(guard)


def _is_inequation(guard: Any) -> bool:
    if isinstance(guard, sympy.And | sympy.Or):
        return (all if isinstance(guard, sympy.And) else any)(map(_is_inequation, guard.args))
    is_periodic = any("Mod" in type(part).__name__ for part in sympy.preorder_traversal(guard))
    return isinstance(guard, sympy.Ne) and not is_periodic
