"""Products, windows, normalization and reductions, against ONNX Runtime."""

import numpy as np
import pytest

from support import reference
from support.onnx_model import OnnxModel
from support.products import window


def test_products(tools, device):
    model = OnnxModel()
    for left, right in [
        ((3, 5), (5, 4)),
        ((2, 1, 3, 5), (4, 5, 2)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((5,), (5,)),
    ]:
        model.case("MatMul", model.input(*left), model.input(*right))
    model.case("Gemm", model.input(3, 9), model.weight(9, 4))
    model.case("Gemm", model.input(3, 9), model.weight(4, 9), model.weight(4), transB=1)
    model.case(
        "Gemm",
        model.input(9, 3),
        model.weight(9, 4),
        model.input(3, 1),
        transA=1,
        alpha=0.5,
        beta=-2.0,
    )
    model.case("Gemm", model.input(3, 9), model.weight(9, 4), np.float32([np.nan]), beta=0.0)
    model.check(tools, device)


def test_conv(tools, device):
    model = OnnxModel()
    image = model.input(2, 4, 8, 7)
    model.case("Conv", image, model.weight(6, 4, 3, 3), model.weight(6), pads=[1, 0, 2, 1])
    model.case("Conv", image, model.weight(6, 2, 2, 3), group=2, strides=[2, 1], dilations=[1, 2])
    model.case("Conv", image, model.weight(4, 1, 3, 3), group=4, kernel_shape=[3, 3])
    for mode in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        model.case("Conv", image, model.weight(3, 4, 3, 4), auto_pad=mode, strides=[2, 3])
    model.case("Conv", model.input(1, 3, 11), model.input(5, 3, 4), pads=[2, 1])
    model.case("Conv", model.input(1, 2, 4, 5, 3), model.weight(3, 2, 2, 2, 2), strides=[1, 2, 1])
    model.check(tools, device)


def test_auto_pad_heeds_stride_and_dilation(tools, device):
    model = OnnxModel()
    four, five, ones = model.input(1, 1, 4), model.input(1, 1, 5), np.ones((1, 1, 3), np.float32)
    model.feeds = {four: np.float32([[[1, 2, 3, 4]]]), five: np.float32([[[1, 2, 3, 4, 5]]])}
    model.case("Conv", four, ones, auto_pad="SAME_UPPER", strides=[2])
    model.case("Conv", four, ones, auto_pad="SAME_LOWER", strides=[2])
    model.case("Conv", five, ones, auto_pad="SAME_UPPER", dilations=[2])
    wanted = [np.float32([[row]]) for row in ([6, 7], [3, 9], [4, 6, 9, 6, 8])]
    model.check_run(tools, model.compile(tools, device), wanted)


def test_pools(tools, device):
    model = OnnxModel()
    image = model.input(2, 3, 8, 7)
    kinds = [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})]
    for op, options in kinds:
        options["strides"] = [2, 2]
        model.case(op, image, kernel_shape=[3, 2], pads=[1, 0, 1, 1], **options)
        model.case(op, image, kernel_shape=[3, 3], auto_pad="SAME_LOWER", **options)
        model.case(op, image, kernel_shape=[3, 2], ceil_mode=1, **options)
        model.case(op, image, kernel_shape=[3, 2], ceil_mode=1, auto_pad="VALID", **options)
        # Along the width, rounding up would start a window in the padding.
        model.case(op, image, kernel_shape=[3, 2], pads=[1, 1, 1, 1], ceil_mode=1, **options)
    model.case("MaxPool", model.input(1, 2, 11), kernel_shape=[3], dilations=[2])
    model.case("MaxPool", model.input(1, 2, 6, dtype=np.uint8, low=0, high=255), kernel_shape=[2])
    model.case("AveragePool", model.input(1, 2, 4, 4, 5), kernel_shape=[2, 2, 3])
    model.case("GlobalAveragePool", image)
    model.case("GlobalMaxPool", model.input(2, 3, 5))
    model.check(tools, device)


def test_pool_indices_and_norms(tools, device):
    model = OnnxModel()
    image = model.input(2, 3, 6, 7)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 1, 1, 0]}
    model.case("MaxPool", image, **window, dilations=[2, 1], storage_order=1, outputs=2)
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled = model.node("MaxPool", image, **window, outputs=2)
    model.case("MaxUnpool", *pooled, [2, 3, 6, 7], **window)
    model.case("LpPool", image, **window, p=3, ceil_mode=1)
    model.case("ReduceL2", image, [0, -1])
    model.case("ReduceLogSumExp", model.input(3, 5, low=900, high=1000), [1])
    model.check(tools, device)


def test_batch_normalization_in_mixed_types(tools, device):
    model = OnnxModel()
    x = model.input(2, 3, 4, dtype=np.float16)
    scale, bias, mean, variance = (
        model.rng.uniform(0.5, 2, (3, 1)).astype(np.float32) for _ in range(4)
    )
    statistics = [array.ravel() for array in (scale, bias, mean, variance)]
    model.case("BatchNormalization", x, *statistics, epsilon=0.1, momentum=0.5)
    want = (model.feeds[x] - mean) / np.sqrt(variance + 0.1) * scale + bias
    model.check_run(tools, model.compile(tools, device), [want.astype(np.float16)])


def test_dilated_average_pool(tools, device):
    model = OnnxModel()
    x = model.input(1, 2, 9)
    model.case("AveragePool", x, kernel_shape=[3], dilations=[2], pads=[1, 2])
    want = reference.pool("average", model.feeds[x], window([3], None, [2], [1], [2]))
    model.check_run(tools, model.compile(tools, device), [want])


@pytest.mark.parametrize("opset", [11, 13])
def test_softmax_means_what_its_opset_says(tools, device, opset):
    model = OnnxModel(opset)
    for op in ("Softmax", "LogSoftmax"):
        model.case(op, model.input(2, 3, 4))
        model.case(op, model.input(2, 3, 4), axis=-3)
        model.case(op, model.input(2, 3, 4), axis=2)
    model.check(tools, device)


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_reductions(tools, device, opset):
    model = OnnxModel(opset)

    def reduce(op, x, axes, **options):
        if opset >= (13 if op == "ReduceSum" else 18):
            model.case(op, x, axes, **options)
        else:
            model.case(op, x, axes=axes, **options)

    for op in ("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"):
        reduce(op, model.input(2, 3, 4, low=-1.5, high=1.5), [-1, 0])
    reduce("ReduceSum", model.input(2, 3, 4), [1], keepdims=0)
    model.case("ReduceMax", model.input(2, 3), keepdims=0)
    if opset == 18:
        model.case("ReduceSum", model.input(2, 3), np.int64([]), noop_with_empty_axes=1)
        model.case("ReduceSum", model.input(2, 3), np.int64([]))
        reduce("ReduceMean", model.input(4, 5, dtype=np.int32, low=-50, high=50), [1])
        reduce("ReduceMax", model.input(4, 5, dtype=np.uint8, low=0, high=255), [1])
    model.check(tools, device)
