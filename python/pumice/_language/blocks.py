"""Rounds matrices into GGUF's block encodings.

Each group of 32 weights tries a few grids, fits its scale and its zero point to each by weighted
least squares, and keeps the best. Groups are the columns of the arrays here, so that NumPy's sums
over a group add whole rows.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pumice._ir.text import F16, F32, Array

GROUP = 32
# How many steps wider than the plain choice a grid may be, clipping the largest weights.
_STRETCHES = (-0.8, -0.4, 0.0, 0.4, 0.8, 1.3)
_TINY = 1e-30


def encode(rows: Array, encoding: str, importance: Array) -> Array:
    """The bytes of each row. `importance` weighs the squared errors in each column."""
    groups = np.ascontiguousarray(rows.reshape(-1, GROUP).T, F32)
    by_group = importance.reshape(-1, GROUP).T.astype(F32)
    weights = np.tile(by_group / by_group.max(0), len(rows))
    return np.hstack(_ENCODERS[encoding](groups, weights)).reshape(len(rows), -1)


def _encode_centred(x: Array, weights: Array, bits: int) -> list[Array]:
    zero = 1 << bits - 1
    scale = _fit_scale(x, weights, zero).astype(F16)
    levels = _round(x, scale.astype(F32), -zero, zero - 1).T
    if bits == 8:
        return [_bytes(scale), levels.astype(np.int8).view(np.uint8)]
    codes = (levels + zero).astype(np.uint8)
    fifth_bits = [np.packbits(codes >> 4, axis=1, bitorder="little")] if bits == 5 else []
    return [_bytes(scale), *fifth_bits, _nibbles(codes & 15)]


def _encode_q4_1(x: Array, weights: Array) -> list[Array]:
    scale, least = (part.astype(F16) for part in _fit_line(x, weights))
    codes = _round(x - least, scale.astype(F32), 0, 15).T.astype(np.uint8)
    return [_bytes(scale), _bytes(least), _nibbles(codes)]


_ENCODERS: dict[str, Callable[[Array, Array], list[Array]]] = {
    "Q4_0": partial(_encode_centred, bits=4),
    "Q4_1": _encode_q4_1,
    "Q5_0": partial(_encode_centred, bits=5),
    "Q8_0": partial(_encode_centred, bits=8),
}


def _fit_scale(x: Array, weights: Array, zero: int) -> Array:
    """There is one more level below zero than above, and the largest magnitude goes there."""
    low, high = x.min(0), x.max(0)
    peak, weighted = np.where(high > -low, high, low), weights * x
    best_gain, best_scale = np.zeros_like(peak), np.zeros_like(peak)
    for stretch in _STRETCHES:
        levels = _round(x, -peak / (zero + stretch), -zero, zero - 1)
        overlap = _dot(weighted, levels)
        scale = overlap / np.maximum(_dot(weights * levels, levels), _TINY)
        better = scale * overlap > best_gain
        best_gain = np.where(better, scale * overlap, best_gain)
        best_scale = np.where(better, scale, best_scale)
    return best_scale


def _fit_line(x: Array, weights: Array) -> tuple[Array, Array]:
    """The scale of 16 levels, and the value of the first."""
    low, high = x.min(0), x.max(0)
    weights = weights / weights.sum(0)
    mean = _dot(weights, x)
    weighted = weights * (x - mean)
    best_gain, best_scale, best_least = np.zeros_like(low), (high - low) / 15, low
    for stretch in _STRETCHES:
        step = (high - low) / (15 + stretch)
        levels = _round(x - (low + step * stretch / 2), step, 0, 15)
        middle = _dot(weights, levels)
        levels -= middle
        overlap = _dot(weighted, levels)
        scale = overlap / np.maximum(_dot(weights * levels, levels), 1e-6)
        better = scale * overlap > best_gain
        best_gain = np.where(better, scale * overlap, best_gain)
        best_scale = np.where(better, scale, best_scale)
        best_least = np.where(better, mean - scale * middle, best_least)
    return best_scale, best_least


def _round(x: Array, step: Array, least: int, most: int) -> Array:
    levels: Array = x * np.divide(1, step, out=np.zeros_like(step), where=np.abs(step) > _TINY)
    return np.clip(np.rint(levels, out=levels), least, most, out=levels)


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", a, b))


def _bytes(halves: Array) -> Array:
    return halves.view(np.uint8).reshape(-1, 2)


def _nibbles(codes: Array) -> Array:
    """The first half of each row goes in the low nibbles, and the second in the high ones."""
    low, high = np.hsplit(codes, 2)
    return np.asarray(low | high << 4)
