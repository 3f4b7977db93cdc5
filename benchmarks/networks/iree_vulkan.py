"""IREE's Vulkan back end, from the ONNX file, through its own commands."""

import statistics
from pathlib import Path

import numpy as np

from commands import execute
from networks.job import Job, Measurement, Runner
from peers.iree_vulkan import find_uri, time_calls
from pumice._support.files import replacing


class Iree(Runner):
    """Its benchmark uses the host's clock but makes no transfers, which is in its favour."""

    name = "iree"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.binary = job.folder / f"iree-{self.target}.vmfb"
        if not self.binary.exists():
            self.compile(self.binary)
        x, y = (job.folder / f"{self.name}-{tensor}.npy" for tensor in "xy")
        np.save(x, self.input)
        self.call = [f"--module={self.binary}", "--function=main_graph", f"--input=@{x}"]
        self.call.append(f"--device={find_uri(job.settings.device.name)}")
        execute("iree-run-module", *self.call, f"--output=@{y}")
        self.output = np.load(y)

    @property
    def target(self) -> str:
        return self.job.settings.iree_target

    def compile(self, binary: Path) -> None:
        with replacing(binary) as draft:
            source = draft.with_suffix(".mlir")
            execute("iree-import-onnx", self.job.onnx, "-o", source)
            execute(
                *("iree-compile", source, "-o", draft, "--iree-hal-target-device=vulkan"),
                *(f"--iree-vulkan-target={self.target}", "--mlir-print-op-on-diagnostic=false"),
            )

    def measure(self) -> dict[str, Measurement]:
        times = time_calls(self.call, self.job.settings.warmup, self.binary.with_suffix(".json"))
        version = " ".join(execute("iree-compile", "--version").split())
        details = {"version": f"{version}, for {self.target}"}
        return {self.name: Measurement(self.output, statistics.median(times), details=details)}


class IreeWithoutMatrices(Iree):
    """NVIDIA's driver refuses some of the cooperative-matrix kernels that IREE makes."""

    name = "iree-scalar"

    @property
    def target(self) -> str:
        return "pascal"
