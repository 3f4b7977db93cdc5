"""Whole detectors, with their suppression, through ONNX and directly from PyTorch."""

import io

import onnx
import pytest
import torch

import pumice
from support.compare import find_mismatch
from support.detectors import make_detector

pytestmark = pytest.mark.long


def check(module, model, image):
    with torch.no_grad():
        [expected] = model([image])
    assert len(expected["boxes"]) > 5
    for got, (name, want) in zip(module(image), expected.items(), strict=True):
        assert not find_mismatch(got, want.numpy(), 1e-3), name


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["ssd", "retinanet", "mask_rcnn", "keypoint_rcnn"])
def test_through_onnx(checked_device, name):
    model, file = make_detector(name), io.BytesIO()
    torch.onnx.export(model, ([torch.rand(3, 64, 80)],), file, dynamo=False, opset_version=17)
    module = pumice.compile(onnx.load_from_string(file.getvalue()), device=checked_device)
    for _ in range(2):
        check(module, model, torch.rand(3, 64, 80))


@pytest.mark.parametrize("name", ["ssd", "fcos", "faster_rcnn"])
def test_directly(checked_device, name):
    model = make_detector(name)
    module = pumice.compile(model, ([torch.rand(3, 64, 80)],), device=checked_device)
    check(module, model, torch.rand(3, 64, 80))
