"""The whole-model benchmark checks what it times, and outlives a peer that fails."""

import json
import sys

import numpy as np
import pytest

from support.tools import ROOT, execute, succeed


def command(folder, *options):
    return [
        *(sys.executable, ROOT / "benchmarks/models.py", "--small", "--warmup=0"),
        *("--cases=encoder-s5", "--opset=20", "--work", folder, "--output", folder, *options),
    ]


def read_peers(folder):
    return json.loads((folder / "models.json").read_text())["cases"]["encoder-s5"]["peers"]


def test_a_model_is_exported_once_then_checked_and_timed(tmp_path):
    table = succeed(*command(tmp_path, "--peers", "pumice", "dynamic", "--profile"))
    for record in read_peers(tmp_path).values():
        assert record["status"] == "ok"
        assert record["device_us"] > 0 and record["host_us"] > 0
    assert "| model | Pumice | Pumice, dynamic |" in table
    assert "TFLOP/s" in table and (tmp_path / "encoder-s5.dynamic.json").exists()

    [reference] = tmp_path.glob("*/reference.npy")
    np.save(reference, np.load(reference) * 1.02)
    result = execute(*command(tmp_path, "--peers", "dynamic"))
    assert result.returncode == 1
    assert "Pumice, dynamic, wrong: encoder-s5" in result.stdout
    assert "exported" not in result.stderr


@pytest.mark.parametrize(
    ("module", "status", "message"),
    [
        ("import absent_package", "absent", "absent_package"),
        ("import os; print('last words', flush=True); os._exit(3)", "failed", "last words"),
        ("import time; time.sleep(600)", "failed", "no result within"),
    ],
)
def test_a_process_that_fails_is_reported(tmp_path, monkeypatch, module, status, message):
    (tmp_path / "torch.py").write_text(module)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    limit = 0.1 if "sleep" in module else 300
    result = execute(*command(tmp_path, "--peers", "dynamic", f"--prepare-limit={limit}"))
    assert result.returncode == 1
    record = read_peers(tmp_path)["dynamic"]
    assert record["status"] == status and message in record["message"]
