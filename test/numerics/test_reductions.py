"""Reductions, softmax, pooling and batch normalization."""

import itertools

import numpy as np
import pytest

from pumice._ir import layers
from pumice._ir.text import BF16, F16, F32, F64
from support import reference
from support.model import Model
from support.products import window

on_both_schedules = pytest.mark.parametrize("schedule", ["map", "row_reduce"])

# Rows, columns, middle axes, scattered axes and everything; aligned and odd.
LAYOUTS = [
    ((5, 64), [1]),
    ((3, 1031), [1]),
    ((67, 12), [0]),
    ((2, 19, 5), [1]),
    ((2, 8, 7, 7), [2, 3]),
    ((3, 4, 5, 6), [0, 2]),
    ((9, 11), [0, 1]),
]
LARGE_LAYOUTS = [
    ((4096, 768), [1]),
    ((2, 300007), [1]),
    ((8191, 1024), [0]),
    ((32, 512, 7, 7), [2, 3]),
]


def add_reduction(model, kind, dtype, shape, axes):
    count = np.prod([shape[axis] for axis in axes])
    if kind == "product":
        x, data = model.tensor(np.exp(model.rng.normal(0, count**-0.5, shape)), dtype)
    else:
        x, data = model.normal(shape, dtype, scale=count**-0.5 if kind == "sum" else 1)
    want = reference.REDUCTIONS[kind](data, tuple(axes))
    # A long f32 product or sum rounds at every step.
    tolerance = 2e-4 if dtype == F32 and count > 10**4 and kind in ("product", "sum") else None
    model.expect(kind, layers.reduce(kind, x, axes), want, tolerance)


@on_both_schedules
def test_reduce(tools, target, schedule, large):
    model = Model()
    types = itertools.cycle([F32, F16, F32, BF16])
    cases = list(itertools.product(LAYOUTS + LARGE_LAYOUTS * large, reference.REDUCTIONS))
    for (shape, axes), kind in cases if large else cases[::2]:
        add_reduction(model, kind, next(types), shape, axes)
    add_reduction(model, "sum", F64, (3, 50), [1])
    for dtype, kind in [("int32", "sum"), ("int32", "max"), ("int64", "min"), ("int64", "product")]:
        x, data = model.tensor(model.rng.choice([-3, -2, -1, 1, 2], (4, 21)), dtype)
        model.expect(kind, layers.reduce(kind, x, [1]), reference.REDUCTIONS[kind](data, 1))
    model.check(tools, target, schedule=schedule)


def test_softmax(tools, target, large):
    model = Model()
    types = itertools.cycle([F32, F16, BF16])
    layouts = [((4, 64), 1), ((3, 1000), 1), ((2, 37, 6), 1), ((21, 5), 0), ((7,), 0)]
    layouts += [((2048, 512), 1), ((2, 50257), 1)] * large
    for (shape, axis), log in itertools.product(layouts, [False, True]):
        x, data = model.normal(shape, next(types), scale=3)
        want = reference.softmax(data, axis, log)
        floor = 1 if log else 1 / shape[axis]
        model.expect("softmax", layers.softmax(x, axis, log=log), want, floor=floor)
    model.check(tools, target, schedule="row_reduce")


@on_both_schedules
def test_random_shapes(tools, target, schedule, large):
    model = Model(seed=2)
    for _ in range(40 if large else 6):
        rank = model.pick([1, 2, 3, 4])
        shape = model.rng.integers(2, (200000 if large else 5000) ** (1 / rank), rank).tolist()
        axes = sorted(model.rng.choice(rank, model.rng.integers(1, rank + 1), False).tolist())
        kind = model.pick(["sum", "mean", "max", "min"])
        add_reduction(model, kind, model.pick([F32, F16]), shape, axes)
    model.check(tools, target, schedule=schedule)


def test_softmax_of_extremes(tools, target):
    model = Model()
    x, _ = model.tensor([[-2e5, -2e5], [1e30, 1e30], [-np.inf, 0]])
    model.expect("softmax", layers.softmax(x, 1), [[0.5, 0.5], [0.5, 0.5], [0, 1]])
    model.check(tools, target, schedule="row_reduce")


@on_both_schedules
def test_known_pitfalls(tools, target, schedule):
    model = Model()
    x, _ = model.tensor(np.ones((2, 4096)), F16)
    model.expect("f16_sum", layers.reduce("sum", x, [1]), [4096, 4096], tolerance=0)
    for kind, sign in [("max", -1), ("min", 1)]:
        data = np.full((4, 35), sign * 3e38)
        data[0, 0] = data[1, 34] = np.nan
        data[2] = sign * np.inf
        x, data = model.tensor(data)
        model.expect(kind, layers.reduce(kind, x, [1]), reference.REDUCTIONS[kind](data, 1), 0)
    model.check(tools, target, schedule=schedule)


def test_empty_reductions(tools, target):
    model = Model()
    for kind, want in [("sum", 0), ("product", 1), ("max", -np.inf), ("min", np.inf)]:
        model.expect(kind, layers.reduce(kind, model.normal((3, 0))[0], [1]), [want] * 3)
    model.expect("no_rows", layers.softmax(model.normal((0, 4))[0], 1), np.zeros((0, 4)))
    model.check(tools, target)


def test_pool(tools, target, large):
    model = Model()
    types = itertools.cycle([F32, F16, F32, BF16])
    layouts = [
        ((2, 8, 9, 9), window([3, 3], [2, 2], low=[1, 1])),
        ((1, 3, 7, 10), window([2, 3], [2, 1], [2, 1], low=[1, 0], high=[0, 2])),
        ((2, 5, 13), window([4], [3], low=[2])),
        ((1, 2, 4, 5, 6), window([2, 2, 3], [2, 1, 2], low=[0, 1, 1])),
    ]
    layouts += [((8, 64, 112, 112), window([3, 3], [2, 2], low=[1, 1]))] * large
    kinds = [("max", False), ("average", False), ("average", True)]
    for (shape, sliding), (kind, count_padding) in itertools.product(layouts, kinds):
        # All negative, so that zero padding would win a maximum.
        x, data = model.uniform(shape, -3, -1, next(types))
        y = layers.pool(kind, x, sliding, count_padding=count_padding)
        model.expect(kind, y, reference.pool(kind, data, sliding, count_padding))
    model.check(tools, target, schedule="map")


def test_batch_norm(tools, target):
    """Alone, and folded into the convolution before it."""
    model = Model()
    for shape, after_conv in [((3, 6), False), ((2, 6, 5, 4), False), ((2, 6, 5, 4), True)]:
        x, data = model.normal(shape)
        if after_conv:
            w, w_data = model.normal((6, 6, 3, 3), scale=0.15, weight=True)
            x, data = (
                layers.conv(x, w, None, window([3, 3])),
                reference.conv(data, w_data, window([3, 3])),
            )
        statistics = [model.uniform((6,), 0.5, 2, weight=True) for _ in range(4)]
        scale, bias, mean, variance = (s.reshape(6, *[1] * (len(shape) - 2)) for _, s in statistics)
        y = layers.batch_norm(x, [value for value, _ in statistics], 0.01)
        model.expect("batch_norm", y, (data - mean) / np.sqrt(variance + 0.01) * scale + bias)
    model.check(tools, target)
