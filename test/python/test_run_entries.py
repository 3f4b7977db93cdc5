"""pumice-run's options for comparing and timing several entry points."""

import json
import time

import numpy as np
import pytest

from support.tools import execute, refuse, succeed

# More than one of the chunks that are compared in parallel.
SIZE = 600_000


def entry(name, operation, size=SIZE):
    tensor = f"tensor<{size}xf16>"
    return f"""
        func.func @{name}(%x: {tensor}) -> {tensor} {{
          %y = {operation} : {tensor}
          return %y : {tensor}
        }}"""


@pytest.fixture(scope="module")
def module(tmp_path_factory, device):
    source = tmp_path_factory.mktemp("entries") / "model.mlir"
    entries = [
        entry("double", "arith.addf %x, %x"),
        entry("negate", "arith.negf %x"),
        entry("root", "math.sqrt %x"),
        entry("short", "arith.negf %x", size=4),
    ]
    source.write_text("".join(entries))
    succeed("pumice-compile", source, "-o", source.with_suffix(".pumice"), "--target", device.flag)
    return source.with_suffix(".pumice")


def run_entries(tools, module, names, *flags):
    report = tools.folder / "report.json"
    entries = [f"--entry={name}" for name in names]
    checks = ["--validate"] * tools.validate
    succeed("pumice-run", module, "--random-inputs", "--report", report, *entries, *checks, *flags)
    return json.loads(report.read_text())["runs"]


@pytest.mark.parametrize("flags", [[], ["--poison", "--serial", "--statistics"]])
def test_cross_check_measures_from_the_first_entry(tools, module, flags):
    names = ["double", "negate", "root", "double"]
    runs = run_entries(tools, module, names, "--cross-check", *flags)
    assert [run["difference"] for run in runs] == [0, pytest.approx(1.5), None, 0]


def test_cross_check_matches_nans_in_place(tools, module):
    x = np.zeros(SIZE, np.float16)
    x[0], x[-1] = np.nan, 4
    np.save(tools.folder / "x.npy", x)
    flags = ["--cross-check", f"--input=@{tools.folder}/x.npy"]
    runs = run_entries(tools, module, ["double", "root"], *flags)
    assert [run["difference"] for run in runs] == [0, pytest.approx(0.75)]


def test_cross_check_needs_entries_of_one_type(module):
    flags = ["--random-inputs", "--cross-check", "--entry=double", "--entry=short"]
    assert "cannot cross-check 'short' with 'double'" in refuse("pumice-run", module, *flags)


def test_entries_that_share_buffers_give_their_own_results(module):
    flags = [f"--input={SIZE}xf16=4", f"--expect={SIZE}xf16=8", "--poison"]
    succeed("pumice-run", module, "--entry=double", "--entry=root", "--entry=double", *flags)


def test_limited_timing_warms_up_once_and_leaves_out_the_host(tools, module):
    start = time.monotonic()
    flags = ["--cross-check", "--benchmark", "--warmup=0.5", "--time-limit=0.001"]
    runs = run_entries(tools, module, ["short"] * 40, *flags)
    assert 0.5 < time.monotonic() - start < 40 * 0.5
    assert all(run["benchmark"]["device_us"] > 0 for run in runs)
    assert not any("host_us" in run["benchmark"] for run in runs)
    assert "expected a number" in execute("pumice-run", module, "--time-limit=0").stderr
