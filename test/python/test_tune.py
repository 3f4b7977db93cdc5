"""`pumice tune`, and compiling with what it finds."""

import json
import time
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from pumice._commands.cli import main
from pumice._commands.tune.batch import Bench
from pumice._commands.tune.kernels import Kernel, list_kernels
from pumice._commands.tune.plan import search_batches
from pumice._commands.tune.record import Record, Trial
from pumice._commands.tune.samples import build_samples
from pumice._commands.tune.tuner import TuneOptions
from pumice._commands.tune.weights import Weight, write_weights
from pumice._compile.compiler import CompileOptions
from pumice._ir.text import F32
from pumice._support.tools import Deadline, OutOfTimeError, ToolError
from support.manual import run_commands
from support.model import Model
from support.onnx_model import OnnxModel
from support.products import add_dense
from support.tools import PUMICE, refuse, succeed

TUNE = ["tune", "model.mlir", "-o", "tuning.json"]


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Saved as model.mlir, in the current folder."""
    model = Model()
    add_dense(model, F32, 1, 8, 8, "relu")
    model.save(tmp_path)
    monkeypatch.chdir(tmp_path)
    return model


@pytest.fixture(autouse=True)
def no_warmup(monkeypatch):
    monkeypatch.setattr("pumice._commands.tune.batch._WARMUP_SECONDS", 0)


def read_kernel(folder):
    (kernel,) = json.loads((folder / "tuning.json").read_text())["kernels"].values()
    return kernel


def test_tunes_and_resumes(tools, model):
    assert "geometric mean" in succeed(*PUMICE, *TUNE, "--candidates=2")
    first = read_kernel(tools.folder)["trials"]
    assert len(first) == 2
    assert all(trial["time_us"] > 0 and trial["difference"] < 1e-4 for trial in first.values())

    finished = (tools.folder / "tuning.json").read_text()
    assert main([*TUNE, "--candidates=2"]) == 0
    assert (tools.folder / "tuning.json").read_text() == finished

    assert main([*TUNE, "--candidates=3"]) == 0
    trials = read_kernel(tools.folder)["trials"]
    assert len(trials) >= 3 and {schedule: trials[schedule] for schedule in first} == first


def test_fits_a_target_that_compile_takes(model, tmp_path, caplog):
    assert main([*TUNE, "--candidates=4", "--fit=fitted.json"]) == 0
    assert "fitted to 4 timings" in caplog.text
    assert json.loads((tmp_path / "fitted.json").read_text())["rates"]
    flags = ["--target=fitted.json", "--tuning=tuning.json"]
    assert main(["compile", "model.mlir", "-o", "model.pumice", *flags]) == 0
    assert "warning" not in caplog.text


def test_the_sample_layers_cover_the_kinds_that_have_rates(tmp_path):
    build_samples().save(tmp_path / "samples.mlir")
    kernels = list_kernels(tmp_path / "samples.mlir", CompileOptions(["nvidia-h100"]), 24, tmp_path)
    schedules = " ".join(schedule for kernel in kernels for schedule in kernel.cycles)
    for kind in ("gemv", "register_tile", "matrix", "matrix_attention", "team_attention"):
        assert f"#pumice.{kind}<" in schedules


def test_the_commands_in_the_docs(tmp_path, monkeypatch, capsys):
    model = OnnxModel()
    model.case("MatMul", model.input(1, 8), model.weight(8, 8), name="a\n\x1b[2J")
    monkeypatch.chdir(model.save(tmp_path).parent)
    monkeypatch.setattr(TuneOptions, "candidates", 1)
    run_commands("tuning.md")
    assert (tmp_path / "model.pumice").exists()
    assert all(" a\\n\\x1b[2J" in text and "\x1b" not in text for text in capsys.readouterr())


def test_compiles_with_the_fastest_candidate_that_works(tools, model, device, monkeypatch):
    succeed(
        "pumice-compile", "model.mlir", "--target", device.flag, "--candidates=5", "-o=kernels.json"
    )
    (listed,) = json.loads((tools.folder / "kernels.json").read_text())["kernels"]
    default, invalid, crashing, wrong, fast = (each["schedule"] for each in listed["candidates"])
    real_text, real_time = Kernel.module_text, Bench.time

    def spoil_text(kernel, schedules):
        return real_text(kernel, ["#pumice.none" if s == invalid else s for s in schedules])

    def spoil_run(bench, batch, folder, deadline):
        if crashing in batch.candidates:
            raise ToolError("device lost")
        results = real_time(bench, batch, folder, deadline)
        for schedule, result in results.items():
            result.times_us = [{wrong: 1, fast: 5}.get(schedule, 10)] * len(result.times_us)
            result.difference += schedule == wrong
        return results

    monkeypatch.setattr(Kernel, "module_text", spoil_text)
    monkeypatch.setattr(Bench, "time", spoil_run)
    assert main([*TUNE, "--candidates=5"]) == 0
    kernel = read_kernel(tools.folder)
    errors = {schedule: trial.get("error") for schedule, trial in kernel["trials"].items()}
    assert errors[default] is None and errors[fast] is None
    assert "pumice-compile failed" in errors[invalid]
    assert errors[crashing] == "device lost"
    assert "wrong result" in errors[wrong]
    assert kernel["final"] == {default: [10] * 3, fast: [5] * 3}

    assert main(["compile", "model.mlir", "-o", "model.pumice", "--tuning", "tuning.json"]) == 0
    run = model.check_run(tools, "model.pumice")
    assert [dispatch["schedule"] for dispatch in run.dispatches] == [fast]


def test_no_candidate_is_blamed_when_the_default_fails(tools, model, monkeypatch, capsys):
    def fail(bench, batch, folder, deadline):
        raise ToolError("device lost")

    monkeypatch.setattr(Bench, "time", fail)
    assert main([*TUNE, "--candidates=3"]) == 1
    assert "no kernel could be timed" in capsys.readouterr().err
    assert read_kernel(tools.folder)["trials"] == {}


def test_a_spent_budget_leaves_the_defaults(tools, model, capsys):
    assert main([*TUNE, "--candidates=3", "--budget=0.001"]) == 0
    assert "candidates left to try: 3" in capsys.readouterr().out
    kernel = read_kernel(tools.folder)
    assert kernel["schedule"] == kernel["default"]


def test_refuses_a_file_that_it_cannot_resume(tools, model, capsys):
    assert main([*TUNE, "--budget=0.001"]) == 0
    path = tools.folder / "tuning.json"
    good = json.loads(path.read_text())

    def with_kernel(**changes):
        return json.dumps(good | {"kernels": {"k": kernel | changes}})

    kernel = read_kernel(tools.folder)
    for text, message in [
        (json.dumps(good)[:-9], "damaged"),
        ("[]", "damaged"),
        ("{}", "lacks the key 'version'"),
        (json.dumps(good | {"version": 2}), "its version is 2"),
        (json.dumps(good | {"target": "other"}), "its target is 'other'"),
        (with_kernel(trials={"s": {"cycles": 1, "time_us": "1"}}), "damaged"),
        (with_kernel(trials={"s": {"cycles": 1, "time_us": "1", "error": "e"}}), "damaged"),
        (with_kernel(final={"s": []}), "damaged"),
    ]:
        path.write_text(text)
        assert main(TUNE) == 1
        assert message in capsys.readouterr().err
        assert path.read_text() == text


def test_resumes_a_file_from_another_release(tools, model):
    assert main([*TUNE, "--candidates=2"]) == 0
    path = tools.folder / "tuning.json"
    before = json.loads(path.read_text())
    path.write_text(json.dumps(before | {"compiler": "older"}))
    assert main([*TUNE, "--candidates=2", "--budget=0.001"]) == 0
    assert json.loads(path.read_text()) == before


def test_compile_refuses_a_damaged_file(tools, model):
    (tools.folder / "tuning.json").write_text("{")
    command = [*PUMICE, "compile", "model.mlir", "--tuning=tuning.json", "-o", "model.pumice"]
    assert "cannot use the tuning file" in refuse(*command)
    assert not (tools.folder / "model.pumice").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--budget=0", "--budget must be"),
        ("--budget=nan", "--budget must be"),
        ("--candidates=0", "--candidates must be"),
        ("--device=absent", "absent"),
        ("--output=absent/tuning.json", "cannot write"),
    ],
)
def test_refuses_bad_options(tools, model, capsys, flag, message):
    assert main([*TUNE, flag]) == 1
    assert message in capsys.readouterr().err
    assert not (tools.folder / "tuning.json").exists()


@pytest.mark.parametrize(
    ("times", "choice"),
    [([90, 91, 92], "other"), ([99, 99, 99], "default"), ([80, 80, 101], "default")],
)
def test_a_gain_must_be_beyond_noise(times, choice):
    trials = {"default": Trial(1, 100, 100), "other": Trial(1, 50, 100)}
    record = Record("default", [], 1, 1, trials)
    assert record.needs_final() and record.choice() == "default"
    record.final = {"default": [100, 100, 102], "other": times}
    assert not record.needs_final() and record.choice() == choice


def test_every_kernel_has_a_turn_before_the_costly_one_has_more():
    cycles = {f"schedule{index}": 100.0 + index for index in range(22)}
    cheap = Kernel("cheap", [], 1, "", "", 1, [], cycles)
    costly = replace(cheap, key="costly", dispatches=10)
    records = {kernel: Record(kernel.default, [], 1, 1) for kernel in (cheap, costly)}
    batches = list(search_batches(records, budget=100, cores=1))
    assert [batch.kernel for batch in batches] == [costly, cheap, costly, costly, cheap, cheap]
    tried = [each for batch in batches if batch.kernel is cheap for each in batch.candidates]
    assert tried == list(cycles)[1:]


def test_a_tool_is_ended_at_the_deadline_or_when_it_hangs():
    start = time.monotonic()
    with pytest.raises(OutOfTimeError):
        Deadline(0.05).run(["/bin/sleep", "60"])
    with pytest.raises(ToolError, match="did not finish"):
        Deadline(60).run(["/bin/sleep", "60"], patience=0.05)
    assert time.monotonic() - start < 30


def test_invented_weights_are_random_and_distinct(tmp_path):
    weights = [Weight("a", "f16", [3, 500_000]), Weight("b", "f16", [9]), Weight("c", "i8", [9])]
    write_weights(tmp_path / "weights", [*weights, Weight("empty", "f32", [0])])
    arrays = safetensors.numpy.load_file(tmp_path / "weights")
    assert arrays["a"].shape == (3, 500_000)
    assert arrays["a"].astype(np.float32).std() == pytest.approx(1, abs=0.01)
    assert not np.array_equal(arrays["a"][0, :9], arrays["b"])
    assert len(set(arrays["c"])) > 1
