"""Norms, attention and rotary embedding."""

from collections.abc import Sequence

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elements, layers, sizes, text, views
from pumice._ir import elementwise as ew
from pumice._ir.sizes import describe
from pumice._ir.values import Constant, Known, Operation, Value, unsupported_type

_MAX_WINDOW = 1 << 28


def norm(kind: str, x: Value, axes: Sequence[int], epsilon: float) -> Value:
    """`kind` is "layer" or "rms". A scale and a bias are the caller's to apply, and fuse."""
    _check_floats(x)
    attributes: text.Attributes = {
        "kind": text.Keyword(kind),
        "axes": sorted(axes),
        "epsilon": float(epsilon),
    }
    return Operation("pumice.norm", [x], x.shape, x.dtype, attributes)


def attention(
    query: Value,
    key: Value,
    value: Value,
    *,
    scale: float,
    mask: Value | None = None,
    causal: bool = False,
    position: Value | None = None,
    window: int | None = None,
) -> Value:
    """`[B, H, S, D]`, `[B, G, T, D]` and `[B, G, T, E]` give `[B, H, S, E]`.

    A float `mask` is added to the scores. With `causal`, query i sees keys 0 to `position` + i,
    or only the last `window` of them.
    """
    _check_floats(query, key, value, *filter(None, [mask]))
    if not _heads_fit(query, key, value):
        raise ModelError(
            "expected queries [B, H, S, D], keys [B, G, T, D] and values [B, G, T, E], where G "
            f"divides H; found {', '.join(describe(x.shape) for x in (query, key, value))}"
        )
    if mask:
        scores = (*query.shape[:3], key.shape[2])
        if views.broadcast_shapes([mask.shape, scores]) != scores:
            raise ModelError(f"a mask of {mask} does not fit scores of {describe(scores)}")
        if _adds_nothing(mask):
            mask = None
    if window is not None and not (causal and 0 < window <= _MAX_WINDOW):
        raise ModelError(
            f"expected a window of 1 to 2^28 keys, in causal attention; found {window}"
        )
    if position:
        if not causal:
            raise ModelError("a position needs causal attention")
        if position.dtype != np.int32 or position.shape not in [(1,), query.shape[:1]]:
            raise ModelError(
                "expected one int32 position, or one for each batch, "
                f"found {position.dtype} {position}"
            )
    return Operation(
        "pumice.attention",
        [query, key, value],
        [*query.shape[:3], value.shape[3]],
        query.dtype,
        {"scale": float(scale), "causal": causal, "window": window},
        {"mask": mask and views.with_rank(mask, 4), "position": position},
    )


def attention_in_steps(
    query: Value,
    key: Value,
    value: Value,
    scale: float,
    mask: Value | None,
    *,
    cap: float = 0,
    causal: bool = False,
) -> tuple[Value, list[Value]]:
    """Attention that stores its scores. Also gives them: scaled, capped, masked and normalized."""
    _check_floats(query)
    batch, heads, queries, _ = query.shape
    groups, keys = key.shape[1:3]
    rows = [batch, groups, sizes.divide_exactly([heads, queries], [groups]) or 0]
    stacked = views.reshape(query, [*rows, query.shape[3]])
    product = layers.matmul(stacked, key, transpose_rhs=True, dtype=text.F32)
    scaled = views.reshape(product, [batch, heads, queries, keys]) * scale
    capped = ew.activation("tanh", scaled / cap) * cap if cap > 0 else scaled
    masked = capped + ew.cast(mask, text.F32) if mask else capped
    if causal:
        masked = ew.select(ew.less_equal(elements.diagonals(masked), 0), masked, -np.inf)
    weights = layers.softmax(masked, 3)
    if mask:
        sees_nothing = ew.equal(layers.reduce("max", masked, [3], keep_axes=True), -np.inf)
        weights = ew.select(sees_nothing, 0, weights)
    stacked = views.reshape(ew.cast(weights, query.dtype), [*rows, keys])
    y = layers.matmul(stacked, ew.cast(value, query.dtype))
    steps = [scaled, capped, masked, weights]
    return views.reshape(y, [batch, heads, queries, value.shape[3]]), steps


def _adds_nothing(mask: Value) -> bool:
    """Exporters write a mask that hides no key as a select on a tensor that is all true."""
    match _behind_views(mask):
        case Constant(array=array, is_symbolic=False):
            return not array.any()
        case Operation(name="arith.select", operands=[allowed, chosen, _]):
            flags = _behind_views(allowed)
            return isinstance(flags, Known) and bool(flags.array.all()) and _adds_nothing(chosen)
    return False


def _behind_views(x: Value) -> Value:
    while isinstance(x, Operation) and x.name in ("pumice.broadcast", "pumice.reshape"):
        x = x.operands[0]
    return x


def rotary(x: Value, cos: Value, sin: Value, *, interleaved: bool = False) -> Value:
    """Turns the pairs (j, j + D/2) of the last axis, or with `interleaved` (2j, 2j + 1)."""
    _check_floats(x, cos, sin)
    depth = x.shape[-1] if x.rank else 1
    if not isinstance(depth, int) or depth % 2:
        raise ModelError(f"expected a last axis of a fixed, even size, found {x}")
    angles = (*x.shape[:-1], depth // 2)
    if views.broadcast_shapes([cos.shape, sin.shape, angles]) != angles:
        raise ModelError(
            f"expected cosines and sines that broadcast to {describe(angles)}, "
            f"found {cos} and {sin}"
        )
    operands = [x, views.with_rank(cos, x.rank), views.with_rank(sin, x.rank)]
    return Operation("pumice.rotary", operands, x.shape, x.dtype, {"interleaved": interleaved})


def _heads_fit(query: Value, key: Value, value: Value) -> bool:
    return (
        query.rank == key.rank == value.rank == 4
        and key.shape[:3] == value.shape[:3]
        and query.shape[0] == key.shape[0]
        and query.shape[3] == key.shape[3]
        and sizes.divide_exactly(query.shape[1:2], key.shape[1:2]) is not None
    )


def _check_floats(*values: Value) -> None:
    if (dtype := ew.unify(values)[0].dtype) not in (text.F32, text.F16, text.BF16):
        raise unsupported_type(dtype)
