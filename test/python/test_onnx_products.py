"""Einsum, quantized operators and recurrent layers, against ONNX Runtime."""

import numpy as np

from support.onnx_model import OnnxModel


def test_einsum(tools, device):
    model = OnnxModel()
    for equation, *shapes in [
        ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 7, 5)),
        ("kai, jk", (4, 2, 3), (5, 4)),
        ("...ij,...j->i...", (2, 1, 3, 4), (2, 5, 4)),
        ("iji,jk,kl,m->li", (3, 2, 3), (2, 4), (4, 5), (2,)),
        ("i,j->ji", (3,), (4,)),
        ("ij,ij->", (3, 4), (1, 4)),
    ]:
        model.case("Einsum", *(model.input(*s, low=-1, high=1) for s in shapes), equation=equation)
    model.case(
        "MatMul", *(model.input(*s, dtype=np.int64, high=2**20) for s in [(2, 3, 4), (4, 5)])
    )
    model.check(tools, device)


def test_einsum_multiplies_the_cheapest_pair_first(tmp_path):
    model = OnnxModel()
    model.case(
        "Einsum", model.input(99, 2), model.input(2, 99), model.input(99), equation="ij,jk,k"
    )
    operations = model.to_module(tmp_path).functions[0].operations()
    assert [op.shape for op in operations if op.name == "pumice.matmul"] == [(2, 1), (1, 99)]


def codes(model, *shape, dtype=np.uint8):
    limits = np.iinfo(dtype)
    return model.input(*shape, dtype=dtype, low=limits.min, high=limits.max + 1)


def test_quantization(tools, device):
    model = OnnxModel(21)
    x, scales = model.input(3, 7, low=-40, high=40), np.float32([0.5, 0.125, 0.25])
    model.case("QuantizeLinear", x, np.float32(0.25))
    model.case("QuantizeLinear", x, scales, np.int8([-100, 0, 9]), axis=0)
    blocks = model.weight(3, 2, low=0.1), model.weight(3, 2, low=0, high=255, dtype=np.uint8)
    model.case("DequantizeLinear", codes(model, 3, 7), *blocks, block_size=4)
    model.case("DequantizeLinear", codes(model, 2, 3, dtype=np.int16), scales)
    model.case("DynamicQuantizeLinear", x, outputs=3)
    zeros = np.uint8(3), np.uint8([250, 7, 0])
    model.case(
        "ConvInteger", codes(model, 1, 2, 4, 5), codes(model, 3, 2, 3, 3), zeros[0], pads=[1] * 4
    )
    left, right = (codes(model, 2, 5), scales[0], zeros[0]), (codes(model, 5, 3), scales, zeros[1])
    model.case("QLinearMatMul", *left, *right, np.float32(128), np.uint8(128))
    model.check(tools, device)


def test_integer_products_are_exact_beyond_f32(tools, device):
    model = OnnxModel()
    a, b = (
        model.input(*shape, dtype=np.uint8, low=200, high=256) for shape in [(3, 3001), (3001, 5)]
    )
    model.case("MatMulInteger", a, b, None, np.uint8([0, 1, 2, 255, 3]))
    want = model.feeds[a] @ (model.feeds[b] - np.int32([0, 1, 2, 255, 3]))
    model.check_run(tools, model.compile(tools, device), [want])


def recurrent_weights(model, gates, directions=1):
    shapes = [(gates * 4, 3), (gates * 4, 4), (gates * 8,)]
    return [model.weight(directions, *shape) for shape in shapes]


def test_recurrent_layers(tools, device):
    model = OnnxModel()
    x, state, lengths = model.input(2, 2, 3), model.input(1, 2, 4), np.int32([2, 1])
    options = {"hidden_size": 4, "outputs": 2}
    model.case(
        "RNN", x, *recurrent_weights(model, 1, 2), lengths, direction="bidirectional", **options
    )
    model.case("GRU", x, *recurrent_weights(model, 3), None, state, **options)
    for op, gates in [("RNN", 1), ("GRU", 3)]:
        model.case(op, x, *recurrent_weights(model, gates), np.int32([0, 2]), state, **options)
    options |= {"outputs": 3, "clip": 0.9}
    model.case("LSTM", x, *recurrent_weights(model, 4), np.int32([1, 0]), state, state, **options)
    model.case(
        "LSTM", x, *recurrent_weights(model, 4), None, state, state, model.weight(1, 12), **options
    )
    model.check(tools, device)


def test_a_sequence_of_dynamic_length(tools, device):
    model = OnnxModel()
    x = model.input("length", 2, 3)
    options = {"hidden_size": 4, "direction": "reverse", "linear_before_reset": 1}
    model.case("GRU", x, *recurrent_weights(model, 3), outputs=2, **options)
    module = model.compile(tools, device, dims=["length=1..3"])
    for length in (1, 3):
        model.feed(x, length, 2, 3)
        model.check_run(tools, module)
