"""`arith`, `math` and activations. Operands broadcast, and numbers take their neighbours' type."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import ratios, sizes, text, views
from pumice._ir.sizes import Size
from pumice._ir.text import BOOL, F32, F64, I32, I64, Attributes, DType, Keyword
from pumice._ir.values import (
    MAX_INLINE_ELEMENTS,
    Constant,
    Operation,
    Value,
    as_data,
    unsupported_type,
)

type Operand = Value | float
type _Fold = Callable[..., Any]

# Vulkan has no exponentials or logarithms in f64.
_EXACT_ACTIVATIONS = ("relu", "sqrt", "rsqrt", "neg", "abs")


@dataclass(frozen=True)
class _Function:
    """An op's name for each kind of element, and its meaning for constants."""

    floats: str | None
    signed: str | None = None
    unsigned: str | None = None
    on_floats: _Fold | None = None
    on_sizes: _Fold | None = None
    result: DType | None = None
    has_f64: bool = True
    booleans: str | None = None
    attributes: tuple[Attributes, ...] = ({}, {}, {})
    """For floats, signed and unsigned integers."""

    def __call__(self, *operands: Operand) -> Value:
        values = unify(operands)
        dtype = values[0].dtype
        is_float = text.is_float(dtype)
        if folded := _fold(self.on_floats if is_float else self.on_sizes, values, self.result):
            return folded
        kind = 0 if is_float else 1 if dtype.kind == "i" else 2
        name = self.booleans if dtype == BOOL else (self.floats, self.signed, self.unsigned)[kind]
        if name is None or (dtype == F64 and not self.has_f64):
            raise unsupported_type(dtype)
        values = _broadcast(values)
        result = dtype if self.result is None else self.result
        return Operation(name, values, values[0].shape, result, self.attributes[kind])


def _comparison(predicates: str, on_floats: _Fold, on_sizes: _Fold) -> _Function:
    attributes = tuple({"predicate": Keyword(name)} for name in predicates.split())
    names = "arith.cmpf", "arith.cmpi", "arith.cmpi"
    # Booleans have no order.
    booleans = "arith.cmpi" if predicates.endswith(("eq", "ne")) else None
    return _Function(*names, on_floats, on_sizes, BOOL, booleans=booleans, attributes=attributes)


def _bitwise(name: str, function: Callable[[int, int], int]) -> _Function:
    def on_sizes(a: Size, b: Size) -> int:
        if not isinstance(a, int) or not isinstance(b, int):
            raise UnsupportedError("the bits of a size are known only at run time")
        return function(a, b)

    return _Function(None, name, name, None, on_sizes, booleans=name)


add = _Function("arith.addf", "arith.addi", "arith.addi", np.add, operator.add)
subtract = _Function("arith.subf", "arith.subi", "arith.subi", np.subtract, operator.sub)
multiply = _Function("arith.mulf", "arith.muli", "arith.muli", np.multiply, operator.mul)
divide = _Function("arith.divf", "arith.divsi", "arith.divui", np.divide, sizes.divide_toward_zero)
maximum = _Function(
    "arith.maximumf", "arith.maxsi", "arith.maxui", np.maximum, sizes.maximum, booleans="arith.ori"
)
minimum = _Function(
    "arith.minimumf", "arith.minsi", "arith.minui", np.minimum, sizes.minimum, booleans="arith.andi"
)
less = _comparison("olt slt ult", np.less, sizes.is_less)
less_equal = _comparison("ole sle ule", np.less_equal, lambda a, b: not sizes.is_less(b, a))
equal = _comparison("oeq eq eq", np.equal, sizes.is_equal)
not_equal = _comparison("une ne ne", np.not_equal, lambda a, b: not sizes.is_equal(a, b))
# These three are also the logic of booleans.
bitwise_and = _bitwise("arith.andi", operator.and_)
bitwise_or = _bitwise("arith.ori", operator.or_)
bitwise_xor = _bitwise("arith.xori", operator.xor)
# A shift by the type's width or more is undefined.
shift_left = _Function(None, "arith.shli", "arith.shli")
shift_right = _Function(None, "arith.shrsi", "arith.shrui")
power = _Function("math.powf", on_floats=np.power, has_f64=False)
fma = _Function("math.fma")
_absolute = _Function("math.absf", "math.absi", None, np.abs, lambda a: sizes.maximum(a, -a))
floor = _Function("math.floor", on_floats=np.floor)
ceil = _Function("math.ceil", on_floats=np.ceil)
round_even = _Function("math.roundeven", on_floats=np.rint)
sqrt = _Function("math.sqrt", on_floats=np.sqrt)
rsqrt = _Function("math.rsqrt")
exp = _Function("math.exp", has_f64=False)
log = _Function("math.log", has_f64=False)
tanh = _Function("math.tanh", has_f64=False)
erf = _Function("math.erf", has_f64=False)
sin = _Function("math.sin", has_f64=False)
cos = _Function("math.cos", has_f64=False)
_negate = _Function("arith.negf", on_floats=np.negative)


def absolute(x: Value) -> Value:
    return x if x.dtype.kind == "u" else _absolute(x)


def negate(x: Value) -> Value:
    return _negate(x) if text.is_float(x.dtype) else subtract(0, x)


