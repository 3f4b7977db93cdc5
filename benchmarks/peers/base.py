"""What every peer provides, and what those that run through pumice-run share."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from commands import RUN_SECONDS, Failure, execute, spell
from device import Device
from suites import Case
from tensors import Array, Store, Tensor


@dataclass(frozen=True)
class Bench:
    """Where and how a run takes place."""

    device: Device
    store: Store
    prepared: Path
    warmup: float

    def list_inputs(self, tensors: list[Tensor]) -> list[str]:
        return [f"--input=@{self.store.path(tensor)}" for tensor in tensors]

    def name_outputs(self, case: Case, count: int) -> list[Path]:
        return [self.store.folder / f"{case.stem}-y{index}.npy" for index in range(count)]


@dataclass(frozen=True)
class Timing:
    # For one layer, however many copies the case has.
    microseconds: float
    # One for each copy.
    outputs: list[Array]
    # Whether each copy after the first read the leading columns of the output before it.
    chained: bool = False
    details: dict[str, Any] = field(default_factory=dict)


class Peer(ABC):
    name: ClassVar[str]

    @abstractmethod
    def supports(self, case: Case) -> bool: ...

    @abstractmethod
    def stage(self, case: Case, bench: Bench) -> None:
        """Does, on any thread, whatever can be done before the device is needed."""

    @abstractmethod
    def time(self, case: Case, bench: Bench) -> Timing: ...

    @abstractmethod
    def find_version(self, bench: Bench) -> str: ...


class PreparedPeer(Peer):
    """A peer whose binaries, or its failures to build them, can come from another machine."""

    suffix: ClassVar[str]
    compiler: ClassVar[str]

    @abstractmethod
    def build(self, case: Case, binary: Path) -> None: ...

    def _locate(self, case: Case, folder: Path) -> tuple[Path, Path]:
        stem = f"{self.name}-{case.stem}"
        return folder / f"{stem}{self.suffix}", folder / f"{stem}.failure.json"

    def prepare(self, case: Case, folder: Path) -> Failure | None:
        binary, note = self._locate(case, folder)
        note.unlink(missing_ok=True)
        try:
            (folder / f"{self.name}.version").write_text(execute(self.compiler, "--version"))
            self.build(case, binary)
        except Failure as failure:
            note.write_text(json.dumps(vars(failure)))
            return failure
        return None

    def find_binary(self, case: Case, bench: Bench) -> Path:
        binary, note = self._locate(case, bench.prepared)
        if note.exists():
            raise Failure(**json.loads(note.read_text()))
        if not binary.exists():
            command = spell("benchmarks/run.py", "--prepare", bench.prepared)
            raise Failure(command, f"{binary.name} was not prepared", absent=True)
        return binary

    def stage(self, case: Case, bench: Bench) -> None:
        self.find_binary(case, bench)

    def find_version(self, bench: Bench) -> str:
        path = bench.prepared / f"{self.name}.version"
        return " ".join(path.read_text().split()) if path.exists() else "absent"


def take_outputs(paths: list[Path]) -> list[Array]:
    """Maps the files and removes their names, so that no later run can pass on their contents."""
    outputs = [np.asarray(np.load(path, mmap_mode="r")) for path in paths]
    for path in paths:
        path.unlink()
    return outputs


def time_module(module: Path, inputs: list[Tensor], case: Case, bench: Bench) -> Timing:
    outputs, path = bench.name_outputs(case, case.copies), bench.store.folder / "report.json"
    execute(
        *("pumice-run", module, f"--device={bench.device.index}"),
        *bench.list_inputs(inputs),
        *(f"--output=@{output}" for output in outputs),
        *["--benchmark", f"--warmup={bench.warmup}", f"--report={path}"],
        seconds=RUN_SECONDS,
    )
    report = json.loads(path.read_text())
    [run] = report["runs"]
    details = {
        "program": report["program"]["name"],
        "passed_over": report["passed_over"],
        "load_ms": report["load_ms"],
        "dispatches": len(run["dispatches"]),
        "schedules": list(dict.fromkeys(each["schedule"] for each in run["dispatches"])),
        "all_copies": run["benchmark"],
    }
    microseconds = run["benchmark"]["device_us"] / case.copies
    return Timing(microseconds, take_outputs(outputs), details=details)
