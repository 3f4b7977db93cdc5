"""IREE's Vulkan back end, from the ONNX file, through its own commands."""

import statistics
from pathlib import Path

import numpy as np

from cases import Network
from commands import execute
from job import Job, Measurement
from networks.base import NetworkRunner
from peers.iree_vulkan import find_uri, time_calls
from pumice._support.files import replacing


class Iree(NetworkRunner):
    """Its benchmark uses the host's clock but makes no transfers, which is in its favour."""

    name = "iree"

    def __init__(self, job: Job[Network]) -> None:
        super().__init__(job)
        self.binary = job.folder / f"iree-{self.target}.vmfb"
        if not self.binary.exists():
            self.compile(self.binary)
        self.call = [f"--module={self.binary}", "--function=main_graph"]
        *paths, y = (job.folder / f"{self.name}-{name}.npy" for name in [*self.inputs, "y"])
        for path, x in zip(paths, self.inputs.values(), strict=True):
            np.save(path, x)
            self.call.append(f"--input=@{path}")
        self.call.append(f"--device={find_uri(job.device.name)}")
        execute("iree-run-module", *self.call, f"--output=@{y}")
        self.output = np.load(y)

    @property
    def target(self) -> str:
        return str(self.options.iree_target)

    def compile(self, binary: Path) -> None:
        with replacing(binary) as draft:
            source = draft.with_suffix(".mlir")
            execute("iree-import-onnx", self.job.onnx, "-o", source)
            execute(
                *("iree-compile", source, "-o", draft, "--iree-hal-target-device=vulkan"),
                *(f"--iree-vulkan-target={self.target}", "--mlir-print-op-on-diagnostic=false"),
            )

    def measure(self) -> dict[str, Measurement]:
        times = time_calls(self.call, self.options.warmup, self.binary.with_suffix(".json"))
        version = " ".join(execute("iree-compile", "--version").split())
        details = {"version": f"{version}, for {self.target}"}
        return {self.name: Measurement(self.output, None, statistics.median(times), details)}


class IreeScalar(Iree):
    """NVIDIA's driver refuses some of the cooperative-matrix kernels that IREE makes."""

    name = "iree-scalar"

    @property
    def target(self) -> str:
        return "pascal"
