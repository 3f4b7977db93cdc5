"""The examples do what they say."""

import shlex
import sys

import pytest

from support.tools import ROOT, succeed

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.mlir")))
def test_commands_print_what_the_comments_show(tmp_path, name):
    header = (EXAMPLES / name).read_text().split("\n\n")[0]
    _, *steps = header.replace("// ", "").split("\n$ ")
    assert len(steps) >= 2
    (tmp_path / "examples").symlink_to(EXAMPLES)
    for step in steps:
        command, *printed = step.splitlines()
        assert succeed(*shlex.split(command), cwd=tmp_path).splitlines() == printed


def test_spreading_a_batch_over_processes():
    assert succeed(sys.executable, EXAMPLES / "spread.py") == "2 workers computed 8 rows\n"
