"""Gathers, scatters, masks and pads, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto

from support.onnx_model import OnnxModel
from support.tools import refuse

FAR = 2**63 - 1


def indices(model, *shape, below, dtype=np.int64):
    return model.input(*shape, dtype=dtype, low=-below, high=below)


def test_gathers(tools, device):
    model = OnnxModel()
    x = model.input(3, 5, 7)
    model.case("Gather", model.weight(11, 6), indices(model, 2, 3, below=11))
    model.case("Gather", x, indices(model, below=5, dtype=np.int32), axis=1)
    model.case("Gather", model.input(9, dtype=bool, low=0, high=1), [0, 1, -3, 1])
    model.case("GatherElements", x, indices(model, 2, 9, 6, below=5), axis=-2)
    model.case("GatherND", x, indices(model, 4, 2, 2, below=3))
    model.case("GatherND", x, indices(model, 3, 4, 1, below=5), batch_dims=1)
    model.case("ReverseSequence", x, [5, 1, 3], batch_axis=0, time_axis=1)
    model.check(tools, device)


def test_scatters(tools, device):
    model = OnnxModel()
    x = model.input(3, 5, 7)
    model.case("ScatterElements", x, [[[4, -5], [2, 1]]], model.input(1, 2, 2), axis=1)
    model.case("ScatterND", x, [[2, -1], [0, 3]], model.input(2, 7))
    rows, updates = indices(model, 3, 9, 7, below=5), model.input(3, 9, 7)
    model.case("ScatterElements", x, rows, updates, axis=1, reduction="add")
    model.case("ScatterND", x, indices(model, 8, 2, below=3), model.input(8, 7), reduction="mul")
    pixels = [model.input(size, dtype=np.uint8, low=0, high=255) for size in (5, 9)]
    model.case("ScatterElements", pixels[0], indices(model, 9, below=5), pixels[1], reduction="max")
    model.check(tools, device)


def test_an_index_out_of_range_fails_the_run(tools, device):
    model = OnnxModel()
    x, chosen, pair = model.input(3), indices(model, 3, below=3), indices(model, 2, below=2)
    model.case("Gather", x, chosen)
    model.case("GatherND", model.constant(np.float32([[1, 2], [3, 4]])), pair)
    module = model.compile(tools, device)
    model.feeds = {
        x: np.float32([10, 20, 30]),
        chosen: np.int64([-1, 0, -3]),
        pair: np.int64([-1, 0]),
    }
    model.check_run(tools, module, [np.float32([30, 10, 10]), np.float32(3)])
    # Flattened, [0, 2] would be in range.
    mistakes = [{chosen: np.int64([0, index, 0])} for index in (3, -4, 2**32 + 1)]
    for mistake in [*mistakes, {pair: np.int64([0, 2])}]:
        assert "out of range" in refuse(
            *tools.run_command(module, (model.feeds | mistake).values())
        )


def test_masks_and_rearrangements(tools, device):
    model = OnnxModel(19)
    model.case("Trilu", model.input(2, 4, 5), indices(model, below=3))
    model.case("Trilu", model.input(5, 1, dtype=np.int64), np.int64(-2), upper=0)
    model.case("EyeLike", model.input(3, 5), k=1, dtype=TensorProto.INT32)
    model.case("OneHot", indices(model, 2, 5, below=7), np.int64(4), np.float32([2, 5]), axis=1)
    model.case("Hardmax", model.input(3, 5, 2), axis=1)
    model.case("Tile", model.input(2, 3, 1), [2, 1, 3])
    for mode in ("DCR", "CRD"):
        model.case("DepthToSpace", model.input(1, 18, 2, 5), blocksize=3, mode=mode)
    model.case("SpaceToDepth", model.input(2, 3, 4, 6), blocksize=2)
    model.check(tools, device)


@pytest.mark.parametrize("mode", ["edge", "reflect", "wrap"])
def test_pads_may_be_wider_than_the_data(tools, device, mode):
    model = OnnxModel()
    x = model.input(1, 3, 5)
    model.case("Pad", x, [2, 7, -1, 0, 4, 9], mode=mode)
    want = np.pad(model.feeds[x][..., 1:], [(2, 0), (7, 4), (0, 9)], mode)
    model.check_run(tools, model.compile(tools, device), [want])


def test_dynamic_sizes_as_starts_and_as_data(tools, device):
    model = OnnxModel()
    x = model.input("batch", "length", 3)
    length = model.node("Shape", x, start=1, end=2)
    count = model.node("Squeeze", length)
    model.case("Gather", x, np.int64(-1), axis=1)
    model.case("Gather", x, model.node("Sub", count, np.int64(2)), axis=1)
    model.case("Slice", x, [-2], [FAR], [1])
    model.case("Slice", x, [-1], [-FAR], [1], [-2])
    model.case("Slice", model.weight(40, 3), [0], length)
    model.case("Slice", model.weight(80), length, model.node("Add", length, length))
    model.case("Split", model.node("Concat", x, x, axis=1), axis=1, num_outputs=2, outputs=2)
    model.case("Range", np.int64(1), count, np.int64(3))
    model.case("Shape", x)
    real = model.node("Cast", length, to=TensorProto.FLOAT)
    model.case("Div", x, model.node("Sqrt", real))
    half = model.node("Ceil", model.node("Mul", real, np.float32(0.5)))
    model.case("Tile", np.float32([1, 2]), model.node("Cast", half, to=TensorProto.INT64))
    model.case("Where", model.node("Less", length, [5]), x, np.float32(1))
    square = model.node("ConstantOfShape", model.node("Concat", length, length, axis=0))
    model.case("Trilu", model.node("Add", square, np.float32(1)), upper=0)
    model.case("Pad", x, [0, 1, 0, 0, 1, 0], mode="reflect")
    # To a multiple of 4, as windowed attention pads its input.
    rest = model.node("Mod", model.node("Sub", [4], model.node("Mod", length, [4])), [4])
    model.case("Pad", x, model.node("Concat", [0], rest, axis=0), model.input(), [1])
    module = model.compile(tools, device, dims=["batch=1..4", "length=2..40"])
    for shape in [(1, 2, 3), (3, 11, 3), (4, 40, 3)]:
        model.feed(x, *shape)
        model.check_run(tools, module)
