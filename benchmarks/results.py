"""A run's JSON: what both benchmarks put in it, and the figures that they show from it."""

import datetime
import statistics
from dataclasses import asdict
from typing import Any

from commands import Failure
from device import Device

type Record = dict[str, Any]

TITLES = {
    "pumice": "Pumice",
    "pytorch": "PyTorch",
    "ceiling": "Vulkan ceiling",
    "textbook": "textbook GLSL",
    "iree": "IREE",
}


def start_results(device: Device, small: bool) -> Record:
    return {
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "device": asdict(device) | {"software": device.software},
        "small": small,
    }


def describe_failure(failure: Failure) -> Record:
    status = "absent" if failure.absent else "failed"
    return {"status": status, "command": failure.command, "message": failure.error}


def find_time(case: Record, peer: str, key: str = "microseconds") -> float | None:
    """A wrong result has no speed."""
    record = case["peers"].get(peer)
    return record[key] if record and record["status"] == "ok" else None


def find_speedup(case: Record, peer: str, key: str = "microseconds") -> float | None:
    ours, theirs = find_time(case, "pumice", key), find_time(case, peer, key)
    return theirs / ours if ours and theirs else None


def find_ratio(results: Record, case: Record) -> float | None:
    """The ratio of speeds that the case's target is about."""
    target = case["target"]
    other = results["cases"].get(target["case"]) if target["case"] else case
    ours, theirs = find_time(case, "pumice"), other and find_time(other, target["peer"])
    if not ours or not theirs:
        return None
    work = 1 if target["per"] == "calls" else case[target["per"]] / other[target["per"]]
    return float(work * theirs / ours)


def judge_ratio(ratio: float | None, floor: float, goal: float, small: bool) -> str:
    if ratio is None:
        return "not measured"
    if small:
        return "not judged"
    if ratio < floor:
        return "below floor"
    return "meets goal" if ratio >= goal else "meets floor"


def judge(results: Record, case: Record) -> str:
    target = case["target"]
    return judge_ratio(find_ratio(results, case), target["floor"], target["goal"], results["small"])


def list_peers(results: Record) -> list[str]:
    return [peer for peer in TITLES if peer in results["versions"]]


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
