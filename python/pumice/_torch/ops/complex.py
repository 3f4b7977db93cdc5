"""Complex tensors inside a model, as their real and imaginary parts, and Fourier transforms."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from torch.utils import _pytree

from pumice._ir import elementwise as ew
from pumice._ir import fourier, indexing, layers, sizes, views
from pumice._ir.sizes import Size
from pumice._ir.text import DType
from pumice._ir.values import Value
from pumice._torch.context import Context
from pumice._torch.ops import arithmetic
from pumice._torch.ops.arguments import Operand, as_tensor, filled
from pumice._torch.registry import COMPLEX_CONVERTERS, CONVERTERS, complex_operator, overloads
from pumice._torch.tensors import Complex

type _Transform = Callable[[Value, Size], Value]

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


def _on_each_part(
    node: Any, arguments: Sequence[Any], keywords: Mapping[str, Any], context: Context
) -> Any:
    def on(part: Callable[[Complex | Value], Value]) -> Any:
        def pick(x: Any) -> Any:
            is_data = isinstance(x, Complex) or (isinstance(x, Value) and x.dtype.kind not in "iub")
            return part(x) if is_data else x

        return CONVERTERS[node.target](
            node, _pytree.tree_map(pick, list(arguments)), keywords, context
        )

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
    return Complex(radius * ew.cos(angle), radius * ew.sin(angle))


@complex_operator("view_as_complex")
def from_pairs(x: Value) -> Complex:
    return Complex(*views.unstack(x, x.rank - 1))


@complex_operator("view_as_real")
def to_pairs(x: Complex) -> Value:
    return views.stack([x.real, x.imag], x.real.rank)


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
    return Complex(
        *(CONVERTERS[node.target](node, arguments, {}, Context()) for arguments in parts)
    )


@complex_operator("_conj _conj_physical conj_physical")
def conjugate(x: Complex) -> Complex:
    return Complex(x.real, -x.imag)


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
    return Complex(a.real + b.real, a.imag + b.imag)


@complex_operator("sub.Tensor")
def subtract(a: Any, b: Any, *, alpha: Any, dtype: DType) -> Any:
    return add(a, b, alpha=-alpha, dtype=dtype)


def _product(times: Callable[[Value, Value], Value], a: Any, b: Any, *, dtype: DType) -> Complex:
    if not isinstance(b, Complex | complex):
        a, b = _as_complex(a, dtype), as_tensor(b, dtype)
        return Complex(times(a.real, b), times(a.imag, b))
    if not isinstance(a, Complex | complex):
        return _product(lambda x, y: times(y, x), b, a, dtype=dtype)
    a, b = _as_complex(a, dtype), _as_complex(b, dtype)
    return Complex(
        times(a.real, b.real) - times(a.imag, b.imag),
        times(a.real, b.imag) + times(a.imag, b.real),
    )


multiply = complex_operator("mul.Tensor mul.Scalar")(partial(_product, ew.multiply))
complex_operator("matmul mm bmm")(partial(_product, layers.multiply_matrices))


@complex_operator("div.Tensor div.Scalar")
def divide(a: Any, b: Any, *, dtype: DType) -> Complex:
    if isinstance(b, Complex | complex):
        b = _as_complex(b, dtype)
        length = absolute(b)
        direction = _product(ew.divide, conjugate(b), length, dtype=dtype)
        a, b = multiply(a, direction, dtype=dtype), length
    return _product(ew.divide, a, b, dtype=dtype)


def _along(
    x: Complex | Value, axis: int, length: Size, scaling: int, transform: _Transform
) -> list[Value]:
    """The result's parts. `scaling` is the power of the length's square root that divides them."""
    parts = to_pairs(x) if isinstance(x, Complex) else views.add_axis(x, x.rank)
    last = parts.rank - 2
    y = views.move_axis(transform(views.move_axis(parts, axis, last), length), last, axis)
    if scaling:
        points = indexing.size(length, y.dtype)
        y = y / (points if scaling == 2 else ew.sqrt(points))
    return views.unstack(y, last + 1)


@complex_operator("_fft_c2c")
def transform(x: Complex, axes: Sequence[int], scaling: int, forward: bool) -> Complex:
    for axis in axes:
        each = partial(fourier.transform, inverse=not forward)
        x = Complex(*_along(x, axis, x.real.shape[axis], scaling, each))
    return x


@complex_operator("_fft_r2c")
def transform_real(x: Value, axes: Sequence[int], scaling: int, halved: bool) -> Complex:
    length = x.shape[axes[-1]]
    first = partial(fourier.transform, count=length // 2 + 1 if halved else length)
    return transform(
        Complex(*_along(x, axes[-1], length, scaling, first)), axes[:-1], scaling, True
    )


@complex_operator("_fft_c2r")
def transform_to_real(x: Complex, axes: Sequence[int], scaling: int, length: Size) -> Value:
    x = transform(x, axes[:-1], scaling, False)
    return _along(x, axes[-1], length, scaling, fourier.invert_to_real)[0]
