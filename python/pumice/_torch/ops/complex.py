"""Complex tensors inside a model, as their real and imaginary parts, and Fourier transforms."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from torch.utils import _pytree

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import layers, sizes, values, views
from pumice._ir.text import Array, DType
from pumice._ir.values import Value
from pumice._torch.ops import arithmetic
from pumice._torch.ops.arguments import Operand, as_tensor, filled, static
from pumice._torch.registry import COMPLEX_CONVERTERS, CONVERTERS, complex_operator, overloads
from pumice._torch.tensors import Complex

# A transform is a product with a square matrix of this order at most.
MAX_TRANSFORM = 4096

# These treat the real and the imaginary parts alike.
_LINEAR = (
    "_unsafe_view alias cat clone copy detach expand flip index.Tensor index_select mean mean.dim "
    "neg permute repeat roll select.int select_scatter slice.Tensor slice_scatter split_with_sizes "
    "squeeze.dims sum.dim_IntList transpose.int unbind.int unsqueeze view"
)


def _as_complex(x: Complex | Operand | complex, dtype: DType) -> Complex:
    if isinstance(x, Value):
        return Complex(ew.cast(x, dtype), filled(x.shape, 0, dtype))
    if isinstance(x, sizes.Symbolic):
        return Complex(as_tensor(x, dtype), as_tensor(0, dtype))
    return Complex(as_tensor(x.real, dtype), as_tensor(x.imag, dtype))


def _on_each_part(node: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    def on(part: Callable[[Complex | Value], Value]) -> Any:
        def pick(x: Any) -> Any:
            is_data = isinstance(x, Complex) or (isinstance(x, Value) and x.dtype.kind not in "iub")
            return part(x) if is_data else x

        return CONVERTERS[node.target](node, _pytree.tree_map(pick, list(arguments)), keywords)

    real = on(lambda x: x.real if isinstance(x, Complex) else x)
    imaginary = on(lambda x: x.imag if isinstance(x, Complex) else filled(x.shape, 0, x.dtype))
    return (
        list(map(Complex, real, imaginary)) if isinstance(real, list) else Complex(real, imaginary)
    )


COMPLEX_CONVERTERS.update(dict.fromkeys(overloads(_LINEAR), _on_each_part))


@complex_operator("complex")
def join(real: Value, imaginary: Value) -> Complex:
    shape = views.broadcast_shapes([real.shape, imaginary.shape])
    return Complex(views.broadcast(real, shape), views.broadcast(imaginary, shape))


@complex_operator("sym_size.int")
def size(x: Complex, axis: int) -> sizes.Size:
    return x.real.shape[axis]


@complex_operator("polar")
def polar(radius: Value, angle: Value) -> Complex:
    return Complex(ew.multiply(radius, ew.cos(angle)), ew.multiply(radius, ew.sin(angle)))


@complex_operator("view_as_complex")
def from_pairs(x: Value) -> Complex:
    return Complex(*views.unstack(x, x.rank - 1))


@complex_operator("view_as_real")
def to_pairs(x: Complex) -> Value:
    last = x.real.rank
    return views.concat([views.add_axis(part, last) for part in (x.real, x.imag)], last)


@complex_operator("_to_copy")
def cast(x: Complex | Value, *, dtype: DType, node: Any) -> Complex | Value:
    if node.meta["val"].is_complex():
        return _as_complex(x, dtype)
    assert isinstance(x, Complex)
    return absolute(x) if dtype.kind == "b" else x.real


@complex_operator("full full_like")
def full(like: Any, number: complex, *, dtype: DType) -> Complex:
    shape = like.real.shape if isinstance(like, Complex) else getattr(like, "shape", like)
    return Complex(filled(shape, number.real, dtype), filled(shape, number.imag, dtype))


@complex_operator("constant_pad_nd")
def pad(x: Complex, amounts: Sequence[int], fill: complex, *, node: Any) -> Complex:
    parts = ([x.real, amounts, fill.real], [x.imag, amounts, fill.imag])
    return Complex(*(CONVERTERS[node.target](node, arguments, {}) for arguments in parts))


@complex_operator("_conj _conj_physical conj_physical")
def conjugate(x: Complex) -> Complex:
    return Complex(x.real, ew.negate(x.imag))


@complex_operator("abs")
def absolute(x: Complex) -> Value:
    return arithmetic.hypot(x.real, x.imag)


@complex_operator("angle")
def angle(x: Complex) -> Value:
    return arithmetic.atan2(x.imag, x.real)


@complex_operator("exp")
def exp(x: Complex) -> Complex:
    return polar(ew.exp(x.real), x.imag)


@complex_operator("add.Tensor")
def add(a: Any, b: Any, *, alpha: Any, dtype: DType) -> Complex:
    a, b = _as_complex(a, dtype), _as_complex(b, dtype)
    b = b if alpha == 1 else multiply(b, alpha, dtype=dtype)
    return Complex(ew.add(a.real, b.real), ew.add(a.imag, b.imag))


@complex_operator("sub.Tensor")
def subtract(a: Any, b: Any, *, alpha: Any, dtype: DType) -> Any:
    return add(a, b, alpha=-alpha, dtype=dtype)


def _product(a: Any, b: Any, times: Callable[[Value, Value], Value], dtype: DType) -> Complex:
    if not isinstance(b, Complex | complex):
        a, b = _as_complex(a, dtype), as_tensor(b, dtype)
        return Complex(times(a.real, b), times(a.imag, b))
    if not isinstance(a, Complex | complex):
        return _product(b, a, lambda x, y: times(y, x), dtype)
    a, b = _as_complex(a, dtype), _as_complex(b, dtype)
    return Complex(
        ew.subtract(times(a.real, b.real), times(a.imag, b.imag)),
        ew.add(times(a.real, b.imag), times(a.imag, b.real)),
    )


@complex_operator("mul.Tensor mul.Scalar")
def multiply(a: Any, b: Any, *, dtype: DType) -> Complex:
    return _product(a, b, ew.multiply, dtype)


@complex_operator("matmul mm bmm")
def matmul(a: Complex, b: Complex, *, dtype: DType) -> Complex:
    return _product(a, b, layers.multiply_matrices, dtype)


@complex_operator("div.Tensor div.Scalar")
def divide(a: Any, b: Any, *, dtype: DType) -> Complex:
    if isinstance(b, Complex | complex):
        b = _as_complex(b, dtype)
        length = absolute(b)
        direction = _product(conjugate(b), length, ew.divide, dtype)
        a, b = multiply(a, direction, dtype=dtype), length
    return _product(a, b, ew.divide, dtype)


def _fourier_matrix(length: sizes.Size, scaling: int, *, forward: bool) -> Array:
    """`scaling` is the power of the length's square root that divides the result."""
    order = static(length, "a transform's length")
    if order > MAX_TRANSFORM:
        raise UnsupportedError(f"a transform has {order} points; the limit is {MAX_TRANSFORM}")
    turns = np.outer(np.arange(order), np.arange(order)) % order / order
    matrix: Array = np.exp((-2j if forward else 2j) * math.pi * turns) / order ** (scaling / 2)
    # Rounding must not give an imaginary part to what has none.
    return np.where(2 * turns % 1 == 0, matrix.real, matrix)


