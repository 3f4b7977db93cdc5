"""Shares the cache's pages among sequences, and remembers what finished ones left in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pumice._language.decoder import PAGE, count_pages

_MAX_REMEMBERED = 256


@dataclass(eq=False)
class Prefix:
    """Tokens whose keys and values are in `pages`."""

    first_angle: int
    """Where its rows of the rope's tables start. Keys that were turned otherwise are no use."""
    tokens: list[int] = field(default_factory=list)
    pages: list[int] = field(default_factory=list)

    def count_common(self, tokens: Sequence[int]) -> int:
        pairs = enumerate(zip(self.tokens, tokens, strict=False))
        return next((i for i, (a, b) in pairs if a != b), min(len(self.tokens), len(tokens)))


class Pages:
    """Several prefixes may share a full page. Only its sole user ever writes to a page."""

    def __init__(self, count: int) -> None:
        self._free = list(range(count))[::-1]
        self._users = [0] * count
        self._remembered: list[Prefix] = []  # The least recently used is first.

    def count_available(self, running: Iterable[Prefix]) -> int:
        return len(self._users) - len({page for prefix in running for page in prefix.pages})

    def start(self, tokens: Sequence[int], first_angle: int, running: Iterable[Prefix]) -> Prefix:
        """As many of the first `tokens` as the cache already holds."""
        donors = [x for x in (*self._remembered, *running) if x.first_angle == first_angle]
        donor = max(donors, key=lambda x: x.count_common(tokens), default=None)
        if donor is None:
            return Prefix(first_angle)
        common = donor.count_common(tokens)
        if self._can_take_over(donor, common):
            self._remembered.remove(donor)
            self._shorten(donor, common)
            return donor
        shared = donor.pages[: common // PAGE]
        for page in shared:
            self._users[page] += 1
        return Prefix(first_angle, donor.tokens[: len(shared) * PAGE], shared)

    def reserve(self, prefix: Prefix, length: int) -> bool:
        """Makes room for `length` tokens, by forgetting others if need be."""
        while len(prefix.pages) * PAGE < length:
            if self._free:
                prefix.pages.append(self._free.pop())
                self._users[prefix.pages[-1]] = 1
            elif self._remembered:
                self.release(self._remembered.pop(0))
            else:
                return False
        return True

    def remember(self, prefix: Prefix) -> None:
        self._shorten(prefix, len(prefix.tokens))
        self._remembered.append(prefix)
        if len(self._remembered) > _MAX_REMEMBERED:
            self.release(self._remembered.pop(0))

    def release(self, prefix: Prefix) -> None:
        self._shorten(prefix, 0)

    def _can_take_over(self, donor: Prefix, common: int) -> bool:
        """That saves a partly filled page too, but must not cost another conversation much."""
        is_own = common % PAGE == 0 or self._users[donor.pages[common // PAGE]] == 1
        loses_little = len(donor.tokens) - common <= PAGE
        return common > 0 and is_own and loses_little and donor in self._remembered

    def _shorten(self, prefix: Prefix, length: int) -> None:
        del prefix.tokens[length:]
        while len(prefix.pages) > count_pages(length):
            self._users[page := prefix.pages.pop()] -= 1
            if not self._users[page]:
                self._free.append(page)
