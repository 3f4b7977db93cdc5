"""Compiles several schedules of one kernel into a module, and times them in one process."""

import json
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from pumice._commands.tune.kernels import Kernel, entry_name
from pumice._commands.tune.weights import write_weights
from pumice._support.tools import Deadline, ToolError

# An idle GPU takes this long to raise its clock.
_WARMUP_SECONDS = 0.5
_SEARCH_SECONDS = 0.01
_FINAL_SECONDS = 0.02
_FINAL_ROUNDS = 3
# The time allowed for each entry point, which a software device may take seconds to compile.
_HUNG_SECONDS = 15
# Stands in for a run too short for the device's timestamps to see.
_LEAST_MICROSECONDS = 1e-3


@dataclass
class Batch:
    kernel: Kernel
    candidates: list[str]
    """Without the default, which is in every batch."""
    final: bool = False
    failures: dict[str, str] = field(default_factory=dict)
    """Why each schedule that was taken out did not compile."""


@dataclass
class Measurement:
    times_us: list[float] = field(default_factory=list)
    difference: float = 0
    statistics: dict[str, int] | None = None


@dataclass(frozen=True)
class Bench:
    folder: Path
    device: str | None

    def build(self, batch: Batch, deadline: Deadline) -> Path:
        """Gives the module's folder. Candidates that do not compile become failures."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        kernel, weights = batch.kernel, folder / "weights.safetensors"
        write_weights(weights, kernel.weights)

        def compile_all(schedules: list[str]) -> None:
            source = folder / "batch.mlir"
            source.write_text(kernel.module_text(schedules), encoding="utf-8")
            command = ["pumice-compile", str(source), "-o", str(folder / "batch.pumice")]
            command += ["--start-from=schedule", f"--weights={weights}"]
            deadline.run(command, background=True)

        def bisect(schedules: list[str], error: ToolError) -> None:
            if len(schedules) == 1:
                batch.failures[schedules[0]] = str(error).replace(f"{folder}/", "")
                return
            for half in halves(schedules):
                try:
                    compile_all(half)
                except ToolError as again:
                    bisect(half, again)

        try:
            compile_all([kernel.default, *batch.candidates])
        except ToolError as error:
            compile_all([kernel.default])
            bisect(batch.candidates, error)
            batch.candidates = [each for each in batch.candidates if each not in batch.failures]
            compile_all([kernel.default, *batch.candidates])
        finally:
            weights.unlink()
        return folder

    def time(self, batch: Batch, folder: Path, deadline: Deadline) -> dict[str, Measurement]:
        """Runs what `build` made, and removes it."""
        schedules = [batch.kernel.default, *batch.candidates]
        order = list(range(len(schedules)))
        # The default comes again at the end, in case the clock was still rising.
        order = order * _FINAL_ROUNDS if batch.final else [*order, 0]
        report = folder / "report.json"
        command = ["pumice-run", str(folder / "batch.pumice")]
        command += [f"--device={self.device}"] if self.device else []
        command += ["--random-inputs", "--cross-check", "--serial", "--benchmark", "--statistics"]
        command += [f"--warmup={_WARMUP_SECONDS}"]
        command += [f"--time-limit={_FINAL_SECONDS if batch.final else _SEARCH_SECONDS}"]
        command += [f"--report={report}", *(f"--entry={entry_name(index)}" for index in order)]
        try:
            deadline.run(command, patience=_HUNG_SECONDS * (len(order) + 2))
            runs = json.loads(report.read_text(encoding="utf-8"))["runs"]
        finally:
            shutil.rmtree(folder)

        results: dict[str, Measurement] = defaultdict(Measurement)
        for index, run in zip(order, runs, strict=True):
            result = results[schedules[index]]
            time = run["benchmark"]["device_us"] / batch.kernel.copies
            result.times_us.append(max(round(time, 3), _LEAST_MICROSECONDS))
            difference = float("inf") if run["difference"] is None else run["difference"]
            result.difference = max(result.difference, difference)
            main = max(run["dispatches"], key=lambda dispatch: dispatch["flops"])
            result.statistics = main.get("statistics")
        return dict(results)


def halves(schedules: list[str]) -> list[list[str]]:
    middle = len(schedules) // 2
    return [half for half in (schedules[:middle], schedules[middle:]) if half]
