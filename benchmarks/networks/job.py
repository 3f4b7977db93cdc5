"""What a peer is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from device import Device
from networks.cases import Case
from tensors import DTYPES, Array, fingerprint
from timing import time_on_host

MIN_SECONDS = 0.2


@dataclass(frozen=True)
class Settings:
    device: Device
    folder: Path
    precision: str
    opset: int
    warmup: float
    profile: bool
    tuning: Path | None
    iree_target: str


@dataclass(frozen=True)
class Job:
    case: Case
    settings: Settings

    @property
    def folder(self) -> Path:
        """Named so that what was built for other settings is never reused."""
        key = fingerprint((self.case.network, self.case.batch, self.settings.opset))
        return self.settings.folder / f"{self.case.name}-{self.settings.precision}-{key:08x}"

    @property
    def onnx(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def reference(self) -> Path:
        """The results for `checked_samples`. It is written last."""
        return self.folder / "reference.npy"

    @property
    def checked_samples(self) -> list[int]:
        return sorted({0, self.case.batch - 1})

    @property
    def dtype(self) -> str:
        return DTYPES[self.settings.precision]

    def make_input(self) -> Array:
        normal = np.random.default_rng(0).standard_normal(self.case.shape, np.float32)
        return normal.astype(self.dtype)


@dataclass(frozen=True)
class Measurement:
    output: Array
    host_us: float
    # Without transfers, for a peer that can tell.
    device_us: float | None = None
    details: dict[str, Any] = field(default_factory=dict)


class Runner(ABC):
    """One peer on one case, in a process of its own.

    Making one compiles and loads, while other processes do the same. `measure` has the machine to
    itself.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.input = job, job.make_input()

    @abstractmethod
    def measure(self) -> dict[str, Measurement]:
        """By the table's column."""

    def time_on_host(self, run: Callable[[], Array]) -> tuple[Array, float]:
        """The median microseconds from an array in host memory to another."""
        output, seconds = time_on_host(run, self.job.settings.warmup, MIN_SECONDS)
        return output, seconds * 1e6
