"""Decides which candidates to try next."""

from collections.abc import Iterator

from pumice._commands.tune.batch import Batch
from pumice._commands.tune.kernels import Kernel
from pumice._commands.tune.record import Record

# A rough clock rate, to rank kernels that have only an estimate beside those that were timed.
_CYCLES_PER_MICROSECOND = 1500
# The time to compile and run one candidate, on a machine with a GPU and many cores.
_CANDIDATE_SECONDS = 0.06
_SMALLEST_BATCH = 7
# A process takes about a second to start and warm up, so large batches waste less.
_LARGEST_BATCH = 47
# Each candidate may keep its own repacked copy of the weights.
_BATCH_WEIGHT_BYTES = 8 << 30


def search_batches(records: dict[Kernel, Record], budget: float, cores: int) -> Iterator[Batch]:
    """A batch for every kernel, then more in proportion to its cost, by the latest timings."""
    waiting = {kernel: untried(kernel, record) for kernel, record in records.items()}
    waiting = {kernel: schedules for kernel, schedules in waiting.items() if schedules}
    started = {kernel: len(record.trials) for kernel, record in records.items()}
    full = min(max(4 * cores, _SMALLEST_BATCH), _LARGEST_BATCH)
    # The first round should fit into half of the budget.
    affordable = int(budget / 2 / _CANDIDATE_SECONDS / max(len(waiting), 1))
    first = min(max(affordable, _SMALLEST_BATCH), full)

    def urgency(kernel: Kernel) -> tuple[bool, float]:
        return not started[kernel], _cost(kernel, records[kernel]) / max(started[kernel], 1)

    while waiting:
        kernel = max(waiting, key=urgency)
        fitting = _BATCH_WEIGHT_BYTES // max(sum(weight.size for weight in kernel.weights), 1)
        size = max(min(full if started[kernel] else first, fitting), 1)
        schedules = [each for each in waiting[kernel] if each != kernel.default]
        waiting[kernel] = schedules[size:]
        started[kernel] += size
        if not waiting[kernel]:
            del waiting[kernel]
        yield Batch(kernel, schedules[:size])


def final_batches(records: dict[Kernel, Record]) -> list[Batch]:
    """The costliest kernels first."""
    due = [kernel for kernel, record in records.items() if record.needs_final()]
    due.sort(key=lambda kernel: -_cost(kernel, records[kernel]))
    return [Batch(kernel, records[kernel].finalists(), final=True) for kernel in due]


def untried(kernel: Kernel, record: Record) -> list[str]:
    return [schedule for schedule in kernel.cycles if schedule not in record.trials]


def _cost(kernel: Kernel, record: Record) -> float:
    """The microseconds that one run of the model spends in the kernel."""
    estimate = kernel.cycles[kernel.default] / _CYCLES_PER_MICROSECOND
    return kernel.dispatches * min(record.times().values(), default=estimate)
