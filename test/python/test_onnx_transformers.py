"""Norms, attention and rotary embedding, as ONNX and as ONNX Runtime spell them."""

import functools
import re

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import pumice
from support.onnx_model import OnnxModel

MICROSOFT = "com.microsoft"


def check_by_definition(model, tools, device):
    wanted = ReferenceEvaluator(model.proto).run(None, model.feeds)
    model.check_run(tools, model.compile(tools, device), wanted)


def test_norms(tools, device):
    model = OnnxModel(23)
    x, weight = model.input(2, 6, 3, 5), model.weight
    model.case("LayerNormalization", x, weight(3, 5), weight(5), axis=2, outputs=3)
    model.case("RMSNormalization", x, weight(5), epsilon=0.1)
    model.case("InstanceNormalization", x, weight(6), weight(6))
    model.case("GroupNormalization", x, weight(6), weight(6), num_groups=2)
    model.case("LpNormalization", model.node("Relu", x), axis=2, p=1)
    model.case("LpNormalization", x)
    model.case("LRN", x, size=3, alpha=0.5)
    model.check(tools, device)


def test_norms_of_earlier_opsets(tools, device):
    model = OnnxModel(14)
    x = model.input(2, 7)
    model.case("LayerNormalization", x, model.weight(7), model.weight(7))
    model.case("SimplifiedLayerNormalization", x, model.weight(7))
    model.check(tools, device)
    model = OnnxModel(18)
    scale, bias = model.weight(2), model.weight(2)
    model.case("GroupNormalization", model.input(2, 6, 5), scale, bias, num_groups=2)
    check_by_definition(model, tools, device)


def test_attention(tools, device):
    model = OnnxModel(25)
    q, k, v = model.input(2, 4, 3, 8), model.input(2, 2, 5, 8), model.input(2, 2, 5, 6)
    past = model.input(2, 2, 2, 8), model.input(2, 2, 2, 6)
    # The mask is short of the last key, and hides all from one query.
    allowed = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]], bool)
    model.case("Attention", q, k, v, allowed, scale=0.2)
    model.case("Attention", q, k, v, model.input(4, 3, 7), *past, is_causal=1, outputs=3)
    model.case("Attention", q, k, v, None, None, None, [2, 4], is_causal=1, left_window_size=1)
    model.case("Attention", q, k, v, allowed, softcap=2.0, qk_matmul_output_mode=3, outputs=4)
    flat = [model.input(2, 3, 16), model.input(2, 5, 8), model.input(2, 5, 8)]
    model.case("Attention", *flat, q_num_heads=2, kv_num_heads=1, right_window_size=1)
    check_by_definition(model, tools, device)


def test_a_mask_that_hides_nothing_is_dropped(tools, device):
    model = OnnxModel(23)
    q, k, v = (model.input(1, 2, 70, 8) for _ in range(3))
    allowed = np.ones((70, 70), bool)
    model.case("Attention", q, k, v, allowed.copy())
    allowed[69, 3] = False
    model.case("Attention", q, k, v, allowed)
    results = model.to_module(tools.folder).functions[0].outputs.values()
    assert [result.optional for result in results] == [(), ("mask",)]
    check_by_definition(model, tools, device)


def test_attention_to_a_past_that_grows(tools, device):
    model = OnnxModel(23)
    q, k, v = (model.input(1, 2, "new", 8) for _ in range(3))
    past = [model.input(1, 2, "past", 8) for _ in range(2)]
    model.case("Attention", q, k, v, None, *past, is_causal=1, outputs=3)
    module = model.compile(tools, device, dims=["new=1..8", "past=0..40"])
    for new, earlier in [(5, 0), (1, 33)]:
        for name in (q, k, v, *past):
            model.feed(name, 1, 2, earlier if name in past else new, 8)
        model.check_run(tools, module, ReferenceEvaluator(model.proto).run(None, model.feeds))


