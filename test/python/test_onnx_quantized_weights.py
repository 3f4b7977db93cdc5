"""Weights that other tools quantized, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import pumice
from support.onnx_model import OnnxModel


def make_model():
    model = OnnxModel(21)
    model.proto.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    return model


def count_quantized(model, folder):
    [main] = model.to_module(folder).functions
    return sum(op.name == "pumice.quantized_linear" for op in main.operations())


def add_nbits(model, x, k, *, bits=4, zeros=None, bias=False, groups=None, n=9, **attributes):
    blocks = -(-k // 16)
    codes = model.rng.integers(256, size=(n, blocks, 2 * bits), dtype=np.uint8)
    if zeros == "packed":
        zeros = model.rng.integers(256, size=n * -(-blocks * bits // 8), dtype=np.uint8)
    elif zeros == "float":
        zeros = model.weight(n, blocks, low=5, high=10)
    scales = model.weight(n * blocks, low=-(0.5**bits), high=0.5**bits)
    inputs = [x, codes, scales, zeros, groups, model.weight(n) if bias else None]
    attributes = {"K": k, "N": n, "block_size": 16, "bits": bits} | attributes
    model.case("MatMulNBits", *inputs, domain="com.microsoft", **attributes)


def test_matmul_nbits(tools, device):
    model = make_model()
    whole, ragged = model.input(2, 3, 32), model.input(41)
    add_nbits(model, whole, 32, bias=True, groups=np.arange(32, dtype=np.int32) // 16)
    add_nbits(model, ragged, 41, zeros="packed")
    add_nbits(model, ragged, 41, zeros="float", bias=True)
    add_nbits(model, whole, 32, bits=8)
    add_nbits(model, ragged, 41, bits=8, zeros="packed")
    add_nbits(model, whole, 32, bits=2)
    add_nbits(model, ragged, 41, bits=2, zeros="packed")
    model.check(tools, device)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"bits": 3}, pumice.UnsupportedError, "bits = 3 is not supported"),
        ({"weight_prepacked": 1}, pumice.UnsupportedError, "weight_prepacked = 1"),
        ({"groups": np.arange(32, dtype=np.int32) % 2}, pumice.UnsupportedError, "g_idx"),
        ({"N": 10}, pumice.ModelError, "expected 10 x 16 elements in input 'B'"),
        ({"K": 30}, pumice.ModelError, r"cannot multiply float32 \[1, 32\] by \[9, 30\]"),
        ({"block_size": 0}, pumice.ModelError, "are not a matrix"),
    ],
)
def test_matmul_nbits_refusals(tmp_path, options, error, message):
    model = make_model()
    add_nbits(model, model.input(1, 32), 32, **options)
    with pytest.raises(error, match=message):
        model.to_module(tmp_path)


def add_dequantize(model, dtype, shape, scales, *, zeros=False, **attributes):
    limits = ml_dtypes.iinfo(dtype)
    codes, points = (
        model.rng.integers(limits.min, limits.max + 1, size).astype(dtype)
        for size in (shape, scales)
    )
    factors = model.weight(*scales, low=0, high=1 / limits.max)
    return model.node("DequantizeLinear", codes, factors, points if zeros else None, **attributes)


@pytest.mark.parametrize("external", [False, True])
def test_dequantize_into_a_product(tools, device, external):
    model = make_model()
    x, int4, uint4 = model.input(3, 41), ml_dtypes.int4, ml_dtypes.uint4
    for weights in [
        add_dequantize(model, int4, (41, 7), (3, 7), axis=0, block_size=16),
        add_dequantize(model, uint4, (41, 7), (3, 7), zeros=True, axis=0, block_size=16),
        add_dequantize(model, np.int8, (41, 7), (7,), zeros=True, axis=-1),
        add_dequantize(model, np.uint8, (41, 7), ()),
        model.node("Transpose", add_dequantize(model, np.int8, (7, 41), (7,), axis=0)),
    ]:
        model.case("MatMul", x, weights)
    rows = add_dequantize(model, int4, (7, 41), (7, 3), zeros=True, axis=1, block_size=16)
    model.case("Gemm", x, rows, model.weight(7), transB=1)
    # Scales that change with each k leave the weights floats.
    model.case("MatMul", x, add_dequantize(model, int4, (41, 7), (41,), axis=0))
    wanted = model.run_reference()
    if external:
        onnx.save(
            model.proto, tools.folder / "m.onnx", save_as_external_data=True, size_threshold=0
        )
    assert count_quantized(model, tools.folder) == 6
    model.check_run(tools, model.compile(tools, device), wanted)


def test_only_dequantize_reads_four_bits(tmp_path):
    model = make_model()
    model.case("QuantizeLinear", model.input(4), np.float32(1), np.array(0, ml_dtypes.int4))
    with pytest.raises(pumice.UnsupportedError, match="elements of type int4 are not supported"):
        model.to_module(tmp_path)
