"""Chains that must be one dispatch, and graphs that cannot be, give the right numbers."""

import numpy as np

from pumice._ir import elementwise as ew
from pumice._ir import layers, views
from pumice._ir.text import F16, F32
from support import reference
from support.model import Model
from support.products import on_every_schedule, operand_types, window


def assert_one_dispatch_each(model, run, others=0):
    counts = {name: len(run.schedules_of(name)) for name in model.cases}
    assert counts == dict.fromkeys(model.cases, 1)
    assert len(run.dispatches) == len(model.cases) + others


@on_every_schedule
def test_conv_bias_residual_relu(tools, target, schedule):
    model = Model()
    dtype, sliding = operand_types(target, schedule)[0], window([3, 3], low=[1, 1])
    for channels, side in [(16, 8), (5, 7)]:
        x, x_data = model.normal((2, channels, side, side), dtype)
        w, w_data = model.normal((channels, channels, 3, 3), dtype, scale=0.1, weight=True)
        b, b_data = model.normal((channels,), dtype, weight=True)
        y = ew.activation("relu", ew.add(layers.conv(x, w, b, sliding), x))
        want = reference.conv(x_data, w_data, sliding) + b_data[:, None, None] + x_data
        model.expect("block", y, np.maximum(want, 0))
    run = model.check(tools, target, schedule=schedule)
    # Each input is first copied with its channels last.
    assert_one_dispatch_each(model, run, others=len(model.inputs))


@on_every_schedule
def test_matmul_with_epilogues_and_producers(tools, target, schedule):
    model = Model()
    dtype = operand_types(target, schedule)[0]

    def product(m, n, k):
        x, x_data = model.normal((m, k), dtype)
        w, w_data = model.normal((k, n), dtype, scale=k**-0.5, weight=True)
        return layers.matmul(x, w), x_data @ w_data

    for m, n, k in [(16, 32, 24), (13, 21, 19)]:
        (y, data), (b, b_data) = product(m, n, k), model.normal((n,), dtype, weight=True)
        want = reference.ACTIVATIONS["gelu"](data + b_data)
        model.expect("bias_gelu", ew.activation("gelu", ew.add(y, b)), want)

    y, data = product(18, 12, 20)
    (gate, gate_data), (rest, rest_data) = (
        model.normal((18, 1), dtype),
        model.normal((18, 12), dtype),
    )
    model.expect("gate_residual", ew.add(ew.multiply(y, gate), rest), data * gate_data + rest_data)

    y, data = product(10, 24, 16)
    y = views.transpose(views.reshape(y, [10, 3, 8]), [1, 0, 2])
    model.expect("heads", y, data.reshape(10, 3, 8).transpose(1, 0, 2))

    x, x_data = model.normal((20, 9), dtype)
    w, w_data = model.normal((17, 8), dtype, scale=0.25, weight=True)
    y = layers.matmul(views.transpose(views.slice_axes(x, {0: (2, 1, 17)}), [1, 0]), w)
    model.expect("viewed_operand", y, x_data[2:19].T @ w_data)
    assert_one_dispatch_each(model, model.check(tools, target, schedule=schedule))


def test_elementwise_views_and_polyval(tools, target):
    model = Model()
    (x, x_data), (b, b_data) = model.normal((6, 20)), model.normal((4,))
    c, coefficients = model.normal((5,), weight=True)
    y = views.transpose(views.reshape(ew.activation("tanh", x), [6, 4, 5]), [2, 0, 1])
    y = layers.polyval(views.slice_axes(y, {1: (5, -2, 3)}), c)
    y = views.pad(ew.multiply(y, b), [0, 1, 0], [0, 0, 2])
    y = ew.cast(ew.activation("sigmoid", y), F16)
    want = np.polyval(coefficients, np.tanh(x_data).reshape(6, 4, 5).transpose(2, 0, 1)[:, ::-2])
    want = np.pad(want * b_data, [(0, 0), (1, 0), (0, 2)])
    model.expect("chain", y, reference.ACTIVATIONS["sigmoid"](want))
    assert_one_dispatch_each(model, model.check(tools, target))


def test_reductions_with_producers_and_epilogues(tools, target):
    model = Model()
    x, data = model.normal((5, 300))
    y = ew.sqrt(layers.reduce("mean", ew.multiply(x, x), [1]))
    model.expect("root_mean_square", y, np.sqrt(np.mean(data**2, 1)))
    (x, data), (mask, mask_data) = model.normal((2, 3, 70)), model.normal((70,))
    y = layers.softmax(ew.add(ew.multiply(x, 0.125), mask), 2)
    model.expect("masked_softmax", y, reference.softmax(data / 8 + mask_data, 2), floor=1 / 70)
    assert_one_dispatch_each(model, model.check(tools, target))


def test_more_operands_than_push_constants_hold(tools, target):
    model = Model()
    terms, arrays = zip(*(model.normal((3, 5), scale=0.2) for _ in range(40)), strict=True)
    total = terms[0]
    for term in terms[1:]:
        total = ew.add(total, term)
    model.expect("sum", total, sum(arrays))
    model.expect("concat", views.concat(terms, 0), np.concatenate(arrays), tolerance=0)
    model.check(tools, target)


def test_branches_that_share_the_arena(tools, target):
    """Intermediates with overlapping lifetimes, which a missing barrier or bad reuse would mix."""
    model = Model()
    live = [model.normal((24, 32), F32)]
    for _ in range(14):
        (a, a_data), (b, b_data) = model.pick(live[-3:]), model.pick(live)
        w, w_data = model.normal((32, 32), scale=32**-0.5, weight=True)
        y = ew.activation("tanh", ew.add(layers.matmul(a, w), b))
        live.append((y, np.tanh(a_data @ w_data + b_data)))
    for pair in live[-3:]:
        model.expect("branch", *pair)
    shared, apart = model.check(tools, target), model.check(tools, target, "--no-arena-reuse")
    assert shared.plan["arena_bytes"] < apart.plan["arena_bytes"]
    np.testing.assert_array_equal(shared.outputs, apart.outputs)
