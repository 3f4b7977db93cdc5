"""Outputs that appear whole or not at all."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pumice._errors import FileError

DRAFT_PREFIX = ".pumice-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, which replaces what `path` leads to if the block succeeds."""
    # A rename would put a plain file where a device such as /dev/null was.
    if path.exists() and not path.is_file():
        raise FileError(f"cannot write {path}: not a regular file")
    try:
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=DRAFT_PREFIX) as folder:
            draft = Path(folder, path.name)
            yield draft
            draft.replace(target)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from error
