"""Matmul, dense, conv and quantized_linear on every schedule."""

import itertools

import numpy as np
import pytest

from pumice._ir.text import F16, F32
from support import reference
from support.model import Model
from support.products import (
    add_conv,
    add_dense,
    add_matmul,
    add_quantized,
    on_every_schedule,
    operand_types,
    window,
)


@pytest.fixture
def types(target, schedule):
    return itertools.cycle(operand_types(target, schedule))


@on_every_schedule
def test_matmul(tools, target, schedule, types, large):
    model = Model()
    # Only weights can be packed ahead of time.
    inputs = {"weight": schedule == "packed_matrix"}
    add_matmul(model, next(types), 32, 32, 32, **inputs)
    add_matmul(model, next(types), 17, 33, 31, **inputs)
    add_matmul(model, next(types), 5, 19, 70, transpose="a", **inputs)
    add_matmul(model, next(types), 9, 24, 40, transpose="b", **inputs)
    add_matmul(model, next(types), 3, 7, 13, transpose="ab")
    add_matmul(model, next(types), 6, 10, 9, batches=((2, 1), (3,)), **inputs)
    add_matmul(model, next(types), 4, 4, 4, batches=((37,), (37,)))
    add_matmul(model, next(types), 7, 12, 18, batches=((3,), ()))
    add_matmul(model, F16, 18, 20, 100, wide=True)
    if large:
        add_matmul(model, next(types), 1024, 1536, 512, **inputs)
        add_matmul(model, next(types), 1023, 1025, 1021, transpose="b", **inputs)
        add_matmul(model, next(types), 2048, 2048, 256, transpose="a")
        add_matmul(model, next(types), 1, 4096, 4096)
        add_matmul(model, next(types), 64, 64, 16384)
        add_matmul(model, next(types), 128, 128, 64, batches=((8, 12), (8, 12)), **inputs)
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_dense(tools, target, schedule, types, large):
    model = Model()
    for activation in reference.ACTIVATIONS:
        add_dense(model, next(types), 3, 10, 12, activation)
    add_dense(model, next(types), 20, 16, 24, bias=False)
    add_dense(model, next(types), 5, 9, 11, "relu", batch=(2, 3))
    add_dense(model, next(types), 5, 9, 11, "tanh", batch=(3,), own_weights=True)
    add_dense(model, F16, 17, 18, 33, "gelu", wide=True)
    if large:
        add_dense(model, next(types), 1024, 3072, 768, "gelu_tanh")
        add_dense(model, next(types), 1025, 2049, 509, "silu")
        add_dense(model, F16, 4096, 4096, 256, "relu")
        # Enough work for pumice-regularize to pad the odd K.
        for dtype in operand_types(target, schedule):
            add_dense(model, dtype, 513, 1025, 1023, "relu")
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_conv(tools, target, schedule, types, large):
    model = Model()
    add_conv(model, next(types), (1, 16, 6, 6), 16, window([3, 3], low=[1, 1]))
    add_conv(model, next(types), (2, 3, 15, 13), 10, window([7, 7], [2, 2], low=[3, 3]))
    add_conv(model, next(types), (2, 8, 5, 7), 24, window([1, 1], [2, 2]), bias=False)
    lopsided = window([2, 3], [2, 1], [3, 2], low=[0, 2], high=[3, 1])
    add_conv(model, next(types), (1, 5, 9, 8), 7, lopsided)
    add_conv(model, next(types), (2, 12, 5, 5), 18, window([3, 3], low=[1, 0]), groups=2)
    add_conv(model, next(types), (2, 6, 21), 9, window([5], [2], low=[2], high=[1]))
    add_conv(model, next(types), (1, 4, 4, 5, 6), 8, window([2, 3, 2], low=[1, 1, 0]))
    add_conv(model, F16, (1, 8, 4, 4), 8, window([3, 3]), wide=True)
    if large:
        add_conv(model, next(types), (8, 128, 28, 28), 128, window([3, 3], low=[1, 1]))
        add_conv(model, next(types), (2, 3, 224, 224), 64, window([7, 7], [2, 2], low=[3, 3]))
        add_conv(model, next(types), (1, 512, 7, 7), 512, window([3, 3], low=[1, 1]))
        add_conv(model, next(types), (3, 67, 31, 29), 131, window([3, 3], [2, 2], low=[1, 1]))
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_quantized_linear(tools, target, schedule, types, large):
    model = Model()
    add_quantized(model, next(types), (1,), 32, 128, 32)
    add_quantized(model, next(types), (18,), 17, 64, 16, padding=3, bias=False)
    # An odd K leaves half a byte, and rows that do not start on a word.
    add_quantized(model, next(types), (2, 3), 9, 37, 5)
    add_quantized(model, next(types), (), 8, 24, 128)
    add_quantized(model, next(types), (3,), 12, 96, 32, zeros=np.uint8)
    add_quantized(model, F16, (3,), 11, 50, 8, zeros=F16, padding=1)
    add_quantized(model, next(types), (4,), 16, 64, 32, bits=8)
    add_quantized(model, next(types), (2,), 7, 19, 3, bits=8, zeros=np.uint8)
    add_quantized(model, F16, (5,), 16, 32, 32, wide=True)
    if large:
        for rows in (1, 16, 512):
            add_quantized(model, next(types), (rows,), 2048, 4096, 128)
        add_quantized(model, next(types), (130,), 1001, 1030, 48, zeros=np.uint8)
    model.check(tools, target, schedule=schedule)


