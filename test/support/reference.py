"""What each op means, in NumPy and f64."""

import functools
import itertools
import math

import numpy as np

erf = np.vectorize(math.erf, otypes=[np.float64])


def _sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
    "gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x * _sigmoid(x),
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "neg": np.negative,
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
}
NEEDS_POSITIVE = {"sqrt", "rsqrt", "log"}

REDUCTIONS = {"sum": np.sum, "mean": np.mean, "max": np.max, "min": np.min, "product": np.prod}


def _taps(x, window, fill):
    """For each place in the window, the input element that it meets at every position."""
    x = np.pad(
        x, [(0, 0), (0, 0), *zip(window.low, window.high, strict=True)], constant_values=fill
    )
    for tap in itertools.product(*map(range, window.shape)):
        axes = zip(tap, window.shape, window.strides, window.dilations, x.shape[2:], strict=True)
        ranges = [slice(i * d, size - (n - 1 - i) * d, s) for i, n, s, d, size in axes]
        yield tap, x[:, :, *ranges]


def conv(x, weights, window, groups=1):
    total = 0
    for tap, data in _taps(x, window, 0):
        grouped = data.reshape(len(x), groups, weights.shape[1], -1)
        filters = weights[:, :, *tap].reshape(groups, -1, weights.shape[1])
        total = total + (filters @ grouped).reshape(len(x), -1, *data.shape[2:])
    return total


def pool(kind, x, window, count_padding=False):
    if kind == "max":
        return functools.reduce(np.maximum, (data for _, data in _taps(x, window, -np.inf)))
    counts = sum(data for _, data in _taps(np.ones_like(x), window, int(count_padding)))
    return sum(data for _, data in _taps(x, window, 0)) / counts


def dequantize(packed, scales, zero_points, k, group_size, bits):
    """The [K, N] weights."""
    n = len(packed)
    codes = packed if bits == 8 else np.stack([packed & 15, packed >> 4], -1).reshape(n, -1)
    groups = np.arange(k) // group_size
    zero = 2 ** (bits - 1) if zero_points is None else zero_points[groups, :n]
    return (codes[:, :k].T.astype(np.float64) - zero) * scales[groups, :n]


def softmax(x, axis, log=False):
    shifted = x - x.max(axis, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    return logs if log else np.exp(logs)


def norm(kind, x, axes, epsilon):
    x = x - x.mean(tuple(axes), keepdims=True) if kind == "layer" else x
    return x / np.sqrt((x * x).mean(tuple(axes), keepdims=True) + epsilon)


def attention(query, key, value, scale, mask=0.0, position=None):
    """Causal if there is a position."""
    key, value = (np.repeat(x, query.shape[1] // x.shape[1], axis=1) for x in (key, value))
    scores = scale * query @ key.mT + mask
    if position is not None:
        last = np.reshape(position, (-1, 1, 1, 1)) + np.arange(query.shape[2])[:, None]
        scores = np.where(np.arange(key.shape[2]) <= last, scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=-1e300))
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ value


def rotary(x, cos, sin, interleaved=False):
    a, b = (x[..., 0::2], x[..., 1::2]) if interleaved else np.split(x, 2, axis=-1)
    turned = np.stack([a * cos - b * sin, b * cos + a * sin], axis=-1 if interleaved else -2)
    return turned.reshape(x.shape)
