"""Quantizing a model's linear layers."""

import numpy as np
import pytest

import pumice
from pumice import graph as g
from pumice._ir.text import BF16
from support.compare import find_mismatch, relative_l2
from support.onnx_model import OnnxModel
from support.tools import PUMICE, refuse, succeed


def test_codes_follow_the_layout():
    codes = np.array([[0x10, 0x32, 0x54, 0x76]], np.uint8)
    matrix = g.Quantized(codes, np.array([[0.5], [2]], np.float32), 8, 4, 4)
    assert matrix.dequantize() @ np.arange(1, 9) == -150


@pytest.mark.parametrize(("bits", "limit"), [(4, 0.11), (8, 0.007)])
@pytest.mark.parametrize(("columns", "group_size"), [(64, 32), (77, 32), (9, 128), (33, 5)])
@pytest.mark.parametrize("magnitude", [1e-20, 1, 1e20])
def test_error_is_that_of_the_bits(bits, limit, columns, group_size, magnitude):
    exact = np.random.default_rng(0).normal(0, magnitude, (2100, columns))
    exact[3] = 0
    matrix = g.quantize(exact.astype(np.float32), bits, group_size)
    assert relative_l2(matrix.dequantize(), exact) < limit
    assert not matrix.dequantize()[3].any()
    assert matrix.scales.dtype == (np.float16 if magnitude == 1 else np.float32)


def test_weights_on_the_grid_are_kept():
    exact = np.random.default_rng(0).permuted(np.tile(np.arange(-8.0, 8), (4, 1)), axis=1)
    exact *= [[0.5], [-2], [1], [-1]]
    assert (g.quantize(exact, 4, 16).dequantize() == exact).all()


@pytest.mark.parametrize(("kind", "bits"), [("int4", 4), ("int8", 8)])
def test_onnx_layers_compute_with_the_rounded_weights(kind, bits, checked_device, tmp_path):
    model = OnnxModel()
    rng, x, columns = model.rng, model.input(3, 41), model.input(41, 2)
    a, b, kept = (rng.normal(size=n).astype(np.float32) for n in [(41, 7), (5, 41), (41, 3)])
    model.case("MatMul", x, model.constant(a, "a"))
    model.case("Gemm", columns, "a", transA=1)
    model.case("Gemm", x, model.constant(b, "b"), transB=1)
    model.case("MatMul", x, model.node("Transpose", "b"))
    model.case("MatMul", x, kept, name="head")
    options = {"quantize": kind, "group_size": 16, "keep_float": "he*", "device": checked_device}
    module = pumice.compile(model.proto, **options)

    rounded = [g.quantize(matrix, bits, 16) for matrix in (a.T, b)]
    (a4, b4), (x, columns) = (matrix.dequantize().T for matrix in rounded), model.feeds.values()
    wanted = [x @ a4, columns.T @ a4, x @ b4, x @ b4, x @ kept]
    for got, want in zip(module(x, columns), wanted, strict=True):
        assert find_mismatch(got, want) is None

    module.save(tmp_path / "model.pumice")
    saved = pumice.load(tmp_path / "model.pumice")
    assert saved.quantized_layers == (
        pumice.QuantizedLayer("a", 7, 41, a.nbytes, rounded[0].nbytes, near(relative_l2(a4, a))),
        pumice.QuantizedLayer("b", 5, 41, b.nbytes, rounded[1].nbytes, near(relative_l2(b4, b.T))),
    )
    assert saved.metadata == {}


def near(number):
    return pytest.approx(number, rel=1e-4)


def test_entry_points_share_a_quantized_weight():
    graph = g.Graph()
    weight = graph.weight("w", np.ones((16, 64), BF16))
    for name, rows in [("many", 8), ("one", 1)]:
        x = graph.input("x", [rows, 64])
        graph.entry(name, [x], {"y": g.linear(x, weight)})
    module = pumice.compile(graph, quantize="int4", target="portable")
    assert sorted(item["bytes"] for item in module.describe()["weights"]) == [16 * 2 * 2, 16 * 32]
    assert pumice.compile(graph, target="portable").quantized_layers == ()


def test_command_reports_each_layer(tmp_path):
    model = OnnxModel()
    model.case("MatMul", model.input(1, 256), model.weight(256, 8, name="w"))
    command = [*PUMICE, "import", model.save(tmp_path), "-o", tmp_path / "model.mlir"]
    _, layer, total = succeed(*command, "--quantize=int4", "--group-size=128").splitlines()
    *sizes, error, name = layer.split()
    assert name == "w" and sizes == ["8x256", "8,192", "1,056"]
    assert 5 < float(error.removesuffix("%")) < 8
    assert total.split() == ["8,192", "1,056", "total"]
    assert "group_size = 128, bits = 4" in (tmp_path / "model.mlir").read_text()
    assert "need quantization" in refuse(*command, "--group-size=128")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantize": "int3"}, "expected one of"),
        ({"quantize": "int4", "group_size": 0}, "expected a group size"),
        ({"quantize": "int4", "keep_float": "z*"}, "'z\\*' matches no linear layer"),
        ({"quantize": "int4"}, "weight 'w': .* infinity or NaN"),
    ],
)
def test_refusals(options, message):
    model = OnnxModel()
    model.case("MatMul", model.input(1, 8), model.constant(np.full((8, 8), np.nan, "f4"), "w"))
    with pytest.raises(pumice.Error, match=message):
        pumice.compile(model.proto, **options)
