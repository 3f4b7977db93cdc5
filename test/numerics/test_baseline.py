"""What `portable` makes of 32-bit words alone, here and on SwiftShader, a second driver."""

import operator

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, transformer
from pumice._ir.text import BOOL, F16, F32, I32, I64
from support import reference
from support.model import Model
from support.products import add_conv, add_dense, add_matmul, add_quantized, window
from support.tools import SWIFTSHADER, Target

PORTABLE = Target.bundled("portable")
U64 = np.dtype("uint64")


@pytest.fixture(params=["device", "swiftshader"])
def either_driver(request, monkeypatch):
    if request.param == "swiftshader":
        use_swiftshader(monkeypatch)


def use_swiftshader(monkeypatch):
    if not SWIFTSHADER.exists():
        pytest.fail(f"{SWIFTSHADER} is missing; run scripts/setup")
    monkeypatch.setenv("VK_DRIVER_FILES", str(SWIFTSHADER))


def test_f16_rounds_to_nearest_and_ties_to_even(tools, target):
    """At every f16 that has a successor: on it, just around the tie after it, and on the tie."""
    low, high = (np.arange(x, 0x7BFF + x, dtype=np.uint16).view(F16).astype(F32) for x in (0, 1))
    ties = np.append((low + high) / 2, F32.type(65520))
    around = [low, ties, *(np.nextafter(ties, F32.type(x)) for x in (0, np.inf))]
    values = np.concatenate([*around, F32.type([1e-30, 1e30, np.inf, np.nan])])
    model = Model()
    x, _ = model.tensor(np.concatenate([values, -values]))
    with np.errstate(over="ignore"):
        model.expect("rounded", ew.cast(x, F16), model.inputs[x].astype(F16), tolerance=0)
    model.check(tools, target)


def test_exp_and_log_outside_their_domains(tools, either_driver):
    model = Model()
    x, data = model.tensor([np.nan, np.inf, -np.inf, 0, -0.0, -1, 2])
    with np.errstate(all="ignore"):
        model.expect("exp", ew.exp(x), np.exp(data))
        model.expect("log", ew.log(x), np.log(data))
    model.check(tools, PORTABLE)


def test_64_bit_integers_as_pairs_of_words(tools, either_driver):
    model = Model()
    edges = [1, 7, 2**24 + 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**53 + 2**29 + 1, 2**63 - 1]
    sizes = model.rng.integers(1, 2**63, 12) >> model.rng.integers(0, 40, 12)
    numbers = np.int64([*edges, *sizes, *(-x for x in edges), *-sizes])
    left, right = np.meshgrid(np.append(numbers, 0), numbers)
    for dtype in (I64, U64):
        (x, a), (y, b) = model.tensor(left, dtype), model.tensor(right, dtype)
        for name, build, compute in [
            ("add", ew.add, operator.add),
            ("subtract", ew.subtract, operator.sub),
            ("multiply", ew.multiply, operator.mul),
            ("divide", ew.divide, lambda a, b: (a - np.fmod(a, b)) // b),
            ("remainder", ew.modulo, np.mod),
            ("maximum", ew.maximum, np.maximum),
            ("less", ew.less, np.less),
            ("equal", ew.equal, np.equal),
        ]:
            model.expect(f"{name} {dtype}", build(x, y), compute(a, b))
        model.expect("to float", ew.cast(x, F32), a.astype(F32), tolerance=0)
        counts, bits = model.tensor(np.arange(a.size).reshape(a.shape) % 64, dtype)
        model.expect("left", ew.shift_left(x, counts), a << bits)
        model.expect("right", ew.shift_right(x, counts), a >> bits)
    floats, data = model.tensor(np.append(numbers / 2.0, [0.99, -1.5, 0]))
    model.expect("from float", ew.cast(floats, I64), data.astype(I64))
    x, a = model.tensor(left, I64)
    model.expect("narrow", ew.cast(ew.cast(x, I32), I64), a.astype(I32).astype(I64))
    model.expect("sum", layers.reduce("sum", x, [0, 1]), a.sum())
    model.check(tools, PORTABLE)


def test_neighbours_in_a_word_are_written_by_different_invocations(tools, either_driver):
    model = Model()
    for dtype in (F16, BOOL, np.dtype("int8")):
        x, data = model.tensor(model.rng.integers(-2, 3, 1001), dtype)
        places, order = model.tensor(model.rng.permutation(1001), I32)
        model.expect("gather", indexing.gather(x, places, 0), data[order], tolerance=0)
        want = data[np.argsort(order)]
        model.expect("scatter", indexing.scatter(x, places, x, 0), want, tolerance=0)
    model.check(tools, PORTABLE)


def test_each_family_of_kernels_on_swiftshader(tools, monkeypatch):
    use_swiftshader(monkeypatch)
    device = Target.of_device(tools.folder)
    assert "swiftshader" in device.description["name"]
    model = Model()
    add_dense(model, F16, 33, 21, 40, "gelu")
    add_dense(model, F32, 1, 19, 131)
    add_conv(model, F16, (1, 8, 7, 7), 8, window([3, 3], low=[1, 1]))
    add_quantized(model, F16, (2,), 11, 192, 32)
    x, data = model.normal((3, 203))
    model.expect("softmax", layers.softmax(x, 1), reference.softmax(data, 1), floor=1 / 203)
    (q, a), (k, b), (v, c) = (model.normal((1, 2, 9, 16), F16) for _ in range(3))
    want = reference.softmax(a @ b.swapaxes(2, 3) / 4, 3) @ c
    model.expect("attention", transformer.attention(q, k, v, scale=0.25), want)
    model.check(tools, device)


def test_a_loop_that_guards_many_loads(tools, either_driver):
    """With a branch for each of its 32 guards, SwiftShader would take gigabytes to build it."""
    model = Model()
    add_matmul(model, F16, 5, 19, 70, transpose="a")
    model.check(tools, PORTABLE, schedule="register_tile")
