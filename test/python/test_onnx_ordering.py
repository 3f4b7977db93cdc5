"""Argmax, top-k and running totals, at lengths that take each of their paths."""

import numpy as np
import pytest

from support.onnx_model import OnnxModel


def test_argmax_ties_nan_and_signed_zero(tools, device):
    model = OnnxModel()
    floats, wide = model.input(4, 4), model.input(2, 3, dtype=np.int64)
    unsigned = model.input(300, dtype=np.uint32, low=0, high=2**32)
    model.feeds[floats] = np.float32(
        [[1, 3, 3, 1], [-0.0, 0, -0.0, -1], [np.inf, np.nan, -np.inf, np.nan], [-np.inf] * 4]
    )
    model.feeds[wide] = np.int64([[2**40, 2**40 + 1, 2**40 + 1], [-(2**63)] * 3])
    model.case("ArgMax", floats, axis=1, keepdims=0)
    model.case("ArgMin", floats, axis=1, keepdims=0, select_last_index=1)
    model.case("ArgMax", wide, axis=-1)
    model.case("ArgMin", unsigned)
    wanted = [[1, 0, 1, 0], [3, 3, 3, 3], [[1], [0]], [model.feeds[unsigned].argmin()]]
    model.check_run(tools, model.compile(tools, device), list(map(np.int64, wanted)))


def test_top_k(tools, device):
    model = OnnxModel()
    model.case("TopK", model.input(3, 7, 2), [7], axis=1, largest=0, outputs=2)
    model.case("TopK", model.input(2, 5001), [9], outputs=2)
    # Many ties, and keys too wide to share a word with their indices.
    model.case("TopK", model.input(301, dtype=np.int64, low=-9, high=9), [40], outputs=2)
    model.case("TopK", model.input(2, 9), [1], outputs=2)
    model.check(tools, device)


def test_top_k_of_many_merges_sorted_runs(tools, device, monkeypatch):
    # Smaller blocks keep the network, and so the test, short.
    monkeypatch.setattr("pumice._ir.ordering._MAX_BLOCK", 2)
    model = OnnxModel()
    model.case("TopK", model.input(2, 11, dtype=np.int32, low=-5, high=5), [4], outputs=2)
    model.check(tools, device)


@pytest.mark.parametrize("op", ["TopK", "CumSum"])
def test_work_is_not_quadratic(tmp_path, op):
    model = OnnxModel()
    length = 200_000
    model.case(op, model.input(length), [50] if op == "TopK" else [0], outputs=1 + (op == "TopK"))
    operations = model.to_module(tmp_path).functions[0].operations()
    assert max(np.prod(operation.shape) for operation in operations) <= 256 * length


def test_cumulative_sums(tools, device):
    model = OnnxModel()
    model.case("CumSum", model.input(3, 9, 2), np.int64(1), exclusive=1)
    model.case("CumSum", model.input(40_001, dtype=np.int64, low=-(2**40), high=2**40), np.int32(0))
    many = model.input(700, 9, dtype=np.int32, low=-99, high=99)
    model.case("CumSum", many, np.int64(-2), exclusive=1, reverse=1)
    model.check(tools, device)


def test_dynamic_lengths(tools, device):
    model = OnnxModel()
    x = model.input(2, "length")
    model.case("TopK", x, [3], outputs=2)
    model.case("ArgMax", x, axis=1)
    model.case("CumSum", model.node("Floor", x), np.int64(1), reverse=1)
    module = model.compile(tools, device, dims=["length=3..2000"])
    for length in (3, 129, 2000):
        model.feed(x, 2, length)
        model.check_run(tools, module)
