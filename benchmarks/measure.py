"""Takes a suite through its steps: everything that needs no device in parallel, then the timing."""

import os
import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np

from commands import Failure
from device import Clock
from peers.base import Bench, Peer, PreparedPeer, Timing
from results import Record, describe_failure, start_results
from suites import Case
from tensors import TOLERANCES, Array, Store, relative_error
from timing import log

SAMPLED_ROWS, SAMPLED_COLUMNS = 64, 256


def pair(peers: list[Peer], cases: list[Case]) -> list[tuple[Peer, Case]]:
    return [(peer, case) for peer in peers for case in cases if peer.supports(case)]


def prepare(peers: list[Peer], cases: list[Case], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = {
            f"{peer.name} {case.name}": pool.submit(peer.prepare, case, folder)
            for peer, case in pair(peers, cases)
            if isinstance(peer, PreparedPeer)
        }
        for name, build in builds.items():
            if failure := build.result():
                log(f"{name}: not built: {failure.error.splitlines()[0]}")


def sample(size: int, count: int) -> Array:
    """Random indices, and both ends, where partial tiles are."""
    chosen = np.random.default_rng(size).choice(size, min(size, count), replace=False)
    return np.union1d(chosen, [0, size - 1])


def find_error(case: Case, timing: Timing, store: Store) -> float:
    """The largest relative error of any copy: infinite if a sampled result is not finite."""
    operation, errors = case.operation, []
    rows = sample(operation.result.count // operation.width, SAMPLED_ROWS)
    columns = sample(operation.width, SAMPLED_COLUMNS // case.copies)
    for copy, (layer, output) in enumerate(zip(case.layers, timing.outputs, strict=True)):
        operands = [store.array(tensor) for tensor in layer]
        if timing.chained and copy:
            operands[0] = timing.outputs[copy - 1][:, : layer[0].shape[1]]
        got = output.reshape(-1, operation.width)[np.ix_(rows, columns)]
        with np.errstate(all="ignore"):
            errors.append(relative_error(got, operation.compute(operands, rows, columns)))
    return max(errors)


def measure(peer: Peer, case: Case, bench: Bench, clock: Clock) -> Record:
    with clock.watch():
        timing = peer.time(case, bench)
    error = find_error(case, timing, bench.store)
    return {
        "status": "ok" if error <= TOLERANCES[case.operation.operands[0].type] else "wrong",
        "microseconds": timing.microseconds,
        "relative_error": error if np.isfinite(error) else None,
        "clock_mhz": clock.megahertz,
    } | timing.details


def describe_case(case: Case) -> Record:
    operation = case.operation
    return {
        "operation": repr(operation),
        "flops": operation.flops,
        "bytes": operation.bytes,
        "copies": case.copies,
        "target": case.target and asdict(case.target),
        "series": case.series,
        "point": case.point,
        "peers": {},
    }


def find_version(peer: Peer, bench: Bench) -> str:
    try:
        return peer.find_version(bench)
    except Failure:
        return "absent"


def run(peers: list[Peer], cases: list[Case], bench: Bench, small: bool) -> Iterator[Record]:
    """Gives the results so far after each measurement, so that a run cut short loses nothing."""
    work = pair(peers, cases)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tensors = dict.fromkeys(tensor for case in cases for tensor in case.tensors)
        files = pool.map(bench.store.path, tensors)
        stages = [pool.submit(peer.stage, case, bench) for peer, case in work]
        # Loads PyTorch in the meantime.
        versions = {peer.name: find_version(peer, bench) for peer in peers}
        list(files)
    results: Record = start_results(bench.device, small) | {
        "warmup_seconds": bench.warmup,
        "versions": versions | {"python": platform.python_version(), "numpy": np.__version__},
        "cases": {case.name: describe_case(case) for case in cases},
    }
    yield results
    clock = Clock(bench.device)
    log("data and modules are ready")
    for (peer, case), stage in zip(work, stages, strict=True):
        try:
            stage.result()
            record = measure(peer, case, bench, clock)
            outcome = f"{record['microseconds']:.1f} us"
        except Failure as failure:
            record, outcome = describe_failure(failure), "see the table"
        results["cases"][case.name]["peers"][peer.name] = record
        log(f"{peer.name:8} {case.name:12} {record['status']}: {outcome}")
        yield results
