"""Loops and branches of the graph builder, against the same in Python."""

import os
import signal
import threading

import numpy as np
import pytest

import pumice
from pumice import graph as g
from support.manual import check_page


@pytest.fixture
def build(checked_device):
    def compile_entry(graph, inputs, outputs, updates=None):
        graph.entry("main", inputs, {f"y{i}": y for i, y in enumerate(outputs)}, updates)
        return pumice.compile(graph, device=checked_device)

    return compile_entry


def test_the_manual():
    check_page("control-flow.md")


def version_of(module, folder):
    module.save(folder / "module.pumice")
    return (folder / "module.pumice").read_bytes()[8]


def test_a_counted_loop_at_each_count(build, tmp_path):
    """Odd and even counts end in different buffers. One carried tensor takes another's value."""
    graph = g.Graph()
    count = graph.dim("count", 0, 9)
    x, start = graph.input("x", [count, 5]), graph.input("start", [5])

    def body(trip, older, old):
        new = older * 0.5 + old + g.take(x, trip, 0)
        return old, new, new * trip.astype("float32")

    module = build(graph, [x, start], g.repeat(count, body, [start, start]))
    rng = np.random.default_rng(0)
    for trips in (0, 1, 4, 9, 4):
        x, start = rng.random((trips, 5), "f4"), rng.random(5, "f4")
        older, old, stack = start, start, np.zeros_like(x)
        for trip in range(trips):
            older, old = old, older * 0.5 + old + x[trip]
            stack[trip] = old * trip
        for got, want in zip(module(x, start), [older, old, stack], strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5)
    assert version_of(module, tmp_path) == 2


def test_a_carried_output_below_its_bound(build):
    graph = g.Graph()
    x = graph.input("x", [graph.dim("length", 1, 900)])
    module = build(graph, [x], g.repeat(3, lambda _, y: y * 2, x))
    assert module([1, 2]).tolist() == [8, 16]


def collatz_steps(n):
    steps = 0
    while n != 1:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def test_a_branch_in_a_loop_in_a_loop(build):
    graph = g.Graph()
    numbers = graph.input("numbers", [3], "int32")

    def step(n, steps):
        halve = lambda: (n.astype("float32") * 0.5).astype("int32")  # noqa: E731
        return *g.cond((n & 1) == 1, lambda: 3 * n + 1, halve), steps + 1

    def count(trip, total):
        start = [g.take(numbers, trip, 0), total]
        _, after = g.while_loop(lambda n, _: n != 1, step, start)
        return after, after - total

    module = build(graph, [numbers], g.repeat(3, count, g.constant(0)))
    for given in ([1, 2, 6], [7, 1, 3], [7, 1, 3]):
        total, each = module(np.int32(given))
        assert each.tolist() == list(map(collatz_steps, given)) and total == each.sum()

    # The timers follow the decisions of a real run.
    assert module.benchmark([np.int32([6, 1, 1])], warmup=0, limit=0.01).device_seconds > 0
    for given, runs_all in ([6, 1, 1], True), ([2, 1, 1], False):
        times = module.profile([np.int32(given)], warmup=0, limit=0.01)
        assert all(seconds > 0 for _, seconds in times) == runs_all


def test_nested_counted_loops_share_what_they_carry(build):
    graph = g.Graph()
    x, matrix = graph.input("x", [2, 8]), np.random.default_rng(0).random((8, 8), "f4") / 4
    weights = graph.weight("w", matrix).transpose()

    def outer(i, y):
        return g.repeat(3, lambda j, z: z @ weights + (i * 3 + j).astype("float32"), y)

    module = build(graph, [x], g.repeat(3, outer, x))
    want = given = np.ones((2, 8), "f4")
    for trip in range(9):
        want = want @ matrix.T + trip
    np.testing.assert_allclose(module(given), want, rtol=1e-5)


def test_only_the_chosen_branch_runs_and_updates_a_state(build):
    graph = g.Graph()
    index, total = graph.input("index", [], "int32"), graph.state("total", [])
    table = graph.weight("table", np.arange(40, dtype="f4"))
    [after] = g.cond(index < 40, lambda: total + g.take(table, index, 0), lambda: total)
    module = build(graph, [index], [after], {total: after})
    assert [module(index).item() for index in (3, 1000, 39)] == [3, 3, 42]
    with pytest.raises(pumice.ExecutionError, match="out of range"):
        module(-41)


@pytest.fixture
def endless(build):
    """Steps through a table until it finds a zero."""
    graph = g.Graph()
    table = graph.input("table", [3], "int32")
    walk = g.while_loop(lambda i: i != 0, lambda i: g.take(table, i, 0), g.constant(1))
    return build(graph, [table], walk)


def test_ctrl_c_ends_an_endless_loop(endless):
    assert endless([0, 2, 0]) == 0
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        endless([0, 2, 1])
    assert endless([0, 2, 0]) == 0


def test_a_bad_index_ends_a_loop(endless):
    with pytest.raises(pumice.ExecutionError, match="out of range"):
        endless([1, 7, 1])
    assert endless([0, 0, 0]) == 0


def test_a_model_without_control_flow_keeps_version_1(build, tmp_path):
    graph = g.Graph()
    x = graph.input("x", [3])
    chosen = g.cond(g.constant(True), lambda: x + 1, lambda: x)
    module = build(graph, [x], g.repeat(1, lambda _, y: y * 2, chosen))
    assert module([1, 2, 3]).tolist() == [4, 6, 8] and version_of(module, tmp_path) == 1


def leak(x):
    seen = []
    g.repeat(2, lambda _, y: seen.append(y + 1) or y, x)
    return seen


def nest(x, depth):
    return g.repeat(2, lambda _, y: nest(y, depth - 1), x) if depth else [x + 1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: g.repeat(2, lambda _, y: y[:2], x), r"starts with float32 \[3\], but .* \[2\]"),
        (lambda x: g.repeat(-1, lambda _, y: y, x), "the limits are 0 and 16777216"),
        (lambda x: g.cond(x > 0, lambda: x, lambda: x), "expected one boolean"),
        (lambda x: g.cond(x[0] > 0, lambda: x, lambda: [x, x]), "one branch gives"),
        (lambda x: g.cond(x[0] > 0, x, x), "expected a function"),
        (lambda x: g.while_loop(lambda y: y[0], lambda y: y, x), "expected one boolean"),
        (leak, "from within a loop's body"),
        (lambda x: nest(x, 33), "nested beyond the limit of 32"),
    ],
)
def test_mistakes(make, message):
    graph = g.Graph()
    x = graph.input("x", [3])
    with pytest.raises(pumice.Error, match=message):
        graph.entry("main", [x], {"y": make(x)[0]})
