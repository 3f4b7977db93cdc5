"""What release 0.1.0 wrote still opens, and what it offered is still there."""

import json

import numpy as np
import onnxruntime
import pytest

import pumice
from support.release import RELEASE, compute_stored_model
from support.surface import list_surface
from support.tools import ROOT

TUNED = {"target": RELEASE / "target.json", "tuning": RELEASE / "tuning.json"}


def check_model(module):
    total = np.zeros(8)
    for rows in 1, 7, 16:
        x = np.random.default_rng(rows).standard_normal((rows, 32), np.float32)
        y, tail = module(x)
        wanted = compute_stored_model(x)
        np.testing.assert_allclose(y, wanted, atol=1e-2)
        np.testing.assert_array_equal(tail, y[rows // 2 :])
        total += y.sum(0)
    np.testing.assert_allclose(module.run(entry="total")["total"], total, atol=1e-4)


def count_tuned_kernels(module):
    kernels = json.loads(TUNED["tuning"].read_text())["kernels"].values()
    chosen = {x["schedule"] for x in kernels} - {x["default"] for x in kernels}
    used = {kernel["schedule"] for kernel in module.describe()["programs"][0]["kernels"]}
    return len(chosen & used)


@pytest.mark.parametrize("program", [None, 3], ids=["first that runs", "portable"])
def test_the_stored_module_runs(program, checked_device):
    module = pumice.load(RELEASE / "model.pumice", checked_device, program=program)
    names = [program["name"] for program in module.describe()["programs"]]
    assert names == ["nvidia-h100", "lavapipe", "lavapipe-staged", "portable"]
    check_model(module)


def test_the_stored_mlir_compiles_with_its_weights(checked_device):
    check_model(pumice.compile(RELEASE / "model.mlir", device=checked_device))


def test_the_stored_tuning_file_finds_its_kernels_on_the_stored_target():
    assert count_tuned_kernels(pumice.compile(RELEASE / "model.mlir", **TUNED)) == 4


def test_an_imported_model_with_dynamic_sizes_keeps_its_tuning(checked_device):
    path, dims = RELEASE / "conv.onnx", {"h": (4, 32), "w": (8, 32, 8)}
    assert count_tuned_kernels(pumice.compile(path, dims=dims, **TUNED)) == 2
    x = np.random.default_rng(0).standard_normal((1, 2, 5, 16), np.float32)
    (wanted,) = onnxruntime.InferenceSession(path).run(None, {"x": x})
    np.testing.assert_allclose(
        pumice.compile(path, dims=dims, device=checked_device)(x), wanted, atol=1e-5
    )


def test_a_module_that_needs_nothing_new_has_the_first_version(tmp_path):
    pumice.compile(RELEASE / "model.mlir", target="portable").save(tmp_path / "model.pumice")
    assert (tmp_path / "model.pumice").read_bytes()[8] == 1


def test_nothing_public_has_gone_and_no_call_needs_more():
    released = set((RELEASE / "surface.txt").read_text().splitlines())
    present = set(list_surface(ROOT))
    assert sorted(fact for fact in released - present if " requires " not in fact) == []
    demands = (fact for fact in present - released if " requires " in fact)
    assert sorted(fact for fact in demands if fact.split()[0] in released) == []


def test_a_stored_module_of_version_2_with_overflow_flags_and_a_minimum(checked_device):
    """overflow.pumice is overflow.txt, compiled in f16 for `portable` with n from 1 to 8."""
    path = RELEASE.with_name("version2") / "overflow.pumice"
    assert path.read_bytes()[8] == 2
    module, rng = pumice.load(path, checked_device), np.random.default_rng(0)
    for rows in 3, 7:
        x, w = rng.standard_normal((rows, 8), np.float32), rng.standard_normal((8, 8), np.float32)
        np.testing.assert_allclose(module(x, w), x[:4] @ w @ w, atol=5e-2)
    with pytest.warns(pumice.OverflowWarning, match="'large'"):
        module(np.full_like(x, 300), np.full_like(w, 300))


def test_a_stored_module_of_version_2_with_a_mapped_weight(checked_device):
    """It is a linear layer. Its matrix lies in mapped.bin, after a header of six bytes."""
    path = RELEASE.with_name("version2") / "mapped.pumice"
    assert path.read_bytes()[8] == 2
    x = np.float32([1, -2, 3, 5])
    y = pumice.load(path, checked_device)(x)
    np.testing.assert_array_equal(y, np.arange(12).reshape(3, 4) @ x)
