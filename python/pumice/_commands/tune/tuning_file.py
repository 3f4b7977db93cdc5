"""Reads and writes the tuning file."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pumice._commands.tune.kernels import Kernel
from pumice._commands.tune.record import Record, Trial
from pumice._errors import FileError
from pumice._support.files import replacing

_VERSION = 1


@dataclass
class TuningFile:
    path: Path
    target: str
    compiler: str
    records: dict[str, Record] = field(default_factory=dict)

    def resume(self) -> None:
        """Takes in what an earlier search left at the path."""
        if not self.path.is_file():
            return
        try:
            content = json.loads(self.path.read_bytes())
            for key, ours in [("version", _VERSION), ("target", self.target)]:
                if content[key] != ours:
                    raise self._refusal(f"its {key} is {content[key]!r}, not {ours!r}")
            self.records = {name: _read_record(each) for name, each in content["kernels"].items()}
        except KeyError as error:
            raise self._refusal(f"it lacks the key {error}") from error
        except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise self._refusal(f"it is damaged, or not a tuning file ({error})") from error

    def adopt(self, kernel: Kernel) -> Record:
        """The kernel's record, brought up to date with the model and the estimates."""
        record = Record(kernel.default, kernel.nodes, kernel.dispatches, kernel.copies)
        if earlier := self.records.get(kernel.key):
            record.trials, record.final = earlier.trials, earlier.final
        for schedule, trial in record.trials.items():
            trial.cycles = kernel.cycles.get(schedule, trial.cycles)
        self.records[kernel.key] = record
        return record

    def save(self) -> None:
        kernels = {name: _write_record(record) for name, record in self.records.items()}
        header = {"version": _VERSION, "target": self.target, "compiler": self.compiler}
        text = json.dumps(header | {"kernels": kernels})
        with replacing(self.path) as draft:
            draft.write_text(text + "\n", encoding="utf-8")

    def _refusal(self, reason: str) -> FileError:
        return FileError(f"cannot resume from {self.path}: {reason}; remove it or name another")


def _write_record(record: Record) -> dict[str, object]:
    trials = {
        schedule: {key: value for key, value in vars(trial).items() if value is not None}
        for schedule, trial in record.trials.items()
    }
    return {"schedule": record.choice(), **vars(record), "trials": trials}


def _read_record(content: Any) -> Record:
    record = Record(*(content[key] for key in ("default", "nodes", "dispatches", "copies")))
    if not isinstance(record.default, str):
        raise ValueError(f"{record.default!r} is not a schedule")
    for schedule, fields in content["trials"].items():
        trial = record.trials[schedule] = Trial(**fields)
        if trial.error is None or trial.time_us is not None:
            _check_times([trial.time_us, trial.default_us])
    for schedule, times in content["final"].items():
        _check_times(times)
        record.final[schedule] = times
    return record


def _check_times(times: Any) -> None:
    if not times or not all(math.isfinite(time) and time > 0 for time in times):
        raise ValueError(f"{times!r} are not times")
