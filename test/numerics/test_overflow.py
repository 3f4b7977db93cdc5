"""The warning that a value was too large for f16, and calibration."""

import warnings

import numpy as np
import pytest

import pumice
from pumice._commands.cli import main
from support.compare import relative_l2
from support.onnx_model import OnnxModel
from support.tools import execute

pytestmark = pytest.mark.filterwarnings("error::pumice.OverflowWarning")
ONES = np.ones((5, 24), np.float32)


def make_layers(rows=5):
    """Each layer multiplies ones by 24. A softmax reads the last, so it is stored."""
    model = OnnxModel()
    x = model.input(rows, 24, name="x")
    for name in ("first", "second[0]", "third"):
        x = model.node("MatMul", x, np.ones((24, 24), np.float32), name=name)
    model.case("LpNormalization", x, p=1)
    return model


def find_overflow(module, *inputs):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        module(*inputs)
    return caught[0].message if caught else None


@pytest.mark.parametrize(
    "kind",
    [
        *("gemv", "register_tile", "small_batch"),
        *(pytest.param(x, marks=pytest.mark.matrix) for x in ("staged_matrix", "packed_matrix")),
    ],
)
def test_the_first_node_is_named_on_every_schedule(tools, device, checked_device, kind):
    file = make_layers().compile(tools, device, "--precision=f16", f"--schedule={kind}")
    module = pumice.load(file, checked_device)
    for scale, node in [(1e5, "first"), (-3000, "second[0]"), (200, "third"), (5, "third")]:
        x = ONES.copy()
        x[4] *= scale
        overflow = find_overflow(module, x)
        assert node in overflow.nodes and f"'{node}'" in str(overflow)
    # Nothing lingers from the last run, and what lies beyond a ragged tile does not count.
    assert find_overflow(module, ONES) is None


def test_only_a_finite_value_overflows(checked_device):
    model = OnnxModel()
    model.case("MatMul", model.input(1, 8), model.weight(8, 8), name="product")
    module = pumice.compile(model.proto, precision="f16", device=checked_device)
    x = np.float32([[np.inf, -np.inf, np.nan, 65519.99, -65504, 0, 1e-40, -0.0]])
    assert find_overflow(module, x) is None
    for value in (65520, -np.finfo(np.float32).max):
        x[0, 5] = value
        assert find_overflow(module, x).nodes == ("product",)


def test_a_weight_that_overflows_at_load_time_warns_in_every_run(checked_device):
    model = OnnxModel()
    weights = model.node(
        "Mul", model.weight(32, 32, low=100, high=200), model.weight(32, low=1e3, high=2e3)
    )
    model.case("MatMul", model.input(1, 32), weights, name="product")
    module = pumice.compile(model.proto, precision="f16", device=checked_device)
    for _ in range(2):
        assert find_overflow(module, np.zeros((1, 32), np.float32)).nodes == ("product",)


def test_pumice_run_warns(tools, device):
    module = make_layers().compile(tools, device, "--precision=f16")
    result = execute(*tools.run_command(module, [ONES * 3000]))
    assert result.returncode == 0
    assert "warning: f16 overflow at node 'first' or 'second[0]'" in result.stderr


def test_calibration_exempts_only_what_comes_near_the_limit(checked_device):
    options = {"precision": "f16", "device": checked_device, "dims": {"rows": (1, 5)}}
    model, x = make_layers("rows").proto, ONES * 200
    module = pumice.compile(model, calibration=[ONES, {"x": x[:2]}], **options)
    assert relative_l2(module(x), ONES / 24) < 1e-3
    flags = module.describe()["compiler_flags"]
    assert "--keep-f32=third" in flags and "--keep-f32=first" not in flags


def test_calibration_on_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(make_layers().save(tmp_path).parent)
    np.savez("samples.npz", x=ONES * 3000)
    flags = ["model.onnx", "--precision=f16", "--calibration=samples.npz"]
    assert main(["compile", *flags, "-o", "model.pumice"]) == 0
    assert "calibration keeps node 'second[0]' in f32" in capsys.readouterr().out
    assert relative_l2(pumice.load("model.pumice")(ONES * 3000), ONES / 24) < 1e-3
    assert main(["check", *flags, "--input=@samples.npz"]) == 0
    assert main(["check", *flags[:2], "--input=@samples.npz"]) == 1
    assert "they part at MatMul node 'second[0]'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibration": [ONES]}, "give f16 as well"),
        ({"calibration": [], "precision": "f16"}, "expected a list of runs' inputs"),
        ({"calibration": ONES, "precision": "f16"}, "expected a list of runs' inputs"),
        ({"calibration": [{"y": ONES}], "precision": "f16"}, "no input 'y'"),
        ({"calibration": "absent.npz", "precision": "f16"}, "cannot read absent.npz"),
    ],
)
def test_wrong_samples_are_refused(options, message):
    with pytest.raises(pumice.Error, match=message):
        pumice.compile(make_layers().proto, **options)
