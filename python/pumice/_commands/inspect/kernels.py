"""A plan's dispatches, grouped by kernel."""

from collections import defaultdict

from pumice._run.description import Json
from pumice._support.terminal import write_columns


def _shorten_schedule(schedule: str) -> str:
    return schedule.removeprefix("#pumice.").replace(" = ", "=").replace(", ", " ")


def _name_nodes(dispatch: Json) -> str:
    nodes = dispatch["nodes"]
    return f"{nodes[0]} +{len(nodes) - 1}" if len(nodes) > 1 else "".join(nodes)


def _sum_time(dispatches: list[Json]) -> float:
    return float(sum(dispatch.get("time_us", 0) for dispatch in dispatches))


def _write_times(group: list[Json], total: float) -> list[str]:
    time = _sum_time(group)
    return [f"{time / len(group):.1f}", f"{time:.1f}", f"{time / total:.1%}"]


def _write_rates(group: list[Json]) -> list[str]:
    if not (time := _sum_time(group)):
        return ["", "", ""]
    moved, flops = (sum(dispatch[key] for dispatch in group) for key in ("bytes", "flops"))
    least = sum(dispatch["roofline_us"] for dispatch in group)
    return [
        f"{moved / time / 1e3:.0f}",
        f"{flops / time / 1e6:.1f}" if flops else "",
        f"{least / time:.1%}" if least else "",
    ]


def write_kernels(plan: Json) -> str:
    """A table of the plan's kernels, with the slowest first if the plan has times."""
    groups: dict[str, list[Json]] = defaultdict(list)
    for dispatch in plan["dispatches"]:
        groups[dispatch["kernel"]].append(dispatch)
    total = _sum_time(plan["dispatches"])
    has_rates = total and plan.get("at_bounds")
    numbers = ["runs", *(["us each", "us", "share"] if total else [])]
    numbers += ["GB/s", "TFLOP/s", "roofline"] if has_rates else []
    rows = [
        [
            str(len(group)),
            *(_write_times(group, total) if total else []),
            *(_write_rates(group) if has_rates else []),
            *(name, _shorten_schedule(group[0]["schedule"]), _name_nodes(group[0])),
        ]
        for name, group in sorted(groups.items(), key=lambda item: -_sum_time(item[1]))
    ]
    return write_columns([[*numbers, "kernel", "schedule", "nodes"], *rows], len(numbers))
