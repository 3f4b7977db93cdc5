"""--precision and --keep-f32."""

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import layers
from pumice._ir.text import BF16, F16
from support import reference
from support.compare import TOLERANCES
from support.model import Model


@pytest.mark.parametrize(("precision", "dtype"), [("f16", F16), ("bf16", BF16)])
def test_narrow_weights_behind_an_f32_signature(tools, target, precision, dtype):
    model = Model()
    x, data = model.normal((20, 48))
    for activation in ("gelu", "tanh"):
        w, w_data = model.normal((48, 48), scale=0.12, weight=True)
        x = layers.dense(x, w, activation=activation)
        data = reference.ACTIVATIONS[activation](data @ w_data)
    model.expect("mlp", x, data, TOLERANCES[dtype])
    module = tools.compile(model.save(tools.folder), target, f"--precision={precision}")
    model.check_run(tools, module)
    assert [weight["bytes"] for weight in tools.describe(module)["weights"]] == [48 * 48 * 2] * 2


def test_keep_f32_exempts_nodes(tools, target):
    model = Model()
    # Far beyond the range of f16.
    x, x_data = model.normal((20, 32), scale=1e6)
    w, w_data = model.normal((32, 32), scale=32**-0.5, weight=True)
    y = layers.matmul(layers.matmul(x, w), w)
    model.expect("wide", y, x_data @ w_data @ w_data, floor=1e6)
    model.check(tools, target, "--precision=f16", "--keep-f32=*.wide")


def test_a_unit_vector_that_becomes_an_angle_keeps_its_digits(tools, target):
    model = Model()
    (x, data), (w, weights) = model.normal((20, 3)), model.normal((3, 3), weight=True)
    y, want = layers.matmul(x, w), data @ weights
    unit = y / ew.sqrt(layers.reduce("sum", y * y, [1], keep_axes=True))
    angles = 500 * want / np.linalg.norm(want, axis=1, keepdims=True)
    model.expect("waves", ew.sin(unit * 500), np.sin(angles), TOLERANCES[F16])
    model.check(tools, target, "--precision=f16")


def test_f16_activations_are_computed_in_f32(tools, target):
    model = Model()
    x, data = model.tensor([[-300, 300, -300, 300]])
    y = ew.sqrt(layers.reduce("mean", ew.multiply(x, x), [1]))
    model.expect("square_overflows", y, np.sqrt(np.mean(data**2, 1)), TOLERANCES[F16])
    model.check(tools, target, "--precision=f16")
