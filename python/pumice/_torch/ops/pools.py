"""Pooling. The pooled axes are the last one, two or three."""

import math
from collections.abc import Sequence

from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, ordering, pooling, sizes, text, views
from pumice._ir.layers import Window
from pumice._ir.sizes import Size
from pumice._ir.text import I64
from pumice._ir.values import Value, unsupported_type
from pumice._torch.ops.arguments import per_axis, with_batch
from pumice._torch.registry import operator

type _Setting = Size | Sequence[Size]


def _register_sliding(count: int) -> None:
    def read(shape: _Setting, strides: _Setting, padding: _Setting, gaps: _Setting = 1) -> Window:
        settings = (shape, strides or shape, gaps, padding, padding)
        return Window(*(per_axis(setting, count) for setting in settings))

    @operator(f"max_pool{count}d_with_indices")
    def max_pool_with_indices(x: Value, *settings: _Setting) -> list[Value]:
        *settings_of_window, rounds_up = settings
        window = read(*settings_of_window)
        window = pooling.round_up(window) if rounds_up else window
        return [
            with_batch(x, count, lambda y: pooling.max_pool(y, window)),
            with_batch(x, count, lambda y: pooling.at_peaks(y, window, _number(y, count))),
        ]

    operator(f"max_pool{count}d")(lambda x, *settings: max_pool_with_indices(x, *settings)[0])

    @operator(f"avg_pool{count}d")
    def average_pool(
        x: Value,
        shape: _Setting,
        strides: _Setting,
        padding: _Setting,
        rounds_up: bool,
        count_padding: bool,
        divisor: int | None = None,
    ) -> Value:
        if not text.is_float(x.dtype):
            raise unsupported_type(x.dtype)
        window = read(shape, strides, padding)
        rounded = pooling.round_up(window) if rounds_up else window

        def pool(y: Value) -> Value:
            if divisor is None:
                return pooling.average_pool(y, window, rounded, count_padding=count_padding)
            means = layers.pool("average", y, rounded, count_padding=True)
            return means * (math.prod(window.shape) / divisor)

        return with_batch(x, count, pool)


for _count in (1, 2, 3):
    _register_sliding(_count)


def _number(x: Value, count: int) -> Value:
    """Each element's position among those of the last `count` axes."""
    image = x.shape[-count:]
    numbers = views.reshape(indexing.positions(sizes.product(image), dtype=I64), image)
    return views.broadcast(numbers, x.shape)


@operator("max_unpool2d max_unpool3d")
def max_unpool(x: Value, indices: Value, image: Sequence[Size], *_: object) -> Value:
    first = x.rank - len(image)
    rows, places = (views.merge_axes(y, first, x.rank) for y in (x, indices))
    return views.split_axis(pooling.unpool(rows, places, sizes.product(image)), first, image)


def _even_window(x: Value, counts: Sequence[Size]) -> Window | None:
    """The window that adaptive pooling comes to, if each count divides its axis."""
    pairs = zip(x.shape[-len(counts) :], counts, strict=True)
    shares = [sizes.divide_exactly([length], [count]) for length, count in pairs]
    shape = [share for share in shares if isinstance(share, int)]
    zeros = [0] * len(counts)
    return Window(shape, shape, [1] * len(counts), zeros, zeros) if shape == shares else None


def _adaptive_taps(x: Value, counts: Sequence[Size]) -> tuple[Value, Value, Value]:
    """Each window along a new last axis, with its last elements repeated to make all as long.

    Also gives which taps are no such repeats, and how many those are.
    """
    rank, first = x.rank, x.rank - len(counts)
    is_own, total = ew.equal(indexing.size(0), 0), indexing.size(1)
    for axis in reversed(range(first, rank)):
        length, count = x.shape[axis], counts[axis - first]
        most = -(-sizes.bounds(length)[1] // max(sizes.bounds(count)[0], 1)) + 1
        starts = indexing.positions(count, 0, 2) * indexing.size(length)
        ends = (starts + indexing.size(length + count - 1)) / indexing.size(count)
        starts = starts / indexing.size(count)
        places = starts + indexing.positions(most, 1, 2)
        x = indexing.take(x, ew.minimum(places, ends - 1), axis)
        ones = [1] * (2 * (rank - 1 - axis))
        is_own = is_own & views.reshape(ew.less(places, ends), [count, most, *ones])
        total = total * views.along(ends - starts, axis, rank)
    order = [*range(first), *range(first, x.rank, 2), *range(first + 1, x.rank, 2)]
    taps, is_own = (
        views.merge_axes(views.transpose(views.broadcast(y, x.shape), order), rank, x.rank)
        for y in (x, is_own)
    )
    return taps, is_own, total


@operator(
    "adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d "
    "_adaptive_avg_pool2d _adaptive_avg_pool3d"
)
def adaptive_average_pool(x: Value, counts: Sequence[Size]) -> Value:
    if all(count == 1 for count in counts):
        return layers.reduce("mean", x, range(x.rank - len(counts), x.rank), keep_axes=True)
    if tuple(counts) == x.shape[-len(counts) :]:
        return x
    if window := _even_window(x, counts):
        return with_batch(x, len(counts), lambda y: layers.pool("average", y, window))
    taps, is_own, total = _adaptive_taps(ew.widen(x), counts)
    sums = layers.reduce("sum", ew.select(is_own, taps, 0), [x.rank])
    return sums / ew.cast(total, sums.dtype)


@operator("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(x: Value, counts: Sequence[Size]) -> list[Value]:
    taps, numbers = (_adaptive_taps(y, counts)[0] for y in (x, _number(x, len(counts))))
    winners = ordering.argmax(taps, x.rank, keep_axis=True)
    indices = views.split_axis(indexing.gather(numbers, winners, x.rank), x.rank, [])
    if all(count == 1 for count in counts):
        axes = range(x.rank - len(counts), x.rank)
        return [layers.reduce("max", x, axes, keep_axes=True), indices]
    if window := _even_window(x, counts):
        return [with_batch(x, len(counts), lambda y: pooling.max_pool(y, window)), indices]
    return [layers.reduce("max", taps, [x.rank]), indices]
