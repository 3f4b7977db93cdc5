"""Runs sequences on a decoder's module, on a thread that lives while there are any."""

import atexit
import random
import threading
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from pumice._errors import ExecutionError
from pumice._ir.text import F32, I32, Array
from pumice._language.decoder import PAGE, SCORED_ROWS, Capacity, count_pages
from pumice._language.pages import Pages, Prefix
from pumice._language.sampling import Sampling
from pumice._run.session import Session

type Event = int | str | Exception
"""A token; or, at the end, the reason for it or what went wrong."""

_ANY_SAMPLING: list[Array] = [np.array([Sampling(0).settings], F32), np.zeros(1, np.uint32)]
_NOT_NUMBERS = (
    "the model's logits are NaN: its weights are damaged, or its values overflow and need the "
    "precision bf16 or f32"
)


@dataclass(eq=False)
class Request:
    tokens: list[int]
    """The prompt, and then each token that is chosen."""
    limit: int
    """The length at which it ends."""
    sampling: Sampling = field(default_factory=Sampling)
    end_tokens: Collection[int] = ()
    logits: list[Array] | None = None
    """If given, it receives the prompt's logits from `first_scored` on, and no token is chosen."""
    first_scored: int = 0
    tell: Callable[[Event], None] = field(init=False)
    """Called on the engine's thread."""
    cached: int | None = None
    """How many of the prompt's tokens were not computed again."""
    is_cancelled: bool = False
    prefix: Prefix = field(default_factory=lambda: Prefix(0))

    def __post_init__(self) -> None:
        seed = self.sampling.seed
        self.random = random.Random(None if seed is None else int(seed) % 2**64)

    @property
    def unread(self) -> int:
        return len(self.tokens) - len(self.prefix.tokens)


