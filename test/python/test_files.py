"""Files that change, vanish or are not what they seem, and processes that end early."""

import io
import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress

import numpy as np
import onnx
import pytest

import pumice
from pumice._compile import compiler
from support.onnx_model import OnnxModel
from support.tools import PUMICE, ROOT, execute, refuse, succeed

LFS_POINTER = (
    f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\nsize 9\n".encode()
)

SERVE_UNTIL_EXIT = """
import sys, threading, time, numpy as np, pumice
module, x = pumice.load(sys.argv[1]), np.ones((1, 128), "f4")
module(x)
def serve(session):
    while True:
        session(x)
for _ in range(3):
    threading.Thread(target=serve, args=[module.session()], daemon=True).start()
time.sleep(0.1)
"""


def product(value, size=128, rows=1):
    model = OnnxModel()
    model.case("MatMul", model.input(rows, size), np.full((size, size), value, np.float32))
    return model


def archive(member):
    with zipfile.ZipFile(contents := io.BytesIO(), "w") as file:
        file.writestr(member, "")
    return contents.getvalue()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.fixture
def saved(tmp_path):
    pumice.compile(product(1).proto, target="portable").save(tmp_path / "model.pumice")
    return tmp_path / "model.pumice"


@pytest.mark.parametrize("external", [False, True])
def test_a_module_keeps_its_weights_when_its_model_is_saved_over(tmp_path, external):
    def export(value):
        (tmp_path / "data").write_bytes(b"")
        proto = product(value, rows="batch").proto
        onnx.save(proto, tmp_path / "model.onnx", save_as_external_data=external, location="data")

    export(1)
    module = pumice.compile(tmp_path / "model.onnx", target="portable")
    export(2)
    assert module(np.ones((3, 128), np.float32))[0, 0] == 128


@pytest.mark.parametrize("size", [16, 128, 256])
def test_a_module_whose_file_is_written_over_says_so(saved, tmp_path, size):
    x = np.ones((1, 128), np.float32)
    running, waiting = pumice.load(saved), pumice.load(saved)
    running(x)
    pumice.compile(product(2, size).proto, target="portable").save(tmp_path / "new.pumice")
    shutil.copy(tmp_path / "new.pumice", saved)
    assert running(x)[0, 0] == 128
    for use in lambda: waiting(x), lambda: pickle.dumps(running), lambda: running.save(saved):
        with pytest.raises(pumice.FileError, match="was written over"):
            use()


def test_saving_replaces_a_file_and_keeps_its_permissions(saved):
    module = pumice.load(saved)
    saved.chmod(0o600)
    pumice.compile(product(2, 16).proto, target="portable").save(saved)
    assert module(np.ones((1, 128), np.float32))[0, 0] == 128
    succeed("pumice-compile", ROOT / "examples/polyval.mlir", "-o", saved, "--target=portable")
    assert saved.stat().st_mode & 0o777 == 0o600


def test_a_model_may_have_more_files_than_a_process_has_descriptors(tmp_path):
    model = OnnxModel()
    model.case("Sum", model.input(20_000), *(model.weight(20_000) for _ in range(80)))
    onnx.save(
        model.proto,
        tmp_path / "model.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=False,
    )
    command = [*PUMICE, "import", "model.onnx", "-o", "model.mlir"]
    succeed(
        *command,
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40)),
    )


@pytest.mark.parametrize("target", ["auto", "desktop"])
def test_generic_targets_take_a_tensor_over_1_gib(target):
    model = OnnxModel()
    table = model.input("rows", 3584, dtype=np.float16)
    model.case("Gather", table, model.input(4, dtype=np.int64))
    module = pumice.compile(model.proto, dims={"rows": 152_064}, target=target)
    assert module.describe()["programs"][-1]["name"] == "portable"


