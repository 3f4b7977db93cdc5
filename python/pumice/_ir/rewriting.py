"""Makes changed copies of functions."""

from collections.abc import Callable, Mapping

from pumice._ir.module import Function
from pumice._ir.values import Operation, Value, locate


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
