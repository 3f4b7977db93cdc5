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
