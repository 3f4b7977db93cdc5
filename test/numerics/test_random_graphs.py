"""Random graphs against ONNX Runtime. Odd seeds have a dynamic axis; `--seeds` runs others."""

import pytest

import pumice
from support.compare import find_mismatch
from support.random_graph import RandomGraph
from support.random_steps import STEPS
from support.tools import Target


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
