"""Checks and times Pumice beside other engines, on kernels, models and whole applications.

Writes SUITE.json and SUITE.md after every result, and for kernels SUITE.svg. Fails if Pumice gives
a wrong result, or none.
"""

import argparse
import json
import math
import pkgutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pumice
from commands import Failure
from device import find_device
from operations import Operation
from peers.base import PreparedRunner
from pumice._commands.inspect.kernels import write_kernels
from results import OURS, TIMED, Record, start_results
from schedule import PEERS, Schedule, Task, log, pair
from suites import BESIDE_CUDA, LLAMA_SHAPES, SUITES, list_cases, select
from table import write_table

PEER_NAMES = list(dict.fromkeys(peer.name for peer in PEERS))


def make_parser(suite: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    seconds: Record = {"metavar": "SECONDS", "type": float}
    folder: Record = {"metavar": "DIR", "type": Path}
    add = parser.add_argument
    add("--suite", nargs="+", choices=SUITES, default=[suite])
    add("--cases", metavar="GLOB", nargs="+", default=["*"], help="and those their ratios need")
    add("--peers", nargs="+", choices=PEER_NAMES, help="on kernels, Pumice always runs")
    add("--no-peer", dest="peers", action="store_const", const=["pumice"], help="only Pumice")
    add("--output", **folder, default="build/benchmarks", help="for the results")
    add("--profile", action="store_true", help="time Pumice's kernels, into SUITE.profiles.txt")
    add("--small", action="store_true", help="tiny shapes, which test the benchmark on any device")
    add("--warmup", "--seconds", **seconds, default=0.5, help="before each timing")
    add("--device", help="its index, or part of its name")
    add("--target", default="auto", help="passed to Pumice's compiler")
    add("--tuning", metavar="FILE", type=Path, help="passed to Pumice's compiler")
    add("--iree-target", metavar="NAME", default="ampere", help="IREE's name for the device")

    kernels = parser.add_argument_group("kernels")
    kernels.add_argument("--keep", **folder, help="leave the data, models and modules here")
    add = kernels.add_mutually_exclusive_group().add_argument
    add("--prepare", **folder, help="only build the peers, which needs no device")
    add("--prepared", **folder, help="use the peers that --prepare built")
    add("--redraw", metavar="JSON", type=Path, help="only write a run's table and chart again")

    add = parser.add_argument_group("networks, the language model and applications").add_argument
    add("--work", **folder, default="build/models", help="for exports, which later runs reuse")
    add("--precision", choices=["f16", "f32"], default="f16", help="of networks and applications")
    add("--opset", type=int, default=23, help="of the ONNX file that Pumice is given")
    add("--direct", action="store_true", help="give Pumice the PyTorch module, not an ONNX file")
    add("--outlines", **folder, help="of the voices, which then get random weights")
    add("--no-check", action="store_true", help="skip the f32 reference")
    add("--prepare-limit", **seconds, default=300, help="for one export or compilation")
    add("--start-by", **seconds, default=math.inf, help="then time what is ready, and no more")
    add("--measure-limit", **seconds, default=60, help="for one timing")
    add("--shape", choices=LLAMA_SHAPES, default="8b", help="of the language model")
    add("--layers", type=int, default=32, help="of the language model")
    add("--context", type=int, default=512, help="the length of the language model's prompt")
    return parser


def describe(record: Record) -> str:
    if "message" in record:
        return f"{record['status']}: {record['message'].partition('\n')[0][:150]}"
    forms = {"device_us": "{:.1f} us", "host_us": "{:.1f} host to host"}
    forms["relative_error"] = "error {:.1e}"
    figures = [form.format(record[key]) for key, form in forms.items() if record[key] is not None]
    return f"{record['status']}: {', '.join(figures)}"


def publish(results: Record, path: Path) -> None:
    table = write_table(results)
    path.with_suffix(".md").write_text(table)
    print(table, flush=True)
    if any("flops" in case for case in results["cases"].values()):
        from chart import draw_chart

        draw_chart(results, path.with_suffix(".svg"))


def redraw(path: Path) -> None:
    try:
        publish(json.loads(path.read_text()), path)
    except (KeyError, TypeError, ValueError) as error:
        sys.exit(f"error: {path} is not a run of this benchmark: {error!r}")


def prepare(options: argparse.Namespace, tasks: list[Task]) -> None:
    options.prepare.mkdir(parents=True, exist_ok=True)
    runners = [(pkgutil.resolve_name(p.runner), case) for p, case in tasks if p.kind is Operation]
    with ThreadPoolExecutor() as pool:
        builds = [
            pool.submit(runner.prepare, case, options.prepare, options)
            for runner, case in runners
            if issubclass(runner, PreparedRunner)
        ]
    for build in builds:
        build.result()


def benchmark(options: argparse.Namespace, tasks: list[Task]) -> bool:
    device = find_device(options.small, options.device)
    timed = {case.name for _, case in tasks}
    results = start_results(device, options, [c for c in list_cases(options) if c.name in timed])
    path, passed, profiles = options.output / f"{'-'.join(options.suite)}.json", True, ""
    for folder in filter(None, [options.output, options.keep]):
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.keep, delete=not options.keep) as scratch:
        for case, column, record in Schedule(options, device, Path(scratch)).run(tasks):
            log(line := f"{column:11} {case.name:20} {describe(record)}")
            if profile := record.pop("profile", None):
                (options.output / f"{case.name}.{column}.json").write_text(json.dumps(profile))
                print(kernels := write_kernels(profile["runs"][0]), flush=True)
                profiles += f"{line}\n{kernels}\n\n"
                path.with_suffix(".profiles.txt").write_text(profiles)
            if version := record.get("version"):
                results["versions"][column] = version
            results["cases"][case.name]["peers"][column] = record
            passed &= column not in OURS or record["status"] in TIMED
            path.write_text(json.dumps(results, indent=1) + "\n")
            path.with_suffix(".md").write_text(write_table(results))
    publish(results, path)
    return passed


def main(suite: str = "main") -> int:
    parser = make_parser(suite)
    options = parser.parse_args()
    options.small |= options.shape == "tiny"
    if options.layers < 1 or options.context < 1 or not options.warmup >= 0:
        parser.error("--layers and --context must be positive, and --warmup not negative")
    if options.prepared and not options.prepared.is_dir():
        parser.error(f"{options.prepared} is not a folder")
    beside_cuda = BESIDE_CUDA.intersection(options.suite) and ["pumice", "pytorch", "inductor"]
    known = list_cases(options)
    if not (
        tasks := pair(options.peers or beside_cuda or PEER_NAMES, select(known, options.cases))
    ):
        names = " ".join(case.name for case in known)
        parser.error(f"nothing to time; the cases are {names}; lengths need --peers dynamic")
    try:
        if options.redraw:
            redraw(options.redraw)
        elif options.prepare:
            prepare(options, tasks)
        elif not benchmark(options, tasks):
            return 1
    except (Failure, OSError, pumice.Error) as error:
        sys.exit(f"error: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
