"""Makes changed copies of functions."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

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


def share_weights(functions: Sequence[Function]) -> Sequence[Function]:
    """Makes one weight of those that have the same name and elements."""
    operands = (x for function in functions for op in function.operations() for x in op.operands)
    kept: defaultdict[object, list[Weight]] = defaultdict(list)
    twins: dict[Value, Value] = {}
    for weight in dict.fromkeys(x for x in operands if isinstance(x, Weight)):
        alike = kept[weight.name, weight.shape, weight.dtype]
        if twin := next((x for x in alike if _have_equal_bits(x, weight)), None):
            twins[weight] = twin
        else:
            alike.append(weight)
    return [rewrite(function, replacements=twins) for function in functions] if twins else functions


def _have_equal_bits(a: Weight, b: Weight) -> bool:
    bits = f"u{a.dtype.itemsize}"
    return np.array_equal(a.array.view(bits), b.array.view(bits))
