"""What the tuner tells its user."""

import statistics

from pumice._tune.kernels import Kernel
from pumice._tune.plan import untried
from pumice._tune.record import Record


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


def summarize(records: dict[Kernel, Record], target: str) -> str:
    lines = [f"{'kernel':40} {'runs':>5} {'tried':>6} {'default us':>11} {'tuned us':>11}  speedup"]
    speedups, before, after = [], 0.0, 0.0
    for kernel, record in records.items():
        line = f"{kernel.label:40} {kernel.dispatches:5} {len(record.trials):6}"
        if outcome := record.outcome():
            default, tuned = outcome
            speedups.append(default / tuned)
            before += kernel.dispatches * default
            after += kernel.dispatches * tuned
            line += f" {default:11.2f} {tuned:11.2f} {default / tuned:7.2f}x"
        lines.append(line)
    if speedups:
        lines.append(f"{'all runs':53} {before:11.2f} {after:11.2f} {before / after:7.2f}x")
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
