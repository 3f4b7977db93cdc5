"""pumice-compile, pumice-opt and pumice-run."""

import os
import signal
import sys
from pathlib import Path

import _pumice


def tool_path(name: str) -> Path:
    """The tools lie beside the extension, in a build as in a wheel."""
    return Path(_pumice.__file__).parent / name


def launch() -> None:
    """What a wheel puts on PATH under each tool's name."""
    tool = tool_path(Path(sys.argv[0]).name)
    # Python ignores it, which the tool would inherit.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(tool, [tool.name, *sys.argv[1:]])
