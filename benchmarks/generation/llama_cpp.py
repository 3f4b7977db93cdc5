"""llama.cpp's own benchmarks, on Vulkan and with flash attention. They do not sample."""

import json
import shutil
import statistics
from typing import Any

from cases import Generation
from commands import Failure, execute
from generation import files
from job import Job, Measurement, Runner

_REPEATS = 3
_NO_MATRICES = ["GGML_VK_DISABLE_COOPMAT=1", "GGML_VK_DISABLE_COOPMAT2=1"]


class LlamaCpp(Runner[Generation]):
    tolerance = 0

    def __init__(self, job: Job[Generation]) -> None:
        super().__init__(job)
        if not shutil.which("llama-bench"):
            raise Failure("llama-bench", "it is not on the path", absent=True)
        self.common = ["-m", str(files.find_file(job)), "-ngl", "999"]
        self.steps = "2" if self.options.small else "32"

    def run(self, program: str, *flags: str) -> str:
        variables = [] if self.work.matrices else _NO_MATRICES
        return execute("env", *variables, program, *self.common, *flags)

    def find_error(self, output: Any) -> None:
        """Its benchmarks give no logits."""

    def measure(self) -> dict[str, Measurement]:
        details = self.time_batch() if self.work.sequences > 1 else self.time_one()
        microseconds = self.work.tokens / details["tokens_per_second"] * 1e6
        return {"llama.cpp": Measurement(None, None, microseconds, details)}

    def time_one(self) -> dict[str, Any]:
        """The first repeat builds pipelines, and is left out."""
        context = str(self.work.context)
        flags = ["-p", context, "-n", "0", "-r", str(3 * _REPEATS)]
        if self.work.step == "decode":
            flags = ["-p", "0", "-n", self.steps, "-d", context, "-r", str(1 + _REPEATS)]
        [run] = json.loads(self.run("llama-bench", "-fa", "1", "-o", "json", *flags))
        if not self.job.device.software and self.job.device.name not in run["gpu_info"]:
            raise Failure("llama-bench", f"it ran on {run['gpu_info'] or 'the CPU'}")
        rate = statistics.median(run["samples_ts"][1:])
        return {"tokens_per_second": rate, "version": f"build {run['build_number']}"}

    def time_batch(self) -> dict[str, Any]:
        count, context = self.work.sequences, self.work.context
        printed = self.run(
            *("llama-batched-bench", "-fa", "on", "--output-format", "jsonl"),
            *("-c", str(count * (context + 256)), "-npp", str(context), "-ntg", self.steps),
            *("-npl", f"{count},{count}"),
        )
        runs = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
        return {"tokens_per_second": runs[-1]["speed_tg"]}
