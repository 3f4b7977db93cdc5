"""Attention."""

import math

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, transformer, views
from pumice._ir.sizes import Shape
from pumice._ir.text import BOOL
from pumice._ir.values import Constant, Value
from pumice._torch.ops.arguments import Operand, as_tensor
from pumice._torch.registry import operator

# The deepest head that `pumice.attention` takes.
_MAX_DEPTH = 1024


@operator("scaled_dot_product_attention")
def attention(
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None,
    dropout: float,
    causal: bool,
    *,
    scale: Operand | None,
    enable_gqa: bool,
) -> Value:
    if dropout:
        raise UnsupportedError("dropout needs random numbers, which are not supported")
    if mask and mask.dtype == BOOL:
        mask = ew.select(mask, Constant(0, query.dtype), -math.inf)
    mask = mask and ew.cast(mask, query.dtype)
    depths = query.shape[-1], value.shape[-1]
    if scale is None and isinstance(depths[0], int):
        scale = 1 / math.sqrt(max(depths[0], 1))
    if not isinstance(scale, int | float):
        size = indexing.size(depths[0], query.dtype)
        factor = ew.rsqrt(size) if scale is None else as_tensor(scale, query.dtype)
        query, scale = query * factor, 1

    # The axis before the positions counts as the heads, and all before it as the batch.
    leading = [x.shape[:-2] for x in (query, key, value)]
    is_grouped = enable_gqa or all(shape[-1:] in [(), (1,)] for shape in leading[1:])
    outer = views.broadcast_shapes(
        [leading[0], *((*s[:-1], 1) if is_grouped and s else s for s in leading[1:])]
    )
    batch, heads = outer[:-1], outer[-1] if outer else 1
    groups = (key.shape[-3] if key.rank > 2 else 1) if is_grouped else heads
    query = _as_heads(query, (*batch, heads))
    key, value = (_as_heads(x, (*batch, groups)) for x in (key, value))
    if mask and mask.rank > 3 and len(batch) > 1:
        mask = _as_heads(mask, (*batch, mask.shape[-3]))
    if all(isinstance(depth, int) and 0 < depth <= _MAX_DEPTH for depth in depths):
        y = transformer.attention(query, key, value, scale=scale, mask=mask, causal=causal)
    else:
        y, _ = transformer.attention_in_steps(query, key, value, scale, mask, causal=causal)
    return views.reshape(y, (*outer, *y.shape[2:]))


def _as_heads(x: Value, leading: Shape) -> Value:
    return views.merge_axes(views.broadcast(x, (*leading, *x.shape[-2:])), 0, len(leading) - 1)
