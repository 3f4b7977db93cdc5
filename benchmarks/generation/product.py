"""`pumice.LanguageModel` and `pumice chat`, with sampling on."""

import itertools
import os
import queue
import statistics
import subprocess
import sys
import time
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

import pumice
from cases import Generation
from commands import Failure, spell
from generation import files
from job import MIN_CALLS, Job, Measurement, Runner
from networks.compiled import describe_module
from results import Record

# llama.cpp's defaults.
SAMPLING: Record = {"temperature": 0.8, "top_k": 40, "top_p": 0.95, "min_p": 0.05}
_SERVER_BATCH = 32
# Of the logits' deviation: how far two kinds of kernel may disagree on one of them.
_SLACK = 0.25


class Pumice(Runner[Generation]):
    """Its result is the logits after a prompt."""

    def __init__(self, job: Job[Generation]) -> None:
        super().__init__(job)
        self.path, work = files.find_file(job), self.work
        # Every later sequence makes the first one decode a token while it reads its prompt.
        self.steps = (4 if self.options.small else 64) + work.sequences
        self.settings: dict[str, Any] = {"context": 4096 * (work.context // 4096 + 1)}
        if self.options.small:
            self.settings = {"context": 128}
        if work.sequences > 1:
            room = max(2 * work.context, 128) * _SERVER_BATCH
            self.settings |= {"batch": _SERVER_BATCH, "cache_tokens": room}
        # Cases with the same settings share a compile. Only the first of them stays loaded while
        # the others get ready, or the device would have no room.
        self.model: pumice.LanguageModel | None = None
        self.details: Record = {}
        name = "-".join(
            map(str, [self.path.stem, os.getppid(), work.matrices, *self.settings.values()])
        )
        with files.turn_to_make(marker := self.path.with_name(name)) as is_first:
            if is_first:
                start, self.model = time.perf_counter(), self.load()
                self.details["first_load_seconds"] = time.perf_counter() - start
                marker.touch()

    @property
    def tolerance(self) -> float:
        """Where two experts nearly tie, rounding changes the choice."""
        return 1e-1 if self.work.model.experts else 1e-2

    def load(self) -> pumice.LanguageModel:
        disabled = [] if self.work.matrices else ["cooperative_matrix"]
        device = pumice.Device(self.job.device.index, disable=disabled)
        return pumice.LanguageModel(self.path, device=device, **self.settings)

    def measure(self) -> dict[str, Measurement]:
        model, work = self.model or self.load(), self.work
        logits = model.logits(files.make_prompt(work.model, files.CHECKED_TOKENS))[-1]
        if work.step == "start":
            seconds = min(self.time_start() for _ in range(2))
            return {"pumice": Measurement(logits, details={"second_start_seconds": seconds})}
        time_step = self.time_decode if work.step == "decode" else self.time_prefill
        # Warm up, and learn what a step is given.
        with patch.object(model.module, "run", wraps=model.module.run) as run:
            time_step(model, 0)
        calls = (call.args for call in run.call_args_list if call.args[1] == work.step)
        inputs = max(calls, key=lambda arguments: len(arguments[0][0]))[0]
        seconds = time_step(model, 1)
        self.check_choices(model)
        times = model.module.benchmark(
            inputs, work.step, warmup=0, limit=self.options.warmup or None
        )
        details = self.details | describe_module(self.job, model.module, inputs, work.step)
        details["tokens_per_second"] = work.tokens / seconds
        details["overhead_us"] = (seconds - times.device_seconds) * 1e6
        details["allocated_gb"] = model.module.device.allocated_bytes / 1e9
        return {"pumice": Measurement(logits, times.device_seconds * 1e6, seconds * 1e6, details)}

    def time_prefill(self, model: pumice.LanguageModel, series: int) -> float:
        """From a new prompt to the token after it."""
        times: list[float] = []
        while len(times) < MIN_CALLS or sum(times) < self.options.warmup:
            seed = 2 * len(times) + series
            self.sequence = files.make_prompt(self.work.model, self.work.context, seed)
            start = time.perf_counter()
            self.sequence += model.generate(
                self.sequence, max_tokens=1, ignore_eos=True, **SAMPLING
            )
            times.append(time.perf_counter() - start)
        return statistics.median(times)

    def time_decode(self, model: pumice.LanguageModel, series: int) -> float:
        """A step, while all the sequences run. One thread turns their tokens into text."""
        events: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()
        count = self.work.sequences
        prompts = [files.make_prompt(self.work.model, self.work.context, i) for i in range(count)]
        options: dict[str, Any] = {"max_tokens": self.steps, "ignore_eos": True, "seed": series}
        completions = [model.prepare(prompt, **options, **SAMPLING) for prompt in prompts]
        for index, completion in enumerate(completions):
            completion.start(partial(lambda index, event: events.put((index, event)), index))
        stamps = []
        while not all(completion.finish_reason for completion in completions):
            index, event = events.get()
            completions[index].take(event)
            if index == count - 1 and not any(x.finish_reason for x in completions):
                stamps.append(time.perf_counter())
        self.sequence = prompts[-1] + completions[-1].reply().tokens
        return statistics.mean(b - a for a, b in itertools.pairwise(stamps[1:]))

    def check_choices(self, model: pumice.LanguageModel) -> None:
        """Each token that was drawn must be among the best, by the logits of a prefill."""
        logits = model.logits(self.sequence[:-1], first=self.work.context - 1)
        least = np.sort(logits)[:, -int(SAMPLING["top_k"])] - _SLACK * logits.std()
        for row, token in enumerate(self.sequence[self.work.context :]):
            if not logits[row, token] >= least[row]:
                raise Failure(self.work.step, f"token {row} was {token}, which is not in the top-k")

    def time_start(self) -> float:
        """From a new process to its first output."""
        command = [sys.executable, "-m", "pumice", "chat", str(self.path), "--prompt=Hello"]
        command += [f"--context={self.settings['context']}", f"--device={self.job.device.index}"]
        command += ["--max-tokens=1", "--top-k=40"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            assert process.stdout
            process.stdout.read(1)
            seconds = time.perf_counter() - start
            _, errors = process.communicate()
        if process.returncode:
            raise Failure(spell(*command), errors.decode(errors="replace"))
        return seconds
