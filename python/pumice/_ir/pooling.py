"""Pooling, beyond what `layers.pool` does in one op."""

import dataclasses

from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, ordering, text, views
from pumice._ir.layers import Window
from pumice._ir.sizes import Size
from pumice._ir.values import Value


def round_up(window: Window) -> Window:
    """Adds the padding that lets a last window hang over the edge, if it starts inside."""
    axes = zip(window.high, window.strides, window.extents, strict=True)
    high = [min(pad + stride - 1, extent - 1) for pad, stride, extent in axes]
    return dataclasses.replace(window, high=high)


def max_pool(x: Value, window: Window) -> Value:
    floats = x if text.is_float(x.dtype) else ew.cast(x, text.F32)
    return ew.cast(layers.pool("max", floats, window), x.dtype)


def at_peaks(x: Value, window: Window, labels: Value) -> Value:
    """The elements of `labels`, a tensor like `x`, at the places of the windows' maxima."""
    winners = ordering.argmax(_taps(x, window), x.rank, keep_axis=True)
    return views.split_axis(indexing.gather(_taps(labels, window), winners, x.rank), x.rank, [])


def average_pool(x: Value, window: Window, rounded: Window, *, count_padding: bool) -> Value:
    """`rounded` is `window`, perhaps after `round_up`, whose extra padding is never counted."""
    if not count_padding or rounded == window:
        return layers.pool("average", x, rounded, count_padding=count_padding)
    # The padding that counts becomes part of the input.
    high = list(map(min, window.high, rounded.high))
    extra = [total - own for total, own in zip(rounded.high, high, strict=True)]
    x = views.pad(x, [0, 0, *window.low], [0, 0, *high])
    return layers.pool("average", x, dataclasses.replace(window, low=[0] * len(high), high=extra))


def unpool(x: Value, indices: Value, length: Size) -> Value:
    """Zeros with a last axis of this length, and the elements of `x` at their indices."""
    zeros = views.full((*x.shape[:-1], length), 0, x.dtype)
    return indexing.scatter(zeros, indices, x, x.rank - 1)


def _taps(x: Value, window: Window) -> Value:
    """Each window along a new last axis. The nearest tap inside stands in for padding."""
    rank, counts = x.rank, window.count_positions(x)
    for i in reversed(range(rank - 2)):
        step, last = window.dilations[i], indexing.size(x.shape[i + 2] - 1)
        starts = indexing.positions(counts[i], 0, 2) * window.strides[i] - window.low[i]
        indices = starts + indexing.positions(window.shape[i], 1, 2) * step
        lowest = starts % step
        highest = last - (last - starts) % step
        x = indexing.take(x, ew.clamp(indices, lowest, highest), i + 2)
    moved = views.transpose(x, [0, 1, *range(2, x.rank, 2), *range(3, x.rank, 2)])
    return views.merge_axes(moved, rank, x.rank)
