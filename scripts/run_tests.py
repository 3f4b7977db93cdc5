"""Runs every test suite, then prints one line that sums them up."""

import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree


def list_suites() -> list[list[str]]:
    """Gives commands whose last argument wants the path of a JUnit report appended."""
    unit_tests = sorted(Path("build/bin").glob("pumice-*-tests"))
    return [
        *([str(path), "--gtest_brief=1", "--gtest_output=xml:"] for path in unit_tests),
        ["lit", "-sv", "--no-progress-bar", "test", "--xunit-xml-output="],
        ["pytest", "-q", "-n", "2", "test/python", "test/numerics", "--junitxml="],
    ]


def get_outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def run_suite(command: list[str]) -> Counter[str]:
    print(f"== {command[0]}", flush=True)
    with TemporaryDirectory() as folder:
        report = Path(folder) / "report.xml"
        status = subprocess.call([*command[:-1], f"{command[-1]}{report}"])
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
        outcomes = Counter(map(get_outcome, cases))
    # A suite that crashed, or found nothing to run, reports no failure of its own.
    if status != 0 and not outcomes["failed"]:
        outcomes["failed"] = 1
    return outcomes


def main() -> int:
    total = sum(map(run_suite, list_suites()), Counter[str]())
    print(f"{total['passed']} passed, {total['failed']} failed")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
