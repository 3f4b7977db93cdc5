"""Exports, compiles and loads on every core at once, then times one peer at a time."""

import functools
import os
import pkgutil
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cases import Case, Detection, Generation, LanguageModel, Network, Transcription, Voice
from commands import Failure
from device import Clock, Device
from job import Job
from operations import Operation
from results import Record, describe_failure
from worker import ProcessWorker, Worker

START = time.perf_counter()


@dataclass(frozen=True)
class Peer:
    name: str
    kind: type
    runner: str
    # In the table, if not its name.
    columns: tuple[str, ...] = ()
    reads_onnx: bool = False
    # If it lacks the operators of later ones.
    opset: int | None = None


# The most important come first, in case the run is cut short.
PEERS = [
    Peer("pumice", Operation, "peers.compiled:Pumice"),
    Peer("pumice", Network, "networks.compiled:Pumice", reads_onnx=True),
    Peer("pumice", LanguageModel, "language.compiled:Pumice"),
    Peer("pumice", Voice, "applications.voices:Pumice", reads_onnx=True),
    Peer("pumice", Transcription, "applications.transcription:Pumice"),
    Peer("pumice", Detection, "applications.detection:Pumice"),
    Peer("pumice", Generation, "generation.product:Pumice"),
    Peer("dynamic", Network, "networks.compiled:Dynamic", reads_onnx=True),
    Peer("ceiling", Operation, "peers.glsl:Ceiling"),
    Peer("pytorch", Operation, "peers.pytorch:PyTorch"),
    Peer("inductor", Network, "networks.pytorch:Inductor"),
    Peer("pytorch", Network, "networks.pytorch:PyTorch", ("eager", "graph")),
    Peer("pytorch", LanguageModel, "language.pytorch:PyTorch", ("graph",)),
    Peer("pytorch", Transcription, "applications.transcription:PyTorch", ("eager",)),
    Peer("pytorch", Detection, "applications.detection:PyTorch", ("eager",)),
    Peer("llama.cpp", Generation, "generation.llama_cpp:LlamaCpp"),
    Peer("textbook", Operation, "peers.glsl:Textbook"),
    Peer("iree", Operation, "peers.iree_vulkan:Iree"),
    Peer("ncnn", Network, "networks.ncnn_vulkan:Ncnn"),
    Peer("webgpu", Network, "networks.webgpu:WebGpu", reads_onnx=True, opset=20),
    Peer("iree", Network, "networks.iree_vulkan:Iree", reads_onnx=True, opset=20),
    Peer("iree-scalar", Network, "networks.iree_vulkan:IreeScalar", reads_onnx=True, opset=20),
]
# What writes a model's reference, and its ONNX file. Kernels are checked with NumPy, on the spot.
SOURCES = {
    Network: "networks.source:Source",
    LanguageModel: "language.pytorch:Source",
    Generation: "generation.reference:Source",
    Voice: "applications.voices:Source",
}

type Task = tuple[Peer, Case[Any]]


def log(message: str) -> None:
    print(f"{time.perf_counter() - START:6.1f} s  {message}", file=sys.stderr, flush=True)


def pair(names: list[str], cases: list[Case[Any]]) -> list[Task]:
    def applies(peer: Peer, case: Case[Any]) -> bool:
        if peer.kind is Operation:
            wanted = peer.name in ("pumice", *names)
            return wanted and pkgutil.resolve_name(peer.runner).supports(case)
        # A bounded length only compares Pumice's dynamic module with its static ones.
        if peer.kind is Network and case.work.max_tokens:
            return peer.name in {"pumice", "dynamic"} & {*names} and "dynamic" in names
        if peer.kind is Network and case.work.quantize and peer.name != "pumice":
            return False
        if peer.kind is Generation and case.work.step == "start" and peer.name != "pumice":
            return False
        return peer.name in names and peer.name != "dynamic"

    return [(p, c) for p in PEERS for c in cases if isinstance(c.work, p.kind) and applies(p, c)]


