"""States, and the gathers and scatters that address them."""

import numpy as np
import pytest

import pumice
from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers
from pumice._ir.module import Function, Module, State
from pumice._ir.text import F16, F32, I32, I64
from pumice._ir.values import Input
from support.model import Model

COMBINERS = {"sum": np.add, "product": np.multiply, "max": np.maximum, "min": np.minimum}


def test_gathers_and_scatters(tools, target):
    model = Model()
    for shape, picks, axis in [
        ((9, 16), (5, 1), 0),
        ((3, 7), (3, 8), 1),
        ((1, 6, 5), (2, 4, 1), 1),
    ]:
        x, data = model.normal(shape, F16)
        at, places = model.tensor(model.rng.integers(-shape[axis], shape[axis], picks), I64)
        model.expect("gather", indexing.gather(x, at, axis), np.take_along_axis(data, places, axis))

    (x, data), (updates, new) = model.normal((4, 9)), model.normal((4, 4))
    at, places = model.tensor(model.rng.permuted(np.tile(np.arange(9), (4, 1)), axis=1)[:, :4], I32)
    once = indexing.scatter(ew.add(x, 1.0), at, updates, 1)
    want = data + 1
    np.put_along_axis(want, places, new, 1)
    model.expect("scatter", once, want)
    at, places = model.tensor(model.rng.integers(0, 3, (4, 4)), I32)
    for kind, combine in COMBINERS.items():
        combined = want.copy()
        combine.at(combined, (np.arange(4)[:, None], places), new)
        model.expect(kind, indexing.scatter(once, at, updates, 1, kind), combined)
    model.check(tools, target)


def test_a_cache_is_written_in_place_and_shared_by_entry_points(checked_device):
    cache = State("cache", [6, 8], F32)
    row, at = Input("row", [1, 8], F32), Input("at", [1, 1], I32)
    written = indexing.scatter(cache, at, ew.multiply(row, 2.0), 0)
    write = Function(
        "write", [row, at], {"sum": layers.reduce("sum", written, [0])}, {cache: written}
    )
    module = pumice.compile(
        Module([write, Function("read", [], {"all": cache})]), device=checked_device
    )
    want, session = np.zeros((6, 8), F32), module.session()
    for place in [2, -1, 2]:
        data = np.random.default_rng(place + 1).normal(size=(1, 8)).astype(F32)
        want[place] = 2 * data[0]
        got = session.run({"row": data, "at": np.full((1, 1), place, I32)}, "write")
        np.testing.assert_allclose(got["sum"], want.sum(0), atol=1e-5)
    with pytest.raises(pumice.Error, match="out of range"):
        session.run({"row": data, "at": np.full((1, 1), 6, I32)}, "write")
    np.testing.assert_array_equal(session.run({}, "read")["all"], want)
    assert not module.run({}, "read")["all"].any()
    session.reset()
    assert not session.run({}, "read")["all"].any()


def test_states_change_only_after_every_read(checked_device):
    a, b, c = (State(name, [4], I32) for name in "abc")
    x = Input("x", [4], I32)
    updates = {a: b, b: ew.add(ew.add(a, b), x), c: x}
    main = Function("main", [x], {"a": a, "c": layers.reduce("sum", c, [0])}, updates)
    module = pumice.compile(Module([main]), device=checked_device)
    old_a = old_b = old_c = np.zeros(4, I32)
    for step in range(1, 5):
        data = np.arange(4, dtype=I32) * step
        got_a, got_c = module(data)
        assert (got_a == old_a).all() and got_c == old_c.sum()
        old_a, old_b, old_c = old_b, old_a + old_b + data, data
