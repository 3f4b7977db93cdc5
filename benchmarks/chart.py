"""A run's kernels as an SVG chart."""

import math
import textwrap
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from results import TITLES, Record, describe_run, find_ratio, find_speedup, find_time, judge

BLUE, ORANGE, GREEN, PURPLE, GREY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#888888"
VERDICT_COLOURS = {"below floor": ORANGE, "meets floor": BLUE, "meets goal": BLUE}
STYLES = {
    "pumice": (BLUE, "o"),
    "pytorch": (ORANGE, "s"),
    "textbook": (GREEN, "^"),
    "iree": (PURPLE, "D"),
}


def draw_ratios(axes: Axes, results: Record, cases: dict[str, Record]) -> None:
    rows = range(len(cases))
    for row, case in enumerate(cases.values()):
        ratio, verdict = find_ratio(results, case), judge(results, case)
        axes.barh(row, ratio or 0, 0.6, color=VERDICT_COLOURS.get(verdict, GREY))
        text = verdict if ratio is None else f"{ratio:.2f}"
        end = max(ratio or 0, case["target"]["goal"])
        axes.annotate(text, (end, row), (8, 0), textcoords="offset points", va="center")
    for mark, marker in [("floor", "|"), ("goal", "x")]:
        values = [case["target"][mark] for case in cases.values()]
        axes.plot(values, rows, marker, color="black", markersize=9, label=mark)
    axes.set_yticks(rows, [f"{name} / {case['target']['label']}" for name, case in cases.items()])
    axes.margins(x=0.25)
    axes.invert_yaxis()
    axes.set_xlabel("Pumice's speed over its yardstick's (orange: below the floor)")


def draw_speedups(axes: Axes, cases: dict[str, Record]) -> None:
    axes.axvline(1, color="black", linewidth=1)
    for peer in ("pytorch", "textbook", "iree"):
        speedups = [find_speedup(case, peer) or math.nan for case in cases.values()]
        missing = sum(map(math.isnan, speedups))
        label = TITLES[peer] + (f" ({missing} missing)" if missing else "")
        colour, marker = STYLES[peer]
        axes.plot(speedups, range(len(cases)), marker, color=colour, label=label)
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%gx"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    axes.set_xlabel("Pumice's speed over each peer's (left of the line: a loss)")


def draw_series(axes: Axes, title: str, cases: list[Record]) -> None:
    for peer in ("pumice", "pytorch"):
        times = [find_time(case, peer) or math.nan for case in cases]
        colour, marker = STYLES[peer]
        axes.plot(times, marker=marker, color=colour, label=TITLES[peer])
    axes.set_xticks(range(len(cases)), [case["point"] for case in cases], rotation=90, fontsize=8)
    if any(find_time(case, peer) for case in cases for peer in ("pumice", "pytorch")):
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set(title=title, ylabel="microseconds (lower is better)")
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)


def draw_chart(results: Record, path: Path) -> None:
    cases = {name: case for name, case in results["cases"].items() if "flops" in case}
    figure = Figure((12, 6), layout="constrained")
    figure.suptitle(textwrap.fill(describe_run(results), 130), fontsize=10)
    if titles := list(dict.fromkeys(case["series"] for case in cases.values() if case["series"])):
        rows = math.ceil(len(titles) / 2)
        figure.set_figheight(4.5 * rows)
        for index, title in enumerate(titles):
            members = [case for case in cases.values() if case["series"] == title]
            draw_series(figure.add_subplot(rows, 2, index + 1), title, members)
    else:
        targeted = {name: case for name, case in cases.items() if case["target"]}
        left, right = figure.subplots(1, 2, sharey=True)
        draw_ratios(left, results, targeted)
        draw_speedups(right, targeted)
        figure.legend(loc="outside lower center", ncols=5, frameon=False)
    # The same results then give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "pumice", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