class Schedule:
    def __init__(self, options: Namespace, device: Device, scratch: Path) -> None:
        self.options, self.device, self.scratch = options, device, scratch
        self.cleanup = ExitStack()
        # By the job's folder. An export is done before its process goes on to the reference.
        self.exports: dict[Path, Future[None]] = {}
        self.references: dict[Path, Future[None]] = {}

    def make_job(self, peer: Peer, case: Case[Any]) -> Job[Any]:
        options = Namespace(**vars(self.options) | {"opset": peer.opset or self.options.opset})
        kept = options.work.absolute() / f"{case.stem}-{options.precision}-{options.opset}"
        folder = self.scratch if peer.kind is Operation else kept
        folder.mkdir(parents=True, exist_ok=True)
        return Job(case, options, self.device, folder)

    def start(self, maker: str, job: Job[Any], owner: ExitStack) -> Worker:
        self.find_patience(maker)
        worker = (Worker if isinstance(job.case.work, Operation) else ProcessWorker)(maker, job)
        self.cleanup.callback(worker.stop)
        owner.callback(worker.stop)
        return worker

    def find_patience(self, maker: str) -> float:
        """The seconds that a step before the timing may take."""
        left = START + self.options.start_by - time.perf_counter()
        if left <= 0:
            raise Failure(maker, "not ready when --start-by began the timing")
        return float(min(left, self.options.prepare_limit))

    def write_sources(self, job: Job[Any], exports: bool) -> None:
        """A model that cannot be exported still gets its reference, which PyTorch's peers need."""
        maker, exported = SOURCES[type(job.case.work)], self.exports[job.folder]
        with ExitStack() as stack:
            start = functools.cache(lambda: self.start(maker, job, stack))
            try:
                if exports and not job.onnx.exists():
                    start().call("export", self.find_patience(maker))
                    log(f"exported {job.case.name} at opset {job.options.opset}")
                exported.set_result(None)
            except Exception as error:
                exported.set_exception(error)
            if not job.options.no_check and not job.reference.exists():
                start().call("write_reference", self.find_patience(maker))

    def prepare(self, peer: Peer, job: Job[Any]) -> Worker:
        if self.reads_onnx(peer):
            self.exports[job.folder].result()
        with ExitStack() as on_failure:
            worker = self.start(peer.runner, job, on_failure)
            worker.call(None, self.find_patience(peer.runner))
            on_failure.pop_all()
        if peer.kind is not Operation:
            log(f"{peer.name:11} {job.case.name:20} is ready")
        return worker

    def reads_onnx(self, peer: Peer) -> bool:
        return peer.reads_onnx and not (
            self.options.direct and (peer.name, peer.kind) == ("pumice", Network)
        )

    def prepare_all(self, jobs: dict[Task, Job[Any]]) -> dict[Task, Future[Worker]]:
        # Those that wait for an export have their own threads, so that they leave no core idle.
        first, second = (ThreadPoolExecutor(os.cpu_count()) for _ in range(2))
        for pool in (first, second):
            self.cleanup.callback(pool.shutdown, wait=False, cancel_futures=True)
        exported = {job.folder for (peer, _), job in jobs.items() if self.reads_onnx(peer)}
        for (peer, _), job in jobs.items():
            if peer.kind in SOURCES and job.folder not in self.exports:
                self.exports[job.folder] = Future()
                writing = first.submit(self.write_sources, job, job.folder in exported)
                self.references[job.folder] = writing
        ready = {
            (peer, case): (second if peer.reads_onnx else first).submit(self.prepare, peer, job)
            for (peer, case), job in jobs.items()
        }
        first.shutdown()
        second.shutdown()
        return ready

    def run(self, tasks: list[Task]) -> Iterator[tuple[Case[Any], str, Record]]:
        """Gives each case, column and result as it comes."""
        jobs = {task: self.make_job(*task) for task in tasks}
        with self.cleanup:
            ready = self.prepare_all(jobs)
            log("compiled and loaded")
            clock = Clock(self.device)
            for (peer, case), job in jobs.items():
                try:
                    with clock.watch(), ExitStack() as stack:
                        worker = ready[peer, case].result()
                        stack.callback(worker.stop)
                        if reference := self.references.get(job.folder):
                            reference.result()
                        records = worker.call("check_and_time", self.options.measure_limit)
                    for record in records.values():
                        record["clock_mhz"] = clock.megahertz
                except Failure as failure:
                    records = dict.fromkeys(peer.columns or [peer.name], describe_failure(failure))
                for column, record in records.items():
                    yield case, column, record
