"""ResNet-18 with random weights, from ONNX, against ONNX Runtime."""

from collections import Counter

import pytest

from support.compare import relative_l2
from support.onnx_model import OnnxModel
from support.tools import Target, schedule_kind


def build_resnet18(side):
    model = OnnxModel()

    def conv(x, channels, filters, kernel, stride):
        bound = (3 / (channels * kernel**2)) ** 0.5
        weights = model.weight(filters, channels, kernel, kernel, low=-bound, high=bound)
        x = model.node("Conv", x, weights, strides=[stride] * 2, pads=[kernel // 2] * 4)
        scale, variance = (model.weight(filters, low=0.8, high=1.4) for _ in range(2))
        bias, mean = (model.weight(filters, low=-0.1, high=0.1) for _ in range(2))
        return model.node("BatchNormalization", x, scale, bias, mean, variance)

    x = model.node("Relu", conv(model.input(1, 3, side, side), 3, 64, 7, 2))
    x = model.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for filters in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = filters // channels
        y = conv(model.node("Relu", conv(x, channels, filters, 3, stride)), filters, filters, 3, 1)
        shortcut = x if stride == 1 else conv(x, channels, filters, 1, stride)
        x, channels = model.node("Relu", model.node("Add", y, shortcut)), filters
    x = model.node("Flatten", model.node("GlobalAveragePool", x))
    model.case("Gemm", x, model.weight(1000, 512), model.weight(1000), transB=1)
    return model


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-4), ("f16", 1e-2)])
def test_resnet18(tools, target, precision, tolerance, large):
    model = build_resnet18(224 if large else 64)
    run = model.run(tools, model.compile(tools, target, f"--precision={precision}"))
    [got], [want] = run.outputs, model.run_reference()
    assert relative_l2(got, want) < tolerance
    # A product that splits K is two dispatches of the same nodes.
    fused = Counter(tuple(dispatch["nodes"]) for dispatch in run.dispatches)
    assert len(fused) <= 30
    assert max(fused.values()) <= 2
    assert run.plan["arena_bytes"] <= 1.1 * run.plan["peak_live_bytes"]
    if precision == "f16" and target.has_matrices("f16"):
        convs = [node.name for node in model.graph.node if node.op_type == "Conv"]
        # On a small image, the last layers have so few rows that a GEMV may serve better.
        for name in convs if large else convs[:10]:
            assert "packed_matrix" in run.schedules_of(name), name


def test_resnet18_on_an_h100_takes_at_most_30_dispatches(tools):
    model = build_resnet18(224)
    module = model.compile(tools, Target.bundled("nvidia-h100"), "--precision=f16")
    [plan] = tools.describe(module)["programs"][0]["entry_plans"]
    assert len(plan["dispatches"]) <= 30
    on_matrices = [d["nodes"] for d in plan["dispatches"] if schedule_kind(d).endswith("_matrix")]
    for node in model.graph.node:
        assert node.op_type != "Conv" or any(node.name in nodes for nodes in on_matrices), node.name
