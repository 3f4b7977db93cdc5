"""Special functions."""

import functools
from collections.abc import Callable

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import special
from pumice._ir.text import F64, DType
from pumice._ir.values import Value, unsupported_type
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


def _in_f32(function: Callable[[Value], Value]) -> Callable[..., Value]:
    def convert(x: Value, *, dtype: DType) -> Value:
        if dtype == F64:
            raise unsupported_type(F64)
        return function(ew.widen(ew.cast(x, dtype)))

    return convert


for _names, _function in _FUNCTIONS.items():
    operator(_names)(_in_f32(_function))


@operator("polygamma")
def polygamma(order: int, x: Value, *, dtype: DType) -> Value:
    if order > _MAX_ORDER:
        raise UnsupportedError(f"its order is {order}; the limit is {_MAX_ORDER}")
    function = functools.partial(special.polygamma, order) if order else special.digamma
    return _in_f32(function)(x, dtype=dtype)
