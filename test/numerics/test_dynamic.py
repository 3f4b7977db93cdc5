"""Sizes given at run time, and modules with several entry points."""

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import layers, views
from pumice._ir.module import Function, Module
from pumice._ir.sizes import Dim
from pumice._ir.text import F16, F32
from pumice._ir.values import Input
from support import reference
from support.compare import find_mismatch
from support.model import Model
from support.products import on_every_schedule, window
from support.tools import refuse


def compile_module(tools, target, functions, dims, *flags):
    Module(functions, dims).save(tools.folder / "model.mlir")
    return tools.compile(tools.folder / "model.mlir", target, *flags)


def assert_close(run, *wanted):
    mismatches = [find_mismatch(got, want) for got, want in zip(run.outputs, wanted, strict=True)]
    assert not any(mismatches), mismatches


def compile_dense(tools, target, model, rows, *flags):
    x = Input("x", [rows.as_size(0), 40], F16)
    w, w_data = model.normal((40, 24), F16, scale=0.15, weight=True)
    b, b_data = model.normal((24,), F16, weight=True)
    main = Function("main", [x], {"y": layers.dense(x, w, b, activation="relu")})
    module = compile_module(tools, target, [main], [rows], *flags)
    return module, lambda x: np.maximum(x @ w_data + b_data, 0)


@on_every_schedule
def test_one_dense_serves_every_m(tools, target, schedule, large):
    model, rows = Model(), Dim("rows", 0, 2100 if large else 100)
    module, dense = compile_dense(tools, target, model, rows, f"--schedule={schedule}")
    for m in [0, 1, 33, rows.max] + [16, 127, 128, 129, 1025] * large:
        _, data = model.normal((m, 40), F16)
        run = tools.run(module, [data.astype(F16)], 1)
        assert schedule in run.schedules
        assert_close(run, dense(data))


@pytest.mark.matrix
def test_a_dynamic_dense_keeps_its_matrices_by_default(tools, device):
    model = Model()
    module, dense = compile_dense(tools, device, model, Dim("rows", 1, 512))
    _, data = model.normal((77, 40), F16)
    run = tools.run(module, [data.astype(F16)], 1)
    assert run.schedules in (["packed_matrix"], ["staged_matrix"])
    assert_close(run, dense(data))


def test_sizes_out_of_range_are_refused(tools, device):
    module, _ = compile_dense(tools, device, Model(), Dim("rows", 8, 64, 8))
    for m, reason in [(0, "from 8 to 64"), (12, "in steps of 8"), (72, "from 8 to 64")]:
        message = refuse(*tools.run_command(module, [np.zeros((m, 40), F16)]))
        assert f"found {m}x40xf16" in message and "'rows'" in message and reason in message


def test_sizes_that_follow_from_several_dimensions(tools, target):
    model = Model()
    dims = [Dim("batch", 1, 3), Dim("height", 5, 21), Dim("width", 4, 16, 4)]
    batch, height, width = (dim.as_size(index) for index, dim in enumerate(dims))
    x = Input("x", [batch, 4, height, width], F32)
    w, w_data = model.normal((6, 4, 3, 3), scale=0.15, weight=True)
    strided, pooling = window([3, 3], [2, 2], low=[1, 1]), window([2, 2])
    features = layers.pool("average", layers.conv(x, w, None, strided), pooling)
    rows = views.reshape(features, [batch, 6, features.shape[2] * features.shape[3]])
    outputs = {
        "features": features,
        "softmax": layers.softmax(rows, 2),
        "mean": layers.reduce("mean", features, [2, 3]),
        "gram": layers.matmul(rows, rows, transpose_rhs=True),
        "joined": views.concat([x, ew.negate(x)], 2),
    }
    module = compile_module(tools, target, [Function("main", [x], outputs)], dims)
    for shape in [(1, 4, 5, 4), (2, 4, 12, 8), (3, 4, 21, 16)]:
        _, data = model.normal(shape)
        want = reference.pool("average", reference.conv(data, w_data, strided), pooling)
        flat = want.reshape(len(want), 6, -1)
        assert_close(
            tools.run(module, [data.astype(F32)], len(outputs)),
            want,
            reference.softmax(flat, 2),
            want.mean((2, 3)),
            flat @ flat.mT,
            np.concatenate([data, -data], 2),
        )


@on_every_schedule
def test_dynamic_n_and_k(tools, target, schedule):
    model, dims = Model(), [Dim("n", 1, 50), Dim("k", 0, 70)]
    n, k = (dim.as_size(index) for index, dim in enumerate(dims))
    a, b = Input("a", [19, k], F16), Input("b", [k, n], F16)
    main = Function("main", [a, b], {"c": layers.matmul(a, b)})
    module = compile_module(tools, target, [main], dims, f"--schedule={schedule}")
    for n, k in [(1, 0), (17, 33), (50, 70)]:
        left, right = model.normal((19, k), F16)[1], model.normal((k, n), F16, scale=0.1)[1]
        run = tools.run(module, [left.astype(F16), right.astype(F16)], 1)
        # A packed operand needs a static N and K.
        assert schedule in run.schedules or schedule == "packed_matrix"
        assert_close(run, left @ right)


def test_entry_points_share_a_weight(tools, target):
    model = Model()
    w, w_data = model.normal((64, 48), F16, scale=0.125, weight=True)
    inputs = {"prefill": model.normal((40, 64), F16), "decode": model.normal((1, 64), F16)}
    functions = [Function(name, [x], {"y": layers.dense(x, w)}) for name, (x, _) in inputs.items()]
    module = compile_module(tools, target, functions, [])
    assert [weight["bytes"] for weight in tools.describe(module)["weights"]] == [64 * 48 * 2]
    for name, (_, data) in inputs.items():
        assert_close(tools.run(module, [data.astype(F16)], 1, f"--entry={name}"), data @ w_data)
