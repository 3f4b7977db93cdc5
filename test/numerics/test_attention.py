"""Attention on each of its schedules, named and spelled out."""

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import layers, transformer, views
from pumice._ir.module import Function, Module
from pumice._ir.sizes import Dim
from pumice._ir.text import BOOL, F16, F32, I32
from pumice._ir.values import Constant, Input
from support import reference
from support.compare import find_mismatch
from support.model import Model, annotate

on_every_schedule = pytest.mark.parametrize(
    ("target", "schedule", "dtype"),
    [
        ("device", "team_attention", F32),
        ("portable", "team_attention", F16),
        pytest.param("device", "matrix_attention", F16, marks=pytest.mark.matrix),
    ],
    indirect=["target"],
)


def add_attention(model, dtype, heads, lengths, depths, *, mask=None, position=None, batch=2):
    """`heads`, `lengths` and `depths` are pairs: of the queries, and of the values."""
    query, query_data = model.normal((batch, heads[0], lengths[0], depths[0]), dtype)
    key, key_data = model.normal((batch, heads[1], lengths[1], depths[0]), dtype)
    value, value_data = model.normal((batch, heads[1], lengths[1], depths[1]), dtype)
    options, added, scale = {}, 0.0, depths[0] ** -0.5
    if mask:
        hidden = model.rng.random(mask) < 0.3
        options["mask"], added = model.tensor(
            np.where(hidden, -np.inf, model.rng.random(mask)), dtype
        )
    if position is not None:
        options |= {"causal": True, "position": model.tensor(position, I32)[0]}
    y = transformer.attention(query, key, value, scale=scale, **options)
    want = reference.attention(query_data, key_data, value_data, scale, added, position)
    model.expect(f"attention_{lengths}_{depths}", y, want)
    return y


@on_every_schedule
def test_masks_positions_groups_and_odd_sizes(tools, target, schedule, dtype, large):
    model = Model()
    add_attention(model, dtype, (2, 2), (19, 37), (16, 16), mask=(2, 1, 1, 37))
    add_attention(model, dtype, (4, 2), (9, 70), (12, 7), position=[-3, 40])
    add_attention(model, dtype, (3, 1), (1, 16), (8, 24), mask=(1, 3, 1, 16), position=[5])
    if large:
        add_attention(model, dtype, (12, 12), (128, 128), (64, 64), mask=(2, 1, 128, 128))
        add_attention(model, dtype, (6, 6), (197, 197), (64, 64))
        add_attention(model, dtype, (32, 8), (300, 1024), (128, 128), position=[0, 500])
        add_attention(model, dtype, (32, 8), (1, 4096), (128, 128), position=[3000], batch=1)
        add_attention(model, dtype, (8, 8), (77, 1500), (40, 80))
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_a_row_without_keys_is_zero(tools, target, schedule, dtype):
    model = Model()
    zeros, _ = model.tensor(np.zeros((1, 1, 2, 4)), dtype)
    value, _ = model.tensor([[[[1, 2, 3, 4], [5, 6, 7, 8]]]], dtype)
    mask, _ = model.tensor([[0, 0], [-np.inf, -np.inf]], dtype)
    y = transformer.attention(zeros, zeros, value, scale=1, mask=mask)
    model.expect("masked", y, np.array([[[[3.0, 4, 5, 6], [0, 0, 0, 0]]]]))
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_keys_past_the_position_are_not_read(tools, target, schedule, dtype):
    model = Model()
    query, query_data = model.normal((1, 2, 3, 8), dtype)
    cache = model.rng.normal(size=(1, 1, 40, 8))
    cache[:, :, 14:] = np.nan
    (cache, cache_data), (position, _) = model.tensor(cache, dtype), model.tensor([11], I32)
    y = transformer.attention(query, cache, cache, scale=0.3, causal=True, position=position)
    filled = cache_data[:, :, :14]
    model.expect("cached", y, reference.attention(query_data, filled, filled, 0.3, position=11))
    model.check(tools, target, schedule=schedule)


@pytest.mark.parametrize("position", [0, 21, 99])
def test_keys_split_over_workgroups(tools, target, position):
    model = Model()
    y = add_attention(model, F32, (4, 2), (1, 100), (16, 16), position=[position], batch=1)
    annotate(
        y,
        "pumice.schedule = #pumice.team_attention<invocations = 32, depth_invocations = 2, "
        "key_teams = 8, rows = 1, keys = 2, split_keys = 3>",
    )
    assert model.check(tools, target).schedules == ["team_attention", "map"]


