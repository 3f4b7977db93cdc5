"""A run's results as Markdown."""

from results import TITLES, Record, describe_run, find_ratio, find_speedup, judge, list_peers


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


def write_time(case: Record, peer: str) -> str:
    record = case["peers"].get(peer)
    if not record or record["status"] != "ok":
        return record["status"] if record else ""
    speedup = None if peer == "pumice" else find_speedup(case, peer)
    return f"{record['microseconds']:.1f}" + (f" ({speedup:.2f}x)" if speedup else "")


def write_rates(case: Record) -> list[str]:
    record = case["peers"].get("pumice") or case["peers"].get("ceiling")
    if not record or record["status"] != "ok":
        return ["", ""]
    return [f"{case[work] / record['microseconds'] / 1e6:.2f}" for work in ("flops", "bytes")]


def write_times(results: Record) -> str:
    peers = list_peers(results)
    rows = [
        [name, *write_rates(case), *(write_time(case, peer) for peer in peers)]
        for name, case in results["cases"].items()
    ]
    return (
        "## Microseconds a call\n\nThe rates are Pumice's, or the ceiling's. In brackets is "
        "Pumice's speed over the peer's: below 1 is a loss.\n\n"
        + write_grid(["case", "TFLOP/s", "TB/s", *(TITLES[peer] for peer in peers)], rows)
    )


def write_problems(results: Record, titles: dict[str, str]) -> str:
    """Cases that failed in the same words are listed together."""
    problems: dict[tuple[str, str], list[str]] = {}
    for name, case in results["cases"].items():
        for peer, record in case["peers"].items():
            if record["status"] == "wrong":
                text = f"relative error: {record['relative_error'] or 'not finite'}"
            elif record["status"] != "ok":
                text = f"$ {record['command']}\n{record['message']}"
            else:
                continue
            problems.setdefault((f"{titles[peer]}, {record['status']}", text), []).append(name)
    entries = [
        f"{title}: {', '.join(names)}\n\n```\n{text}\n```"
        for (title, text), names in problems.items()
    ]
    return "\n\n".join(["## Without a result", *entries]) if entries else ""


def write_table(results: Record) -> str:
    versions = "\n".join(f"- {name}: {version}" for name, version in results["versions"].items())
    sections = [
        f"# Benchmark\n\n{describe_run(results)}",
        write_targets(results),
        write_times(results),
        write_problems(results, TITLES),
        f"## Versions\n\n{versions}",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
