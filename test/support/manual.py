"""Runs the Python in a page of the manual."""

import contextlib
import io
import re

from support.tools import ROOT


def check_page(name):
    """The page's blocks are one program, and each `print` is followed by what it prints."""
    page = (ROOT / "docs" / name).read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, {})
    assert printed.getvalue().splitlines() == re.findall(r"print\(.*\)  # (.*)", code) != []
