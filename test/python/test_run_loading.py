"""pumice-run's options for how a module is loaded."""

import json

from support.tools import ROOT, execute, succeed


def test_a_disabled_feature_leaves_the_target():
    disable = ["pumice-run", "--describe-device", "--disable"]
    target = json.loads(succeed(*disable, "cooperative_matrix,float64"))
    assert target["matrices"] == []
    assert "float16" in target["features"]
    assert not {"cooperative_matrix", "float64"} & set(target["features"])
    assert "no feature is named 'matrices'" in execute(*disable, "matrices").stderr


def test_building_alone_names_the_program_and_its_kernels(tmp_path):
    module = tmp_path / "model.pumice"
    targets = ["--target=desktop-matrix16", "--target=portable"]
    succeed("pumice-compile", ROOT / "examples/dynamic_dense.mlir", "-o", module, *targets)
    command = ["pumice-run", module, "--build-only", "--disable=cooperative_matrix"]
    result = execute(*command, "--verbose")
    title, heading, *rows = result.stdout.splitlines()
    assert title.endswith(": portable") and heading.split() == ["registers", "spills", "kernel"]
    program = json.loads(succeed("pumice-run", module, "--describe"))["programs"][-1]
    assert [row.split()[2] for row in rows] == [kernel["name"] for kernel in program["kernels"]]
    assert "passed over program 0" in result.stderr
    assert "needs the feature" in execute(*command, "--program=0").stderr


def test_a_second_load_finds_the_cache_and_reports_its_times(tmp_path):
    module, report = tmp_path / "model.pumice", tmp_path / "report.json"
    succeed("pumice-compile", ROOT / "examples/polyval.mlir", "-o", module, "--target", "portable")
    run = ["pumice-run", module, "--random-inputs", "--cache", tmp_path / "cache"]
    for cached in (False, True):
        text = succeed(*run, "--benchmark", "--warmup=0", "--report", report)
        found = json.loads(report.read_text())
        assert found["load"]["cached"] == cached == ("(cached)" in text)
        assert 0 < found["load"]["pipelines_ms"] < found["load_ms"]
        assert "overhead_us" in found["runs"][0]["benchmark"]