def remainder(a: Operand, b: Operand) -> Value:
    """The remainder of `a / b`, with the sign of `a`."""
    a, b = unify([a, b])
    if text.is_float(a.dtype):
        is_whole = less(abs(a), abs(b))
        return select(is_whole, a, _Function("arith.remf", on_floats=np.fmod)(a, b))
    # Dividing the least integer by -1 overflows.
    b = select(equal(b, -1), 1, b) if a.dtype.kind == "i" else b
    return a - a / b * b


def modulo(a: Operand, b: Operand) -> Value:
    """The remainder of `a / b`, with the sign of `b`."""
    a, b = unify([a, b])
    if folded := _fold(np.mod if text.is_float(a.dtype) else sizes.modulo, [a, b], None):
        return folded
    rest = remainder(a, b)
    wraps = select(less(b, 0), greater(rest, 0), less(rest, 0))
    return select(wraps, rest + b, rest)


def greater(a: Operand, b: Operand) -> Value:
    return less(b, a)


def greater_equal(a: Operand, b: Operand) -> Value:
    return less_equal(b, a)


def bitwise_not(x: Value) -> Value:
    return x ^ -1


def clamp(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)


def activation(kind: str, x: Value) -> Value:
    attributes = ({"kind": Keyword(kind)},)
    return _Function(
        "pumice.activation", has_f64=kind in _EXACT_ACTIVATIONS, attributes=attributes
    )(x)


def select(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    values = [condition, *unify([chosen, otherwise])]
    if isinstance(condition, Constant) and len(flags := set(condition.array.flat)) == 1:
        shape = views.broadcast_shapes([x.shape for x in values])
        return views.broadcast(values[1 if flags.pop() else 2], shape)
    dtype = values[1].dtype
    if folded := _fold(lambda flag, a, b: a if flag else b, values, dtype, each=True):
        return folded
    values = _broadcast(values)
    return Operation("arith.select", values, values[0].shape, dtype)


def cast(x: Value, dtype: DType) -> Value:
    if x.dtype == dtype:
        return x
    if dtype == BOOL:
        return not_equal(x, 0)
    if isinstance(x, Constant) and x.is_symbolic:
        convert = partial(ratios.to_real, dtype=dtype) if text.is_float(dtype) else ratios.to_size
        if dtype in (I32, I64, F32, F64) and (folded := _fold(convert, [x], dtype, each=True)):
            return folded
        x = as_data(x)
    if isinstance(x, Constant):
        return Constant(x.array, dtype)
    if text.is_float(x.dtype) and text.is_float(dtype) and x.dtype.itemsize == dtype.itemsize:
        x = cast(x, F32)
    return Operation(_conversion(x.dtype, dtype), [x], x.shape, dtype)


def widen(x: Value) -> Value:
    """Narrow floats become f32, for work that rounding at each step would spoil."""
    return cast(x, F32) if text.is_float(x.dtype) and x.dtype.itemsize < 4 else x


def bitcast(x: Value, dtype: DType) -> Value:
    if x.dtype == dtype or BOOL in (x.dtype, dtype):
        return cast(x, dtype)
    if isinstance(x, Constant) and not x.is_symbolic:
        return Constant(x.array.view(dtype), dtype)
    return Operation("arith.bitcast", [x], x.shape, dtype)


def _conversion(source: DType, result: DType) -> str:
    widens = source == BOOL or source.itemsize < result.itemsize
    if text.is_float(source):
        if text.is_float(result):
            return "arith.extf" if widens else "arith.truncf"
        return "arith.fptosi" if result.kind == "i" else "arith.fptoui"
    if text.is_float(result):
        return "arith.sitofp" if source.kind == "i" else "arith.uitofp"
    if widens:
        return "arith.extsi" if source.kind == "i" else "arith.extui"
    return "arith.bitcast" if source.itemsize == result.itemsize else "arith.trunci"


def unify(operands: Sequence[Operand]) -> list[Value]:
    dtypes = list(dict.fromkeys(x.dtype for x in operands if isinstance(x, Value)))
    if len(dtypes) != 1:
        raise ModelError(f"expected one element type, found {' and '.join(map(str, dtypes))}")
    return [x if isinstance(x, Value) else Constant(x, dtypes[0]) for x in operands]


def _broadcast(values: Sequence[Value]) -> list[Value]:
    shape = views.broadcast_shapes([x.shape for x in values])
    return [views.broadcast(x, shape, fold=False) for x in values]


def _fold(
    function: _Fold | None,
    values: Sequence[Value],
    dtype: DType | None,
    *,
    each: bool = False,
) -> Constant | None:
    arrays = [x.array for x in values if isinstance(x, Constant)]
    if function is None or len(arrays) < len(values):
        return None
    has_ratios = text.is_float(values[0].dtype) and any(array.dtype == object for array in arrays)
    if has_ratios and not each and function not in ratios.UFUNCS:
        return None
    count = sizes.product(views.broadcast_shapes([x.shape for x in values]))
    if sizes.is_less(MAX_INLINE_ELEMENTS, count):
        return None
    if each or not text.is_float(values[0].dtype):
        function = np.frompyfunc(function, len(arrays), 1)
    try:
        with np.errstate(all="ignore"):
            elements = function(*arrays)
    except (UnsupportedError, TypeError, ArithmeticError):
        # No expression gives the result for all sizes, so the device computes it.
        return None
    if each or not text.is_float(values[-1].dtype):
        elements = np.asarray(elements, dtype=object)
    return Constant(elements, values[0].dtype if dtype is None else dtype)
