"""Names for what the cache keeps of a model, made without reading its weights."""

from collections.abc import Iterable
from pathlib import Path

import xxhash


def digest(*parts: object) -> str:
    return xxhash.xxh3_64_hexdigest(ascii(parts).encode())


def describe_files(paths: Iterable[Path]) -> list[tuple[str, int, int, int]]:
    """What changes when one of them is written or replaced."""
    found = [(path, path.stat()) for path in paths if path.exists()]
    return [(str(path), x.st_size, x.st_mtime_ns, x.st_ino) for path, x in found]


def list_code() -> list[Path]:
    """The Python that turns a checkpoint into a graph."""
    package = Path(__file__).parents[1]
    folders = ("_language", "_ir", "graph")
    return sorted(path for folder in folders for path in (package / folder).glob("*.py"))
