"""Exports, compiles and loads on every core at once, then times one peer at a time."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace

from commands import Failure
from device import Clock
from networks.cases import Case
from networks.job import Job, Settings
from networks.worker import Worker
from results import Record, describe_failure
from tensors import TOLERANCES
from timing import log

# Some peers sum in f16. They still get a time, unless they are this many times less exact.
PEER_LENIENCE = 3


@dataclass(frozen=True)
class Peer:
    runner: str
    columns: tuple[str, ...]
    reads_onnx: bool = True
    # If it lacks the operators of later ones.
    opset: int | None = None


# The most important come first, in case the run is cut short.
PEERS = {
    "pumice": Peer("compiled:Pumice", ("pumice",)),
    "dynamic": Peer("compiled:Dynamic", ("dynamic",)),
    "pytorch": Peer("pytorch:PyTorch", ("eager", "graph"), reads_onnx=False),
    "inductor": Peer("pytorch:Inductor", ("inductor",), reads_onnx=False),
    "ncnn": Peer("ncnn_vulkan:Ncnn", ("ncnn",), reads_onnx=False),
    "webgpu": Peer("webgpu:WebGpu", ("webgpu",), opset=20),
    "iree": Peer("iree_vulkan:Iree", ("iree",), opset=20),
    "iree-scalar": Peer("iree_vulkan:IreeWithoutMatrices", ("iree-scalar",), opset=20),
}
OURS = ("pumice", "dynamic")


def pair(peers: list[str], cases: list[Case]) -> list[tuple[str, Case]]:
    """Cases of bounded length only compare Pumice's dynamic module with its static ones."""

    def applies(peer: str, case: Case) -> bool:
        return peer in OURS and "dynamic" in peers if case.max_tokens else peer != "dynamic"

    return [(p, case) for p in PEERS if p in peers for case in cases if applies(p, case)]


def judge(record: Record, peer: str, settings: Settings) -> str:
    limit = TOLERANCES[settings.precision] * (1 if peer in OURS else PEER_LENIENCE)
    error = record["relative_error"]
    return "ok" if error is not None and error <= limit else "wrong"


class Schedule:
    def __init__(self, settings: Settings, prepare_seconds: float, measure_seconds: float) -> None:
        self.settings = settings
        self.prepare_seconds, self.measure_seconds = prepare_seconds, measure_seconds
        self.workers = ExitStack()

    def make_job(self, peer: str, case: Case) -> Job:
        return Job(case, replace(self.settings, opset=PEERS[peer].opset or self.settings.opset))

    def prepare(self, function: str, job: Job, export: Future[None] | None = None) -> Worker:
        if export:
            export.result()
        worker = Worker(f"networks.{function}", job)
        self.workers.callback(worker.stop)
        try:
            worker.wait(self.prepare_seconds)
        except Failure:
            worker.stop()
            raise
        return worker

    def export(self, job: Job) -> None:
        if not job.reference.exists():
            self.prepare("export:export", job).stop()
            log(f"exported {job.case.name} at opset {job.settings.opset}")

    def measure(self, peer: str, worker: Worker, clock: Clock) -> dict[str, Record]:
        try:
            with clock.watch():
                records = worker.measure(self.measure_seconds)
        finally:
            worker.stop()
        for record in records.values():
            record["status"] = judge(record, peer, self.settings)
            record["clock_mhz"] = clock.megahertz
        return records

    def run(self, work: list[tuple[str, Case]]) -> Iterator[tuple[Case, str, Record]]:
        """Gives each case, column and result as it comes."""
        jobs = {each: self.make_job(*each) for each in work}
        with self.workers:
            pool = ThreadPoolExecutor(os.cpu_count())
            self.workers.callback(pool.shutdown, wait=False, cancel_futures=True)
            exports = {job: pool.submit(self.export, job) for job in dict.fromkeys(jobs.values())}
            ready = {}
            # Those that need not wait for an export take the spare cores first.
            for peer, case in sorted(work, key=lambda item: PEERS[item[0]].reads_onnx):
                job = jobs[peer, case]
                export = exports[job] if PEERS[peer].reads_onnx else None
                ready[peer, case] = pool.submit(self.prepare, PEERS[peer].runner, job, export)
            pool.shutdown()
            log("compiled and loaded")
            clock = Clock(self.settings.device)
            for peer, case in work:
                try:
                    exports[jobs[peer, case]].result()
                    records = self.measure(peer, ready[peer, case].result(), clock)
                except Failure as failure:
                    records = dict.fromkeys(PEERS[peer].columns, describe_failure(failure))
                for column, record in records.items():
                    yield case, column, record