def test_unequal_parts_of_the_keys_merge_under_a_huge_mask(tools, target):
    model = Model()
    (zeros, _), (value, v) = model.tensor(np.zeros((1, 1, 1, 8)), F32), model.normal((1, 1, 20, 8))
    mask, _ = model.tensor(np.full((1, 20), -1e30), F32)
    y = transformer.attention(zeros, value, value, scale=1, mask=mask)
    annotate(
        y,
        "pumice.schedule = #pumice.team_attention<invocations = 32, depth_invocations = 1, "
        "key_teams = 8, rows = 1, keys = 2, split_keys = 2>",
    )
    model.expect("mean", y, v.mean(2, keepdims=True))
    model.check(tools, target)


@on_every_schedule
def test_every_length(tools, target, schedule, dtype):
    model, length = Model(), Dim("length", 0, 70)
    x = Input("x", [1, 2, length.as_size(0), 8], dtype)
    y = transformer.attention(x, x, x, scale=0.2, causal=True)
    Module([Function("main", [x], {"y": y})], [length]).save(tools.folder / "model.mlir")
    module = tools.compile(tools.folder / "model.mlir", target, f"--schedule={schedule}")
    for size in [0, 1, 33, 70]:
        _, data = model.normal((1, 2, size, 8), dtype)
        (got,) = tools.run(module, [data.astype(dtype)], 1).outputs
        assert not find_mismatch(got, reference.attention(data, data, data, 0.2, position=0))


def knowing(tools, device, roles):
    """The device, with only these roles' layouts recorded."""
    unknown = {role: [] for role in ("lhs", "rhs", "sum") if role not in roles}
    layouts = [layout | unknown for layout in device.description["layouts"]]
    return device.but(tools.folder, layouts=layouts)


def on_matrices(y, device, **fields):
    shape = next(s for s in device.description["matrices"] if s["operand"] == "f16")
    fields = {"keys": 2 * shape["k"]} | fields
    spelled = ", ".join(f"{name} = {value}" for name, value in fields.items())
    fragment = "{m}x{n}x{k}".format(**shape)
    annotate(y, f"pumice.schedule = #pumice.matrix_attention<fragment = {fragment}, {spelled}>")


@pytest.mark.matrix
@pytest.mark.parametrize("roles", [("lhs", "sum"), ("sum",), ()])
def test_scores_in_registers_and_through_memory(tools, device, roles, large):
    model = Model()
    y = add_attention(model, F16, (2, 1), (41, 37), (12, 20), position=[2], batch=1)
    on_matrices(y, device, subgroups=2, rows=2)
    y = add_attention(model, F16, (1, 1), (9, 22), (24, 40), mask=(1, 1, 9, 22), batch=1)
    on_matrices(y, device, subgroups=3, value_parts=3)
    y = add_attention(model, F16, (2, 1), (21, 45), (44, 28), mask=(1, 2, 21, 45), batch=1)
    on_matrices(y, device, subgroups=4, rows=2, depth_subgroups=2)
    # These masks are read four and eight keys at a time.
    for keys in (76, 72):
        y = add_attention(
            model, F16, (1, 1), (9, keys), (8, 8), mask=(1, 1, 9, keys), position=[60], batch=1
        )
        on_matrices(y, device, subgroups=1, keys=64)
    for depth in [40, 72, 80, 160, 256, 512] * large:
        add_attention(model, F16, (4, 2), (333, 333), (depth, depth), position=[0], batch=1)
    target = knowing(tools, device, roles)
    module = tools.compile(model.save(tools.folder), target)
    run = model.check_run(tools, module)
    assert set(run.schedules) == {"matrix_attention"}
    assert not run.report["passed_over"]
    checks = tools.describe(module)["programs"][0]["checks"]
    assert checks
    assert all(name.startswith("lane_layout" if roles else "matrix_product") for name in checks)


