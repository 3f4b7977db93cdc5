"""`pumice inspect`, from the module to the text or the page."""

from pathlib import Path

from pumice._commands.inspect.page import write_page
from pumice._commands.inspect.profile import add_profile, list_plans
from pumice._commands.inspect.summary import write_summary
from pumice._errors import ArgumentError
from pumice._run.module import load
from pumice._support.files import replacing


def inspect(path: Path, profile: Path | None, shown: int | None, page: Path | None) -> None:
    loaded = load(path)
    module = loaded.describe() | {"metadata": loaded.metadata}
    programs = module["programs"]
    if profile:
        add_profile(module, profile)
    if shown is None:
        timed = [any("device" in plan for plan in list_plans(program)) for program in programs]
        shown = timed.index(max(timed))
    if shown not in range(len(programs)):
        raise ArgumentError(f"--program: expected 0 to {len(programs) - 1}, not {shown}")
    if page:
        with replacing(page) as draft:
            draft.write_text(write_page(module, path.name, shown), encoding="utf-8")
    else:
        print(*write_summary(module, path.name, shown), sep="\n\n")
