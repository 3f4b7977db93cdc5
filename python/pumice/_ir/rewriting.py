"""Makes changed copies of functions."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from pumice._ir.module import Function
from pumice._ir.values import Operation, Value, Weight, locate


def rewrite(
    function: Function,
    rule: Callable[[Operation], Value] = lambda op: op,
    replacements: Mapping[Value, Value] | None = None,
) -> Function:
    """`rule` gets a copy of each op in turn, and returns it or another value of its type."""
    new = dict(replacements or {})
    for old in function.operations():
        new[old] = rule(old.with_operands([new.get(x, x) for x in old.operands]))
        if old.location:
            locate([new[old]], old.location)
    return Function(
        function.name,
        function.inputs,
        {name: new.get(x, x) for name, x in function.outputs.items()},
        {state: new.get(x, x) for state, x in function.updates.items()},
    )


def share_weights(function: Function, other: Function) -> Function:
    """Takes `other`'s weights in place of those with the same name and elements."""
    known = defaultdict(list)
    for weight in _weights(other):
        known[weight.name, weight.shape, weight.dtype].append(weight)
    replacements: dict[Value, Value] = {}
    for weight in _weights(function):
        bits = f"u{weight.dtype.itemsize}"
        for twin in known[weight.name, weight.shape, weight.dtype]:
            if np.array_equal(weight.array.view(bits), twin.array.view(bits)):
                replacements[weight] = twin
    return rewrite(function, replacements=replacements)


def _weights(function: Function) -> list[Weight]:
    operands = (x for op in function.operations() for x in op.operands)
    return list(dict.fromkeys(x for x in operands if isinstance(x, Weight)))
