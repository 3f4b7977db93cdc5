"""The longer checks of docs/testing.md, each by the command that the page gives."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.tools import SWIFTSHADER

pytestmark = pytest.mark.long

ROOT = Path(__file__).resolve().parents[2]
PYTEST = [sys.executable, "-m", "pytest", "-q"]


def succeeds(*command, **variables):
    return subprocess.run(command, cwd=ROOT, env=os.environ | variables).returncode == 0


def test_published_models():
    assert succeeds(sys.executable, "scripts/check_models.py")


def test_models_in_8_bits():
    assert succeeds(sys.executable, "examples/check_w8a8.py")


def test_every_node_case():
    assert succeeds(sys.executable, "test/check_node_cases.py")


@pytest.mark.parametrize("width", ["128", "512"])
def test_other_subgroup_sizes(width):
    numerics = ["-m", "not matrix and not long", "test/numerics"]
    assert succeeds(*PYTEST, *numerics, LP_NATIVE_VECTOR_WIDTH=width)


def test_swiftshader():
    numerics = ["-m", "not matrix and not long", "test/numerics"]
    assert succeeds(*PYTEST, *numerics, VK_DRIVER_FILES=str(SWIFTSHADER))


def test_more_random_graphs():
    assert succeeds(*PYTEST, "test/numerics/test_random_graphs.py", "--seeds=8..63")


def test_the_compiler_under_sanitizers():
    build = "build/sanitizers"
    tools = ["pumice-compile", "pumice-opt", "pumice-run", "pumice-compiler-tests"]
    assert succeeds("cmake", "--preset", "sanitizers")
    assert succeeds("cmake", "--build", build, "--target", *tools)
    # MLIR's libraries are not instrumented, so they never lift the poison on their allocators.
    options = {"ASAN_OPTIONS": "allow_user_poisoning=0", "UBSAN_OPTIONS": "halt_on_error=1"}
    assert succeeds(f"{build}/bin/pumice-compiler-tests", **options)
    assert succeeds("lit", "-sv", "-D", f"build={build}", "test")


def test_fuzzers():
    assert succeeds(*PYTEST, "test/python/test_fuzz.py", "--fuzz-seconds=30")


def test_endurance():
    assert succeeds("pumice-runtime-tests", "--gtest_filter=Endurance.*", PUMICE_ENDURANCE="1")
