"""Chooses bounds for the axes that have none, from the sizes that calls have had."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pumice._ir.sizes import Dim

ANY_SIZE = range(2**31)


@dataclass(frozen=True)
class FreeAxis:
    input: str
    index: int
    symbol: str
    """Empty if the model gives it no name."""
    allowed: range = ANY_SIZE
    """Bounds that stay within these sizes are more likely to compile."""

    @property
    def key(self) -> str:
        return f"{self.input}:{self.index}"


@dataclass(frozen=True)
class Group:
    """Axes that share one dimension."""

    dim: Dim
    axes: tuple[FreeAxis, ...]


type Sizes = Mapping[FreeAxis, int]
type Groups = tuple[Group, ...]


def admits(groups: Groups, sizes: Sizes) -> bool:
    return all(
        group.dim.min <= sizes[axis] == sizes[group.axes[0]] <= group.dim.max
        for group in groups
        for axis in group.axes
    )


def exactly(sizes: Sizes) -> Groups:
    return tuple(Group(Dim(axis.key, size, size), (axis,)) for axis, size in sizes.items())


@dataclass(frozen=True)
class _Seen:
    least: int
    most: int
    twin: FreeAxis
    """The first axis that has always had the same size."""


class History:
    def __init__(self, seen: Mapping[FreeAxis, _Seen] | None = None) -> None:
        self._seen = seen or {}

    def including(self, sizes: Sizes) -> "History":
        seen, twins = {}, dict[Hashable, FreeAxis]()
        for axis, size in sizes.items():
            old = self._seen.get(axis)
            twin = twins.setdefault((old and old.twin, size), axis)
            least, most = (min(old.least, size), max(old.most, size)) if old else (size, size)
            seen[axis] = _Seen(least, most, twin)
        return History(seen)

    def proposals(self) -> Iterator[Groups]:
        """Ways to group axes into dimensions, the most general first.

        The second ignores names, since a model may need axes to be equal without naming them alike.
        """
        for by_name in (True, False):
            members: dict[Hashable, list[FreeAxis]] = defaultdict(list)
            for axis, seen in self._seen.items():
                members[seen.twin, by_name and (axis.symbol or axis.index)].append(axis)
            yield _with_symbols([self._group(axes) for axes in members.values()])

    def _group(self, axes: Sequence[FreeAxis]) -> Group:
        seen = self._seen[axes[0]]
        low, high = min(seen.least, 1), 1 << max(seen.most - 1, 0).bit_length()
        for allowed in (axis.allowed for axis in axes):
            if seen.least in allowed and seen.most in allowed:
                low, high = max(low, allowed[0]), min(high, allowed[-1])
        return Group(Dim(axes[0].key, low, high), tuple(axes))


def _with_symbols(groups: Sequence[Group]) -> Groups:
    """Names each group after its first axis's symbol, unless an earlier group took that name."""
    named: dict[str, Group] = {}
    for group in groups:
        symbol = group.axes[0].symbol
        name = symbol if symbol and symbol not in named else group.dim.name
        named[name] = replace(group, dim=replace(group.dim, name=name))
    return tuple(named.values())
