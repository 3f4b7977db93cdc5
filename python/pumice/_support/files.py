"""Outputs that appear whole or not at all."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, is_zipfile

import numpy as np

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
        with _temporary_folder(DRAFT_PREFIX, target.parent) as folder:
            draft = folder / path.name
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def scratch_folder() -> Iterator[Path]:
    advice = "TMPDIR names another"
    try:
        with _temporary_folder("pumice-") as folder:
            try:
                yield folder
            except FileError as error:
                if str(folder) in str(error):
                    raise FileError(f"{error}; this is a temporary folder, and {advice}") from error
                raise
    except OSError as error:
        where = tempfile.tempdir or "TMPDIR"
        raise FileError(f"cannot use a temporary folder in {where}; {advice}: {error}") from error


@contextmanager
def _temporary_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """A folder that is removed even if this process is killed, by a shell that watches a pipe."""
    with (
        tempfile.TemporaryDirectory(dir=parent, prefix=prefix) as folder,
        subprocess.Popen(
            ["/bin/sh", "-c", 'read _; command -p rm -rf -- "$0"', folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as sweeper,
    ):
        try:
            yield Path(folder)
        finally:
            sweeper.kill()


def read_arrays(path: Path) -> Any:
    """The array of a .npy file, or those of a .npz file by name."""
    try:
        if is_zipfile(path):
            return dict(np.load(path))
        # np.load takes any other file for a pickle, and advises trusting it.
        with path.open("rb") as file:
            return np.lib.format.read_array(file)
    except (BadZipFile, EOFError, MemoryError, OSError, ValueError) as error:
        raise FileError(f"cannot read {path} as .npy or .npz: {error}") from error
