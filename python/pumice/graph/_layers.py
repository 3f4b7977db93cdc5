"""The layers of neural networks, with PyTorch's layouts."""

from pumice._errors import ArgumentError, ModelError
from pumice._ir import layers, text, transformer, views
from pumice._ir.experts import multiply_by_experts
from pumice._ir.quantized import QuantizedWeight
from pumice._ir.sizes import describe
from pumice._ir.values import Value
from pumice.graph._arguments import Axes, as_axes, as_axis, as_float, as_int
from pumice.graph._functions import take
from pumice.graph._tensor import Tensor, unify, unwrap


def linear(
    x: Tensor,
    weight: Tensor | QuantizedWeight,
    bias: Tensor | None = None,
    *,
    experts: Tensor | None = None,
) -> Tensor:
    """`x @ weight.T + bias`, for `[..., K]` and `[N, K]`. The weight and bias take `x`'s type.

    With `experts`, which broadcasts with `x`'s rows, each row takes the matrix of `[E, N, K]`,
    and the bias of `[E, N]`, that its index chooses.
    """
    rows = unwrap(x)
    if experts is not None:
        if isinstance(weight, QuantizedWeight):
            raise ArgumentError("expected experts of floats or from Encoded, not from Quantized")
        y = multiply_by_experts(rows, _as_type_of(x, weight), unwrap(experts))
        if bias is not None and unwrap(bias).shape != weight.shape[:2]:
            raise ModelError(f"expected a bias for each expert, found {describe(bias.shape)}")
        bias = None if bias is None else take(bias, experts)
    elif isinstance(weight, QuantizedWeight):
        y = weight.multiply(rows)
    elif rows.rank and unwrap(weight).rank == 2:
        rows = views.merge_axes(rows, 0, rows.rank - 1)
        y = layers.matmul(rows, _as_type_of(x, weight), transpose_rhs=True)
        y = views.split_axis(y, 0, x.shape[:-1])
    else:
        raise ModelError(f"cannot apply weights {describe(weight.shape)} to {describe(x.shape)}")
    return Tensor(y) if bias is None else Tensor(y) + Tensor(_as_type_of(x, bias))


def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: int = 1,
    padding: int = 0,
    dilation: int = 1,
    groups: int = 1,
) -> Tensor:
    """`[N, C, ...]` with `[filters, C / groups, ...]`, over one to three spatial axes."""
    image, filters, *offsets = unify(x, weight, *([] if bias is None else [bias]))
    taps = [size for size in filters.shape[2:] if isinstance(size, int)]
    if not 3 <= image.rank == filters.rank == len(taps) + 2 <= 5:
        raise ModelError(
            f"cannot apply weights {describe(filters.shape)} to {describe(image.shape)}"
        )
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    stride, padding, dilation, groups = (as_int(n, name) for name, n in options.items())
    if stride < 1 or dilation < 1 or padding < 0:
        raise ArgumentError("expected a positive stride and dilation, and no negative padding")
    window = layers.Window(taps, *([n] * len(taps) for n in (stride, dilation, padding, padding)))
    return Tensor(layers.conv(image, filters, next(iter(offsets), None), window, groups=groups))


def softmax(x: Tensor, axis: int = -1) -> Tensor:
    return Tensor(layers.softmax(unwrap(x), as_axis(axis, x.ndim)))


def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    return Tensor(layers.softmax(unwrap(x), as_axis(axis, x.ndim), log=True))


def layer_norm(x: Tensor, epsilon: float = 1e-5, axis: Axes = -1) -> Tensor:
    """Multiply by a scale and add a bias after it: they join its kernel."""
    return _norm("layer", x, epsilon, axis)


def rms_norm(x: Tensor, epsilon: float = 1e-5, axis: Axes = -1) -> Tensor:
    return _norm("rms", x, epsilon, axis)


def rotary(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False) -> Tensor:
    """Turns the pairs (j, j + D/2) of `[..., D]`, or (2j, 2j + 1), by angles of `[..., D/2]`."""
    return Tensor(transformer.rotary(*unify(x, cos, sin), interleaved=bool(interleaved)))


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    scale: float | None = None,
    mask: Tensor | None = None,
    causal: bool = False,
    position: Tensor | None = None,
    window: int | None = None,
) -> Tensor:
    """`[B, H, S, D]`, `[B, G, T, D]` and `[B, G, T, E]` give `[B, H, S, E]`; G divides H.

    `scale` defaults to `1 / sqrt(D)`, and a float `mask` is added to the scores. With `causal`,
    query i reads only keys 0 to `position + i`, where `position` is int32 `[1]` or `[B]`.
    With a `window`, it reads only that many, the last.
    """
    operands = unify(query, key, value)
    if scale is None:
        depth = query.shape[-1] if unwrap(query).rank else 0
        if not isinstance(depth, int) or depth == 0:
            raise ModelError(f"queries of {describe(query.shape)} have no default scale")
        scale = depth**-0.5
    scale = as_float(scale, "the scale")
    added, start = (None if x is None else unwrap(x) for x in (mask, position))
    window = None if window is None else as_int(window, "the window")
    return Tensor(
        transformer.attention(
            *operands, scale=scale, mask=added, causal=bool(causal), position=start, window=window
        )
    )


def _as_type_of(x: Tensor, parameter: Tensor) -> Value:
    if text.is_float(unwrap(parameter).dtype) and not text.is_float(x.dtype):
        raise ModelError(
            f"cannot apply {parameter.dtype} weights to {x.dtype}; convert with astype"
        )
    return unwrap(parameter.astype(x.dtype))


def _norm(kind: str, x: Tensor, epsilon: float, axes: Axes) -> Tensor:
    if not as_float(epsilon, "epsilon") >= 0:
        raise ArgumentError(f"expected an epsilon of 0 or more, found {epsilon}")
    return Tensor(transformer.norm(kind, unwrap(x), as_axes(axes, x.ndim), epsilon))
