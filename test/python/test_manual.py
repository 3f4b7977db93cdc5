"""The pages that a new user starts from. Other pages are run beside the tests of their topics."""

import re
import sys

import numpy as np
import pytest

from support.manual import read_blocks, run_commands
from support.onnx_model import OnnxModel
from support.tools import ROOT, succeed

README = "../README.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What `make demo` leaves."""
    folder = tmp_path_factory.mktemp("clone")
    (folder / "examples").symlink_to(ROOT / "examples")
    assert succeed(sys.executable, "examples/demo.py", cwd=folder).count("result      right") == 2
    return folder


def test_the_readme(clone, monkeypatch):
    monkeypatch.chdir(clone)
    names = {}
    exec(read_blocks(README, "python"), names)
    assert names["probabilities"].sum() == pytest.approx(1, abs=1e-2)
    run_commands(README)


def test_getting_started(clone, monkeypatch):
    monkeypatch.chdir(clone / "build/demo")
    [save_input] = re.findall(r'python -c "(.*)"', read_blocks("getting-started.md", "sh"))
    exec(save_input, {})
    run_commands("getting-started.md")
    assert np.load("y.npy").sum() == pytest.approx(1, abs=1e-2)

    *commands, printed = read_blocks("getting-started.md", "console").splitlines()
    script = "\n".join(command.removeprefix("$ ") for command in commands)
    assert succeed("bash", "-ec", script, cwd=clone) == f"{printed}\n"


def test_the_pages_on_the_commands(tmp_path, monkeypatch):
    model = OnnxModel()
    x, bias = model.input("batch", 2, name="x"), model.input(2, 2, name="bias")
    model.case(
        "Add",
        model.node("MatMul", x, model.weight(2, 2)),
        model.node("ReduceMax", bias),
        outputs=["y"],
    )
    monkeypatch.chdir(model.save(tmp_path).parent)
    np.save("x.npy", np.ones((2, 2), np.float32))
    for page in ("onnx.md", "runtime.md", "python.md"):
        run_commands(page)
    assert np.load("y.npy").shape == (2, 2)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in list_anchors(target), f"{path}#{anchor}"