@pytest.mark.matrix
@pytest.mark.parametrize("roles", [("lhs", "sum"), ()])
def test_keys_split_over_workgroups_on_matrices(tools, device, roles):
    model = Model()
    y = add_attention(model, F16, (4, 2), (2, 150), (16, 20), position=[3, 140])
    on_matrices(y, device, subgroups=2, split_keys=3)
    y = add_attention(model, F16, (1, 1), (19, 90), (8, 40), mask=(1, 1, 19, 90), batch=1)
    on_matrices(y, device, subgroups=1, value_parts=2, split_keys=4)
    y = add_attention(model, F16, (2, 1), (3, 70), (20, 50), position=[50], batch=1)
    on_matrices(y, device, subgroups=3, depth_subgroups=3, value_parts=2, split_keys=2)
    assert model.check(tools, knowing(tools, device, roles)).schedules.count("map") == 3


@pytest.mark.matrix
@pytest.mark.parametrize("role", ["lhs", "sum"])
def test_a_wrong_layout_is_caught_at_load(tools, device, role):
    model = Model()
    on_matrices(add_attention(model, F16, (1, 1), (9, 20), (8, 8)), device, subgroups=1)
    swapped = [
        layout | {role: [*layout[role][:-2], *layout[role][:-3:-1]]}
        for layout in device.description["layouts"]
    ]
    run = model.check(tools, device.but(tools.folder, layouts=swapped))
    assert "lane_layout" in run.report["passed_over"][0]["reason"]
    assert run.schedules == ["matrix_attention"]


@on_every_schedule
def test_huge_scores_and_any_scale(tools, target, schedule, dtype):
    model = Model()
    (query, q), (key, k) = (model.normal((1, 1, 11, 8), dtype, scale=9000) for _ in range(2))
    value, v = model.normal((1, 1, 11, 8), dtype)
    for scale in [1, -1, 0]:
        y = transformer.attention(query, key, value, scale=scale)
        model.expect("huge", y, reference.attention(q, k, v, scale))
    model.check(tools, target, schedule=schedule)


def test_spelled_out_attention_is_one_dispatch(tools, device):
    model = Model()
    (query, q), (key, k), (value, v) = (model.normal((2, 3, 5, 8)) for _ in range(3))
    (bias, added), (seen, kept) = model.normal((3, 5, 5)), model.tensor(np.tri(5), BOOL)
    scores = layers.matmul(ew.multiply(query, 0.5), views.transpose(key, [0, 1, 3, 2]))
    lowest = np.finfo(F32).min
    scores = ew.select(seen, ew.add(ew.divide(scores, 2.0), bias), Constant(lowest, F32))
    weights = layers.softmax(views.reshape(scores, [6, 5, 5]), 2)
    y = layers.matmul(weights, views.reshape(value, [6, 5, 8]))
    want = reference.attention(q, k, v, 0.25, np.where(kept, added, -np.inf))
    model.expect("spelled", y, want.reshape(6, 5, 8))
    assert model.check(tools, device).schedules == ["team_attention"]


@on_every_schedule
def test_a_constant_mask_spares_the_keys_beyond_its_diagonal(tools, target, schedule, dtype):
    model = Model()
    queries, keys = np.ogrid[:40, :264]
    # The second batch has a row that is low throughout, and so attends to every key.
    mask = np.where(keys <= queries + np.reshape([70, 3], (2, 1, 1, 1)), 0, -np.inf)
    mask[1, 0, 7] = -100
    query, query_data = model.normal((2, 2, 40, 16), dtype)
    key, key_data = model.normal((2, 2, 264, 16), dtype)
    values = model.rng.standard_normal((2, 2, 264, 16)).astype(dtype)
    want = reference.attention(query_data, key_data, values, 0.25, mask, None)
    values[0, :, 110:] = np.nan
    value, _ = model.tensor(values, dtype)
    y = transformer.attention(query, key, value, scale=0.25, mask=Constant(mask, dtype))
    model.expect("masked", y, want)
    model.check(tools, target, schedule=schedule)


def test_attention_over_channels_stays_two_products(tools, device):
    model = Model()
    x, data = model.normal((1, 2, 8, 784))
    weights = layers.softmax(ew.multiply(layers.matmul(x, x, transpose_rhs=True), 1e-3), 3)
    model.expect("channels", layers.matmul(weights, x), reference.attention(data, data, data, 1e-3))
    assert "row_reduce" in model.check(tools, device).schedules
