"""Chooses each sequence's next token on the device, without sorting its vocabulary.

The filters apply in the order of transformers: the temperature, top-k, top-p and min-p. Gumbel
noise on the scores that remain makes their argmax a draw from their softmax.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from pumice import graph as g
from pumice._errors import ArgumentError, ModelError
from pumice._ir import randomness
from pumice.graph._tensor import unwrap

SHORTLIST = 64
"""Up to this top-k, a step chooses its own token. Otherwise a second run reads its logits."""

_LOWEST = -1e30
# A row this long is ranked by comparing each score with every other.
_RANKED = 1024
_WAYS, _ROUNDS = 16, 5
# The gap below the best score that lies at the middle of the search's range.
_MIDDLE_GAP = 8


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.7
    top_k: int = 0
    top_p: float = 1
    min_p: float = 0
    seed: int | None = None

    def __post_init__(self) -> None:
        check_number("temperature", self.temperature, Real, 0, 1e6)
        check_number("top_k", self.top_k, Integral, 0, 2**31)
        check_number("top_p", self.top_p, Real, 0, 1)
        check_number("min_p", self.min_p, Real, 0, 1)
        if self.seed is not None:
            check_number("seed", self.seed, Integral, -(2**63), 2**64)

    @property
    def is_greedy(self) -> bool:
        return self.temperature < 1e-5

    @cached_property
    def second_entry(self) -> str | None:
        """The entry point that must follow a step, if the step's own choice will not do."""
        if self.is_greedy or 0 < self.top_k <= SHORTLIST:
            return None
        return "search" if self.top_k or self.top_p < 1 else "draw"

    @cached_property
    def settings(self) -> tuple[float, float, float, float]:
        """A row of the input `settings`. A filter that is off is beyond the reach of rounding."""
        if self.is_greedy:
            return 1, 1, 2, _LOWEST
        top_p = self.top_p if self.top_p < 1 else 2
        floor = math.log(self.min_p) if self.min_p else _LOWEST
        return 1 / self.temperature, self.top_k or 2**31, top_p, floor


def check_number(name: str, value: Any, kind: type, least: float, most: float) -> None:
    is_kind = isinstance(value, kind) and not isinstance(value, bool)
    if not (is_kind and least <= value <= most):
        what = "a whole number" if kind is Integral else "a number"
        raise ArgumentError(f"{name}: expected {what} from {least} to {most}, not {value!r:.80}")


class Sampler:
    """Each method gives a token for each row of logits."""

    def __init__(self, graph: g.Graph, rows: g.Size) -> None:
        settings = graph.input("settings", [rows, 4])
        self._noise = graph.input("noise", [rows], "uint32")
        self.inputs = [settings, self._noise]
        self._sharpness, self._top_k, self._top_p, self._floor = (
            settings[:, i : i + 1] for i in range(4)
        )

    def draw(self, logits: g.Tensor) -> g.Tensor:
        """Ignores top-k and top-p."""
        return self._pick(self._temper(logits), g.arange(logits.shape[1])[None])

    def shortlist(self, logits: g.Tensor) -> g.Tensor:
        """Needs a top-k within `SHORTLIST`. Gives -1 for a row of NaNs."""
        scores, tokens = _prune(logits)
        tempered, beaten = self._temper(scores), _compare(scores)
        masses, places = g.exp(tempered), _count(beaten)
        before = g.sum(g.where(beaten, masses[:, None], 0), 2)
        in_top = places.astype("float32") < self._top_k
        total = g.sum(g.where(in_top, masses, 0), 1, keepdims=True)
        kept = (in_top & (before < self._top_p * total)) | (places == 0)
        place = self._pick(g.where(kept, tempered, 2 * _LOWEST), tokens)
        # A NaN in any layer reaches every logit, so one of them tells.
        return g.where(scores[:, 0] == scores[:, 0], g.gather(tokens, place[:, None], 1)[:, 0], -1)

    def search(self, logits: g.Tensor) -> g.Tensor:
        """Searches for the least score that each filter keeps. It keeps all that tie with that."""
        gaps = g.max(logits, 1, keepdims=True) - logits
        levels = ((1 - _MIDDLE_GAP / (gaps + _MIDDLE_GAP)) * _WAYS**_ROUNDS).astype("int32")
        tempered = self._temper(logits)
        in_top = levels <= _find_last_level(levels, 1, self._top_k)
        masses = g.where(in_top, g.exp(tempered), 0)
        limit = self._top_p * g.sum(masses, 1, keepdims=True)
        kept = in_top & (levels <= _find_last_level(levels, masses[:, None], limit))
        return self._pick(g.where(kept, tempered, 2 * _LOWEST), g.arange(logits.shape[1])[None])

    def _temper(self, scores: g.Tensor) -> g.Tensor:
        """The logarithm of each probability over the greatest."""
        return g.maximum((scores - g.max(scores, 1, keepdims=True)) * self._sharpness, _LOWEST)

    def _pick(self, tempered: g.Tensor, tokens: g.Tensor) -> g.Tensor:
        counters = [
            unwrap(g.broadcast_to(x.astype("uint32"), tempered.shape))
            for x in (tokens, self._noise[:, None])
        ]
        bits = g.Tensor(randomness.scramble(randomness.Key(0, 0), *counters)[0])
        uniform = ((bits & 2**23 - 1).astype("float32") + 0.5) * 2**-23
        noisy = tempered - g.log(g.maximum(-g.log(uniform), 2**-24))
        return g.argmax(g.where(tempered < self._floor, 2 * _LOWEST, noisy)).astype("int32")


