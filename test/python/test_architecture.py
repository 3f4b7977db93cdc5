"""docs/architecture.md follows a model through the compiler. Its listings must be real."""

import re

import pytest

from support.manual import read_blocks
from support.tools import ROOT, succeed

PAGE = "architecture.md"
LOCATION = re.compile(r' loc\((?:[^()"]|"[^"]*")*\)')
SEPARATOR = "=== next listing ==="


def normalize(line):
    """Without what an unrelated change would disturb: the numbers of values and of kernels."""
    line = re.sub(r"%(?!c\d)\w+", "%value", LOCATION.sub("", line))
    return re.sub(r"(@\w+)_\d+", r"\1", line).strip()


def find_missing_line(listing, output):
    """The listing's lines must come in order. `...` stands for anything, and `//` is a comment."""
    remaining = map(normalize, output.splitlines())
    for line in listing.splitlines():
        wanted = normalize(line.partition("  //")[0])
        pattern = re.compile(".*".join(map(re.escape, wanted.split("..."))))
        if wanted != "..." and not any(map(pattern.fullmatch, remaining)):
            return line
    return None


def test_the_listings_are_what_the_commands_print(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(read_blocks(PAGE, "python"), {})
    page = (ROOT / "docs" / PAGE).read_text()
    steps = re.findall(r"```sh\n(.*?)```\n\n```(?:mlir|text)\n(.*?)```", page, re.DOTALL)
    assert 2 * len(steps) + 1 == page.count("```") // 2, "each command needs a listing"

    script = "exec 2>&1\n" + f"echo {SEPARATOR}\n".join(commands for commands, _ in steps)
    outputs = succeed("bash", "-ec", script).split(SEPARATOR)
    for (commands, listing), output in zip(steps, outputs, strict=True):
        assert find_missing_line(listing, output) is None, f"{commands}\n{output}"


@pytest.mark.parametrize(
    ("listing", "missing"),
    [
        ("%7 = first ...  // a comment\n...\nthird", None),
        ("%0 = first", "%0 = first"),
        ("third\nsecond", "second"),
    ],
)
def test_a_false_listing_is_noticed(listing, missing):
    assert find_missing_line(listing, '%0 = first : i32\nsecond\n  third loc("a")') == missing
