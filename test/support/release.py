"""The files that release 0.1.0 wrote, which never change, and what its model computes."""

import numpy as np
import safetensors.numpy

from support.tools import ROOT

RELEASE = ROOT / "test/python/release"


def compute_stored_model(x):
    weights = safetensors.numpy.load_file(RELEASE / "model.safetensors")
    pairs = weights["first.codes"].astype(np.uint8)
    codes = np.stack([pairs & 15, pairs >> 4], -1).reshape(16, 32)
    first = (codes - 8.0) * np.repeat(weights["first.scales"].T, 16, axis=1)
    return np.maximum(x @ first.T, 0) @ weights["second"].T