SECOND_ENTRIES: dict[str, Callable[[Sampler, g.Tensor], g.Tensor]] = {
    "draw": Sampler.draw,
    "search": Sampler.search,
}


def find_best(scores: g.Tensor, count: int) -> g.Tensor:
    """The indices of the `count` best in each short row, in order. The first of equals wins."""
    if count > _length(scores):
        raise ModelError(f"cannot choose {count} of {_length(scores)}")
    is_at = _count(_compare(scores))[:, None] == g.arange(count)[:, None]
    return g.max(g.where(is_at, g.arange(scores.shape[1]), 0), 2)


def _compare(scores: g.Tensor) -> g.Tensor:
    """At `[row, i, j]`, whether j beats i."""
    own, other, index = scores[:, :, None], scores[:, None], g.arange(scores.shape[1])
    return (other > own) | ((other == own) & (index < index[:, None]))


def _count(beaten: g.Tensor) -> g.Tensor:
    return g.sum(beaten.astype("int32"), 2)


def _prune(scores: g.Tensor) -> tuple[g.Tensor, g.Tensor]:
    """A few hundred scores of each row, among them its best `SHORTLIST`, and their tokens.

    The best n scores lie in the n blocks with the greatest maxima.
    """
    rows, tokens = scores.shape[0], None
    while (length := _length(scores)) > 8 * SHORTLIST:
        size = 8 * math.ceil(length / (8 * _RANKED))
        if spare := -length % size:
            padded = g.pad(scores, [(0, 0), (0, spare)])
            scores = g.where(g.arange(length + spare) < length, padded, _LOWEST)
        blocks = scores.reshape(rows, -1, size)
        chosen = find_best(g.max(blocks, 2), SHORTLIST)[..., None]
        scores = g.gather(blocks, chosen, 1).reshape(rows, -1)
        places = g.minimum(chosen * size + g.arange(size), length - 1).reshape(rows, -1)
        tokens = places if tokens is None else g.gather(tokens, places, 1)
    return scores, g.broadcast_to(g.arange(length), scores.shape) if tokens is None else tokens


def _find_last_level(levels: g.Tensor, masses: g.Tensor | float, limit: g.Tensor) -> g.Tensor:
    """For each row, the greatest level below which the masses add up to less than `limit`."""
    found = g.broadcast_to(g.constant(0), limit.shape)
    for step in _WAYS ** np.arange(_ROUNDS)[::-1]:
        trials = found + (g.arange(_WAYS - 1) + 1) * int(step)
        below = g.sum(g.where(levels[:, None] < trials[..., None], masses, 0), 2)
        found += g.sum((below < limit).astype("int32"), 1, keepdims=True) * int(step)
    return found


def _length(scores: g.Tensor) -> int:
    length = scores.shape[1]
    assert isinstance(length, int)
    return length
