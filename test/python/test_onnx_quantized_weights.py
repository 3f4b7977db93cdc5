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


def add_lookup(model, indices, dtype, shape, scales, zeros=None, floats=np.float32, **attributes):
    limits = ml_dtypes.iinfo(dtype)
    data, points = (
        size and model.rng.integers(limits.min, limits.max + 1, size).astype(dtype)
        for size in (shape, zeros)
    )
    inputs = [data, indices, model.weight(*scales, dtype=floats), points]
    attributes = {"block_size": 16, "domain": "com.microsoft"} | attributes
    model.case("GatherBlockQuantized", *inputs, **attributes)


def test_gather_block_quantized(tools, device):
    model, int4, uint4 = make_model(), ml_dtypes.int4, ml_dtypes.uint4
    tokens = model.input(2, "n", dtype=np.int64)
    model.feeds[tokens] = np.array([[0, 18, -1], [-19, 16, -4]])
    add_lookup(model, tokens, int4, (19, 41), (19, 3))
    add_lookup(model, tokens, uint4, (19, 41), (19, 3), (19, 3), np.float16)
    add_lookup(model, tokens, uint4, (19, 5), (2, 5), quantize_axis=0)
    add_lookup(
        model, tokens, int4, (17, 19, 3), (2, 19, 3), (2, 19, 3), gather_axis=1, quantize_axis=0
    )
    add_lookup(model, tokens, int4, (3, 19), (3, 2), (3, 2), gather_axis=-1)
    add_lookup(model, tokens, np.uint8, (19, 24), (19, 3))
    add_lookup(model, tokens, np.uint8, (19, 24), (19, 3), (19, 2))
    add_lookup(model, tokens, np.uint8, (19, 20), (19, 5), (19, 2), bits=2)
    add_lookup(model, np.int32(3), np.uint8, (19, 41), (19, 3), bits=8)
    model.check(tools, device, dims=["n=1..4"])


@pytest.mark.parametrize("tied", [False, True])
def test_a_table_stays_packed_and_is_stored_once(tied):
    model = make_model()
    tokens = model.input(1, dtype=np.int64)
    if tied:
        add_nbits(model, model.input(1, 64), 64, n=1000)
        codes = model.node("Reshape", model.graph.node[0].input[1], [1000, 32])
        inputs = [codes, tokens, model.weight(1000, 4)]
        model.case("GatherBlockQuantized", *inputs, block_size=16, domain="com.microsoft")
    else:
        add_lookup(model, tokens, ml_dtypes.int4, (1000, 64), (1000, 4))
    weights = pumice.compile(model.proto, target="portable").describe()["weights"]
    assert sorted(x["bytes"] for x in weights) == [16_000] * (1 + tied) + [32_000]


@pytest.mark.parametrize(
    ("table", "attributes", "message"),
    [
        ((np.int8, (4, 16), (4, 2)), {}, "expected data of int4, uint4 or uint8, found int8"),
        ((np.uint8, (4, 16), (4, 1)), {}, r"expected scales of floats \[4, 2\]"),
        ((np.uint8, (4, 16), (4, 2), (4, 2)), {}, r"expected zero points of uint8 \[4, 1\]"),
        ((np.uint8, (4, 16), (4, 2)), {"gather_axis": 1}, "on which the codes are packed"),
        ((np.uint8, (4, 16), (4, 2)), {"block_size": 0}, "expected a block_size"),
    ],
)
def test_malformed_tables(tmp_path, table, attributes, message):
    model = make_model()
    add_lookup(model, model.input(1, dtype=np.int64), *table, **attributes)
    with pytest.raises(pumice.ModelError, match=message):
        model.to_module(tmp_path)


def test_only_dequantize_reads_four_bits(tmp_path):
    model = make_model()
    model.case("QuantizeLinear", model.input(4), np.float32(1), np.array(0, ml_dtypes.int4))
    with pytest.raises(pumice.UnsupportedError, match="elements of type int4 are not supported"):
        model.to_module(tmp_path)
