"""Random operators have the right distributions, and repeat only when they should."""

import numpy as np
import onnx
import pytest

import pumice
from pumice._ir import randomness
from pumice._ir.module import Function, Module
from pumice._ir.values import Input
from support.onnx_model import OnnxModel

COUNT = 40_000


def test_the_generator_gives_threefrys_published_answer(checked_device):
    a, b = (Input(name, [1], np.dtype(np.uint32)) for name in "ab")
    words = randomness.scramble(randomness.Key(0x13198A2E, 0x03707344), a, b)
    function = Function("main", [a, b], dict(zip("xy", words, strict=True)))
    module = pumice.compile(Module([function]), device=checked_device)
    x, y = module(np.uint32([0x243F6A88]), np.uint32([0x85A308D3]))
    assert (x.item(), y.item()) == (0xC4923A9C, 0x483DF7A0)


def test_distributions(checked_device):
    model = OnnxModel()
    x = model.input("n")
    model.case("RandomUniformLike", x, low=-1.0, high=3.0)
    model.case("RandomNormalLike", x, mean=2.0, scale=3.0)
    model.case("RandomNormal", shape=[COUNT])
    model.case("Bernoulli", x)
    model.case("Multinomial", np.float32([[0, -np.inf, np.log(3)]]), sample_size=COUNT)
    module = pumice.compile(model.proto, dims={"n": (1, COUNT)}, device=checked_device)
    uniform, wide, normal, flips, classes = module(np.full(COUNT, 0.3, np.float32))
    assert np.quantile(uniform, [0, 0.25, 0.5, 1]) == pytest.approx([-1, 0, 1, 3], abs=0.04)
    assert (wide.mean(), wide.std()) == pytest.approx((2, 3), abs=0.06)
    assert np.quantile(normal, [0.025, 0.5, 0.841]) == pytest.approx([-1.96, 0, 1], abs=0.05)
    assert abs(np.corrcoef([uniform, wide, normal, np.roll(normal, 1)]) - np.eye(4)).max() < 0.02
    assert flips.mean() == pytest.approx(0.3, abs=0.01)
    assert np.bincount(classes[0]) / COUNT == pytest.approx([0.25, 0, 0.75], abs=0.01)


def test_runs_and_seeds_differ_and_a_session_repeats(checked_device):
    def build(seed):
        model = OnnxModel()
        model.case("RandomUniform", shape=[8], seed=seed)
        return pumice.compile(model.proto, device=checked_device)

    module = build(1.0)
    first, second = module(), module()
    assert len({*first, *second, *build(2.0)()}) == 24
    assert (module.session()() == first).all()
    module.reset()
    assert (module() == first).all()


def test_each_trip_of_nested_loops_draws_anew(checked_device):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 20]>
        g () => (float[3, 4, 2] y) <int64 three = {3}, int64 four = {4}> {
            y = Loop(three, "") <body = outer (int64 i, bool c) => (bool c, float[4, 2] row) {
                row = Loop(four, "") <body = inner (int64 j, bool d) => (bool d, float[2] pair) {
                    pair = RandomUniform <shape = [2]> ()
                }>
            }>
        }""")
    module = pumice.compile(model, device=checked_device)
    assert len({*module().flat, *module().flat}) == 48
