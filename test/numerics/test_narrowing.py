"""What --precision must leave in f32, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto

import pumice
from support.compare import find_mismatch
from support.onnx_model import OnnxModel

pytestmark = pytest.mark.filterwarnings("error::pumice.OverflowWarning")
F32 = np.float32


def angles(m):
    turned = m.node("MatMul", m.input(5, 1, low=3000, high=70000), m.weight(1, 8, low=0, high=1))
    waves = m.node("Concat", m.node("Cos", turned), m.node("Sin", turned), axis=1)
    m.case("MatMul", waves, m.weight(16, 3))


def coordinates(m):
    pixels = m.weight(1, 2, 9, 2, low=-0.9, high=0.9)
    grid = m.node("Add", pixels, m.input(1, 2, 9, 2, low=-0.01, high=0.01))
    m.case("GridSample", m.input(1, 2, 3, 2000), grid)


def integers(m):
    real = m.node("Mul", m.input(7, low=1000, high=9000), F32(3))
    for code in (TensorProto.INT32, TensorProto.INT64):
        m.case("Cast", real, to=code)


def squares(m):
    x = m.input(1, 4, 3, 3, low=200, high=400)
    m.case("LRN", x, size=3)
    m.case("LpPool", x, kernel_shape=[2, 2])
    m.case("MeanVarianceNormalization", m.node("Conv", x, m.weight(4, 4, 1, 1)))
    m.case("Sqrt", m.node("Conv", m.node("Mul", x, x), m.weight(2, 4, 1, 1, low=0)))


def exponentials(m):
    weights = m.node("Exp", m.input(4, 8, low=10, high=30))
    m.case("Log", m.node("MatMul", weights, m.weight(8, 2, low=0)))


def small_values(m):
    chances = m.node("Softmax", m.input(4, 8, low=-20, high=20))
    m.case("Log", m.node("Slice", chances, [1], [6], [1]))


def masked_row(m):
    q, k, mask = m.input(4, 8, low=-1, high=1), m.input(8, 4, low=-1, high=1), m.input(4, 4)
    m.feeds[mask][1] = np.finfo(F32).min
    m.case("Softmax", m.node("Add", m.node("Tanh", m.node("MatMul", q, k)), mask))


def large_small_weight(m):
    m.case("MatMul", m.input(1, 2, low=0.01, high=0.02), F32([[1e5, 1], [1, 1]]))


def batch_norms(m):
    zeros, ones = np.zeros(8, F32), np.ones(8, F32)
    for size, weight, variance in [(0.02, 300, 0), (3e4, 0.01, 1e12)]:
        x = m.input(1, 8, 3, 3, low=size / 2, high=size)
        y = m.node("Conv", x, m.weight(8, 8, 3, 3, low=weight / 2, high=weight))
        m.case("BatchNormalization", y, ones * 0.75, zeros, zeros, zeros + variance)


CASES = [angles, coordinates, integers, squares, exponentials, small_values, masked_row]
CASES += [large_small_weight, batch_norms]


@pytest.mark.parametrize("add", CASES)
def test_f16_stays_close(checked_device, add):
    model = OnnxModel()
    add(model)
    got = pumice.compile(model.proto, precision="f16", device=checked_device).run(model.feeds)
    for (name, array), want in zip(got.items(), model.run_reference(), strict=True):
        assert find_mismatch(array, want, tolerance=5e-3, floor=np.abs(want).mean()) is None, name


def test_activations_leave_the_next_layer_in_f16(tools):
    model = OnnxModel()
    x = model.input(4, 32)
    ops = "Celu Elu Erf Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu Sigmoid Softplus Tanh"
    for op in ops.split():
        x = model.node(op, model.node("MatMul", x, model.weight(32, 32)))
    model.case("MatMul", x, model.weight(32, 32))
    module = pumice.compile(model.proto, precision="f16", target="portable")
    assert [text for text in module.describe()["programs"][0]["remarks"] if "f32" in text] == []
