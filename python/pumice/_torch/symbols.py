"""PyTorch's symbolic sizes, which are SymPy expressions."""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import sympy
import torch
from torch.utils._sympy.printers import PythonPrinter

from pumice._compile.bounds import ANY_SIZE
from pumice._errors import UnsupportedError
from pumice._ir.sizes import Size
from pumice._torch.ops.numbers import ARITHMETIC

_FUNCTIONS = {
    "Add": operator.add,
    "And": operator.and_,
    "CeilToInt": math.ceil,
    "CleanDiv": operator.floordiv,
    "Equality": operator.eq,
    "FloatPow": operator.pow,
    "FloatTrueDiv": operator.truediv,
    "FloorDiv": operator.floordiv,
    "FloorToInt": math.floor,
    "GreaterThan": operator.ge,
    "IntTrueDiv": operator.truediv,
    "LessThan": operator.le,
    "Max": torch.sym_max,
    "Min": torch.sym_min,
    "Mod": operator.mod,
    "Mul": operator.mul,
    "Not": torch.sym_not,
    "OpaqueUnaryFn_sqrt": torch._sym_sqrt,
    "Or": operator.or_,
    "Pow": operator.pow,
    "PowByNatural": operator.pow,
    "PythonMod": operator.mod,
    "RoundToInt": round,
    "StrictGreaterThan": operator.gt,
    "StrictLessThan": operator.lt,
    "ToFloat": torch.sym_float,
    "TruncToInt": math.trunc,
    "Unequality": operator.ne,
}

SYMBOLIC_TYPES = (torch.SymInt, torch.SymFloat, torch.SymBool)


def expression_of(number: Any) -> Any:
    """Takes a symbolic number or a plain one."""
    return number.node.expr if isinstance(number, SYMBOLIC_TYPES) else sympy.sympify(number)


def follows_sizes(number: Any) -> bool:
    """Whether a symbolic number depends on no float."""
    return all(symbol.is_integer for symbol in expression_of(number).free_symbols)


def range_of(symbol: Any, environment: Any) -> range:
    """The sizes that PyTorch's guards leave a symbol."""
    limits = environment.var_to_range[symbol]
    return range(int(max(limits.lower, 0)), int(min(limits.upper + 1, ANY_SIZE.stop)))


def translate(expression: Any, symbols: Mapping[Any, Size]) -> Any:
    """A size, or whatever else Python's arithmetic on sizes gives."""
    if expression.is_Symbol:
        try:
            return symbols[expression]
        except KeyError:
            raise UnsupportedError("a size is known only at run time") from None
    if not expression.args:
        kind = int if expression.is_Integer else bool if expression.is_Boolean else float
        return kind(expression)
    if (name := type(expression).__name__) not in _FUNCTIONS:
        raise UnsupportedError(f"cannot compute the size {expression}")
    return ARITHMETIC[_FUNCTIONS[name]](*(translate(x, symbols) for x in expression.args))


@functools.lru_cache(maxsize=4096)
def as_function(expression: Any) -> Callable[[Mapping[Any, int]], Any]:
    """Evaluates `expression` far faster than SymPy's substitution does."""
    symbols = list(expression.free_symbols)
    names = [sympy.Symbol(f"x{i}", integer=True) for i in range(len(symbols))]
    source = PythonPrinter().doprint(expression.xreplace(dict(zip(symbols, names, strict=True))))
    function = eval(
        f"lambda {', '.join(map(str, names))}: {source}", {"math": math, "torch": torch}
    )
    return lambda values: function(*(values[symbol] for symbol in symbols))
