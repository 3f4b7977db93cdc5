"""What a peer is given, and what it gives back."""

import statistics
import time
from abc import ABC, abstractmethod
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cases import Case
from device import Device
from tensors import Array, relative_error

MIN_CALLS = 3


@dataclass(frozen=True)
class Job[Work]:
    case: Case[Work]
    # The command line's.
    options: Namespace
    device: Device
    # For the files of this job, and of other peers' jobs on the same work.
    folder: Path

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def reference(self) -> Path:
        return self.folder / "reference.npy"


@dataclass(frozen=True)
class Measurement:
    output: Any
    # Without transfers, for a peer that can tell.
    device_us: float | None = None
    host_us: float | None = None
    details: dict[str, Any] = field(default_factory=dict)


class Runner[Work](ABC):
    """One peer on one case.

    Making one compiles and loads, while others do the same. `measure` has the machine to itself.
    """

    def __init__(self, job: Job[Work]) -> None:
        self.job, self.case, self.work, self.options = job, job.case, job.case.work, job.options

    @staticmethod
    def supports(case: Case[Work]) -> bool:
        return True

    @abstractmethod
    def measure(self) -> dict[str, Measurement]:
        """By the table's column."""

    def find_error(self, output: Any) -> float | None:
        """The relative error, or None if it is not checked."""
        if self.options.no_check:
            return None
        want = np.load(self.job.reference)
        return relative_error(output.astype(np.float64).reshape(want.shape), want)

    @property
    @abstractmethod
    def tolerance(self) -> float: ...

    def time_on_host(self, call: Callable[[], Array], warm: bool = False) -> tuple[Array, float]:
        """The last result, and the median microseconds from an array on the host to another."""
        result, deadline = call(), time.perf_counter() + (0 if warm else self.options.warmup)
        while time.perf_counter() < deadline:
            call()
        times: list[float] = []
        while len(times) < MIN_CALLS or sum(times) < self.options.warmup / 2:
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
        return result, statistics.median(times) * 1e6

    def check_and_time(self) -> dict[str, dict[str, Any]]:
        """The records of the results' JSON, by column."""
        records = {}
        for column, measurement in self.measure().items():
            error = self.find_error(measurement.output)
            status = "unchecked" if error is None else "ok" if error <= self.tolerance else "wrong"
            records[column] = measurement.details | {
                "status": status,
                # Readers of kernels' results know this time by one name, of models' by the other.
                "microseconds": measurement.device_us,
                "device_us": measurement.device_us,
                "host_us": measurement.host_us,
                "relative_error": None if error == float("inf") else error,
            }
        return records
