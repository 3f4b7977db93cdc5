"""What the tuner tells its user."""

import statistics

from pumice._commands.tune.kernels import Kernel
from pumice._commands.tune.plan import untried
from pumice._commands.tune.record import Record
from pumice._support.terminal import write_columns


def describe_progress(kernel: Kernel, records: dict[Kernel, Record], final: bool) -> str:
    record = records[kernel]
    total = sum(len(each.cycles) for each in records)
    tried = total - _count_untried(records)
    line, times = f"{tried}/{total} {kernel.label}", record.times()
    if final and (outcome := record.outcome()):
        return f"{line}: default {outcome[0]:.2f} us, chosen {outcome[1]:.2f} us"
    if kernel.default in times:
        return f"{line}: default {times[kernel.default]:.2f} us, best {min(times.values()):.2f} us"
    return line


def _write_times(default: float, tuned: float) -> list[str]:
    return [f"{default:.2f}", f"{tuned:.2f}", f"{default / tuned:.2f}x"]


def summarize(records: dict[Kernel, Record], target: str) -> str:
    rows = [["runs", "tried", "default us", "tuned us", "speedup", "kernel"]]
    speedups, before, after = [], 0.0, 0.0
    for kernel, record in records.items():
        if outcome := record.outcome():
            default, tuned = outcome
            speedups.append(default / tuned)
            before += kernel.dispatches * default
            after += kernel.dispatches * tuned
        times = _write_times(*outcome) if outcome else [""] * 3
        rows.append([str(kernel.dispatches), str(len(record.trials)), *times, kernel.label])
    if speedups:
        rows.append(["", "", *_write_times(before, after), "all runs"])
    lines = [write_columns(rows, 5)]
    if speedups:
        lines.append(f"geometric mean on {target}: {statistics.geometric_mean(speedups):.3f}x")
    trials = [trial for record in records.values() for trial in record.trials.values()]
    if rejected := sum(trial.error is not None for trial in trials):
        lines.append(f"rejected candidates: {rejected}; the file says why")
    left, unconfirmed = _count_untried(records), sum(r.needs_final() for r in records.values())
    if left or unconfirmed:
        lines.append(
            f"candidates left to try: {left}; kernels left to confirm: {unconfirmed}; "
            "run the command again to go on"
        )
    return "\n".join(lines)


def _count_untried(records: dict[Kernel, Record]) -> int:
    return sum(len(untried(kernel, record)) for kernel, record in records.items())
