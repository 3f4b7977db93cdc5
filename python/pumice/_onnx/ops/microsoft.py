"""The norms, activations and products that ONNX Runtime's optimizer fuses, taken apart again."""

from collections.abc import Callable
from functools import partial

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, slicing, transformer, views
from pumice._ir.axes import wrap_axis
from pumice._ir.normalization import group_norm, scale_and_shift
from pumice._ir.text import I32
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import contrib_operator


def _skip_norm(
    kind: str, node: Node, x: Value, skip: Value, *, epsilon: float = 1e-12
) -> list[Value | None]:
    total = layers.add_bias(x, node.optional("bias")) + views.broadcast(skip, x.shape)
    y = transformer.norm(kind, total, [wrap_axis(-1, x.rank)], epsilon)
    return [scale_and_shift(y, node.required("gamma"), node.optional("beta")), None, None, total]


for _name, _inputs, _kind in [
    ("SkipLayerNormalization", "input skip gamma beta? bias?", "layer"),
    ("SkipSimplifiedLayerNormalization", "input skip gamma bias?", "rms"),
]:
    contrib_operator(
        _name,
        _inputs,
        "output mean? inv_std_var? input_skip_bias_sum?",
        limits="No mean or inv_std_var.",
    )(partial(_skip_norm, _kind))


@contrib_operator(
    "EmbedLayerNormalization",
    "input_ids segment_ids? word_embedding position_embedding segment_embedding? gamma beta "
    "mask? position_ids?",
    "output mask_index? embedding_sum?",
    epsilon=1e-12,
    mask_index_type=1,
)
def embed_layer_normalization(node: Node) -> list[Value]:
    return embed_and_normalize(node, node.required)


def embed_and_normalize(node: Node, read: Callable[[str], Value]) -> list[Value]:
    """`read` gives the floats of a table, or of the norm's scale or bias, by its input's name."""
    words, mask = node.inputs[0], node.optional("mask")
    _check_rank(words, 2)
    positions = node.optional("position_ids") or indexing.positions(words.shape[1], 1, 2)
    total = _embed(read("word_embedding"), words) + _embed(read("position_embedding"), positions)
    if segments := node.optional("segment_ids"):
        total = total + _embed(read("segment_embedding"), segments)
    mask = views.broadcast(mask or Constant(0, I32), words.shape)
    lengths = layers.reduce("sum", ew.cast(ew.equal(mask, 1), I32), [1])
    y = transformer.norm("layer", total, [total.rank - 1], node.attribute("epsilon"))
    return [scale_and_shift(y, read("gamma"), read("beta")), lengths, total]


@contrib_operator(
    "GroupNorm", "X gamma beta", "Y", activation=int, groups=int, channels_last=1, epsilon=1e-5
)
def group_normalization(node: Node, x: Value, scale: Value, bias: Value) -> Value:
    _check_rank(x, 4)
    channels = 3 if node.attribute("channels_last") else 1
    scale, bias = (ew.cast(item, x.dtype) for item in (scale, bias))
    x = views.move_axis(x, channels, 1)
    y = group_norm(x, node.attribute("groups"), scale, bias, node.attribute("epsilon"))
    y = views.move_axis(y, 1, channels)
    return ew.activation("silu", y) if node.choice("activation", [0, 1]) else y


def _activate(kind: str, x: Value, bias: Value | None) -> Value:
    return ew.activation(kind, layers.add_bias(x, bias))


contrib_operator("Gelu", "X", "Y")(partial(_activate, "gelu"))
contrib_operator("BiasGelu", "X bias", "Y")(partial(_activate, "gelu"))
contrib_operator("FastGelu", "X bias?", "Y")(partial(_activate, "gelu_tanh"))


@contrib_operator("GemmFastGelu", "X W bias?", "Y")
def gemm_fast_gelu(x: Value, weights: Value, bias: Value | None) -> Value:
    return _activate("gelu_tanh", layers.multiply_matrices(x, weights), bias)


@contrib_operator("QuickGelu", "X", "Y")
def quick_gelu(x: Value, *, alpha: float = 1.702) -> Value:
    # The optimizer writes SiLU as this with an alpha of 1.
    return x * ew.activation("sigmoid", x if alpha == 1 else x * alpha)


@contrib_operator("BiasSplitGelu", "X bias", "Y")
def bias_split_gelu(x: Value, bias: Value) -> Value:
    _check_rank(x, 3)
    half, odd = divmod(static(x.shape[2], "the size to split"), 2)
    if odd:
        raise ModelError(f"cannot halve the last axis of {x}")
    left, right = slicing.split(layers.add_bias(x, bias), 2, [half, half])
    return left * ew.activation("gelu", right)


@contrib_operator("BiasAdd", "X bias skip", "Y")
def bias_add(x: Value, bias: Value, skip: Value) -> Value:
    return layers.add_bias(x, bias) + skip


@contrib_operator(
    "FusedMatMul", "A B", "Y", alpha=1.0, transA=0, transB=0, transBatchA=0, transBatchB=0
)
def fused_matmul(node: Node) -> Value:
    operands = []
    for name, x in zip("AB", node.inputs, strict=True):
        if x.rank > 2 and node.attribute(f"transBatch{name}"):
            x = views.move_axis(x, 0, x.rank - 2)
        if x.rank > 1 and node.attribute(f"trans{name}"):
            x = views.transpose_matrices(x)
        operands.append(x)
    y, alpha = layers.multiply_matrices(*operands), node.attribute("alpha")
    return y if alpha == 1 else y * alpha


def _embed(table: Value, indices: Value) -> Value:
    _check_rank(table, 2)
    return indexing.take(table, indices, 0)


def _check_rank(x: Value, rank: int) -> None:
    if x.rank != rank:
        raise ModelError(f"expected {rank} axes, found {x}")
