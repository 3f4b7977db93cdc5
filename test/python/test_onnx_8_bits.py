"""Models that ONNX Runtime quantized to 8 bits give its results, and keep their weights' size."""

import re

import numpy as np
import onnx
import pytest
from onnxruntime import GraphOptimizationLevel, InferenceSession, SessionOptions, quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

import pumice
from support.onnx_model import OnnxModel
from support.tools import succeed

MICROSOFT = {"domain": "com.microsoft"}


def make_network():
    """Convolutions with padding, groups and few channels, and then linear layers."""
    model = OnnxModel()
    node, weight = model.node, model.weight
    x = node("Conv", model.input(2, 3, 7, 6), weight(16, 3, 3, 3), weight(16), pads=[1] * 4)
    y = node("Conv", node("LeakyRelu", x), weight(16, 8, 3, 3), pads=[0, 1, 2, 1], group=2)
    y = node("Conv", y, weight(16, 1, 3, 3), weight(16), pads=[1] * 4, group=16)
    x = node("Concat", node("Add", x, y), node("Mul", x, node("Sigmoid", y)), axis=1)
    x = node("GlobalAveragePool", node("AveragePool", x, kernel_shape=[2, 2]))
    x = node("Gemm", node("Flatten", x), weight(24, 32), weight(24), transB=1)
    model.case("MatMul", x, weight(24, 10))
    return model


def quantize(model, folder, how, **options):
    source, path = model.save(folder), folder / "quantized.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(model.proto), source)
    if how == "dynamic":
        quantization.quantize_dynamic(source, path, **options)
    else:

        class Reader(quantization.CalibrationDataReader):
            feeds = iter([model.feeds])

            def get_next(self):
                return next(self.feeds, None)

        quantization.quantize_static(source, path, Reader(), how, **options)
    model.proto = onnx.load(path)
    model.graph = model.proto.graph


def list_product_types(tools):
    ir = succeed("pumice-compile", tools.folder / "model.mlir", "--stop-after=simplify", "-o", "-")
    return re.findall(r"pumice\.matmul [^:]*: \(tensor<[^,>]*x(\w+)[,>]", ir)


def check_closely(model, tools, target, tolerance=2e-2, **options):
    """A code that is near a tie may round the other way, and later layers then differ a little."""
    run = model.run(tools, model.compile(tools, target, **options))
    for got, want in zip(run.outputs, model.run_reference(), strict=True):
        assert got.dtype == want.dtype and got.shape == want.shape
        assert np.linalg.norm(got - want.astype(float)) <= tolerance * np.linalg.norm(want)
    return run


@pytest.mark.parametrize(
    ("how", "options"),
    [
        (QuantFormat.QDQ, {"per_channel": True}),
        (
            QuantFormat.QOperator,
            {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
        ),
        ("dynamic", {"weight_type": QuantType.QUInt8}),
    ],
)
def test_every_product_of_a_quantized_network_takes_bytes(tools, device, how, options):
    model = make_network()
    quantize(model, tools.folder, how, **options)
    check_closely(model, tools, device)
    assert list_product_types(tools) == ["i8"] * 4


def test_only_bytes_lie_between_the_layers_of_a_qdq_model(tools, device):
    model = OnnxModel()
    node, weight = model.node, model.weight
    x = node("Relu", node("Conv", model.input(1, 40, 6, 6), weight(40, 40, 1, 1)))
    y = node("Conv", x, weight(40, 1, 3, 3), pads=[1] * 4, group=40)
    y = node("Add", x, node("Conv", y, weight(40, 40, 1, 1)))
    model.case("MaxPool", y, kernel_shape=[2, 2])
    quantize(
        model, tools.folder, QuantFormat.QDQ, per_channel=True, activation_type=QuantType.QUInt8
    )
    dispatches = check_closely(model, tools, device).dispatches
    stored = [x for each in dispatches for x in each["arguments"] if x["space"] == "arena"]
    assert {x["bytes"] for x in stored} == {40 * 6 * 6}


def dequantized(model, shape, scale_shape=(), **attributes):
    codes = model.rng.integers(-128, 128, shape, np.int8)
    scale = model.weight(*scale_shape, low=0.01, high=0.02)
    return model.node("DequantizeLinear", codes, scale, **attributes)


def test_pairs_around_views_and_two_activations(tools, device):
    model = OnnxModel()
    query, key = (
        model.node("DequantizeLinear", model.input(2, n, 12, dtype=np.uint8, low=0, high=256), *q)
        for n, q in [(5, (np.float32(0.02), np.uint8(99))), (7, (np.float32(0.01), np.uint8(140)))]
    )
    model.case("MatMul", query, model.node("Transpose", key, perm=[0, 2, 1]))
    model.case("MatMul", model.node("Reshape", key, [14, 12]), dequantized(model, (12, 8), (8,)))
    # Scales that vary along K cannot leave the sum.
    model.case("MatMul", query, dequantized(model, (12, 9), (12,), axis=0))
    model.check(tools, device)
    assert list_product_types(tools) == ["i8", "i8", "f32"]


def test_a_table_stays_in_bytes(tmp_path):
    model = OnnxModel()
    ids = model.input(2, 5, dtype=np.int64, low=0, high=4096)
    for scale_shape in [(), (4096,)]:
        model.case("Gather", dequantized(model, (4096, 64), scale_shape, axis=0), ids)
    module = pumice.compile(model.proto)
    for got, want in zip(module(**model.feeds), model.run_reference(), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6)
    assert module.program.resident_bytes < 1.2 * 2 * 4096 * 64


def test_forms_that_the_optimizer_fuses(tools, device):
    model = OnnxModel()
    x = model.input(2, 5, 16)
    first = model.node("Add", model.node("MatMul", x, model.weight(16, 24)), model.weight(24))
    model.output(first)
    for _ in range(2):
        model.case("MatMul", first, model.weight(24, 8))
    # With 8-bit weights, ONNX Runtime saturates pairs of terms on some processors.
    quantize(model, tools.folder, "dynamic", per_channel=True, reduce_range=True)
    options = SessionOptions()
    options.graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tools.folder / "optimized.onnx")
    InferenceSession(model.proto.SerializeToString(), options)
    model.proto = onnx.load(options.optimized_model_filepath)
    kinds = {node.op_type for node in model.proto.graph.node}
    assert {"DynamicQuantizeMatMul", "MatMulIntegerToFloat"} <= kinds
    check_closely(model, tools, device, 2e-3)
    assert list_product_types(tools) == ["i8"] * 3


