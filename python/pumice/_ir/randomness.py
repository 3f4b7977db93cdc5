"""Random numbers, from a counter and a key (Threefry-2x32 with 20 rounds, by Salmon and others).

An element's bits depend on the seed, on which draw of the model it belongs to, on its position,
and on how many runs the session has made. So they need no order, and fuse like any arithmetic.
"""

import math
from dataclasses import dataclass

import numpy as np

from pumice._ir import elementwise as ew
from pumice._ir import indexing, ordering, sizes, views
from pumice._ir.module import RUNS
from pumice._ir.sizes import Shape, Size
from pumice._ir.text import F32, I64
from pumice._ir.values import Value

_U32 = np.dtype(np.uint32)
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_KEY_PARITY = 0x1BD11BDA


@dataclass(frozen=True)
class Key:
    """Two words. Each draw in a model needs a key of its own."""

    seed: int
    draw: int


def scramble(key: Key, a: Value, b: Value) -> tuple[Value, Value]:
    """Two random words for each pair of counters."""
    words = [key.seed, key.draw, key.seed ^ key.draw ^ _KEY_PARITY]
    a, b = a + words[0], b + words[1]
    for group in range(1, 6):
        for bits in _ROTATIONS[(group - 1) % 2]:
            a = a + b
            b = ((b << bits) | (b >> (32 - bits))) ^ a
        a, b = a + words[group % 3], b + (words[(group + 1) % 3] + group) % 2**32
    return a, b


def uniform(key: Key, shape: Shape) -> Value:
    """Random f32 numbers, strictly between 0 and 1."""
    return _draw_pairs(key, shape)[0]


def normal(key: Key, shape: Shape) -> Value:
    """Normally distributed f32 numbers, by Box and Muller's method."""
    first, second = _draw_pairs(key, shape)
    # A driver's logarithm of a number just below 1 may come out above 0.
    radius = ew.sqrt(ew.maximum(ew.log(first) * -2, 0))
    return radius * ew.cos((second - 0.5) * (2 * math.pi))


def exponential(key: Key, shape: Shape) -> Value:
    """Positive f32 numbers with a mean of 1."""
    return ew.maximum(-ew.log(uniform(key, shape)), 2**-24)


def integers(key: Key, shape: Shape) -> Value:
    """Random int64 numbers of 63 bits."""
    high, low = (ew.cast(word, I64) for word in _draw_words(key, shape))
    return ((high >> 1) << 32) | low


def categorical(key: Key, logits: Value, count: Size) -> Value:
    """`count` classes for each row of `[rows, classes]`, as int64."""
    rows, classes = logits.shape
    noise = ew.log(exponential(key, (rows, count, classes)))
    return ordering.argmax(views.add_axis(ew.cast(logits, F32), 1) - noise, 2)


def _draw_words(key: Key, shape: Shape) -> tuple[Value, Value]:
    positions = views.reshape(indexing.positions(sizes.product(shape), dtype=_U32), shape)
    return scramble(key, positions, ew.cast(RUNS, _U32))


def _draw_pairs(key: Key, shape: Shape) -> list[Value]:
    words = _draw_words(key, shape)
    # A 23-bit integer plus 0.5 is exact in f32, and keeps the result off 0 and 1.
    return [(ew.cast(x >> 9, F32) + 0.5) * 2**-23 for x in words]
