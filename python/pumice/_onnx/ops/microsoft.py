"""The norms, activations and products that ONNX Runtime's optimizer fuses, taken apart again."""

from collections.abc import Callable

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, transformer, views
from pumice._ir.axes import wrap_axis
from pumice._ir.normalization import group_norm, scale_and_shift
from pumice._ir.sizes import describe
from pumice._ir.text import I32
from pumice._ir.values import Constant, Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import contrib_operator

_SKIP_OUTPUTS = "output mean? inv_std_var? input_skip_bias_sum?"
_NO_STATISTICS = "No mean or inv_std_var."


@contrib_operator(
    "SkipLayerNormalization",
    "input skip gamma beta? bias?",
    _SKIP_OUTPUTS,
    limits=_NO_STATISTICS,
    epsilon=1e-12,
)
def skip_layer_normalization(node: Node) -> list[Value | None]:
    return _skip_norm("layer", node)


@contrib_operator(
    "SkipSimplifiedLayerNormalization",
    "input skip gamma bias?",
    _SKIP_OUTPUTS,
    limits=_NO_STATISTICS,
    epsilon=1e-12,
)
def skip_rms_normalization(node: Node) -> list[Value | None]:
    return _skip_norm("rms", node)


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
    total = ew.add(
        _embed(read("word_embedding"), words),
        _embed(read("position_embedding"), positions),
    )
    if segments := node.optional("segment_ids"):
        total = ew.add(total, _embed(read("segment_embedding"), segments))
    mask = views.broadcast(mask or Constant(0, I32), words.shape)
    lengths = layers.reduce("sum", ew.cast(ew.equal(mask, 1), I32), [1])
    y = transformer.norm("layer", total, [total.rank - 1], node.attribute("epsilon"))
    return [scale_and_shift(y, read("gamma"), read("beta")), lengths, total]


@contrib_operator(
    "GroupNorm", "X gamma beta", "Y", activation=int, groups=int, channels_last=1, epsilon=1e-5
)
def group_normalization(node: Node) -> Value:
    x, scale, bias = node.inputs
    _check_rank(x, 4)
    channels = 3 if node.attribute("channels_last") else 1
    scale, bias = (ew.cast(item, x.dtype) for item in (scale, bias))
    x = views.move_axis(x, channels, 1)
    y = group_norm(x, node.attribute("groups"), scale, bias, node.attribute("epsilon"))
    y = views.move_axis(y, 1, channels)
    return ew.activation("silu", y) if node.choice("activation", [0, 1]) else y


@contrib_operator("Gelu", "X", "Y")
@contrib_operator("BiasGelu", "X bias", "Y")
def gelu(node: Node) -> Value:
    return ew.activation("gelu", add_bias(node.inputs[0], node))


@contrib_operator("FastGelu", "X bias?", "Y")
def fast_gelu(node: Node) -> Value:
    return ew.activation("gelu_tanh", add_bias(node.inputs[0], node))


@contrib_operator("GemmFastGelu", "X W bias?", "Y")
def gemm_fast_gelu(node: Node) -> Value:
    return ew.activation("gelu_tanh", add_bias(layers.multiply_matrices(*node.inputs[:2]), node))


@contrib_operator("QuickGelu", "X", "Y", alpha=1.702)
def quick_gelu(node: Node) -> Value:
    x, alpha = node.inputs[0], node.attribute("alpha")
    # The optimizer writes SiLU as this with an alpha of 1.
    return ew.multiply(x, ew.activation("sigmoid", x if alpha == 1 else ew.multiply(x, alpha)))


@contrib_operator("BiasSplitGelu", "X bias", "Y")
def bias_split_gelu(node: Node) -> Value:
    _check_rank(node.inputs[0], 3)
    x = add_bias(node.inputs[0], node)
    half, odd = divmod(static(x.shape[2], "the size to split"), 2)
    if odd:
        raise ModelError(f"cannot halve the last axis of {describe(x.shape)}")
    left, right = (views.slice_axes(x, {2: (start, 1, half)}) for start in (0, half))
    return ew.multiply(left, ew.activation("gelu", right))


@contrib_operator("BiasAdd", "X bias skip", "Y")
def bias_add(node: Node) -> Value:
    return ew.add(add_bias(node.inputs[0], node), node.inputs[2])


@contrib_operator(
    "FusedMatMul", "A B", "Y", alpha=1.0, transA=0, transB=0, transBatchA=0, transBatchB=0
)
def fused_matmul(node: Node) -> Value:
    operands = []
    for name, x in zip("AB", node.inputs, strict=True):
        if x.rank > 2 and node.attribute(f"transBatch{name}"):
            x = views.move_axis(x, 0, x.rank - 2)
        if x.rank > 1 and node.attribute(f"trans{name}"):
            x = views.move_axis(x, x.rank - 2, x.rank - 1)
        operands.append(x)
    y, alpha = layers.multiply_matrices(*operands), node.attribute("alpha")
    return y if alpha == 1 else ew.multiply(y, alpha)


def _skip_norm(kind: str, node: Node) -> list[Value | None]:
    x, skip = node.inputs[:2]
    total = ew.add(add_bias(x, node), views.broadcast(skip, x.shape))
    return [_normalize(kind, total, node), None, None, total]


def _normalize(kind: str, x: Value, node: Node) -> Value:
    y = transformer.norm(kind, x, [wrap_axis(-1, x.rank)], node.attribute("epsilon"))
    return scale_and_shift(y, node.required("gamma"), node.optional("beta"))


def add_bias(x: Value, node: Node) -> Value:
    bias = node.optional("bias")
    return ew.add(x, views.broadcast(bias, x.shape, fold=False)) if bias else x


def _embed(table: Value, indices: Value) -> Value:
    _check_rank(table, 2)
    return indexing.take(table, indices, 0)


def _check_rank(x: Value, rank: int) -> None:
    if x.rank != rank:
        raise ModelError(f"expected {rank} axes, found {describe(x.shape)}")
