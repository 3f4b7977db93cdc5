"""`pumice check`."""

import numpy as np
import onnx
import pytest

from pumice._commands.check import checker
from pumice._commands.check.difference import measure
from pumice._commands.cli import main
from support.onnx_model import OnnxModel


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Checks a model whose second layer outgrows f16 unless x is small."""
    model = OnnxModel()
    x = model.input("batch", 8, name="x=@")
    x = model.node("Relu", model.node("MatMul", x, model.weight(8, 8, high=900), name="first"))
    x = model.node("MatMul", x, model.weight(8, 8, high=900), name="second")
    x = model.node("MatMul", x, model.weight(8, 8, low=0, high=1e-3), name="third")
    model.case("Add", x, model.input("batch", 1, name="late"), outputs=["y"])
    monkeypatch.chdir(tmp_path)
    onnx.save(model.proto, "model.onnx", save_as_external_data=True, size_threshold=0)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")

    def run(*flags):
        status = main(["check", "../model.onnx", "--target=portable", *flags])
        return status, "".join(capsys.readouterr())

    return run


def test_a_model_that_agrees(check):
    status, text = check("--dim=late:0=1..3")
    assert status == 0 and "input 'x=@': float32[3, 8]" in text and "agree within 0.0001" in text


def test_the_first_node_that_parts_is_named(check, monkeypatch):
    monkeypatch.setattr(checker, "_TENSORS_AT_ONCE", 2)
    status, text = check("--precision=f16", "--shape=late=3x1")
    assert status == 1 and "they part at MatMul node 'third'" in text
    assert "its input from MatMul node 'second' reaches" in text


def test_given_inputs(check):
    small = np.full((3, 8), 1e-3, np.float32)
    np.save("x.npy", small)
    np.savez("all.npz", **{"x=@": small})
    for flag in ("x=@=@x.npy", "@x.npy", "@all.npz"):
        status, text = check("--precision=f16", f"--input={flag}")
        assert status == 0 and "input 'late': float32[3, 1]" in text
    for flag, message in [
        ("z=@x.npy", "expected NAME=@FILE"),
        ("@../model.onnx", "as .npy or .npz: the magic string"),
        ("x=@=@x.npy", "given twice"),
    ]:
        status, text = check("--input=@all.npz", f"--input={flag}")
        assert status == 1 and message in text


def test_a_value_gives_its_sizes_to_invented_inputs(check):
    status, text = check("--value=late=[[1], [2], [3]]")
    assert status == 0 and "input 'x=@': float32[3, 8]" in text


def test_the_first_layer_that_quantizing_spoils_is_named(check, monkeypatch):
    monkeypatch.setattr(checker, "_TENSORS_AT_ONCE", 3)
    flags = ["--quantize=int4", "--keep-float=first", "--keep-float=third"]
    assert check(*flags)[0] == 0
    status, text = check(*flags, "--tolerance=1e-3")
    assert status == 1 and "they part at MatMul node 'second'" in text


def test_agreement_on_nans_is_not_passed_off_as_exact():
    nans = np.full(3, np.nan)
    assert "3 of 3 elements are NaN" in measure(nans, nans).text


def test_a_fault_that_shows_only_under_fusion(check, monkeypatch):
    """Stands for a compiler that goes wrong when the result of `second` is never stored."""
    run = checker.QuietSession.run

    def faulty(session, feeds):
        results = run(session, feeds)
        for name in results.keys() & {"MatMul3.0", "y"} if "MatMul2.0" not in results else ():
            results[name] *= 2
        return results

    monkeypatch.setattr(checker.QuietSession, "run", faulty)
    status, text = check("--shape=late=3x1")
    assert status == 1 and "node 'third', but only when it is fused" in text


@pytest.mark.parametrize(
    ("got", "want", "error"),
    [
        ([np.nan, np.inf, 3, 4.5], [np.nan, np.inf, 3, 4], 0.1),
        ([-65504, -np.inf, 1], [-3e38, -3e38, 2], 0.5),
        ([0.5], [0.0], 0.5),
        ([], [], 0),
        (1.0, np.nan, np.inf),
        ([np.nan], [1.0], np.inf),
        ([np.inf], [-np.inf], np.inf),
        ([np.inf], [1e5], np.inf),
        ([2**60 + 1], [2**60], np.inf),
        ([True], [False], np.inf),
        ([[1.0]], [1.0], np.inf),
    ],
)
def test_differences(got, want, error):
    assert measure(np.array(got), np.array(want)).error == pytest.approx(error)
