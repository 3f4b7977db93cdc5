"""Shows that a long step is under way."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

_QUIET_SECONDS = 2.0

_log = logging.getLogger("pumice")


@contextmanager
def step(name: str, show: bool | None = None) -> Iterator[None]:
    """A line with a running clock on standard error; by default, only if that is a terminal."""
    _log.info("%s", name)
    done = threading.Event()

    def tick() -> None:
        if done.wait(_QUIET_SECONDS):
            return
        hidden = None if show is None else not show
        layout = "pumice: {desc} [{elapsed}]"
        with tqdm(desc=name, bar_format=layout, leave=False, disable=hidden) as line:
            while not done.wait(0.5):
                line.refresh()

    clock = threading.Thread(target=tick, daemon=True)
    clock.start()
    try:
        yield
    finally:
        done.set()
        clock.join()
