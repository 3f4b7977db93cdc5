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


class _Buffer:
    def __init__(self) -> None:
        self.pieces: list[_Piece] = []

    def find(self, start: int, end: int) -> list[Value]:
        found = (value for low, high, value in self.pieces if low < end and start < high)
        return list(dict.fromkeys(found))

    def store(self, value: Value) -> None:
        start, end = value.offset, value.offset + value.bytes
        remains = (
            piece
            for low, high, old in self.pieces
            for piece in ((low, min(high, start), old), (max(low, end), high, old))
        )
        self.pieces = [*(piece for piece in remains if piece[0] < piece[1]), (start, end, value)]


def _is_unfinished(value: Value, argument: Json) -> bool:
    """Whether `argument` goes on filling `value`, as the parts of a concatenation do."""
    return not value.readers and (value.offset, value.bytes) == (
        argument["offset"],
        argument["bytes"],
    )


def trace_values(dispatches: list[Json]) -> list[Value]:
    values: list[Value] = []
    buffers: dict[tuple[str, int], _Buffer] = defaultdict(_Buffer)
    for position, dispatch in enumerate(dispatches):
        # Reads first, since a result may take the place of an operand.
        for argument in sorted(dispatch["arguments"], key=lambda each: each["written"]):
            space, index, offset, size = (
                argument[k] for k in ("space", "index", "offset", "bytes")
            )
            if space not in _TRACKED_SPACES or not size:
                continue
            buffer = buffers[space, index]
            found = buffer.find(offset, offset + size)
            if argument["written"]:
                found = [value for value in found if _is_unfinished(value, argument)]
            if not found:
                found = [Value(space, index, offset, size)]
                values += found
                buffer.store(found[0])
            for value in found:
                users = value.writers if argument["written"] else value.readers
                if users[-1:] != [position]:
                    users.append(position)
    return values
