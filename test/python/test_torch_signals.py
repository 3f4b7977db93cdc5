"""PyTorch's transforms and torchvision's samplers, against eager mode."""

import numpy as np
import pytest
import torch
import torchvision

import pumice


def check(function, *inputs, device, **options):
    module = pumice.compile(function, inputs, device=device, **options)
    got, wanted = module(*inputs), function(*inputs).numpy()
    assert got.shape == wanted.shape
    assert np.linalg.norm(got - wanted) < 1e-5 * np.linalg.norm(wanted)


def test_a_spectrogram_and_its_inverse(checked_device):
    def filter_sound(x, window):
        spectrum = torch.stft(x, 32, 8, window=window, return_complex=True)
        return torch.istft(spectrum * spectrum.abs(), 32, 8, window=window)

    torch.manual_seed(0)
    check(filter_sound, torch.randn(2, 203), torch.hann_window(32), device=checked_device)


@pytest.mark.long
def test_a_long_transform_over_two_axes(checked_device):
    def smooth(x):
        return torch.fft.irfft2(torch.fft.rfft2(x, norm="ortho")[:, :900], x.shape)

    torch.manual_seed(0)
    check(smooth, torch.randn(3, 5000), device=checked_device)


def test_torchvisions_samplers(checked_device):
    def sample(x, offsets, weights, boxes):
        y = torchvision.ops.deform_conv2d(x, offsets, weights, padding=1)
        pooled = [torchvision.ops.roi_align(y, boxes, (2, 3), 0.5, n, n > 0) for n in (2, -1)]
        return torch.stack(pooled)

    torch.manual_seed(0)
    boxes = torch.tensor([[1, 0.5, 1, 11, 9], [0, -3, 2, 6, 20]])
    inputs = torch.randn(2, 3, 6, 7), torch.randn(2, 18, 6, 7), torch.randn(4, 3, 3, 3), boxes
    check(sample, *inputs, device=checked_device)
