"""`pumice tune`, from the model to the summary."""

import json
import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from pumice._commands.tune.batch import Batch, Bench
from pumice._commands.tune.kernels import list_kernels
from pumice._commands.tune.search import Search
from pumice._commands.tune.summary import describe_progress, summarize
from pumice._commands.tune.tuning_file import TuningFile
from pumice._compile.compiler import CompileOptions, compile_mlir
from pumice._errors import ArgumentError, Error
from pumice._run.device import as_device
from pumice._support.files import scratch_folder
from pumice._support.tools import Deadline

_MOST_CANDIDATES = 100_000


@dataclass(frozen=True)
class TuneOptions:
    budget: float = 300
    candidates: int = 96
    device: str | None = None
    fit: Path | None = None
    """Where to write the device's target, with rates fitted to the timings."""

    def __post_init__(self) -> None:
        if not 0 < self.budget <= 1e9:
            raise ArgumentError(f"--budget must be a positive number of seconds: {self.budget:g}")
        if not 0 < self.candidates <= _MOST_CANDIDATES:
            raise ArgumentError(f"--candidates must be 1 to {_MOST_CANDIDATES}: {self.candidates}")


def tune(source: Path, output: Path, compiling: CompileOptions, options: TuneOptions) -> None:
    deadline = Deadline(options.budget)
    description = as_device(options.device).target
    compiler = Deadline(math.inf).run(["pumice-compile", "--version"]).strip()
    file = TuningFile(output, json.loads(description)["name"], compiler)
    file.resume()

    with scratch_folder() as folder:
        target = folder / "device.json"
        target.write_text(description, encoding="utf-8")
        compiling = replace(compiling, targets=[str(target)])
        kernels = list_kernels(source, compiling, options.candidates, folder)
        records = {kernel: file.adopt(kernel) for kernel in kernels}
        file.save()

        def after_batch(batch: Batch) -> None:
            file.save()
            elapsed = options.budget - deadline.remaining()
            progress = describe_progress(batch.kernel, records, batch.final)
            print(f"[{elapsed:5.1f} s] {progress}", file=sys.stderr)

        search = Search(Bench(folder, options.device), records, deadline, after_batch)
        search.run()
        print(summarize(records, file.target) if records else "the model has no kernel to tune")
        if records and len(search.abandoned) == len(records):
            raise Error("no kernel could be timed")
        if options.fit:
            compile_mlir(source, options.fit, compiling, [f"--fit-rates={output.absolute()}"])