@pytest.mark.parametrize(
    ("contents", "kind"),
    [
        (LFS_POINTER, "Git LFS pointer"),
        (b"\x14\0\0\0ORTM" + bytes(64), ".ort format"),
        (archive("model/constants.pkl"), "TorchScript module"),
        (archive("model/data.pkl"), "PyTorch checkpoint"),
        (b"<!DOCTYPE html><html>", "web page"),
        ("{}".encode("utf-16"), "UTF-16"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_file_of_another_kind_is_named(contents, kind, tmp_path):
    for name in "a.onnx", "a.mlir", "a.json":
        (tmp_path / name).write_bytes(contents)
    for attempt in [
        lambda: pumice.compile(tmp_path / "a.onnx"),
        lambda: pumice.compile(tmp_path / "a.mlir"),
        lambda: pumice.load(tmp_path / "a.onnx"),
        lambda: pumice.compile(product(1).proto, target=tmp_path / "a.json"),
        lambda: pumice.compile(product(1).proto, tuning=tmp_path / "a.json"),
    ]:
        with pytest.raises(pumice.Error, match=kind):
            attempt()


def test_a_pointer_in_place_of_weights_is_named(tmp_path):
    path = tmp_path / "model.onnx"
    proto = product(1, 4).proto
    onnx.save(proto, path, save_as_external_data=True, location="data", size_threshold=0)
    (tmp_path / "data").write_bytes(LFS_POINTER)
    with pytest.raises(pumice.FileError, match="Git LFS pointer"):
        pumice.compile(path)
    product(1).to_module(tmp_path).save(tmp_path / "model.mlir")
    (tmp_path / "model.safetensors").write_bytes(LFS_POINTER)
    with pytest.raises(pumice.CompileError, match="Git LFS pointer"):
        pumice.compile(tmp_path / "model.mlir")


def test_a_full_temporary_folder_is_named(tmp_path):
    command = [*PUMICE, "compile", product(1).save(tmp_path), "-o", tmp_path / "out"]
    message = refuse(
        *command,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000)),
    )
    assert f"{tmp_path}/pumice-" in message and "TMPDIR" in message


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL])
def test_an_ended_compile_leaves_no_file_and_no_process(tmp_path, ending):
    """The compiler waits at a tuning file that is a pipe, which breaks once it has ended."""
    os.mkfifo(tmp_path / "tuning")
    command = [*PUMICE, "compile", product(1).save(tmp_path), "-o", "out", "--tuning=tuning"]
    # Under nohup, the command would inherit a SIGHUP that is ignored.
    command = ["env", "--default-signal=HUP", *command]
    with (
        subprocess.Popen(
            command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}
        ) as process,
        (tmp_path / "tuning").open("wb", buffering=0) as pipe,
    ):
        process.send_signal(ending)
        with pytest.raises(BrokenPipeError):
            wait_until(lambda: not pipe.write(b" "))
    wait_until(lambda: {path.name for path in tmp_path.iterdir()} == {"model.onnx", "tuning"})


def test_an_interrupted_tool_removes_its_drafts(saved, tmp_path):
    """It has begun the output when it waits for a reader of the report."""

    def has_written():
        with suppress(FileNotFoundError):
            return any(draft.stat().st_size for draft in tmp_path.glob(".pumice-*"))

    os.mkfifo(tmp_path / "report")
    command = ["pumice-run", saved, "--random-inputs", "--output=@y.npy", "--report=report"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        wait_until(has_written)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert {path.name for path in tmp_path.iterdir()} == {"model.pumice", "report"}


def test_a_report_does_not_replace_an_input(saved, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 128), np.float32))
    message = refuse("pumice-run", saved, "--input=@x.npy", "--report=./x.npy", cwd=tmp_path)
    assert "would overwrite" in message


def test_python_exits_while_daemon_threads_run_a_module(saved):
    result = execute(sys.executable, "-c", SERVE_UNTIL_EXIT, saved)
    assert result.returncode == 0, result.stderr


def test_a_crash_of_the_compiler_is_not_taken_for_a_refusal(tmp_path, monkeypatch):
    crasher = tmp_path / "crasher"
    crasher.write_text(f'#!/bin/sh\necho >>"{tmp_path}/calls"\nkill -TERM $$\n')
    crasher.chmod(0o755)
    monkeypatch.setattr(compiler, "tool_path", lambda _: crasher)
    module = pumice.compile(product(1, rows="batch").proto, cache=False)
    with pytest.raises(pumice.CompileError, match="ended by a signal"):
        module(np.ones((3, 128), np.float32))
    assert (tmp_path / "calls").read_text() == "\n"


def test_the_cache_folder_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PUMICE_CACHE_DIR", "~/cache")
    pumice.compile(product(1).proto, target="portable")
    assert list(tmp_path.glob("cache/modules/*.pumice"))


def test_names_that_the_terminal_lacks_are_escaped(tmp_path):
    model = OnnxModel()
    model.case("Relu", model.input(2, name="\u732b"))
    pumice.compile(model.proto, target="portable").save(tmp_path / "model.pumice")
    latin = os.environ | {"PYTHONIOENCODING": "latin-1"}
    assert "\\u732b" in succeed(*PUMICE, "inspect", tmp_path / "model.pumice", env=latin)


def test_every_command_has_the_same_version():
    for command in PUMICE, ["pumice-compile"], ["pumice-run"]:
        assert succeed(*command, "--version").split() == [command[-1], pumice.__version__]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_is_named_in_memory_and_in_a_file(tmp_path):
    import torch

    scripted = torch.jit.trace(torch.nn.ReLU(), torch.ones(2))
    for name in "model.pt", "model.pt2":
        scripted.save(tmp_path / name)
    for model in scripted, tmp_path / "model.pt", tmp_path / "model.pt2":
        with pytest.raises(pumice.Error, match="is a TorchScript module"):
            pumice.compile(model, torch.ones(2))
