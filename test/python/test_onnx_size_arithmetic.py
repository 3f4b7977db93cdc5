"""Arithmetic on sizes gives what ONNX Runtime gives, at every size within the bounds."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto

import pumice
from support.onnx_model import OnnxModel


def check_every_size(model, device, low, high):
    module = pumice.compile(model.proto, dims={"n": (low, high)}, device=device, target="portable")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    reference = onnxruntime.InferenceSession(model.proto.SerializeToString(), options)
    for size in range(low, high + 1):
        feeds = {"x0": np.arange(size, dtype=np.float32)}
        results = zip(module.run(feeds).items(), reference.run(None, feeds), strict=True)
        for (name, got), wanted in results:
            np.testing.assert_array_equal(got, wanted, f"{name} at {size}", strict=True)


def as_shape(model, size):
    """Only a size that is known at import can be a shape."""
    model.case("ConstantOfShape", model.node("Add", size, [200]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_size_times_a_float_rounds_as_the_float_does(dtype, checked_device):
    model = OnnxModel()
    code = TensorProto.FLOAT if dtype == np.float32 else TensorProto.DOUBLE
    real = model.node("Cast", model.node("Shape", model.input("n")), to=code)
    for op, number in [("Mul", 0.6), ("Mul", 0.7), ("Mul", 1.1), ("Div", 0.3), ("Mul", 0.70710677)]:
        result = model.node("Sub", model.node(op, real, dtype([number])), dtype([21]))
        for rounded in result, model.node("Floor", result), model.node("Ceil", result):
            as_shape(model, model.node("Cast", rounded, to=TensorProto.INT64))
    check_every_size(model, checked_device, 1, 120)


def test_integer_divisions_and_extremes(checked_device):
    model = OnnxModel()
    size = model.node("Shape", model.input("n"))
    signed = model.node("Sub", size, [9])
    for divisor in [4], [-3], size:
        as_shape(model, model.node("Div", signed, divisor))
        as_shape(model, model.node("Mod", signed, divisor))
        as_shape(model, model.node("Mod", signed, divisor, fmod=1))
    as_shape(model, model.node("Abs", signed))
    as_shape(model, model.node("Min", size, [7], model.node("Max", signed, [3])))
    check_every_size(model, checked_device, 1, 24)


def test_slices_that_are_clamped_at_only_some_sizes(checked_device):
    model = OnnxModel()
    x = model.input("n")
    size = model.node("Shape", x)
    rest = model.node("Sub", size, model.node("Mul", model.node("Div", size, [4]), [4]))
    signed = model.node("Sub", size, [6])
    for start, end, step in [
        ([0], [4], 1),
        ([-5], [2**63 - 1], 2),
        ([2], [-3], 1),
        ([7], [-(2**63)], -3),
        ([0], rest, 1),
        (signed, [9], 1),
    ]:
        model.case("Slice", x, start, end, [0], [step])
    check_every_size(model, checked_device, 0, 14)


def test_a_resized_length_rounds_as_f32_does(checked_device):
    model = OnnxModel()
    x = model.input("n")
    for scale in 0.42, 0.53, 0.7:
        model.case("Shape", model.node("Resize", x, None, np.float32([scale])))
    check_every_size(model, checked_device, 3, 310)


def test_rounding_counts_only_at_the_lengths_that_occur(checked_device):
    model = OnnxModel()
    stretched = model.node("Resize", model.input("n"), None, np.float32([600]))
    model.case("Shape", model.node("Resize", stretched, None, np.float32([1 / 300])))
    check_every_size(model, checked_device, 1, 40)


def test_a_module_with_a_minimum_has_format_version_2(tmp_path):
    model = OnnxModel()
    model.case("Slice", model.input("n"), [0], [4])
    pumice.compile(model.proto, dims={"n": (1, 8)}, target="portable").save(tmp_path / "model")
    assert (tmp_path / "model").read_bytes()[8] == 2
    assert pumice.load(tmp_path / "model").outputs[0].shape == ("min(n, 4)",)


def test_argmax_of_an_axis_that_turns_out_empty_fails_the_run(checked_device):
    model = OnnxModel()
    model.case("ArgMax", model.input("n"))
    module = pumice.compile(model.proto, dims={"n": (0, 8)}, device=checked_device)
    assert module(np.float32([1, 5, 2])).tolist() == [1]
    with pytest.raises(pumice.ExecutionError):
        module(np.float32([]))
