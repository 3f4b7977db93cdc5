"""Runs every test suite, then prints one line that sums them up."""

import argparse
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

LONG_SUITE = ["pytest", "-q", "-n", "2", "-m", "long", "--junitxml="]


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="whole models and full sweeps instead")
    suites = [LONG_SUITE] if parser.parse_args().long else list_suites()
    total = sum(map(run_suite, suites), Counter[str]())
    print(f"{total['passed']} passed, {total['failed']} failed")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
