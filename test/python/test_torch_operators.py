"""Samples from OpInfo, PyTorch's own table of its operators. None may give a wrong result."""

import os
import random

import pytest

from support import opinfo


def share_that_pass(results):
    assert [x.description for x in results if x.verdict == "wrong"] == []
    passing, count = opinfo.count_passing(results)
    return passing / count


def test_some_operators(checked_device):
    names = random.Random(0).sample(sorted(opinfo.OPERATORS), 16)
    assert share_that_pass(opinfo.run_operators(names, 1, device=checked_device)) >= 0.6


@pytest.mark.long
def test_every_operator():
    assert share_that_pass(list(opinfo.sweep(list(opinfo.OPERATORS), 4, os.cpu_count()))) >= 0.8
