"""The compile cache, and files that must survive a failure."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice
from pumice._compile import build
from pumice._support import progress
from support.onnx_model import OnnxModel
from support.tools import PUMICE, execute

X = np.ones(4096, np.float32)


def adding(value, size=X.size):
    model = OnnxModel()
    model.case("Add", model.input(size), np.full(size, value, np.float32))
    return model


def compile(value=1, **options):
    return pumice.compile(adding(value).proto, **{"target": "portable"} | options)


@pytest.fixture
def entries(tmp_path, monkeypatch):
    monkeypatch.setenv("PUMICE_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: sorted(tmp_path.glob("cache/modules/*"))


@pytest.fixture
def compiles(entries, monkeypatch):
    calls, run = [], build.run_compiler
    monkeypatch.setattr(build, "run_compiler", lambda *a: calls.append(a) or run(*a))
    return calls


def test_the_key_covers_weights_options_target_and_compiler(compiles, tmp_path, monkeypatch):
    assert compile()(X)[0] == compile()(X)[0] == 2 and len(compiles) == 1
    assert compile(2)(X)[0] == 3 and len(compiles) == 2
    compile(precision="f16")
    compile(cache=False)
    for units in (4, 4, 8):
        (tmp_path / "gpu.json").write_text(json.dumps({"compute_units": units}))
        compile(target=tmp_path / "gpu.json")
    assert len(compiles) == 6
    monkeypatch.setattr("pumice._support.cache.tool_path", lambda name: tmp_path / "gpu.json")
    compile()
    assert len(compiles) == 7


def test_a_damaged_entry_is_replaced(entries):
    compile()
    (entry,) = entries()
    whole = entry.read_bytes()
    flipped = [whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :] for i in (100, len(whole) - 9000)]
    for damaged in (b"", whole[:-300], *flipped):
        entry.write_bytes(damaged)
        assert np.all(compile()(X) == 2) and entry.read_bytes() == whole


def test_the_least_recently_used_entries_go(entries, compiles, monkeypatch):
    first = compile(1)
    monkeypatch.setenv("PUMICE_CACHE_MB", str(2.5 * entries()[0].stat().st_size / 2**20))
    for value in (2, 1, 3, 1):
        time.sleep(0.02)
        compile(value)
    assert len(entries()) == 2 and len(compiles) == 3
    compile(4), compile(5)
    assert first(X)[0] == 2


def test_compiles_may_race(entries):
    with ThreadPoolExecutor(4) as pool:
        assert [module(X)[0] for module in pool.map(compile, [1] * 4)] == [2] * 4
    assert len(entries()) == 1


def test_a_cache_that_cannot_be_written_costs_only_time(entries, tmp_path, caplog):
    (tmp_path / "cache").write_text("a file")
    assert compile()(X)[0] == 2 and "not cached" in caplog.text


def test_a_long_step_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    seen = ""
    with progress.step("compiling", show=True):
        for _ in range(1000):
            if seen := capsys.readouterr().err:
                break
            time.sleep(0.01)
    assert "pumice: compiling" in seen


def fill_disk_at(size):
    def limit():
        # With the signal blocked, a write just fails, as it does on a full disk.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit


@pytest.fixture
def old(tmp_path):
    (tmp_path / "out").mkdir()
    path = tmp_path / "out" / "model.pumice"
    path.write_text("an earlier output")
    yield path
    assert path.read_text() == "an earlier output" and list(path.parent.iterdir()) == [path]


def test_a_full_disk_leaves_the_old_output(old, tmp_path):
    adding(1).to_module(tmp_path).save(tmp_path / "model.mlir")
    compile().save(tmp_path / "new.pumice")
    save = "import pumice, sys; pumice.load(sys.argv[1]).save(sys.argv[2])"
    for command in (
        [*PUMICE, "compile", adding(1).save(tmp_path), "--target=portable", "-o"],
        [*PUMICE, "compile", tmp_path / "model.mlir", "--target=portable", "-o"],
        [sys.executable, "-c", save, tmp_path / "new.pumice"],
    ):
        result = execute(*command, old, preexec_fn=fill_disk_at(X.nbytes // 2))
        assert result.returncode == 1 and "cannot write" in result.stderr


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_compile_leaves_the_old_output(old, tmp_path, interruption):
    """A tuning file that is a pipe holds the compiler until the signal has come."""
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "scratch").mkdir()
    command = [*PUMICE, "compile", adding(1).save(tmp_path), "-o", old, "--target=portable"]
    environment = os.environ | {"TMPDIR": str(tmp_path / "scratch")}
    process = subprocess.Popen(
        [*command, f"--tuning={tmp_path}/pipe"],
        env=environment,
    )
    with (tmp_path / "pipe").open("w"):
        process.send_signal(interruption)
        assert process.wait(60) == 128 + interruption
    assert not list((tmp_path / "scratch").iterdir())
