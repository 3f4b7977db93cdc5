"""Random graphs against ONNX Runtime. Odd seeds have a dynamic axis; `--seeds` runs others."""

import numpy as np
import pytest

import pumice
from support.compare import find_mismatch
from support.random_graph import RandomGraph
from support.random_steps import STEPS, STEPS_FOR_EXTREMES
from support.tools import Target

F32 = np.finfo(np.float32)
EXTREMES = [
    [0, -0.0, F32.tiny, -F32.tiny, 6e-8, 2**24 + 2, 65504, 65520, -1e9],
    [np.inf, -np.inf, np.nan],
    [F32.max],
    [F32.min],
]


def pytest_generate_tests(metafunc):
    first, _, last = metafunc.config.getoption("--seeds").partition("..")
    metafunc.parametrize("seed", range(int(first), int(last or first) + 1))


@pytest.mark.parametrize("flags", [[], ["--no-fusion"]], ids=["fused", "unfused"])
def test_random_graph(tools, device, checked_device, seed, flags):
    graph = RandomGraph(seed, STEPS, count=10)
    graph.model.save(tools.folder)
    target = Target.bundled("portable") if seed % 3 == 2 else device
    module = pumice.load(
        graph.model.compile(tools, target, *flags, dims=graph.dims), checked_device
    )
    for feeds, wanted in graph.runs():
        for name, got in module.run(feeds).items():
            assert find_mismatch(got, wanted[name], tolerance=3e-4) is None, name


def test_extreme_values(tools, device, checked_device, seed):
    graph = RandomGraph(seed, STEPS_FOR_EXTREMES, count=5)
    graph.model.save(tools.folder)
    module = pumice.load(graph.model.compile(tools, device, dims=graph.dims), checked_device)
    for extremes in EXTREMES:
        feeds, wanted = graph.run_on_extremes(extremes)
        if graph.hinges_on_order():
            continue
        for name, got in module.run(feeds).items():
            assert find_mismatch(got, wanted[name], tolerance=1e-3) is None, (name, extremes)
