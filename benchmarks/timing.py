"""The host's clock."""

import statistics
import sys
import time
from collections.abc import Callable

MIN_CALLS = 3
START = time.perf_counter()


def log(message: str) -> None:
    print(f"{time.perf_counter() - START:6.1f} s  {message}", file=sys.stderr, flush=True)


def time_on_host[T](call: Callable[[], T], warmup: float, seconds: float) -> tuple[T, float]:
    """The last call's result, and the median call's seconds."""
    result, deadline = call(), time.perf_counter() + warmup
    while time.perf_counter() < deadline:
        call()
    times: list[float] = []
    while len(times) < MIN_CALLS or sum(times) < seconds:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, statistics.median(times)
