"""Activations, arithmetic, casts and polyval, on the map schedule."""

import itertools

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import layers
from pumice._ir.text import BF16, BOOL, F16, F32, F64
from support import reference
from support.model import Model

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize("dtype", [F32, F16, BF16], ids=str)
def test_activations(tools, target, dtype):
    model = Model()
    for kind, function in reference.ACTIVATIONS.items():
        low = 0.01 if kind in reference.NEEDS_POSITIVE else -8
        x, data = model.tensor([NAN, *model.rng.uniform(low, 8, 202)], dtype)
        with np.errstate(invalid="ignore"):
            model.expect(kind, ew.activation(kind, x), function(data))
    model.check(tools, target, schedule="map")


@pytest.mark.parametrize("dtype", [F32, F16], ids=str)
def test_math(tools, target, dtype):
    model = Model()
    halves = np.arange(-7, 8) / 2
    for name, function, want in [
        ("absolute", ew.absolute, np.abs),
        ("ceil", ew.ceil, np.ceil),
        ("floor", ew.floor, np.floor),
        ("round_even", ew.round_even, np.rint),
        ("negate", ew.negate, np.negative),
        ("exp", ew.exp, np.exp),
        ("tanh", ew.tanh, np.tanh),
        ("erf", ew.erf, reference.erf),
    ]:
        x, data = model.tensor([*halves, *model.rng.uniform(-6, 6, 49)], dtype)
        model.expect(name, function(x), want(data))
    for name, function, want in [("sin", ew.sin, np.sin), ("cos", ew.cos, np.cos)]:
        x, data = model.uniform((64,), -np.pi, np.pi, dtype)
        # Vulkan promises no more than this.
        model.expect(name, function(x), want(data), 2**-11 if dtype == F32 else None)
    for name, function, want, count in [
        ("log", ew.log, np.log, 1),
        ("sqrt", ew.sqrt, np.sqrt, 1),
        ("rsqrt", ew.rsqrt, lambda x: x**-0.5, 1),
        ("power", ew.power, np.power, 2),
        ("fma", ew.fma, lambda a, b, c: a * b + c, 3),
    ]:
        operands = [model.uniform((5, 7), 0.1, 4, dtype) for _ in range(count)]
        values, data = zip(*operands, strict=True)
        model.expect(name, function(*values), want(*data))
    model.check(tools, target, schedule="map")


ARITHMETIC = {
    "add": (ew.add, np.add),
    "subtract": (ew.subtract, np.subtract),
    "multiply": (ew.multiply, np.multiply),
    "maximum": (ew.maximum, np.maximum),
    "minimum": (ew.minimum, np.minimum),
    "less": (ew.less, np.less),
    "equal": (ew.equal, np.equal),
    "select": (lambda a, b: ew.select(ew.less(a, b), b, a), lambda a, b: np.where(a < b, b, a)),
}


def test_float_arithmetic_with_broadcasts(tools, target):
    model = Model()
    shapes = itertools.cycle(
        [((3, 8), (8,)), ((5, 1), (1, 7)), ((2, 3, 4), ()), ((33,), (33,)), ((), ())]
    )
    types = itertools.cycle([F32, F16, F64, BF16])
    for name, (function, want) in [*ARITHMETIC.items(), ("divide", (ew.divide, np.divide))] * 2:
        (left, right), dtype = next(shapes), next(types)
        (a, a_data), (b, b_data) = model.normal(left, dtype), model.uniform(right, 0.5, 2, dtype)
        model.expect(name, function(a, b), want(a_data, b_data))
    model.check(tools, target, schedule="map")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "uint32", "int64"])
