"""Python's arithmetic on sizes and other numbers. What it cannot fold, the device computes."""

import contextlib
import functools
import math
import operator as python
from collections.abc import Callable
from typing import Any

import torch

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import sizes, text, views
from pumice._ir.arithmetic import floor_divide
from pumice._ir.text import BOOL, F32, F64, I64
from pumice._ir.values import Constant, Value
from pumice._torch.ops.arguments import Operand, as_tensor
from pumice._torch.registry import CONVERTERS, Converter, operator

operator("sym_size.int")(lambda x, axis: x.shape[axis])
operator("sym_numel")(lambda x: sizes.product(x.shape))


@operator("_local_scalar_dense")
def item(x: Value) -> Any:
    """A Python number where that is possible, or a size."""
    x = views.reshape(x, ())
    if isinstance(x, Constant) and not (x.is_symbolic and text.is_float(x.dtype)):
        return x.array.item()
    return x


def is_fractional(x: Operand) -> bool:
    return text.is_float(x.dtype) if isinstance(x, Value) else isinstance(x, float)


def _is_bool(x: Operand) -> bool:
    return x.dtype == BOOL if isinstance(x, Value) else isinstance(x, bool)


def _lift(function: Callable[..., Value], *, floats: bool = False) -> Callable[..., Any]:
    def apply(*numbers: Operand) -> Any:
        if not floats and not any(map(is_fractional, numbers)):
            dtype = BOOL if all(map(_is_bool, numbers)) else I64
            return item(function(*(as_tensor(x, dtype) for x in numbers)))
        # Python computes in f64, which not every device has.
        with contextlib.suppress(UnsupportedError):
            if isinstance(folded := function(*(as_tensor(x, F64) for x in numbers)), Constant):
                return item(folded)
        return function(*(as_tensor(x, F32) for x in numbers))

    return apply


def _to_integer(rounding: Callable[[Value], Value]) -> Callable[..., Any]:
    return _lift(lambda x: ew.cast(rounding(x) if text.is_float(x.dtype) else x, I64))


def _floor_divide(a: Operand, b: Operand) -> Any:
    if isinstance(a, int | sizes.Symbolic) and isinstance(b, int | sizes.Symbolic):
        with contextlib.suppress(UnsupportedError):
            return sizes.floor_divide(a, b)
    return _lift(floor_divide)(a, b)


def _power(base: Operand, exponent: Operand) -> Any:
    if isinstance(base, int | sizes.Symbolic) and isinstance(exponent, int) and 0 <= exponent < 64:
        return sizes.product([base] * exponent)
    return _lift(ew.power, floats=True)(base, exponent)


def _of_many(function: Callable[[Value, Value], Value]) -> Callable[..., Any]:
    return _lift(lambda *terms: functools.reduce(function, terms))


ARITHMETIC: dict[Any, Callable[..., Any]] = {
    math.ceil: _to_integer(ew.ceil),
    math.floor: _to_integer(ew.floor),
    math.trunc: _to_integer(lambda x: x),
    python.abs: _lift(ew.absolute),
    python.add: _of_many(ew.add),
    python.and_: _of_many(ew.bitwise_and),
    python.eq: _lift(ew.equal),
    python.floordiv: _floor_divide,
    python.ge: _lift(ew.greater_equal),
    python.gt: _lift(ew.greater),
    python.le: _lift(ew.less_equal),
    python.lt: _lift(ew.less),
    python.mod: _lift(ew.modulo),
    python.mul: _of_many(ew.multiply),
    python.ne: _lift(ew.not_equal),
    python.neg: _lift(ew.negate),
    python.or_: _of_many(ew.bitwise_or),
    python.pos: lambda x: x,
    python.pow: _power,
    python.sub: _lift(ew.subtract),
    python.truediv: _lift(ew.divide, floats=True),
    round: _to_integer(ew.round_even),
    torch._sym_sqrt: _lift(ew.sqrt, floats=True),
    torch.sym_float: _lift(lambda x: x, floats=True),
    torch.sym_int: _to_integer(lambda x: x),
    torch.sym_ite: _lift(lambda flag, a, b: ew.select(ew.cast(flag, BOOL), a, b)),
    torch.sym_max: _of_many(ew.maximum),
    torch.sym_min: _of_many(ew.minimum),
    torch.sym_not: _lift(ew.bitwise_not),
    torch.sym_sum: lambda terms: _of_many(ew.add)(*terms),
}
CONVERTERS.update({target: Converter(function) for target, function in ARITHMETIC.items()})
