"""Figures, names and tables for a terminal."""

from collections.abc import Sequence


def printable(name: str) -> str:
    """Escapes control characters, which could break the line or drive the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)


def write_bytes(count: int) -> str:
    for unit, size in [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)]:
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def write_columns(rows: Sequence[Sequence[str]], right: int = 0) -> str:
    """The first `right` columns hold numbers."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        (f"{cell:{'>' if i < right else '<'}{widths[i]}}" for i, cell in enumerate(row))
        for row in cells
    )
    return "\n".join(f"  {'  '.join(line)}".rstrip() for line in lines)
