"""Recovers a plan's tensors, and so its graph, from the bytes that its dispatches touch."""

from collections import defaultdict
from dataclasses import dataclass, field

from pumice._run.description import Json

_TRACKED_SPACES = ("arena", "input", "output", "state")


@dataclass(eq=False)
class Value:
    """What some bytes hold from one write to the next. An input has no writer."""

    space: str
    index: int
    offset: int
    bytes: int
    writers: list[int] = field(default_factory=list)
    readers: list[int] = field(default_factory=list)


type _Piece = tuple[int, int, Value]


def _overwrite(pieces: list[_Piece], value: Value) -> list[_Piece]:
    start, end = value.offset, value.offset + value.bytes
    remains = (
        piece
        for low, high, old in pieces
        for piece in ((low, min(high, start), old), (max(low, end), high, old))
    )
    return [*(piece for piece in remains if piece[0] < piece[1]), (start, end, value)]


def trace_values(dispatches: list[Json]) -> list[Value]:
    values: list[Value] = []
    buffers: dict[tuple[str, int], list[_Piece]] = defaultdict(list)
    for position, dispatch in enumerate(dispatches):
        # Reads first, since a result may take the place of an operand.
        for argument in sorted(dispatch["arguments"], key=lambda each: each["written"]):
            space, index, offset, size = (
                argument[k] for k in ("space", "index", "offset", "bytes")
            )
            if space not in _TRACKED_SPACES or not size:
                continue
            pieces = buffers[space, index]
            found = [value for low, high, value in pieces if low < offset + size and offset < high]
            if argument["written"]:
                # A write may go on filling a value, as the parts of a concatenation do.
                alike = (x for x in found if (x.offset, x.bytes) == (offset, size))
                found = [x for x in alike if not x.readers]
            if not found:
                found = [Value(space, index, offset, size)]
                values += found
                buffers[space, index] = _overwrite(pieces, found[0])
            for value in found:
                users = value.writers if argument["written"] else value.readers
                if users[-1:] != [position]:
                    users.append(position)
    return values
