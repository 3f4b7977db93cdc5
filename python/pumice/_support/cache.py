"""Compiled modules on disk. An entry appears by a rename, so processes need no lock."""

import hashlib
import logging
import os
import re
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs
import xxhash

import _pumice
from pumice._errors import ArgumentError, Error, reading
from pumice._support.files import DRAFT_PREFIX, replacing
from pumice._support.tools import tool_path

_DEFAULT_LIMIT_MB = 8192
_ABANDONED_SECONDS = 24 * 3600
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}\.pumice")

_log = logging.getLogger("pumice")


def cache_folder() -> Path:
    folder = os.environ.get("PUMICE_CACHE_DIR") or platformdirs.user_cache_dir("pumice")
    return Path(os.path.expanduser(folder))  # noqa: PTH111 (never raises)


def entry_for(sources: Iterable[Path], flags: Sequence[str]) -> Path:
    """The entry's path, named by a hash of the compiler and of all that it reads."""
    parts = [_digest(path) for path in (tool_path("pumice-compile"), *sources)]
    for flag in flags:
        name, _, value = flag.partition("=")
        if name in ("--target", "--tuning") and os.path.isfile(value):  # noqa: PTH113 (never raises)
            # A target with no name takes its file's.
            flag = f"{name}={Path(value).name}:{_digest(Path(value))}"
        parts.append(flag)
    return cache_folder() / "modules" / f"{xxhash.xxh3_128_hexdigest(ascii(parts).encode())}.pumice"


def _digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def look_up(entry: Path) -> _pumice.File | None:
    """A damaged entry counts as absent, and the next `store` replaces it."""
    try:
        file = _pumice.File.open(entry)
        file.verify_weights()
    except Error:
        return None
    with suppress(OSError):
        os.utime(entry)
    return file


def store(entry: Path, compiled: Path) -> None:
    """Moves `compiled` into the cache. Failing to write the cache is not an error."""
    room = _limit_bytes() - compiled.stat().st_size
    if room < 0:
        return
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        _evict(entry.parent, room)
        with replacing(entry) as draft:
            shutil.move(compiled, draft)
    except (OSError, Error) as error:
        _log.warning("the module was not cached: %s", error)


def _limit_bytes() -> int:
    text = os.environ.get("PUMICE_CACHE_MB") or str(_DEFAULT_LIMIT_MB)
    try:
        return int(float(text) * 2**20)
    except (ValueError, OverflowError):
        raise ArgumentError(f"PUMICE_CACHE_MB: expected a number, not {text!r}") from None


def _evict(folder: Path, room: int) -> None:
    """Keeps the most recently used entries that fit. Others may be evicting too."""
    entries, abandoned = [], time.time() - _ABANDONED_SECONDS
    # Use scandir: over a full cache, pathlib takes longer than compiling a small model.
    for item in list(os.scandir(folder)):
        with suppress(FileNotFoundError):
            status = item.stat()
            if _ENTRY_NAME.fullmatch(item.name):
                entries.append((status.st_mtime_ns, status.st_size, item.name))
            elif item.name.startswith(DRAFT_PREFIX) and status.st_mtime < abandoned:
                shutil.rmtree(item.path, ignore_errors=True)
    for _, size, name in sorted(entries, reverse=True):
        room -= size
        if room < 0:
            (folder / name).unlink(missing_ok=True)
