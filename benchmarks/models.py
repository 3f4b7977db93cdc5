"""Checks and times whole models: Pumice beside PyTorch, ncnn, ONNX Runtime's WebGPU and IREE.

Writes models.json and models.md. Fails if Pumice gives a wrong result, or none.
"""

import argparse
import fnmatch
import json
import os
import sys
from pathlib import Path

import pumice
from device import find_device
from networks.cases import Case, list_cases
from networks.job import Settings
from networks.schedule import OURS, PEERS, Schedule, pair
from networks.table import write_table
from pumice._commands.inspect.kernels import write_kernels
from results import Record, start_results
from timing import log


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cases", metavar="GLOB", nargs="+", default=["*"])
    add("--peers", nargs="+", choices=PEERS, default=list(PEERS), help="dynamic: Pumice, by length")
    add("--output", metavar="DIR", type=Path, default="build/benchmarks", help="for the results")
    add("--work", metavar="DIR", type=Path, default="build/models", help="reused by later runs")
    add("--profile", action="store_true", help="time Pumice's kernels, into CASE.PEER.json")
    add("--small", action="store_true", help="tiny models, which test the benchmark on any device")
    add("--precision", choices=["f16", "f32"], default="f16")
    add("--opset", type=int, default=23, help="of the ONNX file that Pumice is given")
    add("--warmup", metavar="SECONDS", type=float, default=0.5, help="before each timing")
    add("--prepare-limit", metavar="SECONDS", type=float, default=150, help="for one compilation")
    add("--measure-limit", metavar="SECONDS", type=float, default=30, help="for one timing")
    add("--tuning", metavar="FILE", type=Path, help="passed to Pumice's compiler")
    add("--iree-target", metavar="NAME", default="ampere", help="IREE's name for the device")
    return parser


def describe(record: Record) -> str:
    if "message" in record:
        return f"{record['status']}: {record['message'].partition('\n')[0][:100]}"
    device = f"{record['device_us']:.1f} us on the device, " if record["device_us"] else ""
    error = "not finite" if record["relative_error"] is None else f"{record['relative_error']:.1e}"
    return f"{record['status']}: {device}{record['host_us']:.1f} host to host, error {error}"


def benchmark(arguments: argparse.Namespace, work: list[tuple[str, Case]]) -> bool:
    device = find_device(arguments.small)
    settings = Settings(
        *(device, arguments.work.absolute(), arguments.precision, arguments.opset),
        *(arguments.warmup, arguments.profile, arguments.tuning, arguments.iree_target),
    )
    results: Record = start_results(device, arguments.small) | {
        "precision": arguments.precision,
        "cases": {case.name: {"target": case.target, "peers": {}} for _, case in work},
    }
    output, passed = arguments.output, True
    output.mkdir(parents=True, exist_ok=True)
    schedule = Schedule(settings, arguments.prepare_limit, arguments.measure_limit)
    for case, column, record in schedule.run(work):
        log(f"{column:11} {case.name:14} {describe(record)}")
        if profile := record.pop("profile", None):
            (output / f"{case.name}.{column}.json").write_text(json.dumps(profile))
            print(write_kernels(profile["runs"][0]), flush=True)
        results["cases"][case.name]["peers"][column] = record
        passed &= column not in OURS or record["status"] == "ok"
        (output / "models.json").write_text(json.dumps(results, indent=1) + "\n")
        (output / "models.md").write_text(write_table(results))
    print(write_table(results))
    return passed


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    known = list_cases(arguments.small)
    cases = [c for c in known if any(fnmatch.fnmatch(c.name, glob) for glob in arguments.cases)]
    if not (work := pair(arguments.peers, cases)):
        names = " ".join(case.name for case in known)
        parser.error(f"nothing to time; the cases are {names}, and lengths need --peers dynamic")
    # Every core has a process already.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        return 0 if benchmark(arguments, work) else 1
    except (OSError, pumice.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    sys.exit(main())
