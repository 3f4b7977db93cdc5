"""Users' GLSL, from Python."""

import inspect
import re

import numpy as np
import pytest

import pumice
from pumice import graph as g
from support.compare import find_mismatch
from support.manual import check_page
from support.onnx_model import OnnxModel

ROW_PEAKS = """
    void main() {
        int row = int(gl_WorkGroupID.y), width = input0_shape[1], best = 0;
        for (int i = 1; i < width; ++i)
            if (input0[row * width + i] > input0[row * width + best])
                best = i;
        output0[row] = input0[row * width + best] * input1[0];
        output1[row] = best;
    }
"""


def test_a_shader_between_other_kernels(checked_device):
    graph = g.Graph()
    rows = graph.dim("rows", 1, 9)
    x = graph.input("x", [graph.dim("columns", 1, 70), rows])
    peaks, places = g.custom(ROW_PEAKS, invocations=1).dispatch(
        [g.tanh(x).transpose(), g.constant(3.0)],
        [([rows], "float32"), ([rows], "int64")],
        grid=[1, rows],
    )
    graph.entry("main", [x], {"peaks": peaks + 1, "places": places})
    module = pumice.compile(graph, device=checked_device)
    for shape in [(1, 1), (67, 9)]:
        x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        peaks, places = module(x)
        assert find_mismatch(peaks, np.tanh(x).max(0) * 3 + 1) is None
        assert places.tolist() == x.argmax(0).tolist()


def test_a_shader_file_as_an_onnx_operator(checked_device, tmp_path):
    model = OnnxModel()
    model.case("Reverse", model.input(131), domain="my")
    path = tmp_path / "reverse.comp"
    for sign in (1, -1):
        source = f"""void main() {{
            int i = int(gl_GlobalInvocationID.x);
            if (i < input0_size) output0[i] = {sign} * input0[input0_size - 1 - i];
        }}"""
        path.write_text(source, "utf-8-sig", newline="\r\n")
        operators = {"my.Reverse": g.custom(path)}
        module = pumice.compile(model.proto, operators=operators, device=checked_device)
        assert module(**model.feeds).tolist() == (sign * model.feeds["x0"][::-1]).tolist()


def test_errors_point_at_the_python_line():
    line = inspect.currentframe().f_lineno
    shader = g.custom("""
        void main() {
            output0[0] = nothing;
        }
    """)
    graph = g.Graph()
    x = graph.input("x", [1])
    graph.entry("main", [x], {"y": shader(x)})
    with pytest.raises(pumice.CompileError, match=rf"{re.escape(__file__)}:{line + 3}:.*nothing"):
        pumice.compile(graph)


def test_the_manual_prints_what_it_shows():
    check_page("custom-kernels.md")


def test_a_shader_with_atomics(checked_device):
    count = g.custom(
        """void main() {
            if (gl_LocalInvocationID.x == 0)
                output0[0] = 0;
            memoryBarrierBuffer();
            barrier();
            atomicAdd(output0[0], input0[gl_LocalInvocationID.x]);
        }"""
    )
    graph = g.Graph()
    x = graph.input("x", [64], "int32")
    graph.entry("main", [x], {"y": count(x, shape=[1])})
    assert pumice.compile(graph, device=checked_device)(np.arange(64, dtype=np.int32)) == 2016
