"""Pumice, through its Python API."""

import json
import time
from typing import Any

import numpy as np

import pumice
from cases import Network
from commands import RUN_SECONDS, execute
from job import Job, Measurement
from networks.base import NetworkRunner
from pumice._commands.inspect.profile import list_plans
from results import Record
from tensors import Array

PROFILE_SECONDS = 0.5
# Rounding to 8 bits costs more than the arithmetic does.
QUANTIZED_LENIENCE = 10


def compile_model(job: Job[Any], *model: Any, **options: Any) -> tuple[pumice.Module, Record]:
    start, given = time.perf_counter(), job.options
    options |= {"device": job.device.index, "target": given.target, "tuning": given.tuning}
    module = pumice.compile(*model, cache=False, **options)
    return module, {"compile_seconds": time.perf_counter() - start}


def describe_module(
    job: Job[Any], module: pumice.Module, inputs: list[Array], entry: str
) -> Record:
    """With --profile, it holds a report in pumice-run's form, without a second load."""
    description, program = module.describe(), module.program
    details: Record = {
        "version": description["compiler_version"],
        "program": program.name,
        "dispatches": len(program.dispatches[entry]),
    }
    if job.options.profile:
        dispatches, times = zip(
            *module.profile(inputs, entry, warmup=0, limit=PROFILE_SECONDS), strict=True
        )
        plan = next(
            plan
            for plan in list_plans(description["programs"][program.index])
            if tuple(map(pumice.Dispatch.from_json, plan["dispatches"])) == dispatches
        )
        for dispatch, seconds in zip(plan["dispatches"], times, strict=True):
            dispatch["time_us"] = seconds * 1e6
        details["profile"] = {
            "device": {"name": job.device.name},
            "program": {"name": program.name},
            "runs": [plan | {"at_bounds": not module.dims}],
        }
    return details


class Pumice(NetworkRunner):
    name = "pumice"

    def __init__(self, job: Job[Network]) -> None:
        super().__init__(job)
        self.lenience = QUANTIZED_LENIENCE if self.work.quantize else 1
        self.arrays = list(self.inputs.values())
        self.module, self.details = self.compile()
        self.module(*self.arrays)

    def compile(self) -> tuple[pumice.Module, Record]:
        if not self.options.direct:
            shapes = {name: x.shape for name, x in self.inputs.items()}
            return compile_model(
                self.job, self.job.onnx, shapes=shapes, quantize=self.work.quantize
            )
        import torch

        from networks.source import build_model

        examples = tuple(map(torch.from_numpy, self.arrays))
        return compile_model(self.job, build_model(self.job), examples, quantize=self.work.quantize)

    def measure(self) -> dict[str, Measurement]:
        times = self.module.benchmark(self.arrays, warmup=self.options.warmup, limit=1)
        output, host_us = self.time_on_host(lambda: self.module(*self.arrays), warm=True)
        details = self.details | describe_module(self.job, self.module, self.arrays, "main")
        if self.work.times_loading:
            details |= self.time_loading()
        return {self.name: Measurement(output, times.device_seconds * 1e6, host_us, details)}

    def time_loading(self) -> Record:
        """The first process fills the cache of pipelines, and the second is timed."""
        folder, [x] = self.job.folder, self.arrays
        self.module.save(folder / "model.pumice")
        np.save(folder / "x.npy", x)
        for flags in [], ["--benchmark"]:
            execute(
                *("pumice-run", folder / "model.pumice", f"--input=@{folder / 'x.npy'}"),
                *flags,
                *(f"--device={self.job.device.index}", f"--warmup={self.options.warmup}"),
                *(f"--cache={folder / 'pipelines'}", f"--report={folder / 'report.json'}"),
                seconds=RUN_SECONDS,
            )
        report = json.loads((folder / "report.json").read_text())
        overhead = report["runs"][0]["benchmark"]["overhead_us"]
        return {"second_load_ms": report["load_ms"], "overhead_us": overhead}


class Dynamic(Pumice):
    """The one module that serves every length."""

    name = "dynamic"

    def compile(self) -> tuple[pumice.Module, Record]:
        return compile_model(self.job, self.job.onnx, dims={"sequence": (1, self.work.max_tokens)})
