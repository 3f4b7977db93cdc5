"""Symbolic sizes agree with plain integers."""

import itertools
import random

import numpy as np
import pytest

import pumice
from pumice import graph as g
from pumice._ir import sizes
from pumice._ir.sizes import Dim

DIMS = [Dim("a", 0, 9), Dim("b", 8, 40, 8)]
A, B = (dim.as_size(index) for index, dim in enumerate(DIMS))
POINTS = list(itertools.product(*(range(dim.min, dim.max + 1, dim.step) for dim in DIMS)))


def evaluate(size):
    """At every point, from the text that the compiler reads."""
    code = compile(sizes.to_mlir(size).replace("floordiv", "//"), "size", "eval")
    return [eval(code, {"s0": a, "s1": b}) for a, b in POINTS]


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions(seed):
    rng = random.Random(seed)
    for _ in range(50):
        pool = [(size, evaluate(size)) for size in (A, B, 3, -5)]
        for _ in range(6):
            (x, xs), (y, ys), n = pool[-1], rng.choice(pool[:5]), rng.choice([1, 2, 3, 4, 8])
            step = rng.choice(
                [lambda x, y: x + y, lambda x, y: y - x, lambda x, y: x * y]
                + [lambda x, _, n=n: (x + 1) // n] * 3
                + [lambda x, _, n=n: x % n, sizes.minimum, sizes.maximum]
                + [lambda x, _, n=n: sizes.divide_toward_zero(x, -n)]
            )
            size, values = step(x, y), list(map(step, xs, ys))
            assert evaluate(size) == values
            low, high = sizes.bounds(size)
            assert low <= min(values) and max(values) <= high
            if (left_over := sizes.remainder(size, n)) is not None:
                assert {value % n for value in values} == {left_over}
            pool.append((size, values))


def test_equal_expressions_are_equal():
    assert (A + 1) * (B - 2) == B * A + B - A * 2 - 2
    assert (A - 1) // 2 + 1 == (A + 1) // 2
    assert (A * 6 + 3) // 3 == A * 2 + 1
    assert A - A == 0
    assert ((A + 1) // 2 + 1) // 2 == (A + 3) // 4
    assert B // 2 // 2 * 4 == B


def test_bounds_relate_a_quotient_to_its_dividend():
    assert sizes.bounds(A - A // 2) == (0, 5)
    assert sizes.bounds((A + 3) // 4 * 4 - A) == (0, 3)
    assert sizes.bounds(A * B - A * B // 3 * 3) == (0, 2)


def test_exact_division():
    assert sizes.divide_exactly([A, 6, B + 1], [B + 1, 2]) == A * 3
    assert sizes.divide_exactly([(A + 1) * (B + 2)], [B + 2]) == A + 1
    assert sizes.divide_exactly([B], [4]) == B // 4
    assert sizes.divide_exactly([A], [4]) is None
    assert sizes.divide_exactly([A * B + 1], [B]) is None
    assert sizes.divide_exactly([A], [0]) is None


def test_bounds_are_exact_where_terms_cancel():
    assert sizes.bounds(A - A // 4 * 4) == (0, 3)
    assert sizes.bounds(2 * A * A - A) == (0, 153)
    assert sizes.bounds(A % B) == (0, 9)
    assert sizes.bounds(B - sizes.minimum(A, B)) == (0, 40)


def test_divisions_round_as_their_names_say():
    values = [a - 5 for a, _ in POINTS]
    assert evaluate(sizes.divide_toward_zero(A - 5, 2)) == [int(x / 2) for x in values]
    assert evaluate(sizes.floor_divide(A - 5, -2)) == [x // -2 for x in values]
    assert evaluate((A - 5) % -3) == [x % -3 for x in values]
    assert evaluate((A - 5) // B) == [(a - 5) // b for a, b in POINTS]
    with pytest.raises(pumice.UnsupportedError, match="may not be positive"):
        B // A


@pytest.mark.parametrize(
    "function",
    [
        lambda n, m, min, max: n - n // 4 * 4,
        lambda n, m, min, max: 2 * n * n - n,
        lambda n, m, min, max: min(n, 5) * max(m, 2),
        lambda n, m, min, max: (n - 7) // m + 7,
        lambda n, m, min, max: (3 - n) % m + max(n - m, 0),
    ],
)
def test_the_compiler_the_device_and_the_runtime_agree(function, checked_device):
    graph = g.Graph()
    n, m = graph.dim("n", 0, 12), graph.dim("m", 1, 4)
    size, x = function(n, m, sizes.minimum, sizes.maximum), graph.input("x", [n, m])
    graph.entry("main", [x], {"y": g.arange(size) + size})
    module = pumice.compile(graph, device=checked_device)
    for rows, columns in itertools.product(range(13), range(1, 5)):
        count = function(rows, columns, min, max)
        assert module(np.zeros((rows, columns), "f4")).tolist() == list(range(count, 2 * count))
