"""Finds the nodes that f16 cannot hold, by running a model on samples of its inputs."""

import copy
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from pumice._compile.build import BuildOptions
from pumice._errors import ArgumentError, OverflowWarning, UnsupportedError
from pumice._run.arrays import Inputs
from pumice._run.executable import Source
from pumice._run.session import Session
from pumice._support.files import read_arrays
from pumice._support.options import as_path

_log = logging.getLogger("pumice")


class QuietSession(Session):
    """Keeps its overflows, instead of warning of them."""

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.overflows: list[OverflowWarning] = []

    def _report(self, overflow: OverflowWarning) -> None:
        self.overflows.append(overflow)


def read_samples(given: Any) -> list[Inputs]:
    """Each is the inputs of one run, or the path of a .npz file that has them by name."""
    items = [given] if isinstance(given, Mapping | str | PathLike) else given
    if not isinstance(items, Iterable) or hasattr(items, "shape") or not (items := list(items)):
        raise ArgumentError(f"calibration: expected a list of runs' inputs, not {given!r:.80}")
    return [read_arrays(as_path(x)) if isinstance(x, str | PathLike) else x for x in items]


def calibrate(
    build: Callable[[BuildOptions], Source], options: BuildOptions, samples: Sequence[Inputs]
) -> BuildOptions:
    """Gives `options` with those nodes added to `keep_f32`.

    The trial module stores bf16, which cannot overflow, so one run finds every node that comes
    near f16's limit. Exempting nodes changes what is stored, so trials repeat until one is clean.
    """
    if options.compiling.precision not in ("f16", "bf16"):
        raise ArgumentError("calibration chooses what precision leaves in f32; give f16 as well")
    while options.compiling.precision == "f16":
        kept = options.compiling.keep_f32
        trial = replace(options.compiling, targets=["auto"], tuning=None, calibrating=True)
        session = QuietSession(build(replace(options, compiling=trial, cache=False)))
        for sample in samples:
            # A model may change its inputs in place.
            session.run(copy.deepcopy(sample))
        if not session.overflows:
            break
        nodes = dict.fromkeys(node for each in session.overflows for node in each.nodes)
        if not (found := [node for node in nodes if node not in kept]):
            place = f"node {next(iter(nodes))!r}" if nodes else "an op without a name"
            raise UnsupportedError(f"calibration cannot exempt {place}, which overflows; use bf16")
        _log.info("calibration keeps in f32: %s", ", ".join(map(repr, found)))
        options = replace(options, compiling=replace(options.compiling, keep_f32=[*kept, *found]))
    return options
