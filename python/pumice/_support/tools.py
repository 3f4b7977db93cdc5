"""Where pumice-compile, pumice-opt and pumice-run are."""

import os
from pathlib import Path

import _pumice


def tool_path(name: str) -> Path:
    """Where a tool is: beside the extension module, in a build as in a wheel."""
    return Path(_pumice.__file__).parent / name


def tool_environment() -> dict[str, str]:
    """The environment for a tool, which makes it end when this process does."""
    return os.environ | {"PUMICE_PARENT": str(os.getpid())}