def test_other_operators_of_onnx_runtime(tools, device):
    model = OnnxModel()
    scale, zero = np.float32(0.02), np.uint8(120)

    def codes(*shape, weight=False):
        make = model.weight if weight else model.input
        return make(*shape, dtype=np.uint8, low=0, high=256)

    x, image = codes(2, 5, 16), codes(1, 5, 6, 8)
    weights = model.rng.integers(-64, 64, (16, 48), np.int8)
    given = [x, weights, model.weight(48), scale, np.float32(0.002), np.int32([5, 3]), zero]
    model.case("QAttention", *given, num_heads=2, **MICROSOFT)
    given = [x, scale, zero, np.float32(1 / 256), np.uint8(0)]
    model.case("QLinearSoftmax", *given, opset=13, **MICROSOFT)
    wanted = model.input(2, 5, 16, dtype=bool, low=0, high=1)
    model.feeds[wanted] = model.rng.random((2, 5, 16)) < 0.5
    given = [wanted, x, scale, zero, codes(2, 5, 16), 2 * scale, zero, 3 * scale, zero]
    model.case("QLinearWhere", *given, **MICROSOFT)
    given = [image, scale, zero, codes(4, 8, 3, 3, weight=True), scale, zero, 30 * scale, zero]
    model.case("QLinearConv", *given, pads=[1] * 4, channels_last=1, **MICROSOFT)
    given = [image, scale, zero, scale, zero]
    model.case("QLinearGlobalAveragePool", *given, channels_last=1, **MICROSOFT)
    floats = model.node("DequantizeLinear", x, scale, zero, **MICROSOFT)
    model.case("QuantizeLinear", floats, np.float32(0.031), zero, **MICROSOFT)
    ids = model.input(2, 5, dtype=np.int32, low=0, high=9)
    tables = [codes(*shape, weight=True) for shape in [(9, 16), (5, 16), (9, 16), (16,), (16,)]]
    given = [ids, ids, *tables, None, *[scale] * 5, *[zero] * 5]
    model.case("QEmbedLayerNormalization", *given, outputs=2, **MICROSOFT)
    check_closely(model, tools, device, 1e-2)


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantized_lstm(tools, device, per_channel):
    model = OnnxModel()
    given = [
        model.input(4, 2, 6),
        model.weight(2, 20, 6),
        model.weight(2, 20, 5),
        model.weight(2, 40),
    ]
    model.case("LSTM", *given, hidden_size=5, direction="bidirectional", outputs=3)
    quantize(model, tools.folder, "dynamic", per_channel=per_channel, reduce_range=True)
    assert [node.op_type for node in model.graph.node] == ["DynamicQuantizeLSTM"]
    check_closely(model, tools, device, tolerance=1e-4)


@pytest.mark.parametrize("kind", [MatMulBnb4Quantizer.FP4, MatMulBnb4Quantizer.NF4])
def test_matmul_bnb4(tools, device, kind):
    model = OnnxModel()
    # Blocks that are whole in each row, that span rows, and rows that start within a byte.
    for k, n in [(32, 8), (24, 5), (7, 11)]:
        model.case("MatMul", model.input(3, k), model.weight(k, n))
    quantizer = MatMulBnb4Quantizer(model.proto, kind, 16)
    quantizer.process()
    assert {node.op_type for node in model.graph.node} == {"MatMulBnb4"}
    model.check(tools, device)