def test_integer_arithmetic_wraps(tools, target, dtype):
    model = Model()
    limits = np.iinfo(dtype)

    def draw(low=limits.min, high=limits.max):
        return model.tensor(model.rng.integers(low, high, 37, dtype, endpoint=True), dtype)

    for name, (function, want) in ARITHMETIC.items():
        (a, a_data), (b, b_data) = draw(), draw()
        model.expect(name, function(a, b), want(a_data, b_data))
    (a, a_data), (b, b_data) = draw(), draw(1, 100)
    model.expect("divide", ew.divide(a, b), (a_data - np.fmod(a_data, b_data)) // b_data)
    # The product must wrap before it is widened.
    model.expect("widen", ew.cast(ew.multiply(a, b), F64), (a_data * b_data).astype(F64))
    if limits.min:
        model.expect("absolute", ew.absolute(a), np.abs(a_data))
    model.check(tools, target, schedule="map")


def test_casts(tools, target, large):
    model = Model()
    integers = [np.dtype(name) for name in ("int8", "uint8", "int16", "int32", "uint32", "int64")]
    pairs = list(itertools.permutations([F32, F16, BF16, F64, BOOL, *integers], 2))
    for source, result in pairs if large else pairs[::3]:
        # A float out of an integer's range has no defined result.
        low = 0 if "u" in (source.kind, result.kind) else -120
        x, _ = model.tensor([0, *model.rng.uniform(low, 120, 18)], source)
        want = model.inputs[x].astype(result)
        model.expect(f"{source}_to_{result}", ew.cast(x, result), want, tolerance=0)
    model.check(tools, target)


def test_narrowing_rounds_within_a_kernel(tools, target):
    model = Model()
    for dtype in (F16, BF16):
        x, data = model.tensor([2049, 2051, 257, 259, NAN, INF, *model.rng.normal(size=26)])
        want = data.astype(F32).astype(dtype)
        model.expect(str(dtype), ew.cast(ew.cast(x, dtype), F32), want, tolerance=0)
    model.check(tools, target)


def test_polyval(tools, target, large):
    model = Model()
    shapes = [(67,), (4, 8), (), (2, 3, 5), (1 << 22,) if large else (1000,)]
    for dtype, (degree, shape) in itertools.product(
        [F32, F64], zip([8, 3, 1, 0, 40], shapes, strict=True)
    ):
        x, points = model.uniform(shape, -1, 1, dtype)
        c, coefficients = model.normal((degree + 1,), dtype, weight=degree != 3)
        mu = None
        if degree in (1, 3):
            mu, (mean, scale) = model.uniform((2,), 1, 2, dtype, weight=degree == 3)
            points = (points - mean) / scale
        model.expect(f"degree_{degree}", layers.polyval(x, c, mu), np.polyval(coefficients, points))
    model.check(tools, target, schedule="map")


def test_known_pitfalls(tools, target):
    model = Model()

    def tensor(elements, dtype=F32):
        return model.tensor(elements, dtype)[0]

    for dtype in (F32, F16):
        y = ew.activation("gelu_tanh", tensor([-100, -13.5, -1, 0, 1, 11, 20.625, 100], dtype))
        model.expect("gelu_tanh", y, [0, 0, -0.158808, 0, 0.841192, 11, 20.625, 100])
    for tanh in (ew.tanh, lambda x: ew.activation("tanh", x)):
        model.expect("tanh", tanh(tensor([-1e4, 1e-6, 1e4])), [-1, 1e-6, 1], floor=0)
    for kind, want in [("sigmoid", [0, 1]), ("silu", [0, 1e4]), ("gelu", [0, 1e4])]:
        model.expect(kind, ew.activation(kind, tensor([-1e4, 1e4])), want)
    y = ew.power(tensor([-2, -2, 0, 0, -2]), tensor([2, 3, 0, 2, 0.5]))
    model.expect("power", y, [4, -8, 1, 0, NAN])
    model.expect("maximum", ew.maximum(tensor([NAN, 1]), tensor([1, NAN])), [NAN, NAN])
    model.expect("minimum", ew.minimum(tensor([NAN, 1]), tensor([1, NAN])), [NAN, NAN])
    model.expect("relu", ew.activation("relu", tensor([NAN, -1, 2])), [NAN, 0, 2], tolerance=0)
    y = layers.polyval(tensor([-2, 0, 3]), tensor([1, 0, -2, 1]))
    model.expect("horner", y, [-3, 1, 22], tolerance=0)
    y = layers.polyval(tensor([10, 12, 16]), tensor([2, -3, 1]), tensor([10, 2]))
    model.expect("mu", y, [1, 0, 10])
    model.expect("no_coefficients", layers.polyval(tensor([1, 2]), tensor([])), [0, 0], tolerance=0)
    model.check(tools, target)
