"""What is known about one kernel's schedules, and which of them that favours."""

import statistics
from dataclasses import dataclass, field

_FINALISTS = 3
# A smaller gain than this does not repeat from one process to the next.
_NOISE = 0.02


@dataclass
class Trial:
    """One schedule's outcome. Times are for one dispatch of the kernel."""

    cycles: float
    time_us: float | None = None
    default_us: float | None = None
    difference: float | None = None
    statistics: dict[str, int] | None = None
    error: str | None = None


@dataclass
class Record:
    default: str
    nodes: list[str]
    dispatches: int
    copies: int
    trials: dict[str, Trial] = field(default_factory=dict)
    final: dict[str, list[float]] = field(default_factory=dict)
    """The times of the default and the best few, taken in turn in one process."""

    def times(self) -> dict[str, float]:
        """The time of each schedule that gave the right result."""
        return {
            schedule: trial.time_us
            for schedule, trial in self.trials.items()
            if trial.time_us is not None and trial.error is None
        }

    def finalists(self) -> list[str]:
        """The best few of those that beat the default."""
        times = self.times()
        ahead = [
            schedule
            for schedule, time in times.items()
            if schedule != self.default and time < (self.trials[schedule].default_us or 0)
        ]
        return sorted(ahead, key=times.__getitem__)[:_FINALISTS]

    def needs_final(self) -> bool:
        finalists = self.finalists()
        return bool(finalists) and not {self.default, *finalists} <= self.final.keys()

    def choice(self) -> str:
        """The default, unless another schedule beat it every time, and by more than noise."""
        if self.default not in self.final:
            return self.default
        baseline, right = self.final[self.default], self.times()
        winners = {
            schedule: statistics.median(times)
            for schedule, times in self.final.items()
            if schedule in right
            and max(times) < min(baseline)
            and statistics.median(times) < (1 - _NOISE) * statistics.median(baseline)
        }
        return min(winners, key=winners.__getitem__, default=self.default)

    def outcome(self) -> tuple[float, float] | None:
        """The times of the default and of the choice, if they are known."""
        if self.default in self.final:
            default, chosen = self.final[self.default], self.final[self.choice()]
            return statistics.median(default), statistics.median(chosen)
        time = self.times().get(self.default)
        return None if time is None else (time, time)
