"""Where pumice-compile, pumice-opt and pumice-run are."""

import os
from pathlib import Path

import _pumice


def tool_path(name: str) -> Path:
    """Beside the extension, in a build as in a wheel."""
    return Path(_pumice.__file__).parent / name


def tool_environment() -> dict[str, str]:
    """A tool that is started with it ends when this process does."""
    return os.environ | {"PUMICE_PARENT": str(os.getpid())}
