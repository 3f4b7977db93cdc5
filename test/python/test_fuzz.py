"""Runs each fuzzer of test/fuzz, briefly unless `--fuzz-seconds` says for how long."""

import subprocess

import pytest

from support.fuzz_seeds import SEEDS
from support.tools import execute

BRIEFLY = ["-seed=1", "-runs=3000", "-print_funcs=0"]


def write_seeds(parser, folder):
    for index, seed in enumerate(SEEDS[parser]()):
        (folder / f"seed{index}").write_bytes(seed)


@pytest.mark.parametrize("parser", SEEDS)
def test_fuzzer_finds_nothing(parser, tmp_path, pytestconfig):
    """An input that fails is left in the test's folder."""
    write_seeds(parser, tmp_path)
    seconds = pytestconfig.getoption("--fuzz-seconds")
    limits = [f"-max_total_time={seconds}"] if seconds else BRIEFLY
    command = [f"pumice-fuzz-{parser}", ".", "-timeout=60", "-print_final_stats=1", *limits]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0


def test_the_module_fuzzer_gets_past_the_checksum(tmp_path):
    write_seeds("module", tmp_path)
    coverage = execute("pumice-fuzz-module", tmp_path, "-runs=0", "-print_coverage=1").stderr
    covered = [line for line in coverage.splitlines() if line.startswith("COVERED_FUNC")]
    for function in ("verifyCheck", "useModule", "verifyWeight"):
        assert any(function in line for line in covered), function
