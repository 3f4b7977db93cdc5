"""What a device without matrices has instead: pairs of f16, and dot products of bytes."""

import numpy as np
import pytest

from pumice._ir import layers
from pumice._ir.encoded import ENCODINGS
from pumice._ir.text import BF16, F16, F32
from support.encodings import add_weights
from support.model import Model
from support.products import add_conv, add_dense, add_matmul, add_quantized, check_on, window
from support.tools import Target

WITH_TABLES = {"IQ4_NL", "IQ4_XS", "MXFP4"}
HALVES = "register_tile<tile = 16x16x32, invocations = 4x4x1, in_halves = true>"


def integers(vector):
    return (
        f"gemv<invocations = 16, k_invocations = 4, rows = 2, columns = 2, vector = {vector}, "
        "in_integers = true>"
    )


def check_halves(model, tools, device):
    if "float16" in device.description["features"]:
        check_on(model, tools, device, HALVES)
    else:
        with pytest.raises(AssertionError, match="in_halves needs"):
            check_on(model, tools, device, HALVES)


def test_halves(tools, device):
    model = Model()
    add_dense(model, F16, 19, 21, 75, "relu")
    add_matmul(model, F16, 9, 24, 84, batches=((2,), ()), transpose="ab", weight=False)
    add_conv(model, F16, (1, 12, 5, 6), 10, window([3, 3], low=[1, 1]))
    add_quantized(model, F16, (5,), 24, 96, 32)
    check_halves(model, tools, device)


def test_halves_keep_the_range_of_f32_sums(tools, device):
    model = Model()
    a, b = model.rng.normal(0, 1, (2, 18, 64))
    # Terms that cancel, though f16 can hold neither; an infinity; and terms that are all tiny.
    a[0, :2], b[:, :2] = [6e4, -6e4], 4
    a[1], a[2, 5], a[3:] = 0, np.inf, a[3:] * 1e-3
    a[0, 2:], b[:, 2:] = 0, b[:, 2:] * 1e-2
    (x, a), (w, b) = model.tensor(a, F16), model.tensor(b, F16, weight=True)
    model.expect("range", layers.matmul(x, w, transpose_rhs=True), a @ b.T, floor=1e-2)
    check_halves(model, tools, device)


@pytest.mark.parametrize(
    "names",
    [
        ["Q4_K", "Q5_0", "Q8_0"],
        pytest.param(sorted(ENCODINGS.keys() - WITH_TABLES), marks=pytest.mark.long),
    ],
    ids=["some", "all"],
)
def test_integers_on_blocks(tools, device, names):
    model = Model()
    for name in names:
        k = 160 if ENCODINGS[name][0] == 32 else 512
        # Each row has a scale of its own, and one value that is far larger than its neighbours.
        rows = model.rng.normal(0, 1, (3, k)) * [[1], [1e-3], [0]]
        rows[:, 7] *= 30
        (x, x_data), (w, w_data) = model.tensor(rows, F16), add_weights(model, name, (5, k), F16)
        y = layers.matmul(x, w, transpose_rhs=True, dtype=F32)
        model.expect(name, y, x_data @ w_data.T, 2e-3, floor=np.array([[1], [1e-3], [0]]))
    check_on(model, tools, device, integers(32))


def test_integers_on_groups(tools, device):
    model = Model()
    add_quantized(model, F16, (3,), 5, 80, 8)
    add_quantized(model, F16, (1,), 7, 144, 24, zeros=np.uint8)
    add_quantized(model, BF16, (2,), 5, 64, 32, bits=8, zeros=BF16)
    check_on(model, tools, device, integers(16))


def test_integers_do_not_hide_what_is_not_finite(tools, device):
    model = Model()
    x, _ = model.tensor([[np.nan, *range(31)]], F16)
    w, _ = add_weights(model, "Q8_0", (2, 32), F16)
    model.expect("nan", layers.matmul(x, w, transpose_rhs=True), np.full((1, 2), np.nan))
    check_on(model, tools, device, integers(32))


def test_they_are_chosen_where_there_are_no_matrices(tools):
    model = Model()
    add_quantized(model, F16, (1,), 4096, 2048, 32)
    add_quantized(model, F16, (512,), 4096, 2048, 32)
    module = tools.compile(model.save(tools.folder), Target.bundled("desktop-subgroups64"))
    assert b"in_integers" in module.read_bytes()
    assert b"in_halves" in module.read_bytes()
