"""Samples from OpInfo, PyTorch's own table of its operators. None may give a wrong result."""

import os
import re
import subprocess
import sys

import pytest

from support.tools import ROOT


def share_that_pass(*flags):
    """In a process of its own, as importing OpInfo changes PyTorch's global settings."""
    command = [sys.executable, "-m", "support.opinfo", *flags]
    result = subprocess.run(command, cwd=ROOT / "test", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    passing, count = re.search(r"float32: (\d+) of (\d+)", result.stdout).groups()
    return int(passing) / int(count)


def test_some_operators(pytestconfig):
    validation = [] if pytestconfig.getoption("--no-validation") else ["--validate"]
    assert share_that_pass("--some=20", "--samples=1", *validation) >= 0.6


@pytest.mark.long
def test_every_operator():
    assert share_that_pass("--samples=4", f"--jobs={os.cpu_count()}") >= 0.8
