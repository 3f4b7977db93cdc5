"""Discrete Fourier transforms, as matrix products.

A signal is `[..., points, parts]`: one part if it is real, and two if it is complex. A short
transform is one product. A long one is split into two shorter ones (Cooley and Tukey) or, if its
length has no small factors, becomes a convolution of a convenient length (Bluestein).
"""

import math

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, sizes, values, views
from pumice._ir.sizes import Size
from pumice._ir.text import F32, F64, Array, DType
from pumice._ir.values import Constant, Member, Operation, Value

MAX_LENGTH = 1 << 22
MAX_DYNAMIC_LENGTH = 4096
_MAX_DIRECT_LENGTH = 1024
_MAX_SHORT_PRODUCT = 16
_LAYERS = ("attention", "conv", "dense", "norm", "quantized_linear", "softmax")


def transform(
    x: Value, length: Size, *, inverse: bool = False, count: Size | None = None, parts: int = 2
) -> Value:
    """The first `count` frequencies of `x`, which is cut or filled with zeros to `length` points.

    Neither direction is scaled. With one part, the result leaves out the imaginary one.
    """
    least, most = sizes.bounds(length)
    if least < 1:
        raise ModelError(f"a transform needs at least one point, but has {length}")
    limit = MAX_LENGTH if isinstance(length, int) else MAX_DYNAMIC_LENGTH
    if most > limit:
        raise UnsupportedError(f"a transform has {length} points; the limit is {limit}")
    sign, count = 1 if inverse else -1, length if count is None else count
    wide = ew.widen(_first(x, sizes.minimum(x.shape[-2], length)))
    if not isinstance(length, int) or length <= _MAX_DIRECT_LENGTH:
        y = _multiply_directly(wide, length, sign, count, parts)
    else:
        factor = max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)
        whole = views.fit(wide, wide.rank - 2, length)
        y = (
            _split(whole, factor, length // factor, sign)
            if factor > 1
            else _convolve(whole, length, sign)
        )
        y = views.slice_axes(_first(y, count), {y.rank - 1: (0, 1, parts)})
    _keep_f32(y, x)
    return ew.cast(y, x.dtype)


def invert_to_real(x: Value, length: Size) -> Value:
    """The unscaled inverse for a real signal, of whose spectrum `x` is the first half."""
    x = _first(x, sizes.minimum(x.shape[-2], length // 2 + 1))
    # Every frequency but zero and the highest also stands for its negative.
    doubled = indexing.positions(x.shape[-2], 0, 2) * 2
    is_paired = ew.not_equal(doubled % indexing.size(length), 0)
    counts = ew.cast(is_paired, x.dtype) + 1
    return transform(x * counts, length, inverse=True, parts=1)


def avoid_zeros(spectrum: Value) -> Value:
    """Adds far less than a rounding error, which changes only parts that are exactly zero.

    Exporters spell a phase as `atan(imaginary / real)`, with a half turn that is positive only if
    the imaginary part is. That counts on an FFT's rounding: no real part may be zero, and a
    negative mean must have the phase pi, as it has in both PyTorch and ONNX Runtime.
    """
    is_mean = ew.equal(indexing.positions(spectrum.shape[-2], 0, 2), 0)
    nudges = (Constant([1e-30, imaginary], spectrum.dtype) for imaginary in (1e-37, 0))
    nudged = ew.add(spectrum, ew.select(is_mean, *nudges))
    _keep_f32(nudged, spectrum)
    return nudged


def frames(x: Value, length: Size, step: int) -> Value:
    """What a short-time transform takes of a signal: `[..., frames, length, parts]`."""
    if step < 1 or sizes.bounds(x.shape[-2] - length)[0] < 0:
        raise ModelError(f"frames of {length} in steps of {step} do not fit {x.shape[-2]} points")
    starts = indexing.positions((x.shape[-2] - length) // step + 1, 0, 2) * step
    return indexing.take(x, starts + indexing.positions(length, 1, 2), x.rank - 2)


def _keep_f32(y: Value, x: Value) -> None:
    """Exempts a transform from narrowing: its small results are differences of large terms.

    Rounding its signal would drown them too, so that is exempt as far back as the nearest layer.
    """
    made, pending = set(values.find_operations([y], [x])), [x]
    while pending:
        op = pending.pop()
        if isinstance(op, Operation) and not isinstance(op, Member) and op not in made:
            made.add(op)
            pending += [] if _is_layer(op) else op.operands
    for op in made:
        if op.dtype == F32:
            op.attributes["pumice.keep_f32"] = True


def _is_layer(op: Operation) -> bool:
    if op.name == "pumice.matmul":
        return sizes.bounds(op.operands[0].shape[-1])[1] > _MAX_SHORT_PRODUCT
    return op.name.removeprefix("pumice.") in _LAYERS


def _first(x: Value, count: Size) -> Value:
    return indexing.truncate(x, x.rank - 2, count)


def _rotations(points: Size, count: Size, length: Size, sign: int, dtype: DType) -> Value:
    """`[points, 2, count, 2]`: what each part of point n adds to each part of frequency k.

    That is `cos(2 pi (sign n k / length + (part in - part out) / 4))`. Whole turns are taken out
    in integers, so the angles lose nothing.
    """
    n, part_in, k, part_out = (
        indexing.positions(size, axis, 4) for axis, size in enumerate([points, 2, count, 2])
    )
    whole, period = indexing.size(length), indexing.size(4 * length)
    phase = n * k % whole * (4 * sign)
    quarters = (phase + (part_in - part_out) * whole) % period
    if isinstance(length, int):
        cosines = np.cos(np.arange(4 * length) * (math.pi / 2 / length))
        cosines[length :: 2 * length] = 0
        return indexing.take(values.known("cosines", cosines.astype(dtype)), quarters, 0)
    if dtype == F64:
        raise UnsupportedError("a transform in float64 needs a fixed length")
    turns = ew.cast(quarters, dtype) / ew.cast(period, dtype)
    return -ew.cos((turns - 0.5) * (2 * math.pi))


def _multiply_directly(x: Value, length: Size, sign: int, count: Size, parts: int) -> Value:
    *batch, points, given = x.shape
    matrix = _rotations(points, count, length, sign, x.dtype)
    matrix = views.slice_axes(matrix, {1: (0, 1, given), 3: (0, 1, parts)})
    y = layers.matmul(
        views.reshape(x, [sizes.product(batch), points * given]),
        views.reshape(matrix, [points * given, count * parts]),
    )
    return views.reshape(y, [*batch, count, parts])


def _split(x: Value, rows: int, columns: int, sign: int) -> Value:
    """Cooley and Tukey's step: a transform of length `rows`, and then one of length `columns`.

    Point `r * columns + c` goes to frequency `i + j * rows`, through r to i and then c to j.
    """
    axis = x.rank - 2

    def down_columns(grid: Value) -> Value:
        return transform(views.move_axis(grid, axis, axis + 1), grid.shape[axis], inverse=sign > 0)

    y = down_columns(views.split_axis(x, axis, [rows, columns]))
    twiddles = views.unstack(_rotations(columns, rows, rows * columns, sign, x.dtype), 1)[0]
    y = down_columns(_multiply(y, twiddles))
    return views.merge_axes(views.move_axis(y, axis, axis + 1), axis, axis + 2)


def _convolve(x: Value, length: int, sign: int) -> Value:
    """Bluestein's transform: `n k = (n^2 + k^2 - (k - n)^2) / 2` makes the sum a convolution."""

    def constant(name: str, numbers: Array) -> Value:
        return values.known(name, np.stack([numbers.real, numbers.imag], -1).astype(x.dtype))

    padded = 1 << (2 * length - 1).bit_length()
    if padded > MAX_LENGTH:
        raise UnsupportedError(f"a transform has {length} points; for a prime, the limit is 2^21")
    chirp = np.exp(sign * 1j * math.pi / length * (np.arange(length) ** 2 % (2 * length)))
    kernel = np.concatenate([chirp, np.zeros(padded - 2 * length + 1), chirp[:0:-1]]).conj()
    turned = constant("chirp", chirp)
    spectrum = transform(_multiply(x, turned), padded)
    spectrum = _multiply(spectrum, constant("chirp.spectrum", np.fft.fft(kernel) / padded))
    return _multiply(transform(spectrum, padded, inverse=True, count=length), turned)


def _multiply(x: Value, factor: Value) -> Value:
    """Multiplies `x`, real or complex, by a complex `factor`."""
    real, *imaginary = (views.add_axis(part, part.rank) for part in views.unstack(x, x.rank - 1))
    if not imaginary:
        return real * factor
    times_i = views.slice_axes(factor, {factor.rank - 1: (1, -1, 2)}) * Constant([-1, 1], x.dtype)
    return real * factor + imaginary[0] * times_i
