"""Matrices in GGUF's blocks, which kernels decode as they load them."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from pumice._errors import ArgumentError, ModelError, UnsupportedError
from pumice._ir import text, views
from pumice._ir.mapped import Mapped
from pumice._ir.sizes import describe
from pumice._ir.text import F32, Array
from pumice._ir.values import Operation, Value

ENCODINGS = MappingProxyType(
    {
        "Q4_0": (32, 18),
        "Q4_1": (32, 20),
        "Q5_0": (32, 22),
        "Q5_1": (32, 24),
        "Q8_0": (32, 34),
        "Q2_K": (256, 84),
        "Q3_K": (256, 110),
        "Q4_K": (256, 144),
        "Q5_K": (256, 176),
        "Q6_K": (256, 210),
        "IQ4_NL": (32, 18),
        "IQ4_XS": (256, 136),
        "MXFP4": (32, 17),
    }
)
"""How many weights a block holds, and in how many bytes."""


@dataclass(frozen=True, eq=False)
class Encoded:
    """`[..., N, K]` weights, as uint8 `[..., N, bytes of a row]`. A row is whole blocks."""

    encoding: str
    blocks: Array | Mapped

    def __post_init__(self) -> None:
        if not isinstance(self.encoding, str) or self.encoding not in ENCODINGS:
            raise UnsupportedError(
                f"the encoding {self.encoding!r} is not one of {', '.join(ENCODINGS)}"
            )
        if not isinstance(self.blocks, np.ndarray | Mapped):
            raise ArgumentError(
                f"expected blocks in an array or a Mapped, found {type(self.blocks).__name__}"
            )
        shape, size = self.blocks.shape, ENCODINGS[self.encoding][1]
        if self.blocks.dtype != np.uint8 or len(shape) < 2 or shape[-1] % size:
            raise ModelError(
                f"expected uint8 rows of {self.encoding} blocks, of {size} bytes each, "
                f"found {self.blocks.dtype} {describe(shape)}"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        elements, size = ENCODINGS[self.encoding]
        return *self.blocks.shape[:-1], self.blocks.shape[-1] // size * elements

    @property
    def nbytes(self) -> int:
        return self.blocks.nbytes


def decode(rows: Value, encoding: str, dtype: text.DType = F32) -> Value:
    """`rows` is `[..., N, bytes of a row]`."""
    elements, size = ENCODINGS[encoding]
    count = rows.shape[-1] // size
    return Operation(
        "pumice.decode",
        [views.split_axis(rows, rows.rank - 1, [count, size])],
        [*rows.shape[:-1], count * elements],
        dtype,
        {"encoding": text.Keyword(f"#pumice.encoding<{text.quote(encoding)}>")},
    )
