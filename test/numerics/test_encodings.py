"""Weights in GGUF's blocks, against the `gguf` package."""

import gguf
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, views
from pumice._ir.encoded import ENCODINGS
from pumice._ir.text import F16, F32, I32
from support import reference
from support.compare import TOLERANCES
from support.encodings import add_weights
from support.model import Model, annotate
from support.products import on_every_schedule

PACKED_AS_CODES = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"]


def add_product(model, name, dtype, m, n, blocks):
    k = blocks * ENCODINGS[name][0]
    x, x_data = model.normal((m, k), dtype)
    w, w_data = add_weights(model, name, (n, k), dtype)
    y = layers.matmul(x, w, transpose_rhs=True, dtype=F32)
    model.expect(f"{name}_{m}x{n}x{k}", y, x_data @ w_data.T, TOLERANCES[dtype])
    return y


def test_the_table_of_sizes_is_ggufs():
    types = gguf.GGMLQuantizationType
    assert {name: gguf.GGML_QUANT_SIZES[types[name]] for name in ENCODINGS} == ENCODINGS


def test_lookups_give_the_packages_own_values(tools, target):
    model = Model()
    rows, chosen = model.tensor([6, 0, -1, 3, 3], I32)
    for name, (elements, _) in ENCODINGS.items():
        table, values = add_weights(model, name, (7, 3 * elements))
        model.expect(name, indexing.take(table, rows, 0), values[chosen], tolerance=0)
    model.check(tools, target)


def check_products(tools, target, schedule, names):
    model = Model()
    for name in names:
        dtype = F16 if "matrix" in schedule else F32
        add_product(model, name, dtype, 3, 19, 5 if ENCODINGS[name][0] == 32 else 2)
    model.check(tools, target, schedule=schedule)


@on_every_schedule
def test_products(tools, target, schedule):
    check_products(tools, target, schedule, ["Q5_1", "Q6_K"])


@pytest.mark.long
@on_every_schedule
def test_products_in_every_encoding(tools, target, schedule):
    check_products(tools, target, schedule, ENCODINGS)


@pytest.mark.matrix
def test_packed_codes_without_a_lane_layout(tools, device):
    check_products(tools, device.but(tools.folder, layouts=[]), "packed_matrix", ["Q4_K"])


@pytest.mark.matrix
@pytest.mark.parametrize("knows_layout", [True, False])
def test_packed_codes_with_k_split(tools, device, knows_layout):
    shape = next(x for x in device.description["matrices"] if x["operand"] == "f16")
    m, n, k = (shape[axis] for axis in "mnk")
    model = Model()
    annotate(
        add_product(model, "Q5_1", F16, 3, 19, 16),
        f"pumice.schedule = #pumice.matrix<fragment = {m}x{n}x{k}, tile = {m}x{2 * n}x{8 * k}, "
        "subgroups = 1x1x1, packed = true, split_k = 2>",
    )
    run = model.check(tools, device if knows_layout else device.but(tools.folder, layouts=[]))
    assert len(run.dispatches) == 2


def test_gated_projections_merge(tools, device):
    model = Model()
    x, x_data = model.normal((2, 64))
    (gate, gate_data), (up, up_data) = (add_weights(model, "Q4_0", (24, 64)) for _ in range(2))
    y = ew.multiply(
        ew.activation("silu", layers.matmul(x, gate, transpose_rhs=True)),
        layers.matmul(x, views.transpose(up, [1, 0])),
    )
    want = reference.ACTIVATIONS["silu"](x_data @ gate_data.T) * (x_data @ up_data.T)
    model.expect("gated", y, want, TOLERANCES[F16])
    assert model.check(tools, device, "--precision=f16").schedules.count("map") <= 1
