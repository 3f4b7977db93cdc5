"""Reads a run's JSON: the figures that the table and the chart both show."""

import statistics
from typing import Any

type Record = dict[str, Any]

TITLES = {
    "pumice": "Pumice",
    "pytorch": "PyTorch",
    "ceiling": "Vulkan ceiling",
    "textbook": "textbook GLSL",
    "iree": "IREE",
}


def find_time(case: Record, peer: str) -> float | None:
    """Microseconds. A wrong result has no speed."""
    record = case["peers"].get(peer)
    return record["microseconds"] if record and record["status"] == "ok" else None


def find_speedup(case: Record, peer: str) -> float | None:
    ours, theirs = find_time(case, "pumice"), find_time(case, peer)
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