def _transform(x: Complex | Value, axis: int, matrix: Array, name: str) -> Complex:
    dtype = (x.real if isinstance(x, Complex) else x).dtype
    parts = {"real": matrix.real, "imag": matrix.imag}
    weights = Complex(
        *(values.known(f"{name}.{k}", part.astype(dtype)) for k, part in parts.items())
    )

    def along_axis(rows: Value, columns: Value) -> Value:
        last = rows.rank - 1
        product = layers.multiply_matrices(views.move_axis(rows, axis, last), columns)
        return views.move_axis(product, last, axis)

    return _product(x, weights, along_axis, dtype)


@complex_operator("_fft_c2c")
def transform(
    x: Complex, axes: Sequence[int], scaling: int, forward: bool, *, node: Any
) -> Complex:
    for axis in axes:
        matrix = _fourier_matrix(x.real.shape[axis], scaling, forward=forward)
        x = _transform(x, axis, matrix, node.name)
    return x


@complex_operator("_fft_r2c")
def transform_real(x: Value, axes: Sequence[int], scaling: int, halved: bool, *, node: Any) -> Any:
    matrix = _fourier_matrix(x.shape[axes[-1]], scaling, forward=True)
    matrix = matrix[:, : len(matrix) // 2 + 1] if halved else matrix
    return transform(
        _transform(x, axes[-1], matrix, node.name), axes[:-1], scaling, True, node=node
    )


@complex_operator("_fft_c2r")
def transform_to_real(
    x: Complex, axes: Sequence[int], scaling: int, length: int, *, node: Any
) -> Value:
    """A frequency also stands for its negative, which `x` leaves out."""
    x, matrix = (
        transform(x, axes[:-1], scaling, False, node=node),
        _fourier_matrix(length, scaling, forward=False),
    )
    frequencies = np.arange(static(x.real.shape[axes[-1]], "a transform's length"))
    counts = np.where(2 * frequencies % length == 0, 1, 2) * (2 * frequencies <= length)
    return _transform(x, axes[-1], matrix[frequencies % length] * counts[:, None], node.name).real
