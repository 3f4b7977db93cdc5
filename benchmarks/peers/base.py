"""What the peers on kernels share: data, the check against NumPy, and timing by pumice-run."""

import json
from abc import abstractmethod
from argparse import Namespace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from cases import Case, list_layers, list_tensors
from commands import RUN_SECONDS, Failure, execute, spell
from job import Job, Measurement, Runner
from operations import Attention, IntegerProduct, Operation
from tensors import TOLERANCES, Array, Tensor, relative_error

SAMPLED_ROWS, SAMPLED_COLUMNS = 64, 256


def sample(size: int, count: int) -> Array:
    """Random indices, and both ends, where partial tiles are."""
    chosen = np.random.default_rng(size).choice(size, min(size, count), replace=False)
    return np.union1d(chosen, [0, size - 1])


def take_outputs(paths: list[Path]) -> list[Array]:
    """Maps the files and removes their names, so that no later run can pass on their contents."""
    outputs = [np.asarray(np.load(path, mmap_mode="r")) for path in paths]
    for path in paths:
        path.unlink()
    return outputs


class KernelRunner(Runner[Operation]):
    """Its result has an array for each of the case's copies, and its time is that of one copy."""

    name: ClassVar[str]
    # Whether each copy after the first reads the leading columns of the output before it.
    chained = False

    def __init__(self, job: Job[Operation]) -> None:
        super().__init__(job)
        self.list_inputs(list_tensors(job.case))

    @property
    def tolerance(self) -> float:
        return TOLERANCES[self.work.operands[0].type]

    def find_error(self, output: list[Array]) -> float:
        """The largest of any copy, on a sample of its result."""
        width, errors = self.work.width, []
        rows = sample(self.work.result.count // width, SAMPLED_ROWS)
        columns = sample(width, SAMPLED_COLUMNS // self.case.copies)
        for copy, (layer, y) in enumerate(zip(list_layers(self.case), output, strict=True)):
            operands = [tensor.load(self.job.folder) for tensor in layer]
            if self.chained and copy:
                operands[0] = output[copy - 1][:, : layer[0].shape[1]]
            got = y.reshape(-1, width)[np.ix_(rows, columns)]
            with np.errstate(all="ignore"):
                errors.append(relative_error(got, self.work.compute(operands, rows, columns)))
        return max(errors)

    def list_inputs(self, tensors: list[Tensor]) -> list[str]:
        return [f"--input=@{tensor.save(self.job.folder)}" for tensor in tensors]

    def name_outputs(self, count: int) -> list[Path]:
        return [self.job.folder / f"{self.case.stem}-y{index}.npy" for index in range(count)]

    def report(
        self, outputs: list[Array], microseconds: float, version: str, details: dict[str, Any]
    ) -> dict[str, Measurement]:
        details = details | {"version": " ".join(version.split())}
        return {self.name: Measurement(outputs, microseconds, details=details)}

    def time_module(self, path: Path, inputs: list[Tensor], version: str) -> dict[str, Measurement]:
        outputs, written = self.name_outputs(self.case.copies), self.job.folder / "report.json"
        profiles = self.options.profile and self.name == "pumice"
        execute(
            *("pumice-run", path, f"--device={self.job.device.index}"),
            *self.list_inputs(inputs),
            *(f"--output=@{output}" for output in outputs),
            *["--benchmark", f"--warmup={self.options.warmup}", f"--report={written}"],
            *["--profile", "--statistics"] * profiles,
            seconds=RUN_SECONDS,
        )
        report = json.loads(written.read_text())
        [run] = report["runs"]
        details = {
            "program": report["program"]["name"],
            "passed_over": report["passed_over"],
            "load_ms": report["load_ms"],
            "dispatches": len(run["dispatches"]),
            "schedules": list(dict.fromkeys(each["schedule"] for each in run["dispatches"])),
            "all_copies": run["benchmark"],
        } | ({"profile": report} if profiles else {})
        microseconds = run["benchmark"]["device_us"] / self.case.copies
        return self.report(take_outputs(outputs), microseconds, version, details)


class PreparedRunner(KernelRunner):
    """A peer whose binaries, or its failures to build them, can come from another machine."""

    suffix: ClassVar[str]
    compiler: ClassVar[str]

    @staticmethod
    def supports(case: Case[Operation]) -> bool:
        return case.target is not None and not isinstance(case.work, Attention | IntegerProduct)

    @staticmethod
    @abstractmethod
    def build(case: Case[Operation], binary: Path, options: Namespace) -> None: ...

    @classmethod
    def locate(cls, case: Case[Operation], folder: Path) -> tuple[Path, Path]:
        """The binary, and a note with the compiler's version or with its failure."""
        stem = f"{cls.name}-{case.stem}"
        return folder / f"{stem}{cls.suffix}", folder / f"{stem}.json"

    @classmethod
    def prepare(cls, case: Case[Operation], folder: Path, options: Namespace) -> None:
        binary, note = cls.locate(case, folder)
        try:
            cls.build(case, binary, options)
            note.write_text(json.dumps({"version": execute(cls.compiler, "--version")}))
        except Failure as failure:
            note.write_text(json.dumps(vars(failure)))

    def __init__(self, job: Job[Operation]) -> None:
        super().__init__(job)
        folder = self.options.prepared or job.folder
        if not self.options.prepared:
            self.prepare(job.case, folder, self.options)
        self.binary, path = self.locate(job.case, folder)
        note = json.loads(path.read_text()) if path.exists() else {}
        if "error" in note:
            raise Failure(**note)
        if not self.binary.exists():
            command = spell("benchmarks/run.py", "--prepare", folder)
            raise Failure(command, f"{self.binary.name} was not prepared", absent=True)
        self.version: str = note.get("version", "")
