"""Inputs on which GPU products are known to go wrong, on every schedule."""

import itertools

import numpy as np

from pumice._ir import elementwise as ew
from pumice._ir import layers
from pumice._ir.text import F16, F32
from support.model import Model
from support.products import MATRIX_SCHEDULES, on_every_schedule


def expect_product(model, label, a, b, want, dtype=F16):
    y = layers.matmul(model.tensor(a, dtype)[0], model.tensor(b, dtype, weight=True)[0])
    model.expect(label, y, np.broadcast_to(want, y.shape), tolerance=0)


def expect_4_bit(model, label, x, packed, scales, group_size, want):
    y = layers.quantized_linear(
        model.tensor(x, F16)[0],
        model.tensor(packed, np.uint8, weight=True)[0],
        model.tensor(scales, F16, weight=True)[0],
        group_size=group_size,
    )
    model.expect(label, y, np.broadcast_to(want, y.shape), tolerance=0)


@on_every_schedule
def test_f16_is_summed_in_f32(tools, target, schedule):
    model = Model()
    expect_product(model, "past_2048", np.ones((16, 4096)), np.ones((4096, 16)), 4096)
    sevens = np.repeat([7, -7], 256)[:, None] * np.ones(16)
    # The codes 15 and 1 stand for 7 and -7.
    packed = np.tile(np.repeat([0xFF, 0x11], 128), (16, 1))
    for m in (1, 16):
        x = np.full((m, 512), 2048)
        expect_product(model, "overflow", x, sevens, 0)
        expect_4_bit(model, "overflow_4_bit", x, packed, np.ones((16, 16)), 32, 0)
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_tails_read_nothing_beyond_their_operands(tools, target, schedule, large):
    """The runner fills memory with NaN, which would spread from any stray load."""
    model = Model()
    sides, depths = [1, 15, 17, 33], [1, 7, 31, 33, 576]
    shapes = list(itertools.product(sides, sides, depths))
    # Every seventh still has each size on each axis.
    for m, n, k in shapes if large else shapes[::7]:
        expect_product(model, f"ones_{m}x{n}x{k}", np.ones((m, k)), np.ones((k, n)), k)
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_layouts(tools, target, schedule):
    model = Model()
    x, packed = [np.arange(1, 9)], [[0x10, 0x32, 0x54, 0x76]]
    expect_4_bit(model, "nibble_order", x, packed, [[1]], 8, -120)
    expect_4_bit(model, "groups", x, packed, [[0.5], [2]], 4, -150)
    sums = np.add.outer(np.arange(17), np.arange(20))
    expect_product(model, "unaligned_rows", sums, np.eye(20, 18), sums[:, :18])
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_gelu_epilogue_does_not_overflow(tools, target, schedule):
    model = Model()
    points = [[-100, -13.5, -1, 0, 1, 11, 20.625, 100]]
    want = [[0, 0, -0.158808, 0, 0.841192, 11, 20.625, 100]]
    for dtype in [F16] if schedule in MATRIX_SCHEDULES else [F16, F32]:
        x, identity = model.tensor(points, dtype)[0], model.tensor(np.eye(8), dtype, weight=True)[0]
        model.expect("gelu_tanh", layers.dense(x, identity, activation="gelu_tanh"), want)
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_empty_operands(tools, target, schedule):
    model = Model()
    expect_product(model, "no_rows", np.ones((0, 4)), np.ones((4, 3)), 0)
    x, w = model.tensor(np.ones((2, 0)), F16)[0], model.tensor(np.ones((0, 3)), F16, weight=True)[0]
    bias = model.tensor([1, 2, 3], F16, weight=True)[0]
    model.expect("no_depth", layers.dense(x, w, bias), [[1, 2, 3]] * 2, tolerance=0)
    # There is nothing to multiply, so the forced schedule need not be the one that runs.
    model.check(tools, target, f"--schedule={schedule}")


@on_every_schedule
def test_nan_stays_in_its_row(tools, target, schedule):
    model = Model()
    data = model.rng.normal(size=(9, 13))
    data[4, 12] = np.nan
    x, x_data = model.tensor(data, F16)
    w, w_data = model.normal((13, 11), F16, scale=0.3, weight=True)
    model.expect("relu", ew.activation("relu", layers.matmul(x, w)), np.maximum(x_data @ w_data, 0))
    model.check(tools, target, schedule=schedule)
