"""Fourier transforms and spectrograms."""

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import fourier, indexing, values, views
from pumice._ir.axes import wrap_axis
from pumice._ir.values import Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import operator
from pumice._onnx.tensors import element_type

_LENGTHS = "At most 2^22 points, or 4,096 if their number is dynamic."
_MAX_MEL_WEIGHTS = 1 << 26


def _read_signal(x: Value) -> Value:
    if x.rank < 2 or x.shape[-1] not in (1, 2):
        raise ModelError(f"expected a signal whose last axis is 1 or 2, found {x}")
    return x


@operator("DFT", "axis", limits=_LENGTHS)
def dft(node: Node, x: Value, *, inverse: bool, onesided: int) -> Value:
    x = _read_signal(x)
    given = node.number("axis") if node.optional("axis") else node.attribute("axis", -2)
    axis, last = wrap_axis(static(given, "the axis"), x.rank), x.rank - 2
    if axis > last or (onesided and x.shape[-1] != 1 + inverse):
        raise ModelError(f"axis {given} and onesided = {onesided} do not fit {x}")
    signal, length = views.move_axis(ew.widen(x), axis, last), node.number("dft_length")
    if length is None:
        length = 2 * (x.shape[axis] - 1) if inverse and onesided else x.shape[axis]
    if inverse and onesided:
        y = fourier.invert_to_real(signal, length)
    else:
        count = length // 2 + 1 if onesided else None
        y = fourier.transform(signal, length, inverse=inverse, count=count)
    y = y / indexing.size(length, y.dtype) if inverse else fourier.avoid_zeros(y)
    return ew.cast(views.move_axis(y, last, axis), x.dtype)


@operator("STFT", "onesided", limits=_LENGTHS)
def stft(node: Node) -> Value:
    x, window, length = node.inputs[0], node.optional("window"), node.number("frame_length")
    # PyTorch's exporter leaves out the last axis of a real signal.
    x = _read_signal(views.add_axis(x, 2) if x.rank == 2 else x)
    if length is None:
        length = window.shape[0] if window and window.rank else x.shape[-2]
    if window and window.shape != (length,):
        raise ModelError(f"the window {window} does not fit frames of {length}")
    frames = fourier.frames(ew.widen(x), length, static(node.number("frame_step"), "the step"))
    frames = frames * views.add_axis(ew.widen(window), 1) if window else frames
    count = length // 2 + 1 if node.attribute("onesided") else None
    return ew.cast(fourier.avoid_zeros(fourier.transform(frames, length, count=count)), x.dtype)


@operator("MelWeightMatrix", limits="The inputs are known at import.")
def mel_weight_matrix(node: Node, *, output_datatype: int) -> Value:
    names = ["num_mel_bins", "dft_length", "sample_rate"]
    bands, length, rate = (static(node.number(name), name) for name in names)
    edges = [float(node.number(f"{end}_edge_hertz")) for end in ("lower", "upper")]
    if min(bands, length) < 0 or rate < 1 or not 0 <= edges[0] <= edges[1] <= rate / 2:
        raise ModelError(f"{bands} bands from {edges[0]} to {edges[1]} Hz do not fit {rate} Hz")
    if (bands + 2) * (length // 2 + 1) > _MAX_MEL_WEIGHTS:
        raise UnsupportedError(f"the matrix is over the limit of {_MAX_MEL_WEIGHTS} elements")
    # The corners of the triangles are evenly spaced in mels, and then rounded down to bins.
    hertz = np.geomspace(700 + edges[0], 700 + edges[1], bands + 2, endpoint=False) - 700
    corners = (length + 1) * hertz // rate
    start, peak, end = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(length // 2 + 1)[:, None]
    slopes = np.where(bins < peak, peak - start, end - peak)
    weights = np.maximum(1 - abs(bins - peak) / np.maximum(slopes, 1), 0)
    return values.known(node.outputs[0], weights.astype(element_type(output_datatype)))
