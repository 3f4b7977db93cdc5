"""Inputs on which a careless rewrite, or a driver's, would change the result."""

from fractions import Fraction

import numpy as np
import pytest
from onnx import TensorProto

import pumice
from pumice._ir import elementwise as ew
from pumice._ir import layers, views
from pumice._ir.text import F16, F32
from support.compare import find_mismatch
from support.model import Model
from support.onnx_model import OnnxModel


@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize("bias", ["none", "before", "after"])
def test_a_select_replaces_scores(checked_device, precision, bias):
    """So a hidden key may be NaN, and a hidden row has equal weights however large its scores."""
    model = OnnxModel()
    q, k, v = model.input(2, 9, 8), model.input(2, 8, 9), model.input(2, 9, 8)
    hidden = model.input(9, 9, dtype=bool, low=0, high=0)
    model.feeds[hidden][:, 3] = model.feeds[hidden][1] = True
    model.feeds[k][:, :, 3] = np.nan
    model.feeds[q][:, 1] *= 40
    scores = model.node("MatMul", q, k)
    if bias == "before":
        scores = model.node("Add", scores, model.weight(9, 9, low=-90, high=90))
    scores = model.node("Where", hidden, np.float32(-1e9), scores)
    if bias == "after":
        scores = model.node("Add", scores, model.weight(9, 9))
    model.case("MatMul", model.node("Softmax", scores), v)
    module = pumice.compile(model.proto, precision=precision, device=checked_device)
    assert any("attention" in name for name in module.program.kernels)
    tolerance = 3e-2 if precision == "f16" else 1e-4
    assert find_mismatch(module(**model.feeds), model.run_reference()[0], tolerance) is None


def test_casts_there_and_back_round(tools, target):
    model = OnnxModel()
    codes = {
        np.int32: TensorProto.INT32,
        np.uint32: TensorProto.UINT32,
        np.int64: TensorProto.INT64,
    }
    for dtype, code in codes.items():
        x = model.input(4, dtype=dtype, low=0, high=0)
        model.feeds[x] = dtype([5, 2**24 + 1, 2**30 + 77, 2**27 - 3])
        model.case("Cast", model.node("Cast", x, to=TensorProto.FLOAT), to=code)
    small = model.input(8, dtype=np.int32, low=2049, high=60000)
    model.case("Cast", model.node("Cast", small, to=TensorProto.FLOAT16), to=TensorProto.INT32)
    wanted = [np.float32(x).astype(x.dtype) for x in list(model.feeds.values())[:3]]
    wanted.append(model.feeds[small].astype(np.float16).astype(np.int32))
    model.check_run(tools, model.compile(tools, target), wanted)


@pytest.mark.matrix
def test_widened_operands_keep_their_sums_in_f32(tools, device):
    model = Model()
    (x, left), (y, right) = (model.normal((2, 70, n), F16, scale=300) for n in (33, 40))
    product = layers.matmul(views.transpose(ew.cast(x, F32), [0, 2, 1]), ew.cast(y, F32))
    model.expect("beyond_f16", product, left.mT @ right, floor=300**2)
    model.check(tools, device, schedule="staged_matrix")


def test_zero_times_nan_is_nan(tools, target):
    model = Model()
    x, _ = model.tensor([np.nan, np.inf, 3])
    model.expect("zeroed", ew.multiply(x, 0), [np.nan, np.nan, 0])
    model.check(tools, target)


def test_integer_means_do_not_overflow(tools, device):
    model, wanted = OnnxModel(), []
    for dtype in (np.int32, np.int64):
        top = int(np.iinfo(dtype).max)
        rows = [[top] * 3, [-top - 1] * 3, [top, top, -5], [-top, 7, -top], [3, -1, 0], [-6, 1, 1]]
        x = model.input(6, 3, dtype=dtype)
        model.feeds[x] = dtype(rows)
        model.case("ReduceMean", x, [1], keepdims=0)
        wanted.append(dtype([int(Fraction(sum(row), 3)) for row in rows]))
    model.check_run(tools, model.compile(tools, device), wanted)


def test_sines_and_cosines_of_every_magnitude(tools, target):
    model = OnnxModel()
    name = model.input(4096)
    x = model.feeds[name] = model.rng.integers(2**32, size=4096, dtype=np.uint32).view(F32)
    x[:8] = [0, -0.0, np.inf, -np.inf, np.nan, np.finfo(F32).max, 0.75, -0.75]
    x[8:1032] = np.arange(-512, 512) * np.pi / 4
    model.case("Sin", name)
    model.case("Cos", name)
    sines, cosines = model.run(tools, model.compile(tools, target)).outputs
    with np.errstate(invalid="ignore"):
        assert find_mismatch(sines, np.sin(x.astype(float)), tolerance=3e-7, floor=1e-4) is None
        assert find_mismatch(cosines, np.cos(x.astype(float)), tolerance=3e-7, floor=1e-4) is None
    assert np.signbit(sines[1])


def test_a_node_inside_a_recognised_layer_can_be_exempted():
    model = OnnxModel()
    x = model.input(4, 32)
    variance = model.node("ReduceMean", model.node("Mul", x, x), [1])
    deviation = model.node("Sqrt", model.node("Add", variance, np.float32(1e-6), name="epsilon"))
    model.case("MatMul", model.node("Div", x, deviation), model.weight(32, 8))
    module = pumice.compile(model.proto, precision="f16", keep_f32="epsilon", target="portable")
    [plan] = module.describe()["programs"][0]["entry_plans"]
    assert plan["dispatches"][0]["kernel"].startswith("norm")
    assert "epsilon" in plan["dispatches"][0]["nodes"]
