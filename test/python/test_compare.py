"""The comparer that every numerics test trusts."""

import numpy as np
import pytest

from support.compare import find_mismatch


@pytest.mark.parametrize(
    ("got", "want"),
    [
        ([np.nan], [1]),
        ([1], [np.nan]),
        ([np.inf], [-np.inf]),
        ([1], [np.inf]),
        ([1.001], [1]),
        ([1], [[1]]),
    ],
)
def test_differences_are_found(got, want):
    assert find_mismatch(np.float32(got), want)


def test_nan_and_infinity_match_themselves():
    values = [np.nan, np.inf, -np.inf, 0.1]
    assert find_mismatch(np.float32(values), values) is None


def test_integers_are_exact():
    assert "[1]" in find_mismatch(np.int64([0, 2**60]), np.int64([0, 2**60 + 1]))
