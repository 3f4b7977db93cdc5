"""pumice-run's profile and trace, and `pumice inspect`."""

import json
import re
import subprocess
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest

from pumice._commands.cli import main
from pumice._commands.inspect.dataflow import trace_values
from pumice._ir import elementwise as ew
from pumice._ir import layers
from pumice._ir.module import Function, Module
from pumice._ir.text import F32
from pumice._ir.values import Input, Weight, locate
from support.manual import run_commands
from support.tools import ROOT, refuse, succeed

HOSTILE = "</script><!--<img src=x onerror=alert(1)>$data\"'\\\n\x1b[2J\u2028é"
M, K, N = 24, 32, 16


def profile(source, folder, *flags):
    files = SimpleNamespace(**{name: folder / name for name in ("module", "report", "trace")})
    succeed("pumice-compile", source, "-o", files.module, "--target=portable")
    files.table = succeed(
        *("pumice-run", files.module, "--profile", "--warmup=0", f"--output=@{folder}/y.npy"),
        *(f"--report={files.report}", f"--trace={files.trace}", *flags),
    )
    [files.run] = json.loads(files.report.read_text())["runs"]
    return files


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    """Two products and a residual, under a name that would do harm if it were not kept as text."""
    folder, x = tmp_path_factory.mktemp("timed"), Input(HOSTILE, (M, K), F32)
    first = layers.matmul(x, Weight("up", np.ones((K, N), F32)))
    locate([first], HOSTILE)
    y = ew.add(layers.matmul(first, Weight("down", np.ones((N, K), F32))), x)
    locate([y], "second")
    Module([Function("main", [x], {"y": y})]).save(folder / "model.mlir")
    return profile(folder / "model.mlir", folder, "--random-inputs")


def inspect(capsys, *arguments, status=0):
    assert main(["inspect", *map(str, arguments)]) == status
    return capsys.readouterr()[status]


def test_the_profile_has_shares_and_rates(timed):
    rows = [line.split() for line in timed.table.split("\n")[2:-2]]
    assert [row[0] for row in rows] == ["0", "1"]
    assert "\x1b" not in timed.table and rows[1][-1] == "second"
    times = [dispatch["time_us"] for dispatch in timed.run["dispatches"]]
    assert float(rows[0][1]) == pytest.approx(times[0], abs=0.01)
    assert float(rows[0][2].rstrip("%")) == pytest.approx(100 * times[0] / sum(times), abs=0.1)
    assert float(rows[0][3]) == pytest.approx(4e-3 * (M * K + K * N + M * N) / times[0], abs=0.06)


def test_the_roofline_is_the_slower_of_traffic_and_arithmetic(tmp_path, capsys):
    rates = {"peak_bytes": 1, "peak_scalar_flops": 1}
    target = tmp_path / "target.json"
    target.write_text(json.dumps({"compute_units": 2, "rates": rates}))
    source = tmp_path / "model.mlir"
    source.write_text(
        """!x = tensor<32x32xf32>
        func.func @main(%x: !x, %y: !x) -> (!x, !x) {
          %product = pumice.matmul %x, %y : (!x, !x) -> !x
          %negated = arith.negf %x : !x
          return %product, %negated : !x, !x
        }"""
    )
    module, report = tmp_path / "model.pumice", tmp_path / "report.json"
    succeed("pumice-compile", source, "-o", module, f"--target={target}")
    flags = ["--random-inputs", "--profile", "--warmup=0", "--report", report]
    table = succeed("pumice-run", module, *flags)
    dispatches = json.loads(report.read_text())["runs"][0]["dispatches"]
    wanted = [2 * 32**3 / 2e3, 2 * 4 * 32**2 / 2e3]
    assert [each["roofline_us"] for each in dispatches] == pytest.approx(wanted)
    for each in dispatches:
        share = f"{each['roofline_us'] / each['time_us']:.1%}"
        assert share in table and share in inspect(capsys, module, "--profile", report)


def test_the_trace_lays_dispatches_end_to_end(timed):
    events = json.loads(timed.trace.read_text())["traceEvents"]
    first, second = (event for event in events if event["ph"] == "X")
    assert [first["name"], second["name"]] == [HOSTILE, "second"]
    assert (first["ts"], second["ts"]) == (0, first["dur"])
    time = timed.run["dispatches"][0]["time_us"]
    assert first["dur"] == pytest.approx(time, abs=1e-3)
    assert first["args"]["TFLOP/s"] == pytest.approx(2e-6 * M * K * N / time)
    assert first["args"]["GB/s"] == pytest.approx(4e-3 * (M * K + K * N + M * N) / time)


def test_a_trace_may_not_replace_another_file(timed):
    message = refuse("pumice-run", timed.module, "--random-inputs", "--trace", timed.module)
    assert "already the module" in message


@pytest.mark.parametrize("rows", [3, 512])
def test_rates_are_given_only_at_the_bounds(tmp_path, capsys, rows):
    files = profile(ROOT / "examples/dynamic_dense.mlir", tmp_path, f"--input={rows}x64xf16=1")
    assert files.run["at_bounds"] == (rows == 512) == ("GB/s" in files.trace.read_text())
    text = inspect(capsys, files.module, "--profile", files.report)
    assert re.search(r"rows +1\.\.512", text) and ("GB/s" in text) == (rows == 512)