def test_rotary_embedding(tools, device):
    model = OnnxModel(23)
    heads, flat, positions = model.input(2, 2, 3, 8), model.input(2, 3, 16), [[0, 5, 9], [4, 4, 1]]
    whole, half = ([model.weight(10, count) for _ in range(2)] for count in (4, 2))
    partial = {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": 1}
    model.case("RotaryEmbedding", heads, *whole, positions)
    model.case("RotaryEmbedding", flat, model.input(2, 3, 2), model.input(2, 3, 2), **partial)
    model.case("RotaryEmbedding", flat, [6], *whole, domain=MICROSOFT)
    model.case("RotaryEmbedding", heads, positions, *half, domain=MICROSOFT, **partial)
    model.check(tools, device)


def test_fused_norms_and_activations(tools, device):
    model = OnnxModel()
    case, weight = functools.partial(model.case, domain=MICROSOFT), model.weight
    x, skip, vectors = model.input(2, 3, 6), model.input(2, 3, 6), [weight(6) for _ in range(3)]
    case("SkipLayerNormalization", x, skip, *vectors, outputs=["y", "", "", "sum"])
    case("SkipSimplifiedLayerNormalization", x, model.input(3, 6), *vectors[:2], epsilon=0.1)
    words, segments = (model.input(2, 3, dtype=np.int32, low=0, high=n) for n in (9, 2))
    tables, mask = [weight(n, 6) for n in (9, 5, 2)], np.int32([[1, 1, 0], [1, 0, 0]])
    case("EmbedLayerNormalization", words, segments, *tables, *vectors[:2], mask, outputs=3)
    case("Gelu", x)
    case("BiasGelu", x, vectors[0])
    case("FastGelu", x, vectors[0])
    case("QuickGelu", x)
    case("FusedMatMul", x, skip, transA=1, alpha=0.5)
    case("FusedMatMul", x, skip, transB=1, transBatchA=1, transBatchB=1)
    model.check(tools, device)


def test_fused_operators_that_onnx_runtime_has_only_for_gpus(tools, device):
    fused, plain = OnnxModel(21), OnnxModel(21)
    for model in (fused, plain):
        image, x, matrix = model.input(1, 3, 2, 6), model.input(2, 3, 6), model.weight(6, 6)
        scale, bias = model.weight(6), model.weight(6)
    case = functools.partial(fused.case, domain=MICROSOFT)
    case("GroupNorm", image, scale, bias, groups=2, activation=1)
    case("BiasSplitGelu", x, bias)
    case("BiasAdd", x, bias, x)
    case("GemmFastGelu", x, matrix, bias)
    y = plain.node("Transpose", image, perm=[0, 3, 1, 2])
    y = plain.node("GroupNormalization", y, scale, bias, num_groups=2)
    plain.case("Transpose", plain.node("Mul", y, plain.node("Sigmoid", y)), perm=[0, 2, 3, 1])
    left, right = plain.node("Split", plain.node("Add", x, bias), [3, 3], axis=2, outputs=2)
    plain.case("Mul", left, plain.node("Gelu", right))
    plain.case("Sum", x, bias, x)
    plain.case("Gelu", plain.node("Add", plain.node("MatMul", x, matrix), bias), approximate="tanh")
    fused.check_run(tools, fused.compile(tools, device), plain.run_reference())


def test_fused_attention(tools, device):
    model = OnnxModel()
    case = functools.partial(model.case, domain=MICROSOFT, num_heads=2)
    x, memory, bias = model.input(2, 3, 16, low=-1, high=1), model.input(2, 5, 16), model.weight(48)
    projection = [x, model.weight(16, 48), bias]
    padding = np.int32([[1, 1, 1, 0, 1], [0, 1, 1, 1, 0]])
    case("Attention", *projection, np.int32([3, 1]), None, model.input(1, 2, 3, 3))
    case("Attention", *projection, np.int32([3, 2, 1, 0]), qkv_hidden_sizes=[20, 20, 8], scale=0.5)
    case("Attention", *projection, None, model.input(2, 2, 2, 2, 8), unidirectional=1, outputs=2)
    case("MultiHeadAttention", x, memory, memory, bias, padding)
    case("MultiHeadAttention", x, model.input(2, 2, 5, 8), model.input(2, 2, 5, 8), bias)
    past = [model.input(2, 2, 2, 8) for _ in range(2)]
    case("MultiHeadAttention", x, x, x, None, None, None, *past, unidirectional=1, outputs=3)
    model.check(tools, device)


def test_packed_attention(tools, device):
    model = OnnxModel()
    packed = model.input(2, 3, 2, 3, 8)
    parts = model.node("Split", packed, [1, 1, 1], axis=3, outputs=3)
    separate = [model.node("Reshape", part, [2, 3, 16]) for part in parts]
    pair = model.node("Concat", *parts[1:], axis=3)
    model.case("MultiHeadAttention", *separate, domain=MICROSOFT, num_heads=2)
    [wanted] = model.run_reference()
    model.graph.ClearField("output")
    model.case("MultiHeadAttention", packed, domain=MICROSOFT, num_heads=2)
    model.case("MultiHeadAttention", separate[0], pair, domain=MICROSOFT, num_heads=2)
    model.check_run(tools, model.compile(tools, device), [wanted, wanted])


# Inputs are given by their shapes.
@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("GroupNormalization", [(1, 6), (6,), (6,)], {"num_groups": 4}, "6 channels into 4 groups"),
        ("InstanceNormalization", [(1, 6, 2), (5,), (6,)], {}, "scale [5] and bias [6] do not fit"),
        ("LayerNormalization", [(2, 1), (3,)], {}, "cannot broadcast [3] to [2, 1]"),
        ("Attention", [(1, 2, 8)] * 3, {}, "cannot split [1, 2, 8] into 0 heads"),
        ("Attention", [(1, 1, 2, 8)] * 3 + [(2, 3)], {}, "[2, 3] and [1, 1, 2, 2] do not"),
        ("RotaryEmbedding", [(1, 1, 2, 8), (1, 2, 3), (1, 2, 3)], {}, "cannot turn 8 of 8"),
        ("Attention", [(1, 2, 6), (6, 18)], {"domain": MICROSOFT}, "'num_heads' is missing"),
        ("BiasGelu", [(2,)], {"domain": MICROSOFT}, "expected at least 2 inputs, found 1"),
        (
            "SkipLayerNormalization",
            [(1, 2)] * 3,
            {"domain": MICROSOFT, "outputs": 2},
            "the output 'mean' is not supported",
        ),
    ],
)
def test_refusals(tmp_path, op, shapes, attributes, message):
    model = OnnxModel(23)
    model.case(op, *(model.input(*shape) for shape in shapes), **attributes)
    with pytest.raises(pumice.Error, match=re.escape(message)):
        model.to_module(tmp_path)
