"""Checks and times Pumice beside PyTorch, IREE, textbook kernels and the device's ceilings.

Writes SUITE.json, SUITE.md and SUITE.svg. Fails if Pumice gives a wrong result, or none.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import measure
import pumice
from chart import draw_chart
from commands import Failure
from device import find_device
from peers.base import Bench, Peer
from peers.compiled import Pumice
from peers.glsl import Ceiling, Textbook
from peers.iree_vulkan import Iree
from peers.pytorch import PyTorch
from results import TITLES, Record
from suites import SUITES, Case, select
from table import write_table
from tensors import Store


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--suite", choices=SUITES, default="main", help="sweep: more shapes, beside PyTorch only")
    add("--cases", metavar="GLOB", nargs="+", default=["*"], help="and those their ratios need")
    add("--peers", nargs="+", choices=TITLES, default=list(TITLES), help="Pumice always runs")
    add("--output", metavar="DIR", type=Path, default="build/benchmarks", help="for the results")
    add("--small", action="store_true", help="tiny shapes, which test the benchmark on any device")
    add("--warmup", metavar="SECONDS", type=float, default=0.5, help="before each timing")
    add("--tuning", metavar="FILE", type=Path, help="passed to pumice-compile")
    add("--iree-target", metavar="NAME", default="ampere", help="IREE's name for the device")
    add("--keep", metavar="DIR", type=Path, help="leave the data, models and modules here")
    step = parser.add_mutually_exclusive_group().add_argument
    step("--prepare", metavar="DIR", type=Path, help="only build the peers, which needs no device")
    step("--prepared", metavar="DIR", type=Path, help="use the peers that --prepare built")
    step("--redraw", metavar="JSON", type=Path, help="only write a run's table and chart again")
    return parser


def publish(results: Record, path: Path) -> None:
    table = write_table(results)
    path.with_suffix(".md").write_text(table)
    print(table, flush=True)
    draw_chart(results, path.with_suffix(".svg"))


def redraw(path: Path) -> None:
    try:
        publish(json.loads(path.read_text()), path)
    except (KeyError, TypeError, ValueError) as error:
        sys.exit(f"error: {path} is not a run of this benchmark: {error!r}")


def benchmark(arguments: argparse.Namespace, peers: list[Peer], cases: list[Case]) -> bool:
    device = find_device(arguments.small)
    arguments.output.mkdir(parents=True, exist_ok=True)
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    path = arguments.output / f"{arguments.suite}.json"
    with tempfile.TemporaryDirectory(dir=arguments.keep, delete=not arguments.keep) as folder:
        prepared = arguments.prepared or Path(folder) / "peers"
        if not arguments.prepared:
            measure.prepare(peers, cases, prepared)
        bench = Bench(device, Store(Path(folder)), prepared, arguments.warmup)
        for results in measure.run(peers, cases, bench, arguments.small):
            path.write_text(json.dumps(results, indent=1) + "\n")
    publish(results, path)
    ours = [case["peers"].get("pumice") for case in results["cases"].values()]
    return all(record["status"] == "ok" for record in ours if record)


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    suite = SUITES[arguments.suite](arguments.small)
    if not (cases := select(suite, arguments.cases)):
        parser.error(f"no case matches; they are: {' '.join(case.name for case in suite)}")
    if arguments.prepared and not arguments.prepared.is_dir():
        parser.error(f"{arguments.prepared} is not a folder")
    # The most important come first, in case the run is cut short.
    others = [Ceiling(), PyTorch(), Textbook(), Iree(arguments.iree_target)]
    peers = [
        Pumice(arguments.tuning),
        *(p for p in others if p.name in arguments.peers and any(map(p.supports, cases))),
    ]
    try:
        if arguments.redraw:
            redraw(arguments.redraw)
        elif arguments.prepare:
            measure.prepare(peers, cases, arguments.prepare)
        elif not benchmark(arguments, peers, cases):
            return 1
    except (Failure, OSError, pumice.Error) as error:
        sys.exit(f"error: {error}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
