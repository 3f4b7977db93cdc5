"""Models of early opsets mean what ONNX Runtime takes them to mean."""

import numpy as np
import pytest

import pumice
from support.compare import find_mismatch
from support.onnx_model import OnnxModel


@pytest.mark.parametrize("opset", [7, 8, 9, 10])
def test_operators_that_changed_before_opset_11(opset, checked_device, tmp_path):
    model = OnnxModel(opset)
    model.proto.metadata_props.add(key="author", value="someone")
    x = model.input(1, 3, 5, 6)
    channels = [model.weight(3, low=0.5, high=1) for _ in range(4)]
    model.case("BatchNormalization", x, *channels)
    model.case("Conv", x, model.weight(2, 3, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    model.case("AveragePool", x, kernel_shape=[2, 2], pads=[1, 0, 0, 1])
    model.case("Gemm", model.node("Flatten", x), model.weight(90, 200), model.weight(200))
    model.case("Softmax", model.node("Dropout", x), axis=2)
    model.case("Clip", x, min=-1.0)
    model.case("Pad", x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.5)
    model.case("Squeeze", model.node("ReduceSum", x, axes=[1]), axes=[0])
    scales = np.float32([1, 1, 3, 1.5])
    for mode in "nearest", "linear":
        if opset < 9:
            model.case("Upsample", x, mode=mode, scales=scales.tolist())
        else:
            model.case("Upsample" if opset == 9 else "Resize", x, scales, mode=mode)
    if opset < 10:
        model.case("Slice", x, starts=[1], ends=[-1], axes=[3])
        model.case("TopK", x, k=2, outputs=2)
    else:
        model.case("Resize", x, np.float32([1, 1, 0.6, 0.75]))
    if opset >= 9:
        model.case("Scatter", x, np.ones((1, 1, 5, 6), np.int64), model.weight(1, 1, 5, 6), axis=1)

    module = pumice.compile(model.save(tmp_path), device=checked_device, target="portable")
    assert module.metadata == {"author": "someone"}
    results = zip(module.run(model.feeds).items(), model.run_reference(), strict=True)
    mismatches = {name: find_mismatch(got, wanted) for (name, got), wanted in results}
    assert {name: text for name, text in mismatches.items() if text} == {}
