"""`torch.cond` and `torch.while_loop`. The translator passes each subgraph as a function."""

from collections.abc import Callable, Sequence
from typing import Any

from pumice._ir import control
from pumice._ir.text import BOOL, I64
from pumice._ir.values import Value
from pumice._torch.ops.arguments import Operand, as_tensor
from pumice._torch.registry import operator_named

type _Subgraph = Callable[..., list[Any]]


def _as_tensors(items: Sequence[Operand]) -> list[Value]:
    """An integer that a loop counts with, or that a branch chooses, is data."""
    return [x if isinstance(x, Value) else as_tensor(x, I64) for x in items]


@operator_named("cond")
def cond(
    flag: Operand, then: _Subgraph, otherwise: _Subgraph, operands: Sequence[Any]
) -> list[Value]:
    return control.branch(
        as_tensor(flag, BOOL),
        lambda: _as_tensors(then(*operands)),
        lambda: _as_tensors(otherwise(*operands)),
    )


@operator_named("while_loop")
def while_loop(
    condition: _Subgraph, body: _Subgraph, initial: Sequence[Operand], constants: Sequence[Any]
) -> list[Value]:
    return control.repeat_while(
        lambda carried: as_tensor(condition(*carried, *constants)[0], BOOL),
        lambda carried: _as_tensors(body(*carried, *constants)),
        _as_tensors(initial),
    )