class Engine:
    """Each turn reads a chunk of one prompt, and then decodes all the sequences that are ready."""

    def __init__(self, session: Session, capacity: Capacity, switch: int | None) -> None:
        """A sequence that is longer than `switch` takes the second half of the rope's tables."""
        self._session, self._capacity, self._switch = session, capacity, switch
        self._pages = Pages(capacity.pages)
        self._running: list[Request] = []  # The oldest is first.
        self._news: deque[tuple[Request, Event]] = deque()
        # The lock guards these two.
        self._waiting: deque[Request] = deque()
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    @property
    def load(self) -> int:
        """How many requests are running or waiting."""
        with self._lock:
            return len(self._waiting) + len(self._running)

    def submit(self, request: Request, tell: Callable[[Event], None]) -> None:
        request.tell = tell
        with self._lock:
            self._waiting.append(request)
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="pumice", daemon=True)
                self._thread.start()
                atexit.register(self._stop)

    def cancel(self, request: Request) -> None:
        with self._lock:
            request.is_cancelled = True
            if request in self._waiting:
                self._waiting.remove(request)
                request.tell("cancelled")

    def _stop(self) -> None:
        """An exiting interpreter must not leave the device in the middle of a run."""
        with self._lock:
            thread, requests = self._thread, [*self._waiting, *self._running]
        for request in requests:
            self.cancel(request)
        if thread:
            thread.join()

    def _tell_news(self) -> None:
        """Waking other threads takes a while, so it is left until the device has work again."""
        while self._news:
            request, event = self._news.popleft()
            request.tell(event)

    def _work(self) -> None:
        while True:
            try:
                if not self._admit():
                    return
                with self._session._overlapping(self._tell_news):
                    if reading := next((x for x in self._running if _needs_prefill(x)), None):
                        self._prefill(reading)
                    if ready := self._make_room():
                        self._decode(ready)
            except Exception as error:
                # A failed run may have written anything to the cache.
                self._pages = Pages(self._capacity.pages)
                failed, self._running = self._running, []
                for request in failed:
                    self._news.append((request, error))

    def _admit(self) -> bool:
        """Gives whether there is any work. If not, the thread must end."""
        for request in [x for x in self._running if x.is_cancelled]:
            self._finish(request, "cancelled")
        with self._lock:
            while self._waiting and self._has_room_for(self._waiting[0]):
                self._start(self._waiting.popleft())
            if not self._running:
                self._tell_news()
                self._thread = None
                atexit.unregister(self._stop)
            return bool(self._running)

    def _has_room_for(self, request: Request) -> bool:
        """It leaves a page for each running sequence, or they would soon drive it out again."""
        available = self._pages.count_available(x.prefix for x in self._running)
        needed = count_pages(len(request.tokens)) + len(self._running)
        return len(self._running) < self._capacity.batch and needed <= available

    def _start(self, request: Request) -> None:
        # The last token is always read, since its logits are needed.
        reusable = request.tokens[:-1] if request.logits is None else []
        others = [x.prefix for x in self._running]
        self._running.append(request)
        request.prefix = self._pages.start(reusable, self._find_first_angle(request), others)
        self._pages.reserve(request.prefix, len(request.tokens))
        if request.cached is None:
            request.cached = len(request.prefix.tokens)

    def _find_first_angle(self, request: Request) -> int:
        is_long = self._switch is not None and len(request.tokens) > self._switch
        return self._capacity.context if is_long else 0

    def _make_room(self) -> list[Request]:
        """The sequences to decode. If the cache is full, the youngest go back to the queue."""
        for request in list(self._running):
            while request in self._running and not self._pages.reserve(
                request.prefix, len(request.tokens)
            ):
                self._requeue(self._running[-1])
        return [x for x in self._running if not _needs_prefill(x)]

    def _requeue(self, request: Request) -> None:
        self._pages.remember(request.prefix)
        with self._lock:
            self._running.remove(request)
            self._waiting.appendleft(request)

    def _finish(self, request: Request, reason: str | Exception) -> None:
        self._pages.remember(request.prefix)
        self._running.remove(request)
        self._news.append((request, reason))

    def _prefill(self, request: Request) -> None:
        start = len(request.prefix.tokens)
        tokens = request.tokens[start : start + self._capacity.chunk]
        inputs = describe_chunk(request.prefix, tokens, self._capacity)
        is_last = len(tokens) == request.unread and request.logits is None
        # A draw for an earlier chunk would make the reply depend on what was in the cache.
        sampling = _describe_sampling([request]) if is_last else _ANY_SAMPLING
        chosen = self._session.run([*inputs, *sampling], "prefill")["tokens"]
        request.prefix.tokens += tokens
        if is_last:
            self._accept([request], chosen, sampling)
        elif request.logits is not None:
            request.logits += self._score(max(request.first_scored - start, 0), len(tokens))
            if not request.unread:
                self._finish(request, "length")

    def _score(self, start: int, count: int) -> list[Array]:
        pieces = []
        for first in range(start, count, SCORED_ROWS):
            rows = np.minimum(np.arange(first, first + SCORED_ROWS, dtype=I32), count - 1)
            pieces.append(self._session.run([rows], "score")["logits"][: count - first])
        return pieces

    def _decode(self, requests: list[Request]) -> None:
        tables = np.zeros((len(requests), self._capacity.table_length), I32)
        rows = []
        for table, request in zip(tables, requests, strict=True):
            prefix, token = request.prefix, request.tokens[-1]
            position = len(prefix.tokens)
            table[: len(prefix.pages)] = prefix.pages
            slot = prefix.pages[position // PAGE] * PAGE + position % PAGE
            rows.append((token, prefix.first_angle + position, slot, position))
            prefix.tokens.append(token)
        columns, sampling = np.array(rows, I32).T.copy(), _describe_sampling(requests)
        chosen = self._session.run([*columns, tables, *sampling], "decode")["tokens"]
        self._accept(requests, chosen, sampling)

    def _accept(self, requests: list[Request], chosen: Array, sampling: list[Array]) -> None:
        """Each row's token comes from the entry point that its own settings ask for."""
        choices: dict[str | None, list[int]] = {None: chosen.tolist()}
        for row, request in enumerate(requests):
            if choices[None][row] < 0:
                self._pages.release(request.prefix)
                self._finish(request, ExecutionError(_NOT_NUMBERS))
                continue
            if (entry := request.sampling.second_entry) not in choices:
                choices[entry] = self._session.run(sampling, entry)["tokens"].tolist()
            if (token := choices[entry][row]) in request.end_tokens:
                self._finish(request, "stop")
                continue
            request.tokens.append(token)
            self._news.append((request, token))
            if len(request.tokens) >= request.limit:
                self._finish(request, "length")
            elif self._find_first_angle(request) != request.prefix.first_angle:
                self._requeue(request)


def describe_chunk(prefix: Prefix, tokens: Sequence[int], capacity: Capacity) -> list[Array]:
    """The inputs of a prefill that continues `prefix`, but for the sampler's."""
    table = np.zeros((1, capacity.table_length), I32)
    table[0, : len(prefix.pages)] = prefix.pages
    positions = np.arange(len(tokens), dtype=I32) + len(prefix.tokens)
    slots = table[0, positions // PAGE] * PAGE + positions % PAGE
    return [np.array(tokens, I32), positions + prefix.first_angle, slots, positions[:1], table]


def _describe_sampling(requests: list[Request]) -> list[Array]:
    settings = np.array([x.sampling.settings for x in requests], F32)
    return [settings, np.array([x.random.getrandbits(32) for x in requests], np.uint32)]


def _needs_prefill(request: Request) -> bool:
    return request.unread > 1 or request.logits is not None
