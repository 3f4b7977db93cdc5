"""Where pumice-compile, pumice-opt and pumice-run are."""

from pathlib import Path

import _pumice


def tool_path(name: str) -> Path:
    """Beside the extension, in a build as in a wheel."""
    return Path(_pumice.__file__).parent / name
