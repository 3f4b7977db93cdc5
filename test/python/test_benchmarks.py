"""The benchmark checks what it times, and says what it could not measure."""

import importlib
import json
import sys

import pytest

import pumice
from support.tools import ROOT, execute, succeed

RUN = [sys.executable, ROOT / "benchmarks/run.py"]
SMALL = [*RUN, "--small", "--warmup=0"]


def read_results(folder, suite="main"):
    return json.loads((folder / f"{suite}.json").read_text())


@pytest.mark.matrix
def test_every_kind_of_case_is_checked_timed_and_drawn(tmp_path):
    cases = ["dense-gelu", "matmul-f32", "conv-b1", "q4-m1", "polyval-f64", "multiply-add"]
    succeed(*SMALL, "--output", tmp_path, "--cases", *cases, "--peers", "textbook", "ceiling")
    results = read_results(tmp_path)
    assert set(results["cases"]) == {*cases, "copy"}
    for case in results["cases"].values():
        assert set(case["peers"]) == ({"pumice", "textbook"} if case["target"] else {"ceiling"})
        for record in case["peers"].values():
            assert record["status"] == "ok"
            assert record["microseconds"] > 0
            assert record["schedules"]

    table, chart = tmp_path / "main.md", tmp_path / "main.svg"
    assert ("not a GPU" in table.read_text()) == results["device"]["software"]
    assert "| 0.95 | 0.99 | not judged |" in table.read_text()
    written = table.read_text(), chart.read_text()
    table.unlink()
    chart.unlink()
    succeed(*RUN, "--redraw", tmp_path / "main.json")
    assert (table.read_text(), chart.read_text()) == written


def test_sweep(tmp_path):
    succeed(*SMALL, "--output", tmp_path, "--suite=sweep", "--cases", "dense-m1", "*7x7*")
    cases = read_results(tmp_path, "sweep")["cases"].values()
    assert [case["peers"]["pumice"]["status"] for case in cases] == ["ok", "ok"]
    assert all(case["series"] in (tmp_path / "sweep.svg").read_text() for case in cases)


def test_a_wrong_or_absent_peer_has_no_speed(tmp_path):
    peers, options = (
        tmp_path / "peers",
        ["--cases", "polyval-f32", "--peers", "textbook", "ceiling"],
    )
    succeed(*SMALL, *options, "--prepare", peers)
    [polynomial], [copy] = peers.glob("textbook-*.pumice"), peers.glob("ceiling-*.pumice")
    copy.unlink()
    (tmp_path / "wrong.mlir").write_text(
        """!x = tensor<16384xf32>
        func.func @main(%x: !x, %coefficients: tensor<9xf32>) -> !x {
          %y = arith.negf %x : !x
          return %y : !x
        }"""
    )
    succeed("pumice-compile", tmp_path / "wrong.mlir", "-o", polynomial, "--target=portable")
    table = succeed(*SMALL, *options, "--prepared", peers, "--output", tmp_path)
    assert "textbook GLSL, wrong: polyval-f32" in table
    assert f"{copy.name} was not prepared" in table
    assert "| polyval-f32 | copy bandwidth |  | 0.95 | 0.99 | not measured |" in table


def test_a_failure_of_pumice_fails_the_run(tmp_path):
    options = ["--cases", "dense-m512", "--peers", "pumice", "--output", tmp_path]
    result = execute(*SMALL, *options, "--tuning", tmp_path / "missing.json")
    assert result.returncode == 1
    assert "$ pumice-compile" in result.stdout


def test_a_software_device_is_never_benchmarked(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    software = pumice.DeviceInfo("llvmpipe", "Mesa", "software", "")
    monkeypatch.setattr(pumice.Device, "info", software)
    monkeypatch.setattr(pumice, "devices", lambda: [software])
    with pytest.raises(SystemExit, match="not a GPU"):
        importlib.import_module("device").find_device(small=False)
