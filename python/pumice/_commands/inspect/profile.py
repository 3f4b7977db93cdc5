"""Puts the times of a pumice-run report on the plans that were timed."""

import json
import math
from pathlib import Path

from pumice._errors import FileError
from pumice._run.description import Json


def list_plans(program: Json) -> list[Json]:
    return [*program["entry_plans"], *program["variants"]]


def _identify(plan: Json) -> Json:
    keys = ("kernel", "schedule", "nodes", "flops")
    return plan["entry"], [[dispatch[key] for key in keys] for dispatch in plan["dispatches"]]


def _read_time(dispatch: Json) -> float:
    if not 0 <= (time := float(dispatch["time_us"])) < math.inf:
        raise ValueError(f"a time of {time}")
    return time


def add_profile(module: Json, path: Path) -> None:
    """Gives each timed plan `device` and `at_bounds`, and its dispatches `time_us`."""
    try:
        report = json.loads(path.read_bytes())
        programs = [p for p in module["programs"] if p["name"] == report["program"]["name"]]
        plans = [plan for program in programs for plan in list_plans(program)]
        for run in report["runs"]:
            plan = next((plan for plan in plans if _identify(plan) == _identify(run)), None)
            if plan is None:
                raise FileError(f"{path} is the profile of another module")
            plan |= {"device": str(report["device"]["name"]), "at_bounds": run["at_bounds"] is True}
            for dispatch, timed in zip(plan["dispatches"], run["dispatches"], strict=True):
                dispatch["time_us"] = _read_time(timed)
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise FileError(f"{path} is not from `pumice-run --profile --report`: {cause}") from None
