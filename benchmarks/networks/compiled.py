"""Pumice, through its Python API."""

import json
import time
from typing import Any

import numpy as np

import pumice
from commands import RUN_SECONDS, execute
from networks.job import Job, Measurement, Runner


class Pumice(Runner):
    name = "pumice"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        settings, self.path = job.settings, job.folder / f"{self.name}.pumice"
        start = time.perf_counter()
        self.module = pumice.compile(
            job.onnx,
            device=settings.device.index,
            tuning=settings.tuning,
            cache=False,
            **self.describe_sizes(),
        )
        self.compile_seconds = time.perf_counter() - start
        self.module.save(self.path)
        self.module(self.input)

    def describe_sizes(self) -> dict[str, Any]:
        return {"shapes": {"x": self.job.case.shape}}

    def measure(self) -> dict[str, Measurement]:
        settings, program = self.job.settings, self.module.program
        times = self.module.benchmark([self.input], warmup=settings.warmup)
        output, host_us = self.time_on_host(lambda: self.module(self.input))
        details = {
            "version": self.module.describe()["compiler_version"],
            "program": program.name,
            "dispatches": len(program.dispatches["main"]),
            "compile_seconds": self.compile_seconds,
        }
        if self.job.case.times_loading:
            self.run_tool()
            report = self.run_tool("--benchmark")
            details["second_load_ms"] = report["load_ms"]
            details["overhead_us"] = report["runs"][0]["benchmark"]["overhead_us"]
        if settings.profile:
            details["profile"] = self.run_tool("--profile")
        return {self.name: Measurement(output, host_us, times.device_seconds * 1e6, details)}

    def run_tool(self, *flags: str) -> Any:
        """pumice-run's report, from a process that has not seen the module."""
        settings, data = self.job.settings, self.path.with_suffix(".npy")
        report = self.path.with_suffix(".json")
        np.save(data, self.input)
        execute(
            *("pumice-run", self.path, f"--input=@{data}", f"--report={report}"),
            *(f"--device={settings.device.index}", f"--warmup={settings.warmup}", *flags),
            f"--cache={self.job.folder / 'pipelines'}",
            seconds=RUN_SECONDS,
        )
        return json.loads(report.read_text())


class Dynamic(Pumice):
    """The one module that serves every length."""

    name = "dynamic"

    def describe_sizes(self) -> dict[str, Any]:
        return {"dims": {"sequence": (1, self.job.case.max_tokens)}}
