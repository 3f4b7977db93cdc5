"""How MLIR spells types, numbers and strings."""

from collections.abc import Iterable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from pumice._ir import sizes
from pumice._ir.sizes import Shape

type Array = NDArray[Any]
type DType = np.dtype[Any]

BOOL = np.dtype(np.bool_)
BF16 = np.dtype(ml_dtypes.bfloat16)
F16 = np.dtype(np.float16)
F32 = np.dtype(np.float32)
F64 = np.dtype(np.float64)
I32 = np.dtype(np.int32)
I64 = np.dtype(np.int64)

# Integers are signless in the IR: signedness is on ops and in the signature.
ELEMENT_TYPES: dict[DType, str] = {BF16: "bf16", F16: "f16", F32: "f32", F64: "f64", BOOL: "i1"} | {
    np.dtype(f"{kind}{size}"): f"i{size * 8}" for kind in "iu" for size in (1, 2, 4, 8)
}


def is_float(dtype: DType) -> bool:
    return dtype in (BF16, F16, F32, F64)


def quote(text: str) -> str:
    plain = frozenset(range(0x20, 0x7F)) - set(b'"\\')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:02X}" for b in text.encode()) + '"'


def tensor_type(shape: Shape, dtype: DType) -> str:
    axes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in shape)
    dynamic = ", ".join(sizes.to_mlir(size) for size in shape if not isinstance(size, int))
    encoding = f", #pumice.sizes<{dynamic}>" if dynamic else ""
    return f"tensor<{axes}{ELEMENT_TYPES[dtype]}{encoding}>"


def integers(values: Iterable[int]) -> str:
    return f"[{', '.join(map(str, values))}]"


def integer_array(values: Iterable[int]) -> str:
    return f"array<i64: {', '.join(map(str, values))}>"


def attributes(**values: str | int | None) -> str:
    """A dictionary with a leading space. True is a unit attribute; False and None are absent."""
    items = [
        name if value is True else f"{name} = {value}"
        for name, value in values.items()
        if value is not None and value is not False
    ]
    return f" {{{', '.join(items)}}}" if items else ""


def number(scalar: Array) -> str:
    if scalar.dtype == BOOL:
        return "true" if scalar else "false"
    if not is_float(scalar.dtype):
        return str(scalar.view(f"i{scalar.itemsize}"))
    value = float(scalar)
    if not np.isfinite(value):
        return f"0x{int(scalar.view(f'u{scalar.itemsize}')):X}"
    # MLIR needs a point even before an exponent.
    return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")


def typed_number(scalar: Array) -> str:
    suffix = "" if scalar.dtype == BOOL else f" : {ELEMENT_TYPES[scalar.dtype]}"
    return number(scalar) + suffix


def dense(array: Array) -> str:
    if array.size == 0:
        return "dense<>"
    items = [number(np.asarray(element)) for element in array.flat]
    for size in reversed(array.shape):
        items = [f"[{', '.join(items[i : i + size])}]" for i in range(0, len(items), size)]
    return f"dense<{items[0]}>"
