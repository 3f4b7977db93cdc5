"""Runs the examples in a page of the manual."""

import contextlib
import io
import re
import shlex

from pumice._commands.cli import main
from support.tools import ROOT, succeed


def read_blocks(name, language):
    page = (ROOT / "docs" / name).read_text()
    return "\n".join(re.findall(f"```{language}\n(.*?)```", page, re.DOTALL))


def check_page(name):
    """The page's Python is one program, and each `print` is followed by what it prints."""
    code = read_blocks(name, "python")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, {})
    assert printed.getvalue().splitlines() == re.findall(r"print\(.*\)  # (.*)", code) != []


def run_commands(name):
    """Those of the page's commands that are Pumice's tools, in the current folder."""
    script = read_blocks(name, "sh").replace("\\\n", "").replace("scripts/in-env ", "")
    lines = [line for line in script.splitlines() if line.startswith("pumice")]
    commands = [shlex.split(line.partition(" > ")[0], comments=True) for line in lines]
    assert commands
    for tool, *arguments in commands:
        if tool == "pumice":
            assert main(arguments) == 0, arguments
        else:
            succeed(tool, *arguments)
