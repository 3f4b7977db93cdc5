"""ONNX Runtime's own attention and rotary embedding."""

from typing import Any

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, sizes, slicing, views
from pumice._ir.sizes import Size
from pumice._ir.text import F16
from pumice._ir.values import Value
from pumice._onnx.node import Node, static
from pumice._onnx.ops import attention as heads
from pumice._onnx.registry import contrib_operator

_ATTENDING: dict[str, Any] = {"num_heads": int, "mask_filter_value": -10000.0}
_ATTENDING |= {"scale": 0.0, "unidirectional": 0}
PROJECTING: dict[str, Any] = _ATTENDING | {"do_rotary": 0, "past_present_share_buffer": 0}


@contrib_operator(
    "Attention",
    "input weights bias? mask_index? past? attention_bias? past_sequence_length?",
    "output present?",
    limits="No rotary embedding, shared buffers or masks of four axes.",
    qkv_hidden_sizes=[],
    rotary_embedding_dim=0,
    **PROJECTING,
)
def attention(node: Node, x: Value, weights: Value) -> list[Value]:
    return attend_to_projection(node, layers.dense(x, weights))


def attend_to_projection(node: Node, projected: Value) -> list[Value]:
    """`projected` holds the queries, keys and values side by side, before their bias."""
    node.choice("do_rotary", [0])
    node.choice("past_present_share_buffer", [0])
    projected = layers.add_bias(projected, node.optional("bias"))
    third = static(projected.shape[-1], "the hidden size") // 3
    parts = _split(projected, node.attribute("qkv_hidden_sizes") or [third] * 3)
    query, key, value = (heads.split_heads(part, node.attribute("num_heads")) for part in parts)
    if past := node.optional("past"):
        if past.rank != 5 or past.shape[0] != 2:
            raise ModelError(f"expected past keys and values, found {past}")
        past_key, past_value = views.unstack(past, 0)
        key, value = views.concat([past_key, key], 2), views.concat([past_value, value], 2)
    earlier = past.shape[3] if past else 0
    y = _attend(node, query, key, value, node.optional("mask_index"), earlier)
    return [y, views.stack([key, value], 0)] if any(node.outputs[1:]) else [y]


@contrib_operator(
    "MultiHeadAttention",
    "query key? value? bias? key_padding_mask? attention_bias? past_key? past_value? "
    "past_sequence_length? cache_indirection?",
    "output present_key? present_value? qk?",
    limits="No shared buffers or qk.",
    **_ATTENDING,
)
def multi_head_attention(node: Node) -> list[Value]:
    if node.optional("past_sequence_length") or node.optional("cache_indirection"):
        raise UnsupportedError("a buffer that past and present share is not supported")
    parts = _unpack(node)
    query, key, value = (heads.split_heads(part, node.attribute("num_heads")) for part in parts)
    if bias := node.optional("bias"):
        widths = [static(x.shape[1] * x.shape[3], "the hidden size") for x in (query, key, value)]
        biases = (views.with_rank(b, b.rank + 2) for b in _split(bias, widths))
        shifts = [heads.split_heads(b, node.attribute("num_heads")) for b in biases]
        query = query + shifts[0]
        # Keys and values that come with their heads were projected, with the bias, earlier.
        if parts[1].rank == 3:
            key, value = key + shifts[1], value + shifts[2]
    key, value, past = heads.append_to_past(node, key, value)
    return [_attend(node, query, key, value, node.optional("key_padding_mask"), past), key, value]


@contrib_operator(
    "RotaryEmbedding",
    "input position_ids cos_cache sin_cache",
    "output",
    limits="No packed batches.",
    interleaved=0,
    is_packed_batching=0,
    num_heads=0,
    rotary_embedding_dim=0,
    scale=1.0,
)
def rotary_embedding(node: Node, x: Value, positions: Value, cos: Value, sin: Value) -> Value:
    node.choice("is_packed_batching", [0])
    node.choice("scale", [1.0])
    if x.rank not in (3, 4):
        raise ModelError(f"expected 3 or 4 axes, found {x}")
    if positions.shape in [(), (1,)]:
        positions = positions + indexing.positions(x.shape[-2], 1, 2, positions.dtype)
    cos, sin = (heads.look_up_angles(table, positions) for table in (cos, sin))
    count = node.attribute("num_heads") or sizes.divide_exactly(x.shape[-1:], [2, cos.shape[2]])
    return heads.rotate_heads(node, x, static(count or 0, "the number of heads"), cos, sin)


def _attend(
    node: Node, query: Value, key: Value, value: Value, padding: Value | None, past: Size
) -> Value:
    causal = node.attribute("unidirectional")
    if causal and query.shape[2] + past != key.shape[2]:
        raise UnsupportedError("unidirectional attention needs as many new keys as queries")
    masks = [node.optional("attention_bias")]
    if padding:
        allowed = _read_padding(padding, query.shape[0], key.shape[2])
        masks.append(heads.additive_mask(allowed, query.dtype, _penalty(node, query)))
    scale = node.attribute("scale") or heads.default_scale(query)
    y = heads.attend(query, key, value, scale, heads.sum_masks(masks), past if causal else None)
    return heads.merge_heads(y)


def _penalty(node: Node, query: Value) -> float:
    """A masked key's score. It is finite, so a row of padding averages, as in ONNX Runtime."""
    penalty: float = node.attribute("mask_filter_value")
    return max(penalty, -65504.0 if query.dtype == F16 else -3e38)


def _read_padding(mask: Value, batch: Size, keys: Size) -> Value:
    """Which keys count. A vector holds where each row's keys end and then, perhaps, start."""
    if mask.rank in (2, 3):
        return ew.greater(views.split_axis(mask, 0, [mask.shape[0], *[1] * (4 - mask.rank)]), 0)
    columns = indexing.positions(keys, 3, 4, mask.dtype)
    if mask.shape == (batch,):
        return ew.less(columns, views.along(mask, 0, 4))
    if mask.shape == (2 * batch,):
        end, start = views.unstack(views.reshape(mask, [2, batch, 1, 1, 1]), 0)
        return ew.less_equal(start, columns) & ew.less(columns, end)
    raise UnsupportedError(f"a mask of {mask} is not supported")


def _unpack(node: Node) -> list[Value]:
    """The query, key and value, of which the last two or all may come as one tensor."""
    *alone, last = filter(None, map(node.optional, ["query", "key", "value"]))
    count = 3 - len(alone)
    if count == 1:
        return [*alone, last]
    if last.rank != 5 or last.shape[3] != count:
        raise ModelError(f"expected {count} tensors packed on axis 3, found {last}")
    return [*alone, *(views.merge_axes(part, 2, 4) for part in views.unstack(last, 3))]


def _split(x: Value, widths: list[int]) -> list[Value]:
    if len(widths) != 3 or x.shape[-1:] != (sum(widths),):
        raise ModelError(f"cannot split {x} into queries, keys and values {widths}")
    return slicing.split(x, x.rank - 1, widths)
