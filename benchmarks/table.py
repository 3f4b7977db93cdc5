"""A run's results as Markdown."""

import statistics

from results import (
    FASTEST,
    TIMED,
    TITLES,
    Record,
    describe_run,
    find_ratio,
    find_speedup,
    find_time,
    judge,
)

# The title and the format of what a record of Pumice on a model may hold.
DETAILS = {
    "program": ("program", ""),
    "dispatches": ("dispatches", ""),
    "relative_error": ("error", ".1e"),
    "times_real_time": ("times real time", ",.0f"),
    "compile_seconds": ("compile, s", ".1f"),
    "first_load_seconds": ("first load, s", ".1f"),
    "second_load_ms": ("second load, ms", ".0f"),
    "overhead_us": ("added by the host, us", ".1f"),
    "least_gb": ("weights and cache, GB", ".3f"),
    "allocated_gb": ("allocated, GB", ".3f"),
    "driver_gb": ("by nvidia-smi, GB", ".3f"),
}


def write_grid(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def write_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}"


def write_targets(results: Record) -> str:
    rows = [
        [
            *[name, target["label"], write_ratio(find_ratio(results, case))],
            *[write_ratio(target["floor"]), write_ratio(target["goal"]), judge(results, case)],
        ]
        for name, case in results["cases"].items()
        if (target := case["target"])
    ]
    header = ["case", "against", "ratio", "floor", "goal", "verdict"]
    return f"## Ratios of speeds\n\n{write_grid(header, rows)}" if rows else ""


def write_means(cases: Record) -> str:
    lines = []
    for suite in dict.fromkeys(case["suite"] for case in cases.values()):
        ratios = [find_speedup(case, FASTEST) for case in cases.values() if case["suite"] == suite]
        if known := [ratio for ratio in ratios if ratio]:
            mean = statistics.geometric_mean(known)
            lines.append(f"The geometric mean over {len(known)} of `{suite}` is {mean:.2f}.")
    return "\n".join(lines)


def write_time(case: Record, peer: str, key: str) -> str:
    if (time := find_time(case, peer, key)) is None:
        status = case["peers"].get(peer, {}).get("status", "")
        return "" if status in TIMED else str(status)
    speedup = peer != "pumice" and find_speedup(case, peer, key)
    return f"{time:,.1f}" + (f" ({speedup:.2f}x)" if speedup else "")


def write_rate(case: Record, work: str) -> str:
    time = find_time(case, "pumice") or find_time(case, "ceiling")
    return f"{case[work] / time / 1e6:.2f}" if time else ""


def write_columns(title: str, names: list[str], columns: dict[str, list[str]]) -> str:
    """The first of `names` heads the others. Empty columns are left out."""
    shown = {head: cells for head, cells in columns.items() if any(cells)}
    rows = [list(row) for row in zip(names[1:], *shown.values(), strict=True)]
    return f"## {title}\n\n{write_grid([names[0], *shown], rows)}" if shown else ""


def list_times(cases: Record, key: str) -> dict[str, list[str]]:
    return {TITLES[p]: [write_time(case, p, key) for case in cases.values()] for p in TITLES}


def write_kernel_times(cases: Record) -> str:
    rates = {
        unit: [write_rate(case, work) for case in cases.values()]
        for unit, work in [("TFLOP/s", "flops"), ("TB/s", "bytes")]
    }
    title = "Microseconds a call, with Pumice's rates or the ceiling's"
    return write_columns(title, ["case", *cases], rates | list_times(cases, "microseconds"))


def write_model_times(cases: Record, precision: str) -> list[str]:
    def write_detail(case: Record, key: str, form: str) -> str:
        value = case["peers"].get("pumice", {}).get(key)
        return "" if value is None else format(value, form)

    names, on_device = ["model", *cases], list_times(cases, "microseconds")
    ratios = [write_ratio(find_speedup(case, FASTEST)) for case in cases.values()]
    on_device["over the faster of graph replay and torch.compile"] = ratios
    details = {
        title: [write_detail(case, key, form) for case in cases.values()]
        for key, (title, form) in DETAILS.items()
    }
    return [
        write_columns(f"Microseconds on the device, in {precision}", names, on_device),
        write_means(cases),
        write_columns("Microseconds from host to host", names, list_times(cases, "host_us")),
        write_columns("Tokens a second", names, list_rates(cases)),
        write_columns("Pumice's modules", names, details),
    ]


def list_rates(cases: Record) -> dict[str, list[str]]:
    def write(rate: float | None) -> str:
        return f"{rate:,.0f}" if rate else ""

    columns = {TITLES[peer]: (peer, "tokens_per_second") for peer in TITLES}
    columns["a copy's bandwidth allows"] = "graph", "bandwidth_limit"
    return {
        title: [write(find_time(case, *column)) for case in cases.values()]
        for title, column in columns.items()
    }


def write_checks(results: Record) -> str:
    """Cases with the same outcome, in the same words, are listed together."""
    outcomes: dict[tuple[str, str], list[str]] = {}
    for name, case in results["cases"].items():
        for peer, record in case["peers"].items():
            status, text = record["status"], ""
            if status == "wrong":
                text = f"relative error: {record['relative_error'] or 'not finite'}"
            elif status not in TIMED:
                text = f"$ {record['command']}\n{record['message']}"
            title = f"{TITLES[peer]}, {'right' if status == 'ok' else status}"
            outcomes.setdefault((title, text and f"\n\n```\n{text}\n```"), []).append(name)
    entries = [f"{title}: {', '.join(names)}{text}" for (title, text), names in outcomes.items()]
    return "\n\n".join(["## Checks", *entries])


def write_table(results: Record) -> str:
    kernels = {name: case for name, case in results["cases"].items() if "flops" in case}
    models = {name: case for name, case in results["cases"].items() if name not in kernels}
    versions = "\n".join(f"- {name}: {version}" for name, version in results["versions"].items())
    sections = [
        f"# Benchmark\n\n{describe_run(results)}",
        "In brackets is Pumice's speed over the other's: below 1 is a loss.",
        write_targets(results),
        write_kernel_times(kernels),
        *(write_model_times(models, results["precision"]) if models else []),
        write_checks(results),
        f"## Versions\n\n{versions}",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
