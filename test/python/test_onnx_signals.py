"""Fourier transforms against NumPy's, and what detectors sample against ONNX Runtime."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import pumice
from support.onnx_model import OnnxModel


def as_complex(pairs):
    return pairs[..., 0] + 1j * pairs[..., 1]


def assert_close(got, wanted):
    assert got.shape == wanted.shape
    assert np.linalg.norm(got - wanted) < 1e-5 * np.linalg.norm(wanted)


@pytest.mark.parametrize("length", [1, 30, 1500, 1031], ids=["one", "direct", "split", "prime"])
def test_transforms_of_any_length(length, checked_device):
    model = OnnxModel()
    real, pairs = model.input(2, length + 3, 1), model.input(length // 2 + 1, 3, 2)
    model.case("DFT", real, np.int64(length), onesided=1)
    model.case("DFT", pairs, np.int64(length), np.int64(0), inverse=1)
    model.case("DFT", pairs, np.int64(length), np.int64(0), inverse=1, onesided=1)
    half, inverse, signal = pumice.compile(model.proto, device=checked_device)(**model.feeds)
    assert_close(as_complex(half), np.fft.rfft(model.feeds[real][..., 0], length))
    assert_close(as_complex(inverse), np.fft.ifft(as_complex(model.feeds[pairs]), length, 0))
    assert_close(signal[..., 0], np.fft.irfft(as_complex(model.feeds[pairs]), length, 0))


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_an_exported_phase_survives_parts_that_are_zero(precision, checked_device):
    model = OnnxModel()
    x = model.input(1, 8, 1)
    spectrum = model.node("STFT", x, np.int64(4), np.ones(4, np.float32))
    real, imaginary = (model.node("Gather", spectrum, np.int64(i), axis=3) for i in (0, 1))
    angle, zero = model.node("Atan", model.node("Div", imaginary, real)), np.float32(0)
    turned = (model.node(op, angle, np.float32(np.pi)) for op in ("Add", "Sub"))
    left = model.node("Where", model.node("Greater", imaginary, zero), *turned)
    model.case("Where", model.node("Less", real, zero), left, angle)
    module = pumice.compile(model.proto, device=checked_device, precision=precision)
    [[flat, varied]] = module(np.float32([-1, -1, -1, -1, -3, -4, -2, -2]).reshape(1, 8, 1))
    np.testing.assert_allclose(flat, [np.pi, 0, 0], 1e-3)
    np.testing.assert_allclose(varied, np.angle(np.fft.rfft([-3, -4, -2, -2])), 1e-3)


def test_a_signal_keeps_f32_on_its_way_to_a_transform(checked_device):
    model = OnnxModel()
    x, mix = model.input(1, 64, 3), np.float32([[0.3], [-0.7], [0.9]])
    signal = model.node("Tanh", model.node("MatMul", x, mix))
    model.case("DFT", model.node("Pad", signal, [0, 4, 0, 0, 4, 0], mode="reflect"))
    spectrum = pumice.compile(model.proto, device=checked_device, precision="f16")(**model.feeds)
    wanted = np.pad(np.tanh(model.feeds[x] @ mix)[..., 0], [(0, 0), (4, 4)], "reflect")
    assert_close(as_complex(spectrum), np.fft.fft(wanted))


def test_signals_of_dynamic_length_keep_f32(checked_device):
    model = OnnxModel()
    x, window = model.input(2, "n", 1), np.hanning(40).astype(np.float32)
    model.case("STFT", x, np.int64(7), window)
    model.case("DFT", x)
    module = pumice.compile(
        model.proto, dims={"n": (40, 90)}, device=checked_device, precision="f16"
    )
    for length in 40, 61:
        model.feed(x, 2, length, 1)
        signal = model.feeds[x][..., 0]
        short, whole = module(**model.feeds)
        frames = np.lib.stride_tricks.sliding_window_view(signal, 40, 1)[:, ::7]
        assert_close(as_complex(short), np.fft.rfft(frames * window))
        assert_close(as_complex(whole), np.fft.fft(signal))


def test_mel_weights(tools, device):
    model = OnnxModel()
    for bands, length, rate, low, high in (80, 400, 16000, 0, 8000), (13, 511, 22050, 55, 7600):
        model.case("MelWeightMatrix", *np.int64([bands, length, rate]), *np.float32([low, high]))
    model.check(tools, device)


def test_roi_align(tools, device):
    model = OnnxModel()
    x = model.input(2, 3, 9, 13)
    boxes = np.float32([[1, 2, 20, 15], [-7, -5, 9, 8], [10, 3, 40, 30], [5, 5, 5.5, 5.2]])
    for samples, mode, transform in [
        (2, "avg", "half_pixel"),
        (0, "avg", "output_half_pixel"),
        (0, "max", "half_pixel"),
    ]:
        model.case(
            *("RoiAlign", x, boxes, [1, 0, 1, 0]),
            **{"output_height": 3, "output_width": 2, "spatial_scale": 0.5, "mode": mode},
            **{"sampling_ratio": samples, "coordinate_transformation_mode": transform},
        )
    model.check(tools, device)


def test_deformable_convolution(tools, device):
    model = OnnxModel()
    x, weights = model.input(2, 6, 7, 6), model.weight(4, 3, 3, 2)
    offsets, mask = model.input(2, 3 * 6 * 2, 4, 5), model.input(2, 3 * 6, 4, 5)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    model.case(
        "DeformConv", x, weights, offsets, model.weight(4), mask, group=2, offset_group=3, **window
    )
    wanted = ReferenceEvaluator(model.proto).run(None, model.feeds)
    model.check_run(tools, model.compile(tools, device), wanted)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_resizing_keeps_the_aspect_at_any_size(policy, checked_device):
    model = OnnxModel()
    x = model.input("h", "w", 2)
    options = {"mode": "linear", "axes": [0, 1], "keep_aspect_ratio_policy": policy}
    model.case("Resize", x, None, None, [12, 16], **options)
    module = pumice.compile(model.proto, dims={"h": (5, 40), "w": (5, 50)}, device=checked_device)
    for shape in (5, 50), (40, 7), (13, 19), (15, 20):
        model.feed(x, *shape, 2)
        assert_close(module(**model.feeds), model.run_reference()[0])
