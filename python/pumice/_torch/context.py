"""What converters need to measure sizes and to draw random numbers."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from pumice._errors import UnsupportedError
from pumice._ir.measuring import Measurer
from pumice._ir.randomness import Key
from pumice._ir.sizes import Size
from pumice._ir.values import Value
from pumice._onnx.node import NotKnownError
from pumice._torch.nodes import node_name


@dataclass(frozen=True)
class Context:
    """Under `torch.compile` it has neither field, and such operators are left to PyTorch."""

    measurer: Measurer | None = None
    seed: int | None = None
    draws: Iterator[int] = field(default_factory=itertools.count)

    def require_measurer(self) -> Measurer:
        if self.measurer is None:
            raise UnsupportedError("the size of its result is known only at run time")
        return self.measurer

    def find_true(self, node: Any, mask: Value) -> Value:
        return self.require_measurer().find_true(node_name(node), mask)

    def measure(
        self, node: Any, what: str, count: Value, most: int | None = None, *, checks: bool = True
    ) -> Size:
        """See `Measurer.measure`. `what` names the count in an error."""
        if self.measurer is None or not self.measurer.may_measure(node_name(node), [count]):
            raise NotKnownError(f"its {what} is known only at run time", count)
        return self.measurer.measure(node_name(node), count, most, checks=checks)

    def next_key(self) -> Key:
        if self.seed is None:
            raise UnsupportedError("it draws from PyTorch's generator")
        return Key((self.seed ^ self.seed >> 32) % 2**32, next(self.draws))


def find_promised_bound(argument: Any) -> int | None:
    """The most that a node's integer can be, if the model says so with `torch._check`."""
    traced = argument.meta.get("val") if isinstance(argument, torch.fx.Node) else None
    if not isinstance(traced, torch.SymInt):
        return None
    most = traced.node.shape_env.bound_sympy(traced.node.expr).upper
    return int(most) if 0 <= most < 2**31 else None
