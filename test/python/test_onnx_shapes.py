"""Views, constants and the arithmetic of shapes, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from support.onnx_model import OnnxModel

FAR = 2**63 - 1


def test_views(tools, device):
    model = OnnxModel()
    x = model.input(2, 3, 4)
    model.case("Reshape", x, [0, -1, 2])
    model.case("Reshape", model.input(0, 3), [3, 0], allowzero=1)
    model.case("Reshape", model.input(1), np.int64([]))
    for axis in (0, -1, 3):
        model.case("Flatten", x, axis=axis)
    model.case("Transpose", x)
    model.case("Transpose", x, perm=[0, 2, 1])
    model.case("Concat", x, model.weight(2, 5, 4), x, axis=-2)
    model.case("Expand", model.input(3, 1), [2, 1, 4])
    model.case("Gather", x, np.int64(-1), axis=1)
    model.case("Gather", x, [[3, 2], [1, 0]], axis=2)
    model.case("Gather", model.weight(10, 5), [7, -1, 7, 0])
    model.case("Pad", x, [0, 1, -1, 1, 0, 2], np.float32(-2))
    model.case("Pad", x, [2, -1], None, [-1])
    model.case("Pad", model.input(3, dtype=np.uint8, low=0), [1, 1], np.uint8(200))
    model.case("Identity", x)
    model.case("Dropout", x, np.float32(0.5), np.False_, outputs=2)
    model.case("Split", model.input(7, 2), num_outputs=3, outputs=3)
    model.check(tools, device)


def test_slices_clamp_their_ends(tools, device):
    model = OnnxModel()
    x = model.input(5, 6)
    model.case("Slice", x, [1, -4], [3, FAR])
    model.case("Slice", x, [-1], [-FAR], [-1], [-2])
    model.case("Slice", x, [100, -100], [0, 100], [1, 0], [-1, 3])
    model.case("Slice", x, np.int32([4]), np.int32([2]))
    model.case("Slice", x, [2], [FAR], [0], [FAR])
    model.check(tools, device)


def test_slices_of_constants_match_onnx_runtime(tmp_path):
    """These fold at import, so a wide sweep costs nothing."""
    model = OnnxModel()
    x = model.constant(np.arange(4))
    for start, end, step in itertools.product(range(-6, 7), range(-6, 7), [-3, -1, 1, 2]):
        model.case("Slice", x, [start], [end], [0], [step])
    assert_folds_like_onnx_runtime(model, tmp_path)


def test_constants_fold(tmp_path):
    model = OnnxModel()
    shape = model.node("Shape", model.input(2, 3, 4, 5))
    model.case("Shape", "x0", start=-3, end=100)
    model.case("Shape", model.input())
    model.case("Size", "x0")
    model.case("Constant", value=numpy_helper.from_array(np.float16([[1, 2]])))
    model.case("Constant", value_float=0.25)
    model.case("Constant", value_ints=[1, -2])
    model.case("ConstantOfShape", [2, 3])
    model.case("ConstantOfShape", [2], value=numpy_helper.from_array(np.int32([7])))
    model.case("Gather", np.float32([10, 20, 30]), [-1, 0, -3])
    model.case("ReduceProd", shape)
    model.case("ReduceMean", shape, keepdims=0)
    model.case("Div", [7, -7, 7, -7], [2, 2, -2, -2])
    model.case("Mul", np.uint8([200, 3]), np.uint8(2))
    model.case("Sub", [-FAR], [5])
    model.case("Where", model.node("Equal", shape, [3]), [-1], shape)
    halves = model.node("Div", model.node("Cast", shape, to=TensorProto.FLOAT), np.float32(2))
    model.case("Cast", model.node("Ceil", halves), to=TensorProto.INT64)
    model.case("Transpose", model.node("Reshape", shape, [2, 2]))
    assert_folds_like_onnx_runtime(model, tmp_path)


def assert_folds_like_onnx_runtime(model, folder):
    outputs = model.to_module(folder).functions[0].outputs
    for (name, value), want in zip(outputs.items(), model.run_reference(), strict=True):
        np.testing.assert_array_equal(value.array, want, name, strict=True)


@pytest.mark.parametrize("opset", [11, 13])
def test_axes_are_attributes_and_then_inputs(tools, device, opset):
    model = OnnxModel(opset)

    def case(op, x, name, items, **options):
        if opset >= 13:
            model.case(op, x, items, **options)
        else:
            model.case(op, x, **{name: items}, **options)

    x = model.input(1, 6, 1)
    case("Squeeze", x, "axes", [-1])
    case("Unsqueeze", x, "axes", [4, -4])
    case("Split", x, "split", [1, 5], axis=1, outputs=2)
    model.case("Squeeze", x)
    model.case("Split", x, axis=-2, outputs=3)
    model.check(tools, device)


def test_exporters_shape_arithmetic_with_dynamic_sizes(tools, device):
    model = OnnxModel()
    x = model.input("batch", 4, "height", 6)
    y = model.node("Conv", x, model.weight(6, 4, 3, 3), strides=[2, 2], pads=[1] * 4)
    shape = model.node("Shape", y)
    batch, channels, height, width = (model.node("Gather", shape, np.int64(i)) for i in range(4))

    def join(*sizes):
        parts = [model.node("Unsqueeze", size, [0]) for size in sizes]
        return model.node("Concat", *parts, axis=0)

    model.case("Reshape", y, join(batch, np.int64(-1)))
    model.case("Reshape", y, [-1, 3])
    half, area = model.node("Div", channels, np.int64(2)), model.node("Mul", height, width)
    groups = model.node("Reshape", y, join(batch, np.int64(2), half, area))
    shuffled = model.node("Transpose", groups, perm=[0, 2, 1, 3])
    model.case("Reshape", shuffled, shape)
    # How PyTorch spells `token.expand(batch, -1)`.
    wanted = join(batch, np.int64(-1))
    wanted = model.node("Where", model.node("Equal", wanted, np.int64(-1)), np.int64(1), wanted)
    model.case("Expand", model.weight(1, 5), wanted)
    model.case("Slice", x, [1], [FAR], [2], [2])
    model.case("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    module = model.compile(tools, device, dims=["batch=1..8", "height=3..20"])
    for shape in [(1, 4, 3, 6), (3, 4, 11, 6), (8, 4, 20, 6)]:
        model.feed(x, *shape)
        model.check_run(tools, module)


def test_sizes_as_floats_are_compared_at_run_time(tools, device):
    model = OnnxModel()
    x = model.input("n", 0)
    real = model.node("Cast", model.node("Shape", x), to=TensorProto.FLOAT)
    model.case("Equal", real, np.float32(4))
    model.case("Cast", real, to=TensorProto.BOOL)
    model.case("Mod", real, np.float32(3), fmod=1)
    module = model.compile(tools, device, dims=["n=0..8"])
    for length in (0, 4):
        model.feed(x, length, 0)
        model.check_run(tools, module)


def test_same_padding_with_a_stepped_dimension(tools, device):
    model = OnnxModel()
    y = x = model.input(1, 2, "length")
    for _ in range(2):
        y = model.node("Conv", y, model.weight(2, 2, 3), strides=[2], auto_pad="SAME_UPPER")
    model.output(y)
    module = model.compile(tools, device, dims=["length=4..32:4"])
    for length in (4, 20):
        model.feed(x, 1, 2, length)
        model.check_run(tools, module)
