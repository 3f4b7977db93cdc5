"""Keeps the cores compiling and the device timing, and records what they find."""

import logging
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pumice._commands.tune.batch import Batch, Bench, Measurement, halves
from pumice._commands.tune.kernels import Kernel
from pumice._commands.tune.plan import final_batches, search_batches
from pumice._commands.tune.record import Record, Trial
from pumice._support.tools import Deadline, OutOfTimeError, ToolError

_log = logging.getLogger("pumice")

_MOST_COMPILERS = 12
_KEPT_CHARACTERS = 1000
# The largest share of the budget that the final timings may take.
_MOST_FOR_FINALS = 0.5


@dataclass(eq=False)
class Search:
    _bench: Bench
    _records: dict[Kernel, Record]
    _deadline: Deadline
    _after_batch: Callable[[Batch], None]
    abandoned: set[Kernel] = field(default_factory=set)
    """Kernels whose default failed. That is not recorded, as the device may be at fault."""
    _retries: deque[Batch] = field(default_factory=deque)
    _working: set[Kernel] = field(default_factory=set)
    _batch_seconds: dict[Kernel, float] = field(default_factory=dict)

    def run(self) -> None:
        budget = max(self._deadline.remaining(), 0)

        def has_time() -> bool:
            due = [kernel for kernel, record in self._records.items() if record.needs_final()]
            # A final has fewer candidates than a batch of the search, but starts as slowly.
            finals = 0.7 * sum(self._batch_seconds.get(kernel, 1) for kernel in due)
            next_batch = max(self._batch_seconds.values(), default=0)
            return self._deadline.remaining() > min(finals + next_batch, _MOST_FOR_FINALS * budget)

        with suppress(OutOfTimeError):
            self._work_through(search_batches(self._records, budget, _count_cores()), has_time)
            self._work_through(iter(final_batches(self._records)), lambda: True)

    def _work_through(self, batches: Iterator[Batch], has_time: Callable[[], bool]) -> None:
        workers = min(max(_count_cores() - 1, 1), _MOST_COMPILERS)
        compiling = Deadline(self._deadline.remaining())
        building: dict[Future[Path], Batch] = {}
        self._retries.clear()
        with ThreadPoolExecutor(workers) as pool:
            try:
                while has_time():
                    while len(building) <= workers and (batch := self._next(batches)):
                        building[pool.submit(self._bench.build, batch, compiling)] = batch
                    if not building:
                        return
                    done = wait(building, timeout=0.2, return_when=FIRST_COMPLETED).done
                    if future := next((each for each in building if each in done), None):
                        self._finish(building.pop(future), future)
            finally:
                compiling.expire()
                pool.shutdown(cancel_futures=True)

    def _next(self, batches: Iterator[Batch]) -> Batch | None:
        if self._retries:
            return self._retries.popleft()
        return next((batch for batch in batches if batch.kernel not in self.abandoned), None)

    def _finish(self, batch: Batch, built: Future[Path]) -> None:
        if batch.kernel in self.abandoned:
            return
        try:
            folder = built.result()
        except ToolError as error:
            self._abandon(batch.kernel, error)
            return
        for schedule, reason in batch.failures.items():
            self._reject(batch.kernel, schedule, reason)
        start = time.monotonic()
        try:
            results = self._bench.time(batch, folder, self._deadline)
        except ToolError as error:
            self._isolate(batch, error)
        else:
            self._batch_seconds[batch.kernel] = time.monotonic() - start
            self._note(batch, results)
        self._after_batch(batch)

    def _isolate(self, batch: Batch, error: ToolError) -> None:
        """Narrows down which schedule of a batch failed to run."""
        kernel = batch.kernel
        # No candidate takes the blame unless the default runs without it.
        if len(batch.candidates) <= 1 or kernel not in self._working:
            alone = Batch(kernel, [])
            try:
                self._bench.time(alone, self._bench.build(alone, self._deadline), self._deadline)
            except ToolError as again:
                self._abandon(kernel, again)
                return
            self._working.add(kernel)
        if len(batch.candidates) == 1:
            self._reject(kernel, batch.candidates[0], str(error))
        else:
            self._retries += [Batch(kernel, half, batch.final) for half in halves(batch.candidates)]

    def _note(self, batch: Batch, results: dict[str, Measurement]) -> None:
        kernel, record = batch.kernel, self._records[batch.kernel]
        if results[kernel.default].difference > kernel.tolerance:
            self._abandon(kernel, "its result changes from run to run")
            return
        self._working.add(kernel)
        default_us = min(results[kernel.default].times_us)
        for schedule, result in results.items():
            if schedule not in record.trials:
                difference = result.difference if math.isfinite(result.difference) else None
                record.trials[schedule] = Trial(
                    kernel.cycles[schedule],
                    min(result.times_us),
                    default_us,
                    difference,
                    result.statistics,
                )
            if result.difference > kernel.tolerance:
                reason = f"wrong result: it differs from the default's by {result.difference:.3g}"
                self._reject(kernel, schedule, reason)
        if batch.final:
            record.final = {schedule: result.times_us for schedule, result in results.items()}

    def _reject(self, kernel: Kernel, schedule: str, reason: str) -> None:
        trials, reason = self._records[kernel].trials, reason[:_KEPT_CHARACTERS]
        if schedule not in trials:
            trials[schedule] = Trial(kernel.cycles[schedule])
        trials[schedule].error = reason
        _log.warning("%s: rejected %s: %s", kernel.label, schedule, reason)

    def _abandon(self, kernel: Kernel, reason: object) -> None:
        self.abandoned.add(kernel)
        _log.warning("%s: not tuned, as its default schedule fails: %s", kernel.label, reason)


def _count_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
