"""Special functions."""

import functools
from collections.abc import Callable

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import functions, special
from pumice._ir.text import DType
from pumice._ir.values import Value
from pumice._torch.ops.arguments import promoting
from pumice._torch.registry import operator

_MAX_ORDER = 8
_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "digamma": special.digamma,
    "erfc": special.erfc,
    "erfinv": special.erfinv,
    "i0 special_modified_bessel_i0": functools.partial(special.bessel_i, order=0),
    "lgamma": special.lgamma,
    "special_erfcx": special.erfcx,
    "special_i0e": functools.partial(special.scaled_bessel_i, order=0),
    "special_i1 special_modified_bessel_i1": functools.partial(special.bessel_i, order=1),
    "special_i1e": functools.partial(special.scaled_bessel_i, order=1),
    "special_ndtri": special.normal_quantile,
}


for _names, _function in _FUNCTIONS.items():
    operator(_names)(promoting(functions.in_f32(_function)))


@operator("polygamma")
def polygamma(order: int, x: Value, *, dtype: DType) -> Value:
    if order > _MAX_ORDER:
        raise UnsupportedError(f"its order is {order}; the limit is {_MAX_ORDER}")
    function = functools.partial(special.polygamma, order) if order else special.digamma
    return functions.in_f32(function)(ew.cast(x, dtype))