def test_the_summary(timed, capsys):
    text = inspect(capsys, timed.module)
    assert "\x1b" not in text and "\\x1b[2J" in text
    assert re.search(r"output +y +f32\[24, 32\]", text)
    assert re.search(r"0 +2 +4\.0 KiB +1\.5 KiB +0 B +portable", text)
    assert "2 dispatches" in text and "TFLOP" not in text
    assert "TFLOP" in inspect(capsys, timed.module, "--profile", timed.report)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.data = [], None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][1].get("id") == "data" and not self.data:
            self.data = json.loads(data)


def test_the_page_is_self_contained_and_keeps_names_as_text(timed, tmp_path, capsys):
    inspect(capsys, timed.module, "--profile", timed.report, "--html", tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text()
    page = Page(text)
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.tags)
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|url\(|@import", text)
    [plan] = page.data["programs"][0]["plans"]
    assert plan["dispatches"][0]["nodes"] == [HOSTILE]
    assert plan["dispatches"][1]["time_us"] == timed.run["dispatches"][1]["time_us"]
    flow = [(value["name"], value["writers"], value["readers"]) for value in plan["values"]]
    assert flow == [(HOSTILE, [], [0, 1]), ("", [0], [1]), ("y", [1], [])]


def draw_in_browser(page, actions=""):
    """The page's elements once a browser has run its script, and then `actions`."""
    copy = page.with_name("acted.html")
    copy.write_text(page.read_text() + f"<script>{actions}</script>")
    result = subprocess.run(
        [
            *("chromium-headless-shell", "--no-sandbox", "--disable-gpu", "--no-proxy-server"),
            *("--disable-background-networking", "--enable-logging=stderr"),
            *(f"--user-data-dir={page.parent}/profile", "--dump-dom", copy.as_uri()),
        ],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
    )
    assert "Uncaught" not in result.stderr
    return result.stdout.partition('<script id="data"')[0]


def test_a_browser_draws_the_page_and_follows_a_click(timed, tmp_path, capsys):
    page = tmp_path / "page.html"
    inspect(capsys, timed.module, "--html", page)
    first = draw_in_browser(page)
    assert "&lt;img src=x onerror=alert(1)&gt;" in first and "<img" not in first
    assert "because pumice.matmul of node 'second' needs a kernel of its own" in first
    assert "staged_matrix is not possible, because the target has no such" in first

    inspect(capsys, timed.module, "--profile", timed.report, "--html", page)
    second = draw_in_browser(page, 'document.getElementById("graph").children[1].click()')
    assert "dispatch 1</span>" in second and "sum of dispatches" in second
    assert "because its result is returned" in second and "of its own" not in second


def test_compile_prints_remarks_on_request(timed, tmp_path, caplog):
    command = ["compile", f"{timed.module.parent}/model.mlir", "-o", f"{tmp_path}/model.pumice"]
    assert main([*command, "--target=portable"]) == 0 and not caplog.text
    assert main([*command, "--target=portable", "--remarks"]) == 0
    assert "remark: node 'second': chose #pumice." in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"second"', '"third"', "another module"),
        ('"time_us"', '"t"', "it has no 'time_us'"),
        ('"time_us": ', '"time_us": NaN, "t": ', "a time of nan"),
        ("{", "[", "is not from `pumice-run --profile --report`"),
    ],
)
def test_a_wrong_profile_is_refused(timed, tmp_path, capsys, old, new, message):
    report, page = tmp_path / "report.json", tmp_path / "page.html"
    report.write_text(timed.report.read_text().replace(old, new))
    assert message in inspect(capsys, timed.module, "--profile", report, "--html", page, status=1)
    assert not page.exists()


def test_wrong_arguments_are_refused(timed, capsys):
    for arguments, message in [
        ([timed.report], "not a Pumice module"),
        ([timed.module, "--program", 1], "expected 0 to 0"),
        ([timed.module, "--html", timed.module], "overwrite the module"),
        (
            [timed.module, "--profile", timed.report, "--html", timed.report],
            "overwrite the profile",
        ),
    ]:
        assert message in inspect(capsys, *arguments, status=1)


def test_values_follow_reuse_shared_writes_and_work_in_place():
    def dispatch(reads, writes):
        ranges = [(*each, True) for each in writes] + [(*each, False) for each in reads]
        keys, place = ("offset", "bytes", "written"), {"space": "arena", "index": 0}
        return {"arguments": [place | dict(zip(keys, each, strict=True)) for each in ranges]}

    whole, low, high = (0, 8), (0, 4), (4, 4)
    steps = [([], [whole]), ([], [whole]), ([whole], [whole]), ([high], [low]), ([whole], [])]
    values = trace_values([dispatch(*step) for step in steps])
    flow = [(value.writers, value.readers) for value in values]
    assert flow == [([0, 1], [2]), ([2], [3, 4]), ([3], [4])]


def test_the_commands_in_the_docs(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    run_commands("profiling.md")
    assert "device" in Page((tmp_path / "model.html").read_text()).data["programs"][0]["plans"][0]
