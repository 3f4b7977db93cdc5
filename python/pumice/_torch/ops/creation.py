"""Operators that make a tensor from numbers, or copy one."""

import math
import operator as python
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch

from pumice._ir import indexing, sizes, text, values, views
from pumice._ir.sizes import Size
from pumice._ir.text import F32, I64, DType
from pumice._ir.values import Constant, Value
from pumice._torch.context import Context, find_promised_bound
from pumice._torch.ops.arguments import Operand, as_tensor, filled
from pumice._torch.ops.numbers import ARITHMETIC, is_fractional
from pumice._torch.registry import DECOMPOSITIONS, operator, overloads


@operator("full full_like fill.Scalar fill.Tensor")
def full(like: Value | Sequence[Size], number: Operand, *, dtype: DType) -> Value:
    return filled(like.shape if isinstance(like, Value) else like, number, dtype)


@operator("empty.memory_format empty_permuted empty_strided")
def empty(shape: Sequence[Size], *_: object, dtype: DType) -> Value:
    return filled(shape, 0, dtype)


@operator("new_empty_strided")
def new_empty(_: Value, shape: Sequence[Size], *strides: object, dtype: DType) -> Value:
    return filled(shape, 0, dtype)


@operator("alias clone conj_physical _conj detach detach_copy lift_fresh lift_fresh_copy")
def identity(x: Value) -> Value:
    return x


@operator("copy")
def copy(x: Value, source: Operand, _: bool) -> Value:
    y = as_tensor(source, x.dtype)
    return views.broadcast(views.reshape(y, y.shape[max(y.rank - x.rank, 0) :]), x.shape)


@operator("arange.start_step")
def arange(
    start: Operand, end: Operand, step: Operand, *, dtype: DType, node: Any, context: Context
) -> Value:
    limits = start, end, step
    if not text.is_float(dtype):
        # PyTorch truncates the numbers first. Only for int64 does it also count the steps so.
        start, end, step = (ARITHMETIC[math.trunc](x) if is_fractional(x) else x for x in limits)
        limits = (start, end, step) if dtype == I64 else limits
    if isinstance(count := _count_steps(*limits), Value):
        most = find_promised_bound(node.args[1]) if (start, step) == (0, 1) else None
        count = context.measure(node, "length", count, most)
    is_small = isinstance(count, int) and count <= values.MAX_INLINE_ELEMENTS
    if is_small and isinstance(start, int | float) and isinstance(step, int | float):
        return Constant(start + step * np.arange(sizes.bounds(count)[1]), dtype)
    is_whole = not any(map(is_fractional, (start, step)))
    working = I64 if is_whole else F32 if dtype.itemsize < 4 else dtype
    steps = indexing.positions(count, dtype=working)
    steps = steps if step == 1 else steps * as_tensor(step, working)
    return steps if start == 0 else steps + as_tensor(start, working)


def _count_steps(*numbers: Operand) -> Size | Value:
    start, end, step = (int(n) if isinstance(n, float) and n.is_integer() else n for n in numbers)
    if start == 0 and step == 1 and isinstance(end, Value) and not is_fractional(end):
        # It is then likely to be the size of other tensors too.
        return end
    span = ARITHMETIC[python.sub](end, start)
    if any(map(is_fractional, (start, end, step))):
        count = ARITHMETIC[math.ceil](ARITHMETIC[python.truediv](span, step))
    elif isinstance(step, int):
        length = span if step > 0 else ARITHMETIC[python.neg](span)
        count = ARITHMETIC[python.floordiv](
            ARITHMETIC[python.add](length, abs(step) - 1), abs(step)
        )
    else:
        count = -ARITHMETIC[python.floordiv](-span, step)
    found: Size | Value = ARITHMETIC[torch.sym_max](count, 0)
    return found


def _for_floats(decompose: Any, *arguments: Any, dtype: Any = None, **keywords: Any) -> Any:
    """Applies PyTorch's decomposition to floats only, as it rounds integers differently."""
    if dtype is not None and not dtype.is_floating_point:
        return NotImplemented
    return decompose(*arguments, dtype=dtype, **keywords)


for _name in ("linspace", "logspace"):
    _forms = ("default", "Tensor_Tensor", "Tensor_Scalar", "Scalar_Tensor")
    for _target in overloads(" ".join(f"{_name}.{form}" for form in _forms)):
        DECOMPOSITIONS[_target] = partial(_for_floats, torch._decomp.decomposition_table[_target])
