"""How MLIR spells types and attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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


class Keyword(str):
    """A case of an enumeration, which unlike a string is written bare."""


@dataclass(frozen=True)
class Sizes:
    items: Shape


type Attribute = bool | int | float | str | Sequence[int] | Array | Sizes | None
"""True is a unit attribute, False and None are absent, and an array is one typed number."""
type Attributes = Mapping[str, Attribute]


def is_float(dtype: DType) -> bool:
    return dtype in (BF16, F16, F32, F64)


def quote(text: str) -> str:
    plain = frozenset(range(0x20, 0x7F)) - set(b'"\\')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:02X}" for b in text.encode()) + '"'


def tensor_type(shape: Shape, dtype: DType) -> str:
    axes = "".join(f"{size}x" if isinstance(size, int) else "?x" for size in shape)
    dynamic = tuple(size for size in shape if not isinstance(size, int))
    encoding = f", {_attribute(Sizes(dynamic))}" if dynamic else ""
    return f"tensor<{axes}{ELEMENT_TYPES[dtype]}{encoding}>"


def dictionary(attributes: Attributes) -> str:
    """An MLIR attribute dictionary, or an empty string if there is nothing to write."""
    items = [
        name if value is True else f"{name} = {_attribute(value)}"
        for name, value in attributes.items()
        if value is not None and value is not False
    ]
    return f"{{{', '.join(items)}}}" if items else ""


def _attribute(value: Attribute) -> str:
    match value:
        case Keyword() | int() | np.integer():
            return str(value)
        case str():
            return quote(value)
        case float():
            return _attribute(np.asarray(value, F64))
        case np.ndarray(ndim=1):
            return f"array<{ELEMENT_TYPES[value.dtype]}: {', '.join(map(number, value))}>"
        case np.ndarray():
            return number(value) + (
                "" if value.dtype == BOOL else f" : {ELEMENT_TYPES[value.dtype]}"
            )
        case Sizes(items):
            return f"#pumice.sizes<{', '.join(map(sizes.to_mlir, items))}>"
    return f"array<i64: {', '.join(map(str, value or ()))}>"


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


def dense(array: Array) -> str:
    if array.size == 0:
        return "dense<>"
    items = [number(np.asarray(element)) for element in array.flat]
    for size in reversed(array.shape):
        items = [f"[{', '.join(items[i : i + size])}]" for i in range(0, len(items), size)]
    return f"dense<{items[0]}>"
