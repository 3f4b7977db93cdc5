"""A seeded sample of the onnx package's node cases; test/check_node_cases.py runs them all."""

import random
import re

import pytest

from support.node_cases import load_cases, read_passing, second_opinion

PASSING = sorted(read_passing())


def test_the_list_holds_every_case_that_has_passed():
    assert set(PASSING) <= load_cases().keys()
    assert len(PASSING) >= 1852


@pytest.mark.parametrize("name", random.Random(0).sample(PASSING, 40))
def test_a_listed_case_passes(checked_device, name):
    assert load_cases()[name].run(checked_device) is None


def test_other_cases_are_refused_by_name(checked_device):
    others = sorted(name for name in load_cases().keys() - PASSING if not second_opinion(name))
    for name in random.Random(0).sample(others, 100):
        reason = load_cases()[name].run(checked_device)
        assert reason, f"{name} passes: add it to the list"
        assert re.search(r"  [\w.]+ \(node '|(in|out)put '", reason), f"{name}: {reason}"
