"""Another processor, and a cluster whose nodes differ."""

import os
import re
import sys
import tempfile

import numpy as np
import pytest

import pumice
from pumice import graph as g
from support.tools import ROOT, succeed

pytestmark = pytest.mark.long


def test_the_c_example_runs_on_arm(tmp_path):
    rng = np.random.default_rng(0)
    first, second = (rng.normal(0, 0.3, shape).astype(np.float32) for shape in [(24, 4), (8, 24)])
    graph = g.Graph()
    x = graph.input("x", [1, 4])
    hidden = g.tanh(g.linear(x, graph.weight("first", first)))
    graph.entry("main", [x], {"y": g.softmax(g.linear(hidden, graph.weight("second", second)))})
    pumice.compile(graph, target="mobile").save(tmp_path / "model.pumice")

    script = ROOT / "scripts/cross_compile_arm.py"
    name, *values = succeed(sys.executable, script, tmp_path / "model.pumice").split()
    # The example counts up from 0 in its inputs.
    powers = np.exp(second @ np.tanh(first @ np.arange(4)))
    assert name == "y:"
    np.testing.assert_allclose(np.float64(values), powers / powers.sum(), rtol=1e-4)


@pytest.mark.matrix
def test_the_ray_example_on_nodes_that_differ(tmp_path):
    packages = ROOT / "build/ray"
    if not (packages / "ray").exists():
        succeed(sys.executable, "-m", "pip", "install", "--target", packages, "ray==2.61.0")
    # Without this file, Ray asks the clouds' metadata servers which of them it runs on.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 1")
    # The path of a socket must be short.
    with tempfile.TemporaryDirectory() as sockets:
        environment = os.environ | {
            "HOME": str(tmp_path),
            "PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(packages)]),
            "RAY_TMPDIR": sockets,
            "RAY_USAGE_STATS_ENABLED": "0",
            # On any system, this keeps Ray to the loopback address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        scripts = [ROOT / "test/support/ray_cluster.py", ROOT / "examples/spread_ray.py"]
        printed = succeed(sys.executable, "-P", *scripts, env=environment)
    assert "2 workers computed 8 rows" in printed
    first, second = sorted(map(int, re.findall(r"after passing over (\d+)", printed)))
    assert first == 0 < second