def add_random_products(model, types, count, largest):
    def size(limit=largest):
        return int(np.exp(model.rng.uniform(0, np.log(limit))))

    def few(low, high, length=2):
        return model.rng.integers(low, high + 1, length).tolist()

    for _ in range(count):
        transpose = model.pick(["", "a", "b", "ab"])
        add_matmul(model, next(types), size(), size(), size(), transpose=transpose)
        activation = model.pick([None, "relu", "gelu", "silu"])
        add_dense(model, next(types), size(), size(), size(), activation, batch=(size(4),))
        sliding = window(few(1, 3), few(1, 2), few(1, 2), few(0, 2), few(0, 2))
        shape = (size(3), 1 + size(largest // 4), *few(5, 12 + largest // 32))
        add_conv(model, next(types), shape, 1 + size(largest // 2), sliding)
        bits = model.pick([4, 4, 8])
        add_quantized(model, next(types), (size(),), size(), size(), size(64), bits=bits)


@on_every_schedule
def test_random_shapes(tools, target, schedule, types, large):
    model = Model(seed=list(f"{schedule} {target.is_device}".encode()))
    add_random_products(model, types, *((12, 700) if large else (2, 80)))
    model.check(tools, target, schedule=schedule)


@pytest.mark.parametrize("dtype", [F32, F16], ids=str)
def test_random_shapes_on_default_schedules(tools, target, dtype, large):
    model = Model(seed=1)
    add_random_products(model, itertools.repeat(dtype), *((24, 1500) if large else (3, 150)))
    model.check(tools, target)


def test_narrow_groups(tools, target, large):
    model = Model()
    add_conv(model, F16, (2, 16, 9, 12), 16, window([3, 3], low=[1, 1]), groups=4)
    add_conv(model, F16, (1, 16, 7, 7), 16, window([3, 3], [2, 2], low=[1, 1]), groups=2)
    add_conv(model, F32, (1, 9, 11), 15, window([2], dilations=[3]), groups=3, bias=False)
    add_conv(model, F32, (2, 8, 3, 4), 4, window([1, 1]), groups=4)
    if large:
        add_conv(model, F16, (4, 128, 56, 56), 128, window([3, 3], low=[1, 1]), groups=32)
    model.check(tools, target)


def test_depthwise_conv(tools, target, large):
    model = Model()
    add_conv(model, F32, (2, 8, 9, 7), 8, window([3, 3], low=[1, 1]), groups=8)
    add_conv(model, F16, (1, 5, 11, 11), 5, window([5, 5], [2, 2], low=[2, 1]), groups=5)
    add_conv(model, F32, (1, 3, 6, 6), 6, window([3, 3]), groups=3, bias=False)
    add_conv(model, F32, (2, 6, 17), 6, window([4], dilations=[2], low=[6], high=[0]), groups=6)
    if large:
        add_conv(model, F16, (4, 144, 56, 56), 144, window([3, 3], low=[1, 1]), groups=144)
    model.check(tools, target)
