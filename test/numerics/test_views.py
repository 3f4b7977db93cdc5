"""Views alone, and seeded random graphs of views and elementwise ops."""

import math

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import layers, views
from pumice._ir.text import BF16, BOOL, F16, F32, F64
from support import reference
from support.model import Model


@pytest.mark.parametrize("dtype", [F32, F16, BF16, F64, BOOL, "int8", "int64"], ids=str)
def test_views_move_elements_exactly(tools, target, dtype):
    model = Model()

    def tensor(*shape):
        return model.tensor(model.rng.integers(0, 2 if dtype == BOOL else 100, shape), dtype)

    def expect(label, value, want):
        model.expect(label, value, want, tolerance=0)

    x, data = tensor(2, 5, 8)
    expect("transpose", views.transpose(x, [2, 0, 1]), data.transpose(2, 0, 1))
    x, data = tensor(3, 4, 8)
    y = views.reshape(views.transpose(x, [1, 0, 2]), [6, 16])
    expect("reshape", y, data.transpose(1, 0, 2).reshape(6, 16))
    x, data = tensor(3, 1)
    expect("broadcast", views.broadcast(x, (2, 3, 8)), np.broadcast_to(data, (2, 3, 8)))
    x, data = tensor(7, 19)
    expect("slice", views.slice_axes(x, {0: (6, -2, 4), 1: (1, 1, 16)}), data[::-2, 1:17])
    x, data = tensor(3, 8)
    y = views.pad(x, [1, 3], [0, 5], np.ones((), dtype))
    expect("pad", y, np.pad(data, [(1, 0), (3, 5)], constant_values=1))
    parts, arrays = zip(tensor(2, 3), tensor(2, 0), tensor(2, 8), tensor(2, 5), strict=True)
    expect("concat", views.concat(parts, 1), np.concatenate(arrays, 1))
    model.check(tools, target)


def test_results_that_need_no_arithmetic(tools, target):
    model = Model()
    x, x_data = model.normal((4, 6))
    w, w_data = model.normal((5, 3), weight=True)
    model.normal((2,))  # An input that nothing reads.
    doubled = ew.add(x, x)
    model.expect("input", x, x_data, tolerance=0)
    model.expect("reshaped_input", views.reshape(x, [24]), x_data.ravel(), tolerance=0)
    model.expect("weight", w, w_data, tolerance=0)
    model.expect("computed_at_load", views.transpose(w, [1, 0]), w_data.T, tolerance=0)
    model.expect("once", doubled, 2 * x_data, tolerance=0)
    model.expect("twice", doubled, 2 * x_data, tolerance=0)
    model.check(tools, target)


class RandomGraph:
    """Each step maps a tensor and its elements to another such pair, of like magnitude."""

    def __init__(self, model, max_elements):
        self.model, self.rng, self.max_elements = model, model.rng, max_elements

    def build(self, length):
        shape = [
            self.model.pick([1, 2, 3, 4, 5, 8, 12]) for _ in range(self.model.pick([1, 2, 3, 4]))
        ]
        self.history = [self.model.normal(shape)]
        steps = [self.reshape, self.transpose, self.slice, self.activate, self.combine]
        growing = [self.pad, self.concat, self.broadcast]
        for _ in range(length):
            x, data = self.history[-1]
            has_room = data.size < self.max_elements and data.ndim < 5
            self.history.append(self.model.pick(steps + growing * has_room)(x, data))
        return self.history

    def reshape(self, x, data):
        shape, left = [], data.size
        for _ in range(self.rng.integers(4)):
            shape.append(math.gcd(left, self.model.pick([2, 3, 4, 5, 8, 12])))
            left //= shape[-1]
        shape = self.rng.permutation([*shape, left]).tolist()
        return views.reshape(x, shape), data.reshape(shape)

    def transpose(self, x, data):
        order = self.rng.permutation(x.rank).tolist()
        return views.transpose(x, order), data.transpose(order)

    def slice(self, x, data):
        axis, step = int(self.rng.integers(x.rank)), self.model.pick([1, 1, 2, -1, -3])
        indices = range(x.shape[axis])[::step]
        indices = indices[self.rng.integers((len(indices) + 1) // 2) :]
        y = views.slice_axes(x, {axis: (indices[0], step, len(indices))})
        return y, data.take(indices, axis)

    def pad(self, x, data):
        low, high = self.rng.choice([0, 0, 1, 4], (2, x.rank)).tolist()
        want = np.pad(data, list(zip(low, high, strict=True)), constant_values=0.5)
        return views.pad(x, low, high, np.array(0.5, F32)), want

    def concat(self, x, data):
        axis, shape = int(self.rng.integers(x.rank)), list(x.shape)
        shape[axis] = self.model.pick([1, 3, 4])
        other, other_data = self.model.pick([(x, data), self.model.normal(shape)])
        return views.concat([other, x], axis), np.concatenate([other_data, data], axis)

    def broadcast(self, x, data):
        shape = (2, *(4 if size == 1 else size for size in x.shape))
        return views.broadcast(x, shape), np.broadcast_to(data, shape)

    def activate(self, x, data):
        kind = self.model.pick(["relu", "sigmoid", "tanh", "gelu", "neg", "abs"])
        return ew.activation(kind, x), reference.ACTIVATIONS[kind](data)

    def combine(self, x, data):
        shape = [self.model.pick([size, size, 1]) for size in x.shape]
        fresh = self.model.uniform(shape, -1, 1, weight=self.model.pick([False, True]))
        earlier = [pair for pair in self.history[:-1] if pair[0].shape == x.shape]
        other, other_data = self.model.pick([fresh, *earlier])
        function, want = self.model.pick(
            [(ew.add, np.add), (ew.multiply, np.multiply), (ew.maximum, np.maximum)]
        )
        return function(x, other), want(data, other_data)


@pytest.mark.parametrize("seed", range(3))
def test_random_graphs(tools, target, seed, large):
    model = Model(seed)
    for _ in range(60 if large else 10):
        history = RandomGraph(model, 50000 if large else 1000).build(length=10)
        model.expect("end", *history[-1])
        if model.pick([False, False, True]):
            model.expect("middle", *model.pick(history[1:-1]))
    model.check(tools, target)


def test_padding_is_never_loaded(tools, target):
    """Every invocation reads the same element of `x`, whose padding would lie gigabytes away."""
    model = Model()
    (x, x_data), (w, w_data) = model.normal((2, 1 << 17)), model.normal((4096, 64))
    column = views.pad(views.slice_axes(x, {1: (0, 1, 1)}), [0, 0], [4094, 0])
    y = layers.matmul(views.transpose(column, [1, 0]), w)
    model.expect("product", y, x_data[:, :1].T @ w_data[:2])
    model.check(tools, target, schedule="small_batch")
