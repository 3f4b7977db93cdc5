"""Walks graphs, whatever their nodes are."""

from collections.abc import Callable, Iterable, Iterator


def reachable[T](roots: Iterable[T], following: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Yields `roots` and all that `following` leads to from them, each once and depth first."""
    seen, pending = set[T](), list(roots)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            pending += following(node)
