"""Runs the onnx package's node cases. Fails on a wrong answer, or if the passing list is stale."""

import argparse
import collections
import re
import sys

import pumice
from support.node_cases import PASSING_LIST, load_cases, read_passing, second_opinion


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only the names that match")
    parser.add_argument("--unlisted", action="store_true", help="only cases not listed as passing")
    parser.add_argument("--update", action="store_true", help="rewrite the passing list")
    parser.add_argument("--validate", action="store_true", help="use Vulkan's validation layer")
    options = parser.parse_args()

    device = pumice.Device(validate=options.validate, poison=True)
    listed, counts = read_passing(), collections.Counter()
    passing = set(listed)
    for name, case in load_cases().items():
        if not re.search(options.pattern, name) or (options.unlisted and name in listed):
            continue
        try:
            disputed = second_opinion(name)
            detail = (disputed or case).run(device)
            outcome = "refused" if detail else "disputed" if disputed else "passed"
        except (AssertionError, pumice.Error) as error:
            detail, outcome = str(error), "failed"
        counts[outcome] += 1
        (passing.add if outcome == "passed" else passing.discard)(name)
        if outcome == "failed" or (name in passing) != (name in listed):
            print(outcome, name, *(detail or "").split(), flush=True)
    passing &= load_cases().keys()
    if options.update:
        PASSING_LIST.write_text("".join(f"{name}\n" for name in sorted(passing)))
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return counts["failed"] > 0 or (passing != listed and not options.update)


if __name__ == "__main__":
    sys.exit(main())
