"""A whole-model run's results as Markdown."""

from results import Record, describe_run, find_speedup, find_time, judge_ratio
from table import write_grid, write_problems, write_ratio

TITLES = {
    "pumice": "Pumice",
    "dynamic": "Pumice, dynamic",
    "eager": "PyTorch eager",
    "graph": "graph replay",
    "inductor": "torch.compile",
    "ncnn": "ncnn",
    "webgpu": "ORT WebGPU",
    "iree": "IREE",
    "iree-scalar": "IREE, no matrices",
}


def write_time(case: Record, column: str, key: str) -> str:
    if (time := find_time(case, column, key)) is None:
        status = case["peers"].get(column, {}).get("status", "")
        return "" if status == "ok" else str(status)
    speedup = column != "pumice" and find_speedup(case, column, key)
    return f"{time:,.0f}" + (f" ({speedup:.2f}x)" if speedup else "")


def write_times(title: str, cases: Record, key: str) -> str:
    cells = {c: [write_time(case, c, key) for case in cases.values()] for c in TITLES}
    shown = [c for c in TITLES if any(key == "host_us" or cell[:1].isdigit() for cell in cells[c])]
    shown = [column for column in shown if any(cells[column])]
    rows = [list(row) for row in zip(cases, *map(cells.__getitem__, shown), strict=True)]
    header = ["model", *map(TITLES.__getitem__, shown)]
    return f"## {title}\n\n{write_grid(header, rows)}" if shown else ""


def write_targets(results: Record) -> str:
    rows = []
    for name, case in results["cases"].items():
        if case["target"] and "graph" in case["peers"]:
            ratio = find_speedup(case, "graph", "device_us")
            floor, goal = case["target"]
            verdict = judge_ratio(ratio, floor, goal, results["small"])
            rows.append([name, *map(write_ratio, [ratio, floor, goal]), verdict])
    header = ["model", "speed", "floor", "goal", "verdict"]
    return f"## On the device, against graph replay\n\n{write_grid(header, rows)}" if rows else ""


def write_details(results: Record) -> str:
    formats = {
        "program": ("program", ""),
        "dispatches": ("dispatches", ""),
        "relative_error": ("error", ".1e"),
        "compile_seconds": ("compile, s", ".1f"),
        "second_load_ms": ("second load, ms", ".0f"),
        "overhead_us": ("added by the host, us", ".1f"),
    }
    rows = [
        [
            name,
            *("" if ours.get(k) is None else format(ours[k], f) for k, (_, f) in formats.items()),
        ]
        for name, case in results["cases"].items()
        if (ours := case["peers"].get("pumice")) and "program" in ours
    ]
    header = ["model", *(title for title, _ in formats.values())]
    return f"## Pumice's modules\n\n{write_grid(header, rows)}" if rows else ""


def write_versions(results: Record) -> str:
    versions = {
        TITLES[column]: record["version"]
        for case in results["cases"].values()
        for column, record in case["peers"].items()
        if "version" in record
    }
    return "## Versions\n\n" + "\n".join(f"- {name}: {text}" for name, text in versions.items())


def write_table(results: Record) -> str:
    whole = {name: case for name, case in results["cases"].items() if case["target"]}
    lengths = {name: case for name, case in results["cases"].items() if not case["target"]}
    sections = [
        f"# Whole models in {results['precision']}\n\n{describe_run(results)}",
        "In brackets is Pumice's speed over the other's: below 1 is a loss.",
        write_targets(results),
        write_times("Microseconds on the device", whole, "device_us"),
        write_times("Microseconds from host to host", whole, "host_us"),
        write_times("Static and dynamic modules, microseconds on the device", lengths, "device_us"),
        write_details(results),
        write_problems(results, TITLES),
        write_versions(results),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
