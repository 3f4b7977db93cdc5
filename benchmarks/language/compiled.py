"""Pumice, on the model from the graph builder."""

import math
import shutil
import time

import numpy as np

import llama
import pumice
from cases import LanguageModel
from commands import Failure, execute
from job import Job, Measurement
from language.base import LanguageRunner
from networks.compiled import compile_model, describe_module
from tensors import TOLERANCES


def read_driver_bytes() -> int:
    """The device memory in use, or 0 where NVIDIA's driver cannot say."""
    if not shutil.which("nvidia-smi"):
        return 0
    printed = execute("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits")
    return sum(int(word) for word in printed.split() if word.isdigit()) << 20


class Pumice(LanguageRunner):
    tolerance = TOLERANCES["f16"]

    def __init__(self, job: Job[LanguageModel]) -> None:
        super().__init__(job)
        context = self.work.context
        model = llama.Llama(self.work.config, self.weights, capacity=2 * context, chunk=context)
        self.module, self.details = compile_model(job, model, precision="f16")

    def load(self, module: pumice.Module) -> None:
        """Leaves the prompt in the cache. No other process takes device memory meanwhile."""
        idle, start = read_driver_bytes(), time.perf_counter()
        module.run([np.zeros(1, np.int32)] * 2, "decode")
        self.details["first_load_seconds"] = time.perf_counter() - start
        module.run([self.prompt, np.zeros(1, np.int32)], "prefill")
        state = sum(math.prod(map(int, x.shape)) * x.dtype.itemsize for x in module.states)
        self.details |= {
            "least_gb": (sum(x.nbytes for x in self.weights.values()) + state) / 1e9,
            "allocated_gb": module.device.allocated_bytes / 1e9,
            "driver_gb": (read_driver_bytes() - idle) / 1e9 or None,
        }

    def measure(self) -> dict[str, Measurement]:
        module, entry = self.module, self.work.entry
        self.load(module)
        inputs = [self.tokens, np.array([self.position], np.int32)]
        token, host_us = self.time_on_host(lambda: module.run(inputs, entry)["token"])
        logits = module.run(entry="logits")["logits"][0]
        if token.item() != logits.argmax():
            raise Failure(entry, f"it chose {token.item()}, but {logits.argmax()} is the best")
        times = module.benchmark(inputs, entry, warmup=0, limit=self.options.warmup or None)
        details = self.details | describe_module(self.job, module, inputs, entry)
        details["tokens_per_second"] = len(self.tokens) / host_us * 1e6
        return {"pumice": Measurement(logits, times.device_seconds * 1e6, host_us, details)}
