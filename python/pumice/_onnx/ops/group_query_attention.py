"""ONNX Runtime's attention for decoders, with rotary embedding and the cache built in."""

from typing import Any

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, slicing, transformer, views
from pumice._ir.module import State
from pumice._ir.sizes import Size
from pumice._ir.text import I32
from pumice._ir.values import Known, Value
from pumice._onnx.node import Node, static
from pumice._onnx.ops import attention as heads
from pumice._onnx.registry import contrib_operator

_REFUSED_INPUTS = ["head_sink", "k_scale", "v_scale", "query_seqlens"]
# Attributes of which only the default is supported.
_ONLY: dict[str, Any] = {"causal": 1, "qk_output": 0, "sliding_window_cache": 0}
_ONLY |= {"k_quant_type": "NONE", "v_quant_type": "NONE"}


@contrib_operator(
    "GroupQueryAttention",
    "query key? value? past_key? past_value? seqlens_k total_sequence_length cos_cache? sin_cache? "
    "position_ids? attention_bias? head_sink? k_scale? v_scale? q_norm_weight? k_norm_weight? "
    "query_seqlens?",
    "output present_key? present_value? output_qk?",
    limits="Causal. No sinks, padded chunks, or quantized or windowed caches.",
    num_heads=int,
    kv_num_heads=int,
    do_rotary=0,
    local_window_size=-1,
    qk_norm_epsilon=1e-6,
    rotary_interleaved=0,
    scale=0.0,
    smooth_softmax=0,
    softcap=0.0,
    **_ONLY,
)
def group_query_attention(node: Node) -> list[Value]:
    for name, only in _ONLY.items():
        node.choice(name, [only])
    node.choice("smooth_softmax", [0, -1])
    for name in filter(node.optional, _REFUSED_INPUTS):
        raise UnsupportedError(f"the input {name!r} is not supported")

    query, key, value = _read_heads(node)
    query, key = _normalize(node, query, "q_norm_weight"), _normalize(node, key, "k_norm_weight")
    batch, _, count, _ = query.shape
    start = _count_past(node, batch, count)
    positions = views.along(start, 0, 2) + indexing.positions(count, 1, 2)
    if node.attribute("do_rotary"):
        query, key = _rotate(node, [query, key], _read_positions(node, count) or positions)
    slots = views.reshape(positions, [batch, 1, count, 1])
    key, value = _append(node, "past_key", key, slots), _append(node, "past_value", value, slots)

    scale = node.attribute("scale") or heads.default_scale(query)
    columns = indexing.positions(key.shape[2], 3, 4)
    masks = [_read_bias(node, columns)]
    if (window := node.attribute("local_window_size")) >= 0:
        masks.append(heads.additive_mask(ew.less(slots - columns, window), query.dtype))
    if (cap := node.attribute("softcap")) > 0:
        mask = heads.sum_masks(
            [*masks, heads.additive_mask(ew.less_equal(columns, slots), query.dtype)]
        )
        y, _ = transformer.attention_in_steps(query, key, value, scale, mask, cap=cap)
    else:
        mask = heads.sum_masks(masks)
        y = transformer.attention(
            query, key, value, scale=scale, mask=mask, causal=True, position=start
        )
    return [heads.merge_heads(y), key, value]


def _read_heads(node: Node) -> list[Value]:
    """The queries, keys and values may come as one tensor."""
    counts = [node.attribute(name) for name in ("num_heads", "kv_num_heads", "kv_num_heads")]
    parts = list(filter(None, map(node.optional, ["query", "key", "value"])))
    if len(parts) == 2 or any(x.rank != 3 for x in parts) or min(counts) < 1:
        raise ModelError("expected heads, and one or three inputs of [batch, position, hidden]")
    if len(parts) == 1:
        depth = static(heads.split_heads(parts[0], sum(counts)).shape[3], "the size of a head")
        # Slice the columns before splitting heads, so that the compiler sees three projections.
        parts = slicing.split(parts[0], 2, [count * depth for count in counts])
    return [heads.split_heads(x, count) for x, count in zip(parts, counts, strict=True)]


def _normalize(node: Node, x: Value, name: str) -> Value:
    if (scale := node.optional(name)) is None:
        return x
    return transformer.norm("rms", x, [3], node.attribute("qk_norm_epsilon")) * scale


def _count_past(node: Node, batch: Size, count: Size) -> Value:
    """How many tokens came before. `seqlens_k` is the last one's position, padding aside."""
    last = ew.cast(views.reshape(node.required("seqlens_k"), [batch]), I32)
    return ew.maximum(last - indexing.size(count - 1), 0)


def _read_positions(node: Node, count: Size) -> Value | None:
    """On a first prompt, ONNX Runtime counts on from the first of `position_ids`, in every row."""
    if (given := node.optional("position_ids")) is None:
        return None
    if given.rank != 2:
        raise ModelError(f"expected position_ids of two axes, found {given}")
    total = ew.cast(views.reshape(node.required("total_sequence_length"), []), I32)
    first = views.slice_axes(given, {0: (0, 1, 1), 1: (0, 1, 1)})
    counted = first + indexing.positions(count, 1, 2, given.dtype)
    if given.shape[1] == 1:
        given = views.broadcast(given, (given.shape[0], count))
    return ew.select(ew.equal(total, indexing.size(count)), counted, given)


def _rotate(node: Node, tensors: list[Value], positions: Value) -> list[Value]:
    tables = map(node.required, ["cos_cache", "sin_cache"])
    cos, sin = (heads.look_up_angles(table, positions) for table in tables)
    turned = 2 * static(cos.shape[2], "the number of angles")
    interleaved = bool(node.attribute("rotary_interleaved"))
    return [heads.rotate(x, cos, sin, turned, interleaved) for x in tensors]


def _append(node: Node, name: str, new: Value, slots: Value) -> Value:
    """Writes `new` into the past if that has room for the total, or else appends it."""
    past = node.optional(name)
    if past is None:
        return new
    if past.rank != 4 or past.dtype != new.dtype:
        found = f"{past.dtype} {past}"
        raise ModelError(f"expected input {name!r} to be {new.dtype} of four axes, found {found}")
    if not isinstance(past, State) and not _has_room(node, past.shape[2]):
        past = views.concat([past, new], 2)
    return indexing.scatter(past, slots, new, 2)


def _has_room(node: Node, capacity: Size) -> bool:
    total = node.required("total_sequence_length")
    if not isinstance(capacity, int) and not isinstance(total, Known):
        return False
    lengths = node.sizes("total_sequence_length") or []
    return all(sizes.bounds(capacity - length)[0] >= 0 for length in lengths)


def _read_bias(node: Node, columns: Value) -> Value | None:
    """The attention bias, which need only cover the filled keys: later ones are hidden anyway."""
    bias = node.optional("attention_bias")
    if bias is None or bias.shape[3:] == columns.shape[3:]:
        return bias
    if bias.rank != 4:
        raise ModelError(f"expected an attention_bias of four axes, found {bias}")
    return indexing.gather(bias, ew.minimum(columns, indexing.size(bias.shape[3] - 1)), 3)
