"""`pumice compile` and `pumice import`."""

import os
import sys

import numpy as np
import onnx
import pytest
import safetensors.numpy

from pumice._commands.cli import main
from support.onnx_model import OnnxModel
from support.tools import PUMICE, ROOT, execute, succeed


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Saved as model.onnx, in the current folder."""
    model = OnnxModel()
    x = model.input("batch", 8, name="x")
    y = model.node("MatMul", x, model.weight(8, 8), name="first")
    model.case("MatMul", y, model.weight(8, 8), name="second")
    model.feed(x, 2, 8)
    model.save(tmp_path)
    monkeypatch.chdir(tmp_path)
    return model


def program_names(tools, module):
    return [program["name"] for program in tools.describe(module)["programs"]]


def test_compile_defaults_to_this_device_and_then_portable(tools, model, device):
    succeed("pumice", "compile", "model.onnx", "-o", "model.pumice", "--dim", "batch=1..8")
    names = program_names(tools, "model.pumice")
    assert device.description["name"] in names[0] and "portable" in names[-1]
    model.check_run(tools, "model.pumice")


def test_without_a_device_the_target_is_desktop(tools, model):
    no_driver = os.environ | {"VK_DRIVER_FILES": str(tools.folder / "none.json")}
    no_driver.pop("VK_ADD_DRIVER_FILES", None)
    flags = ["-o", "model.pumice", "--shape=x=2x8"]
    result = execute(*PUMICE, "compile", "model.onnx", *flags, env=no_driver)
    assert result.returncode == 0 and "compiling for desktop" in result.stderr
    assert "desktop" in program_names(tools, "model.pumice")[0]


def test_import_and_then_compile(tools, model):
    assert main(["import", "model.onnx", "-o", "out.mlir", "--shape", "x=2x8"]) == 0
    assert 'loc("first")' in (tools.folder / "out.mlir").read_text()
    succeed("pumice-opt", "out.mlir")
    assert main(["compile", "out.mlir", "-o", "out.pumice", "--target", "portable"]) == 0
    assert program_names(tools, "out.pumice") == ["portable"]
    model.check_run(tools, "out.pumice")


def test_precision_reaches_the_compiler(tools, model):
    flags = ["--shape=x=2x8", "--precision=f16", "--keep-f32=fir*"]
    assert main(["compile", "model.onnx", "-o", "out.pumice", *flags]) == 0
    assert sorted(w["bytes"] for w in tools.describe("out.pumice")["weights"]) == [128, 256]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compile absent.onnx -o old", "cannot read absent.onnx: No such file"),
        ("compile . -o old", "cannot read .: Is a directory"),
        ("compile old -o new", "old is not an ONNX model"),
        ("compile model.onnx -o old", "give --dim batch=MIN..MAX"),
        ("compile model.onnx -o old --dim batch=1 --target no-such-gpu", "no-such-gpu"),
        ("compile absent.mlir -o old", "absent.mlir"),
        ("compile absent.mlir -o old --dim batch=1", "apply to ONNX models, not to .mlir"),
        ("compile model.onnx -o ./model.onnx", "the output would overwrite the model"),
        ("import model.onnx -o absent/new --dim batch=1", "cannot write absent/new: No such file"),
        ("import model.onnx -o . --dim batch=1", "cannot write .: not a regular file"),
        ("import model.onnx -o new.safetensors --dim batch=1", "is where the weights go"),
    ],
)
def test_a_failure_leaves_files_as_they_were(tmp_path, model, capsys, command, message):
    (tmp_path / "old").write_text("an earlier output")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_no_output_replaces_what_the_command_reads(tmp_path, model, capsys):
    onnx.save(model.proto, "a.onnx", save_as_external_data=True, location="data", size_threshold=0)
    assert main(["import", "a.onnx", "-o", "a.mlir", "--dim=batch=1"]) == 0
    (tmp_path / "a.json").write_text("{}")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for command, role in [
        ("compile a.onnx -o data --dim batch=1", "model's weights"),
        ("import a.onnx -o data --dim batch=1", "model's weights"),
        ("compile a.mlir -o a.safetensors", "model's weights"),
        ("tune a.mlir -o a.mlir", "model"),
        ("compile a.mlir -o a.json --target a.json", "target"),
        ("compile a.mlir -o a.json --tuning a.json", "tuning file"),
    ]:
        assert main(command.split()) == 1
        assert f"would overwrite the {role}," in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_import_replaces_its_own_weights_but_not_a_checkpoint(tmp_path, model, capsys):
    command = ["import", "model.onnx", "-o", "model.mlir", "--dim", "batch=1"]
    assert main(command) == main(command) == 0
    safetensors.numpy.save_file({"precious": np.ones(1)}, "model.safetensors")
    assert main(command) == 1
    assert "Pumice did not write it" in capsys.readouterr().err
    assert "precious" in safetensors.numpy.load_file("model.safetensors")


def test_a_missing_compiler(tmp_path, model, monkeypatch, capsys):
    monkeypatch.setattr("_pumice.__file__", str(tmp_path / "_pumice.so"))
    assert main(["compile", "model.onnx", "-o", "out", "--dim=batch=1", "--target=portable"]) == 1
    assert f"cannot run {tmp_path}/pumice-compile" in capsys.readouterr().err


def test_the_manual_lists_the_registered_operators():
    table = succeed(sys.executable, ROOT / "scripts" / "onnx_table.py")
    assert (ROOT / "docs" / "onnx.md").read_text().endswith(table), "run scripts/onnx_table.py"
