"""The `pumice inspect` command."""

import argparse
from pathlib import Path

from pumice._errors import ArgumentError
from pumice._files import replacing
from pumice._inspect.page import write_page
from pumice._inspect.profile import add_profile, list_plans
from pumice._inspect.summary import write_summary
from pumice._module import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_inspect)
    add = parser.add_argument
    add("model", type=Path, metavar="MODULE", help="a .pumice file")
    add("--html", dest="output", type=Path, metavar="FILE", help="write one self-contained page")
    add("--profile", type=Path, metavar="FILE", help="from `pumice-run --profile --report FILE`")
    add("--program", type=int, metavar="N", help="show its kernels (default: the profiled, or 0)")


def _inspect(arguments: argparse.Namespace) -> None:
    module, page, profile = load(arguments.model).describe(), arguments.output, arguments.profile
    programs, shown = module["programs"], arguments.program
    if profile:
        if page and page.resolve() == profile.resolve():
            raise ArgumentError(f"the page would overwrite the profile, {profile}")
        add_profile(module, profile)
    if shown is None:
        timed = [any("device" in plan for plan in list_plans(program)) for program in programs]
        shown = timed.index(max(timed))
    if shown not in range(len(programs)):
        raise ArgumentError(f"--program: expected 0 to {len(programs) - 1}, not {shown}")
    if not page:
        print(*write_summary(module, arguments.model.name, shown), sep="\n\n")
        return
    with replacing(page) as draft:
        draft.write_text(write_page(module, arguments.model.name, shown), encoding="utf-8")
