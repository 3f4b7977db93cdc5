"""Operators that draw random numbers. The numbers are Pumice's own, from PyTorch's seed."""

from collections.abc import Sequence
from functools import partial

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import ordering, randomness, views
from pumice._ir.sizes import Size
from pumice._ir.text import F32, I64, DType
from pumice._ir.values import Value
from pumice._torch.context import Context
from pumice._torch.ops.arguments import Operand, as_tensor
from pumice._torch.registry import operator


def _shape_of(like: Value | Sequence[Size]) -> tuple[Size, ...]:
    return like.shape if isinstance(like, Value) else tuple(like)


@operator("rand rand_like uniform")
def uniform(
    like: Value | Sequence[Size], low: float = 0, high: float = 1, *, dtype: DType, context: Context
) -> Value:
    numbers = randomness.uniform(context.next_key(), _shape_of(like))
    if dtype.itemsize < 4:
        # Rounding to 16 bits would reach 1.
        numbers = ew.minimum(numbers, 1 - 2**-8 if dtype.kind == "V" else 1 - 2**-11)
    return numbers if (low, high) == (0, 1) else numbers * (high - low) + low


@operator("randn randn_like normal_functional")
def normal(
    like: Value | Sequence[Size], mean: Operand = 0, deviation: Operand = 1, *, context: Context
) -> Value:
    numbers = randomness.normal(context.next_key(), _shape_of(like))
    return numbers * as_tensor(deviation, F32) + as_tensor(mean, F32)


@operator("normal.Tensor_float normal.float_Tensor normal.Tensor_Tensor normal.float_float")
def normal_around(
    mean: Operand, deviation: Operand, shape: Sequence[Size] = (), *, context: Context
) -> Value:
    shapes = [x.shape for x in (mean, deviation) if isinstance(x, Value)]
    return normal(views.broadcast_shapes([*shapes, tuple(shape)]), mean, deviation, context=context)


@operator("exponential")
def exponential(like: Value, rate: float, *, context: Context) -> Value:
    return randomness.exponential(context.next_key(), like.shape) / rate


@operator("randint.low")
def integers(low: Size, high: Size, like: Value | Sequence[Size], *, context: Context) -> Value:
    start, span = as_tensor(low, I64), as_tensor(high - low, I64)
    return randomness.integers(context.next_key(), _shape_of(like)) % span + start


operator("randint")(partial(integers, 0))


@operator("randint_like randint_like.low_dtype")
def integers_like(like: Value, *ends: Size, context: Context) -> Value:
    return integers(ends[0] if ends[1:] else 0, ends[-1], like, context=context)


@operator("bernoulli bernoulli.p bernoulli.Tensor")
def bernoulli(x: Value, chance: Operand | None = None, *, context: Context) -> Value:
    chances = as_tensor(x if chance is None else chance, F32)
    return ew.less(randomness.uniform(context.next_key(), x.shape), chances)


@operator("native_dropout")
def dropout(x: Value, chance: float, is_training: bool | None, *, context: Context) -> list[Value]:
    if is_training is False:
        return [x, views.full(x.shape, 1, F32)]
    is_kept = bernoulli(x, 1 - chance, context=context)
    return [ew.select(is_kept, x * (1 / (1 - chance) if chance < 1 else 0), 0), is_kept]


@operator("randperm")
def permutation(count: Size, *, context: Context) -> Value:
    return ordering.top_k(randomness.integers(context.next_key(), (count,)), count, 0)


@operator("multinomial")
def multinomial(weights: Value, count: Size, replaces: bool, *, context: Context) -> Value:
    """The classes race, each for an exponential time over its weight."""
    if weights.rank not in (1, 2):
        raise UnsupportedError(f"expected one row of weights or several, found {weights}")
    weights, last = ew.cast(weights, F32), weights.rank - 1
    if replaces:
        weights = views.add_axis(weights, last)
        shape = views.resized(weights.shape, last, count)
        return ordering.argmax(
            weights / randomness.exponential(context.next_key(), shape), last + 1
        )
    speeds = weights / randomness.exponential(context.next_key(), weights.shape)
    return ordering.top_k(speeds, count, last)
