"""Matrices of 4-bit or 8-bit codes, in the layout of `pumice.quantized_linear`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pumice._errors import ArgumentError, ModelError
from pumice._ir import layers, text
from pumice._ir.sizes import describe
from pumice._ir.text import BF16, F16, F32, Array, DType
from pumice._ir.values import Value, Weight

DEFAULT_GROUP_SIZE = 32
_FLOATS = [F16, BF16, F32]
_BYTE = np.dtype(np.uint8)
# Rows are quantized in chunks of this many elements, which fit a core's cache.
_CHUNK_ELEMENTS = 1 << 16
# With a largest scale in this range, f16 holds the others with all the precision that matters.
_F16_SCALES = (2.0**-12, 2.0**15)


@dataclass(frozen=True, eq=False)
class Quantized:
    """An `[N, K]` matrix whose element is `(code - zero) * scales[k // group_size, n]`.

    `codes` is uint8: `[N, K]` with 8 bits, and with 4 `[N, ceil(K / 2)]`, even k in the low
    nibble. `zero` is 128 or 8, unless `zero_points`, shaped like `scales`, replaces it.
    """

    codes: Array
    scales: Array
    columns: int
    bits: int = 4
    group_size: int = DEFAULT_GROUP_SIZE
    zero_points: Array | None = None

    def __post_init__(self) -> None:
        check_format(self.bits, self.group_size)
        rows = len(self.codes)
        groups = (-(-self.columns // self.group_size), rows)
        _expect("codes", self.codes, (rows, -(-self.columns * self.bits // 8)), [_BYTE])
        _expect("scales", self.scales, groups, _FLOATS)
        if self.zero_points is not None:
            _expect("zero points", self.zero_points, groups, [*_FLOATS, _BYTE])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.columns

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in (self.codes, self.scales, self.zero_points) if x is not None)

    def dequantize(self, rows: slice = slice(None)) -> Array:
        """The matrix, or some of its rows, in f32."""

        def spread(groups: Array) -> Array:
            width = min(self.group_size, self.columns)
            return np.repeat(groups[:, rows].T.astype(F32), width, 1)[:, : self.columns]

        codes = decode(self.codes[rows], self.bits)[:, : self.columns].astype(F32)
        codes -= 1 << self.bits - 1 if self.zero_points is None else spread(self.zero_points)
        codes *= spread(self.scales)
        return codes


class QuantizedWeight:
    """A quantized matrix in a model. Its products share one copy.

    `levels` and `quantize_input` are those of `pumice.quantized_linear`.
    """

    def __init__(
        self,
        name: str,
        matrix: Quantized,
        *,
        levels: Array | None = None,
        quantize_input: bool = False,
    ) -> None:
        self._levels, self._quantize_input = levels, quantize_input
        self.name = name
        self.matrix = matrix
        self._codes = Weight(f"{name}.codes", matrix.codes)
        self._scales = Weight(f"{name}.scales", matrix.scales)
        zeros = matrix.zero_points
        self._zero_points = None if zeros is None else Weight(f"{name}.zero_points", zeros)

    def multiply(self, x: Value, bias: Value | None = None, dtype: DType | None = None) -> Value:
        """`x @ matrix.T + bias`."""
        if x.shape[-1:] != (self.matrix.columns,) or x.dtype not in _FLOATS:
            raise ModelError(
                f"cannot multiply {x.dtype} {describe(x.shape)} "
                f"by {describe(self.matrix.shape)} transposed"
            )
        return layers.quantized_linear(
            x,
            self._codes,
            self._scales,
            group_size=self.matrix.group_size,
            bits=self.matrix.bits,
            zero_points=self._zero_points,
            bias=bias,
            dtype=dtype,
            levels=self._levels,
            quantize_input=self._quantize_input,
        )


def quantize(matrix: Array, bits: int = 4, group_size: int = DEFAULT_GROUP_SIZE) -> Quantized:
    """Rounds an `[N, K]` matrix, with a scale for each `group_size` neighbours in a row."""
    check_format(bits, group_size)
    try:
        matrix = np.asarray(matrix)
    except ValueError as error:
        raise ArgumentError(f"expected a matrix to quantize: {error}") from error
    if matrix.ndim != 2 or not matrix.size or not text.is_float(matrix.dtype):
        found = f"{matrix.dtype} {describe(matrix.shape)}"
        raise ModelError(f"expected a matrix of floats to quantize, found {found}")
    count, columns = matrix.shape
    codes = np.empty((count, -(-columns * bits // 8)), np.uint8)
    scales = np.empty((-(-columns // group_size), count), F32)
    for rows in row_chunks(count, columns):
        levels, steps = _round_groups(_split_groups(matrix[rows], min(group_size, columns)), bits)
        codes[rows] = encode(levels.reshape(len(levels), -1)[:, :columns], bits)
        scales[:, rows] = steps.T
    fits_f16 = _F16_SCALES[0] <= np.abs(scales).max() <= _F16_SCALES[1]
    return Quantized(codes, scales.astype(F16 if fits_f16 else F32), columns, bits, group_size)


def row_chunks(count: int, columns: int) -> list[slice]:
    step = max(1, _CHUNK_ELEMENTS // columns)
    return [slice(start, start + step) for start in range(0, count, step)]


def encode(codes: Array, bits: int) -> Array:
    """Encodes codes, given one to a byte, in `bits` bits each along the last axis."""
    if bits == 8:
        return codes
    pairs = codes[..., ::2].copy()
    pairs[..., : codes.shape[-1] // 2] |= codes[..., 1::2] << 4
    return pairs


def decode(encoded: Array, bits: int) -> Array:
    if bits == 8:
        return encoded
    codes = [encoded >> shift & (1 << bits) - 1 for shift in range(0, 8, bits)]
    return np.stack(codes, -1).reshape(len(encoded), len(codes) * encoded.shape[1])


def check_format(bits: int, group_size: int) -> None:
    if not isinstance(bits, int) or bits not in (4, 8):
        raise ArgumentError(f"expected 4 or 8 bits, found {bits}")
    if type(group_size) is not int or not 0 < group_size < 2**31:
        raise ArgumentError(f"expected a group size from 1 to 2^31 - 1, found {group_size}")


def _split_groups(rows: Array, group_size: int) -> Array:
    padded = np.zeros((len(rows), -(-rows.shape[1] // group_size) * group_size), F32)
    padded[:, : rows.shape[1]] = rows
    if not np.isfinite(padded).all():
        raise ModelError("cannot quantize a matrix that holds an infinity or NaN")
    return padded.reshape(len(rows), -1, group_size)


def _round_groups(groups: Array, bits: int) -> tuple[Array, Array]:
    """The codes and the scales.

    There is one more level below zero than above, so a group's largest magnitude goes to that
    end, whatever its sign. Least squares then fits the scale to the levels.
    """
    zero = 1 << bits - 1
    peaks = np.take_along_axis(groups, np.abs(groups).argmax(-1, keepdims=True), -1)
    ratios = groups / np.where(peaks == 0, 1, -peaks)
    levels = np.minimum(np.rint(ratios * zero), zero - 1)
    fit = np.vecdot(ratios, levels) / np.maximum(np.vecdot(levels, levels), 1)
    return (levels + zero).astype(np.uint8), -peaks[..., 0] * fit


def _expect(what: str, array: Array, shape: tuple[int, int], dtypes: list[DType]) -> None:
    if not isinstance(array, np.ndarray):
        raise ArgumentError(f"expected {what} in a NumPy array, found {type(array).__name__}")
    if array.shape != shape or array.dtype not in dtypes:
        raise ModelError(
            f"expected {what} of {' or '.join(map(str, dtypes))} {describe(shape)}, "
            f"found {array.dtype} {describe(array.shape)}"
        )
