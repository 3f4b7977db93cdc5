"""Turns a request's tokens into text as they come, and ends it at a stop string."""

import queue
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from pumice._language.engine import Engine, Event, Request

type Decode = Callable[[Sequence[int]], str]

# A token's text depends on those just before it: on whether it starts the text, for example.
_LOOKBACK = 4
_REPLACEMENT = "\ufffd"


class Reply(str):
    """Generated text, with the facts about it."""

    tokens: list[int]
    finish_reason: str
    """`"stop"` at an end token or a stop string, and `"length"` at a limit."""
    prompt_tokens: int
    cached_tokens: int
    """Those of the prompt that were in the cache already."""


class Completion:
    """Whoever owns one passes each of its request's events to `take`."""

    def __init__(
        self,
        engine: Engine,
        request: Request,
        decode: Decode,
        stops: Sequence[str],
        continues_prompt: bool,
    ) -> None:
        self._engine, self._request, self._decode, self._stops = engine, request, decode, stops
        self._prompt_tokens = len(request.tokens)
        self._window = _find_lookback(request.tokens, decode) if continues_prompt else []
        self._window_shown = len(self._window)
        self._held = ""  # It may be the start of a stop string.
        self._pieces: list[str] = []
        self._tokens: list[int] = []
        self.finish_reason: str | None = None

    def start(self, tell: Callable[[Event], None]) -> None:
        self._engine.submit(self._request, tell)

    def cancel(self) -> None:
        self._engine.cancel(self._request)

    def take(self, event: Event) -> str:
        """The text that is new, and certain."""
        if isinstance(event, Exception):
            raise event
        if isinstance(event, str):
            self.finish_reason = event
        else:
            self._tokens.append(event)
            self._window.append(event)
        self._pieces.append(piece := self._release(self._held + self._decode_new()))
        return piece

    def reply(self) -> Reply:
        reply = Reply("".join(self._pieces))
        reply.tokens, reply.finish_reason = self._tokens, self.finish_reason or "cancelled"
        reply.prompt_tokens, reply.cached_tokens = self._prompt_tokens, self._request.cached or 0
        return reply

    def follow(self) -> Iterator[tuple[Event, str]]:
        """Runs the request for as long as the iterator lives."""
        events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        try:
            self.start(events.put)
            while self.finish_reason is None:
                event = events.get()
                yield event, self.take(event)
        finally:
            self.cancel()

    def _decode_new(self) -> str:
        """Waits while the last character is incomplete, as it may take several tokens."""
        text = self._decode(self._window)
        if text.endswith(_REPLACEMENT) and self.finish_reason is None:
            return ""
        new = text[len(self._decode(self._window[: self._window_shown])) :]
        if new:
            del self._window[: self._window_shown]
        self._window_shown = len(self._window)
        return new

    def _release(self, text: str) -> str:
        if found := [at for stop in self._stops if (at := text.find(stop)) >= 0]:
            self.finish_reason = "stop"
            self.cancel()
            return text[: min(found)]
        starts = range(len(text) if self._stops and self.finish_reason is None else 0)
        end = next(
            (i for i in starts if any(x.startswith(text[i:]) for x in self._stops)), len(text)
        )
        self._held = text[end:]
        return text[:end]


def _find_lookback(prompt: list[int], decode: Decode) -> list[int]:
    """Starts at a whole character, since SentencePiece gives up on all of a broken run of bytes."""
    tails = [prompt[-length:] for length in range(_LOOKBACK, _LOOKBACK + 4)]
    return next((x for x in tails if not decode(x).startswith(_REPLACEMENT)), tails[0])


class Stream[Piece]:
    """An iterator over a reply's pieces. Closing or dropping it ends the generation."""

    def __init__(self, completion: Completion, pieces: Iterator[Piece]) -> None:
        self._completion, self._pieces = completion, pieces

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Piece:
        return next(self._pieces)

    def close(self) -> None:
        self._completion.cancel()
        self._pieces = iter(())

    @property
    def reply(self) -> Reply:
        """All that has been given so far."""
        return self._completion.reply()
