"""A run's JSON: what is in it, and the figures that are shown from it."""

import datetime
import platform
import statistics
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import numpy as np

from cases import Case
from commands import Failure
from device import Device
from operations import Operation

type Record = dict[str, Any]

TITLES = {
    "pumice": "Pumice",
    "dynamic": "Pumice, dynamic",
    "pytorch": "PyTorch",
    "eager": "PyTorch eager",
    "graph": "graph replay",
    "inductor": "torch.compile",
    "ceiling": "Vulkan ceiling",
    "textbook": "textbook GLSL",
    "llama.cpp": "llama.cpp",
    "ncnn": "ncnn",
    "webgpu": "ORT WebGPU",
    "iree": "IREE",
    "iree-scalar": "IREE, no matrices",
}
OURS = ("pumice", "dynamic")
# As a peer's name, the faster of torch.compile and graph replay.
FASTEST = "fastest"
TIMED = ("ok", "unchecked")


def describe_case(case: Case[Any]) -> Record:
    record: Record = {"operation": repr(case.work), "target": case.target and asdict(case.target)}
    if isinstance(case.work, Operation):
        record |= {"flops": case.work.flops, "bytes": case.work.bytes, "copies": case.copies}
    return record | {"suite": case.suite, "series": case.series, "point": case.point, "peers": {}}


def start_results(device: Device, options: Namespace, cases: list[Case[Any]]) -> Record:
    return {
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "device": asdict(device) | {"software": device.software},
        "small": options.small,
        "precision": options.precision,
        "warmup_seconds": options.warmup,
        "versions": {"python": platform.python_version(), "numpy": np.__version__},
        "cases": {case.name: describe_case(case) for case in cases},
    }


def describe_failure(failure: Failure) -> Record:
    status = "absent" if failure.absent else "failed"
    return {"status": status, "command": failure.command, "message": failure.error}


def find_time(case: Record, peer: str, key: str = "microseconds") -> float | None:
    """A wrong result has no speed."""
    if peer == FASTEST:
        times = (find_time(case, each, key) for each in ("inductor", "graph"))
        return min(filter(None, times), default=None)
    record = case["peers"].get(peer)
    return record.get(key) if record and record["status"] in TIMED else None


def find_speedup(case: Record, peer: str, key: str = "microseconds") -> float | None:
    ours, theirs = find_time(case, "pumice", key), find_time(case, peer, key)
    return theirs / ours if ours and theirs else None


def find_ratio(results: Record, case: Record) -> float | None:
    """The ratio of speeds, or the figure, that the case's target is about."""
    target = case["target"]
    if figure := target.get("figure"):
        return find_time(case, "pumice", figure)
    key = target.get("time", "microseconds")
    other = results["cases"].get(target["case"]) if target["case"] else case
    ours, theirs = find_time(case, "pumice", key), other and find_time(other, target["peer"], key)
    if not ours or not theirs:
        return None
    work = 1 if target["per"] == "calls" else case[target["per"]] / other[target["per"]]
    return float(work * theirs / ours)


def judge(results: Record, case: Record) -> str:
    ratio, target = find_ratio(results, case), case["target"]
    if ratio is None:
        return "not measured"
    if results["small"]:
        return "not judged"
    sign = -1 if target["goal"] < target["floor"] else 1
    if sign * ratio < sign * target["floor"]:
        return "below floor"
    return "meets goal" if sign * ratio >= sign * target["goal"] else "meets floor"


def describe_run(results: Record) -> str:
    device = results["device"]
    parts = [device["name"], device["driver"]]
    records = [record for case in results["cases"].values() for record in case["peers"].values()]
    if clocks := [record["clock_mhz"] for record in records if record.get("clock_mhz")]:
        spread = f"{min(clocks):.0f} to {max(clocks):.0f}"
        parts.append(f"SM clock under load {statistics.median(clocks):.0f} MHz ({spread})")
    sentences = [", ".join(parts) + "."]
    if device["software"]:
        sentences.append("A software device, not a GPU.")
    if results["small"]:
        sentences.append("Tiny shapes: these times only show that the benchmark works.")
    return " ".join(sentences)
