"""Attention and rotary embedding. Heads are laid out as [batch, head, position, depth]."""

import functools
import math
from collections.abc import Iterable

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, transformer, views
from pumice._ir.sizes import Size
from pumice._ir.text import BOOL, I32, I64, DType
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import operator


@operator(
    "Attention",
    *("is_causal", "kv_num_heads", "left_window_size", "q_num_heads", "qk_matmul_output_mode"),
    *("right_window_size", "scale", "softcap", "softmax_precision"),
    limits="Not float64. Softmax is in float32. A soft cap or a fourth output stores the scores.",
)
def attention(node: Node) -> list[Value]:
    query = split_heads(node.inputs[0], node.attribute("q_num_heads"))
    key, value = (split_heads(x, node.attribute("kv_num_heads")) for x in node.inputs[1:3])
    key, value, past = append_to_past(node, key, value)
    scale, cap = node.attribute("scale", default_scale(query)), node.attribute("softcap")
    stores_scores = cap > 0 or any(node.outputs[3:])
    # With a count of keys, the causal offset may be negative, which only a mask can say.
    by_mask = stores_scores or node.optional("nonpad_kv_seqlen") is not None
    causal = bool(node.attribute("is_causal")) and not by_mask
    mask = _build_mask(node, query, key.shape[2], past, causal_elsewhere=causal)
    y = attend(query, key, ew.cast(value, query.dtype), scale, mask, past if causal else None)
    scores: list[Value] = []
    if stores_scores:
        y, steps = transformer.attention_in_steps(query, key, value, scale, mask, cap=cap)
        scores = [ew.cast(steps[node.choice("qk_matmul_output_mode", range(4))], query.dtype)]
    return [merge_heads(y) if node.inputs[0].rank == 3 else y, key, value, *scores]


@operator("RotaryEmbedding", "interleaved", "rotary_embedding_dim", limits="Not float64.")
def rotary_embedding(
    node: Node, x: Value, cos: Value, sin: Value, positions: Value | None, *, num_heads: int | None
) -> Value:
    if positions:
        cos, sin = (look_up_angles(table, positions) for table in (cos, sin))
    return rotate_heads(node, x, num_heads, cos, sin)


def split_heads(x: Value, heads: int | None) -> Value:
    """Splits `[batch, position, hidden]` into heads, unless `x` has them already."""
    if x.rank == 4:
        return x
    depth = sizes.divide_exactly(x.shape[2:], [heads]) if x.rank == 3 and heads else None
    if depth is None or not heads:
        raise ModelError(f"cannot split {x} into {heads or 0} heads")
    return views.transpose(views.split_axis(x, 2, [heads, depth]), [0, 2, 1, 3])


def merge_heads(x: Value) -> Value:
    return views.merge_axes(views.transpose(x, [0, 2, 1, 3]), 2, 4)


def default_scale(query: Value) -> float:
    return 1 / math.sqrt(max(static(query.shape[3], "the size of a head"), 1))


def append_to_past(node: Node, key: Value, value: Value) -> tuple[Value, Value, Size]:
    """The keys and values after their past ones, and the number of past positions."""
    past_key, past_value = node.optional("past_key"), node.optional("past_value")
    if past_key and past_value:
        key, value = views.concat([past_key, key], 2), views.concat([past_value, value], 2)
        return key, value, past_key.shape[2]
    if past_key or past_value:
        raise ModelError("past_key and past_value must be given together")
    return key, value, 0


def attend(
    query: Value, key: Value, value: Value, scale: float, mask: Value | None, past: Size | None
) -> Value:
    """Causal if `past`, the number of keys before the first query, is given."""
    position = views.reshape(indexing.size(past, I32), [1]) if past else None
    return transformer.attention(
        query, key, value, scale=scale, mask=mask, causal=past is not None, position=position
    )


def additive_mask(allowed: Value, dtype: DType, penalty: float = -math.inf) -> Value:
    return ew.select(allowed, Constant(0, dtype), penalty)


def sum_masks(masks: Iterable[Value | None]) -> Value | None:
    given = [mask for mask in masks if mask]
    return functools.reduce(ew.add, given) if given else None


def look_up_angles(table: Value, positions: Value) -> Value:
    if table.rank != 2 or positions.rank != 2:
        found = f"{table} and {positions}"
        raise ModelError(f"expected a cache and positions of two axes each, found {found}")
    return indexing.take(table, positions, 0)


def rotate_heads(node: Node, x: Value, count: int | None, cos: Value, sin: Value) -> Value:
    """`cos` and `sin` are [batch, position, angle], and may turn only the start of each head."""
    heads = split_heads(x, count)
    turned = node.attribute("rotary_embedding_dim") or static(heads.shape[3], "the size of a head")
    y = rotate(heads, cos, sin, turned, bool(node.attribute("interleaved")))
    return merge_heads(y) if x.rank == 3 else y


def rotate(heads: Value, cos: Value, sin: Value, turned: int, interleaved: bool) -> Value:
    depth = static(heads.shape[3], "the size of a head")
    if not 0 < turned <= depth or {angles.shape[2:] for angles in (cos, sin)} != {(turned // 2,)}:
        raise ModelError(f"angles of {cos} cannot turn {turned} of {depth} elements")
    cos, sin = (views.add_axis(angles, 1) for angles in (cos, sin))
    start = views.slice_axes(heads, {3: (0, 1, turned)})
    y = transformer.rotary(start, cos, sin, interleaved=interleaved)
    if turned < depth:
        y = views.concat([y, views.slice_axes(heads, {3: (turned, 1, depth - turned)})], 3)
    return y


def _build_mask(
    node: Node, query: Value, keys: Size, past: Size, *, causal_elsewhere: bool
) -> Value | None:
    columns, offset = indexing.positions(keys, 3, 4, I64), indexing.size(past, I64)
    rules = []
    if counts := node.optional("nonpad_kv_seqlen"):
        if node.optional("past_key"):
            raise ModelError("nonpad_kv_seqlen cannot go with past_key")
        counts = views.along(counts, 0, 4)
        rules.append(ew.less(columns, counts))
        offset = counts - indexing.size(query.shape[2], I64)
    ahead = columns - (indexing.positions(query.shape[2], 2, 4, I64) + offset)
    if node.attribute("is_causal") and not causal_elsewhere:
        rules.append(ew.less_equal(ahead, 0))
    if (left := node.attribute("left_window_size", -1)) >= 0:
        rules.append(ew.greater_equal(ahead, -left))
    if (right := node.attribute("right_window_size", -1)) >= 0:
        rules.append(ew.less_equal(ahead, right))
    given = node.optional("attn_mask")
    masks = [additive_mask(rule, query.dtype) for rule in rules]
    return sum_masks([given and _pad_mask(given, keys, query.dtype), *masks])


def _pad_mask(mask: Value, keys: Size, dtype: DType) -> Value:
    """Keys that the mask does not reach are hidden."""
    mask = additive_mask(mask, dtype) if mask.dtype == BOOL else ew.cast(mask, dtype)
    missing = static(keys - mask.shape[-1], "the number of keys past the mask") if mask.rank else 0
    return views.pad_axis(mask, mask.rank - 1, 0, max(missing, 0), np.array(-np.inf, dtype))
