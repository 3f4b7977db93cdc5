"""Activations, arithmetic and casts, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto

from support.compare import find_mismatch
from support.onnx_model import OnnxModel


def test_activations(tools, device):
    model = OnnxModel()
    plain = ["Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "Softplus", "Softsign", "Mish"]
    for op in [*plain, "LeakyRelu", "HardSigmoid", "Elu", "Selu", "ThresholdedRelu"]:
        model.case(op, model.input(3, 20, low=-8, high=8))
    model.case("Gelu", model.input(20), approximate="tanh")
    model.case("LeakyRelu", model.input(20), alpha=1.5)
    model.case("HardSigmoid", model.input(20), alpha=0.5, beta=0.6)
    model.case("Elu", model.input(20), alpha=2.0)
    model.case("Selu", model.input(20), alpha=2.0, gamma=3.0)
    model.case("PRelu", model.input(2, 3, 4), model.weight(3, 1))
    model.case("Clip", model.input(20), np.float32(-1), np.float32(2))
    model.case("Clip", model.input(20), None, np.float32(0.5))
    model.case("Clip", model.input(20), model.input(low=-1, high=1))
    model.case("Clip", model.input(20), np.float32(2), np.float32(1))
    model.case("Clip", model.input(20, dtype=np.int32), np.int32(-1), np.int32(1))
    model.case("Relu", model.input(20, dtype=np.int32))
    model.case("LeakyRelu", model.input(20, dtype=np.float16))
    model.check(tools, device)


def test_spelled_out_activations_keep_their_relative_accuracy(tools, device):
    model = OnnxModel(opset=24)
    x = model.input(10)
    points = np.array([-80, -20, -3.5, -3.4, -1e-6, 0, 1e-6, 20, 100, 1e30], np.float32)
    model.feeds[x] = points
    model.case("Softplus", x)
    model.case("Elu", x)
    model.case("Swish", x, alpha=0.5)
    model.case("Swish", x)
    softplus, elu, swish, silu = model.run(tools, model.compile(tools, device)).outputs
    exact = points.astype(np.float64)
    assert find_mismatch(softplus, np.logaddexp(0, exact), 1e-4, floor=0) is None
    assert find_mismatch(elu, np.expm1(np.minimum(exact, 0)) + exact.clip(0), floor=0) is None
    assert find_mismatch(swish, exact / (1 + np.exp(-exact / 2))) is None
    assert find_mismatch(silu, exact / (1 + np.exp(-exact))) is None


def test_float_arithmetic(tools, device):
    model = OnnxModel()
    for op in ["Neg", "Abs", "Floor", "Ceil", "Round", "Exp", "Erf", "Reciprocal"]:
        model.case(op, model.input(17))
    for op in ["Sqrt", "Log"]:
        model.case(op, model.input(17, low=0.1))
    for op in ["Add", "Sub", "Mul", "Div", "Less", "Greater"]:
        model.case(op, model.input(2, 1, 4), model.input(3, 1, low=0.5))
    for op in ["Max", "Min", "Sum", "Mean"]:
        model.case(op, model.input(2, 3), model.weight(3), model.input())
    model.case("Sum", model.input(4))
    model.case("Pow", model.input(9, low=0.1), model.input(9))
    model.case("Pow", model.input(9), np.int64(3))
    model.case("Pow", model.input(9, low=0.1, dtype=np.float16), np.float32(1.7))
    condition = model.node("Less", model.input(3, 1), np.float32(0))
    model.case("Where", condition, model.input(4), np.float32(-np.inf))
    model.case("Add", model.input(3), np.array([np.nan, np.inf, 1e-30], np.float32))
    model.check(tools, device)


def test_spelled_out_functions_keep_their_relative_accuracy(tools, device):
    model = OnnxModel(opset=29)
    sizes = np.geomspace(1e-12, 1, 40), np.linspace(0, 1, 41)[1:], np.geomspace(1, 1e30, 80)
    points = np.float32([0, np.nan, 89, *np.concatenate(sizes), np.inf])
    points = np.concatenate([points, -points])
    domains = {
        "Asin": (np.arcsin, -1, 1),
        "Acos": (np.arccos, -1, 1),
        "Atan": (np.arctan, -np.inf, np.inf),
        "Sinh": (np.sinh, -89, 89),
        "Cosh": (np.cosh, -89, 89),
        "Asinh": (np.arcsinh, -1e30, 1e30),
        "Acosh": (np.arccosh, 1, 1e30),
        "Atanh": (np.arctanh, -0.999, 0.999),
        "Expm1": (np.expm1, -np.inf, 88),
        "Log1p": (np.log1p, -0.999, 1e30),
        "Sign": (np.sign, -np.inf, np.inf),
    }
    for op, (_, low, high) in domains.items():
        model.case(op, model.input(len(points), name=op))
        model.feeds[op] = points.clip(low, high)
    outputs = model.run(tools, model.compile(tools, device)).outputs
    for (op, (function, *_)), got in zip(domains.items(), outputs, strict=True):
        assert find_mismatch(got, function(model.feeds[op].astype(float)), floor=0) is None, op


def test_powers_and_remainders_of_integers(tools, device):
    model = OnnxModel()
    a, b = model.input(7, dtype=np.int64), model.input(7, dtype=np.int64)
    model.feeds = {
        a: np.int64([3, -2, 0, -1, 7, -7, -(2**63)]),
        b: np.int64([39, 5, 64, 101, -2, -2, -1]),
    }
    model.case("Pow", a, b)
    model.case("Mod", a, b)
    model.case("Mod", a, b, fmod=1)
    wanted = [[3**39, -32, 0, -1, 0, 0, 0], [3, 3, 0, 100, -1, -1, 0], [3, -2, 0, -1, 1, -1, 0]]
    model.check_run(tools, model.compile(tools, device), list(map(np.int64, wanted)))


def test_sine_and_cosine(tools, device):
    model = OnnxModel()
    x = model.input(20)
    model.case("Sin", x)
    model.case("Cos", x)
    outputs = model.run(tools, model.compile(tools, device)).outputs
    for got, want in zip(outputs, model.run_reference(), strict=True):
        # Vulkan promises no more than this.
        assert find_mismatch(got, want, 2**-11) is None


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8])
def test_integer_arithmetic(tools, device, dtype):
    model = OnnxModel()
    low = 0 if dtype == np.uint8 else -255
    for op in ["Add", "Sub", "Mul", "Div", "Max", "Min", "Less", "Equal"]:
        model.case(op, model.input(2, 9, dtype=dtype, low=low, high=255), dtype(130))
    model.case("Abs", model.input(9, dtype=dtype, low=low, high=255))
    model.case(
        "Add", model.input(40, dtype=dtype, low=0), model.weight(40, low=0, high=255, dtype=dtype)
    )
    model.check(tools, device)


def test_casts(tools, device):
    model = OnnxModel()
    pixels = model.input(12, dtype=np.uint8, low=100, high=255)
    for to in (TensorProto.FLOAT, TensorProto.INT8, TensorProto.INT64, TensorProto.BOOL):
        model.case("Cast", pixels, to=to)
    for to in (TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.FLOAT):
        model.case("Cast", model.input(12), to=to)
    model.case("Cast", model.input(12, low=0, high=255), to=TensorProto.UINT8)
    model.case("Cast", model.input(12, dtype=bool), to=TensorProto.FLOAT)
    model.case("Cast", np.array([0, -0.5, np.nan], np.float32), to=TensorProto.BOOL)
    narrow = model.node("Cast", model.input(12, dtype=np.float16), to=TensorProto.BFLOAT16)
    model.case("CastLike", narrow, np.float32(0))
    model.check(tools, device)
