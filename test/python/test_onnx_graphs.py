"""Functions, branches, inputs that act as shapes, and cuts."""

import re
import shlex

import numpy as np
import onnx
import pytest

import pumice
from pumice._errors import NeedsValuesError
from pumice._onnx.inputs import parse_values
from support.onnx_model import OnnxModel
from support.tools import PUMICE, refuse, succeed

HEADER = '<ir_version: 10, opset_import: ["" : 20, "my" : 1]>'
FUNCTION = '<domain: "my", opset_import: ["" : 20, "my" : 1]>'


def parse(graph, *functions):
    model = OnnxModel()
    text = "\n".join([HEADER, graph, *(f"{FUNCTION} {function}" for function in functions)])
    model.proto.CopyFrom(onnx.parser.parse_model(text))
    model.graph = model.proto.graph
    return model


def test_local_functions(tools, device):
    model = parse(
        """main (float[2, 5] x) => (float[2, 5] y, float[2, 5] z) <float top = {1.5}> {
            [first] y, unused = my.Block <slope = 0.5> (x, top)
            [second] unused2, z = my.Block (y)
        }""",
        """Block <slope: float = 0.25> (x, limit) => (y, z) {
            [leak] t = my.Leak <alpha: float = @slope> (x)
            y = Clip(t, "", limit)
            z = Neg(y)
        }""",
        "Leak <alpha> (x) => (y) { [relu] y = LeakyRelu <alpha: float = @alpha> (x) }",
    )
    model.feed("x", 2, 5)
    model.check(tools, device)
    assert 'loc("second/leak/relu")' in (tools.folder / "model.mlir").read_text()


def test_refusals_inside_functions_are_listed(tmp_path):
    model = parse(
        "main (float[2] x) => (float[2] z) { y = Neg(x) [call] z = my.F(y) }",
        "F (x) => (y) { [inner] y = my.Missing(x) }",
    )
    with pytest.raises(pumice.UnsupportedError) as caught:
        model.to_module(tmp_path)
    assert str(caught.value).splitlines()[1:] == [
        "  my.Missing (node 'call/inner'): no such operator in Pumice",
        "From Python, operators= defines one with other ops or a GLSL shader.",
        "To compile the part before them, give --outputs=y",
    ]


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (["F0 (x) => (y) { y = my.F0(x) }"], "recursive, or nested beyond the limit of 32"),
        (
            [f"F{i} (x) => (y) {{ t = my.F{i + 1}(x) y = my.F{i + 1}(t) }}" for i in range(30)],
            "expand past 1000000 nodes",
        ),
        (["F0 () => (y) { y = Constant <value_int = 1> () }"], "expected at most 0 inputs"),
        (["F0 (x, other) => (other) { y = Neg(x) }"], "an input that was left out"),
        (["F0 (x) => (y) { y = Neg(ghost) }"], "nothing defines tensor 'ghost'"),
    ],
)
def test_bad_functions(tmp_path, functions, message):
    model = parse("main (float[2] x) => (float[2] y) { y = my.F0(x) }", *functions)
    with pytest.raises(pumice.Error, match=message):
        model.to_module(tmp_path)


def test_an_operator_that_onnx_defines(tools, device):
    model = OnnxModel()
    x = model.input(2, 3, 4, 5)
    model.case("MeanVarianceNormalization", x, name="default")
    model.case("MeanVarianceNormalization", x, axes=[1, 3], name="chosen")
    model.check(tools, device)
    locations = re.findall(r'loc\("(.*)"\)', (tools.folder / "model.mlir").read_text())
    assert set(locations) == {"default", "chosen"}


def test_a_definition_that_cannot_be_compiled(tmp_path):
    model = OnnxModel()
    scores = model.input(2, 3, dtype=np.float64)
    model.case("SoftmaxCrossEntropyLoss", scores, np.int64([0, 2]), name="it")
    message = r"Loss \(node 'it'\): its definition uses LogSoftmax: elements of type float64"
    with pytest.raises(pumice.UnsupportedError, match=message):
        model.to_module(tmp_path)


BRANCHES = """main (float[n, 3] x) => (float[] y) <int64[1] one = {1}> {
    rows = Shape <end = 1> (x)
    single = Equal(rows, one)
    y = If (single) <
        then_branch = a () => (float[] t) { t = Squeeze(late) },
        else_branch = b () => (float[] e) <float[1] two = {2}> {
            e = If (single) <
                then_branch = c () => (float[] u) { u = Neg(x) },
                else_branch = d () => (float[] v) { v = Mul(late, two) }>
        }>
    late = Abs(x)
}"""


@pytest.mark.parametrize("rows", [1, 4])
def test_a_branch_on_a_size(tools, device, rows):
    model = parse(BRANCHES)
    model.feed("x", rows, 3)
    x = np.abs(model.feeds["x"])
    module = model.compile(tools, device, dims=["n=1" if rows == 1 else "n=2..8"])
    model.check_run(tools, module, [x[0] if rows == 1 else x * 2])


def test_a_branch_that_is_taken_at_run_time(tmp_path):
    with pytest.raises(pumice.UnsupportedError, match=r"If .* 'cond' must be known at import"):
        parse(BRANCHES).to_module(tmp_path, dims=["n=1..8"])


def test_inputs_that_act_as_shapes(tmp_path):
    model = parse(
        """main (float[2, 30] x, int32[1] rows, int64[1] axes) => (float[] z)
        <int64[1] rest = {-1}> {
            wide = Cast <to = 7> (rows)
            shape = Concat <axis = 0> (wide, rest)
            y = Reshape(x, shape)
            z = ReduceSum(y, axes)
        }"""
    )
    values = {}
    for name, value in [("rows", np.int32([5])), ("axes", np.int64([0]))]:
        with pytest.raises(NeedsValuesError) as caught:
            model.to_module(tmp_path, values=values)
        assert caught.value.inputs == (name,)
        values[name] = value
    [main] = model.to_module(tmp_path, values=values).functions
    assert [x.name for x in main.inputs] == ["x"]
    assert main.outputs["z"].shape == (1, 12)
    with pytest.raises(pumice.ArgumentError, match="input 'rows' holds int32, not int64"):
        model.to_module(tmp_path, values={"rows": np.int64([5])})


def test_a_value_on_the_command_line(tmp_path):
    model = OnnxModel()
    model.case("Reshape", model.input(6), model.input("n", dtype=np.int64, name="size"))
    command = [*PUMICE, "import", model.save(tmp_path), "-o", tmp_path / "model.mlir"]
    assert "give --value size=..." in refuse(*command, "--dim=n=2")
    succeed(*command, "--value=size=[3, -1]")
    assert "-> (tensor<3x2xf32>" in (tmp_path / "model.mlir").read_text()
    report = succeed(*PUMICE, "check", tmp_path / "model.onnx", "--value=size=[3, -1]")
    assert "agree" in report
    for text in ["[1.5]", "[1e30]", "[NaN]", "[[1], 2]", "2x3", "null", "[[6]]", "[" * 10**5]:
        with pytest.raises(pumice.ArgumentError, match="size"):
            model.to_module(tmp_path, values=parse_values([f"size={text}"]))


def test_the_suggested_cut_compiles(tmp_path):
    model = OnnxModel()
    x = model.input(1, 40, 4)
    boxes = model.node("Abs", x, outputs=["the boxes"])
    scores = model.node("Transpose", x, perm=[0, 2, 1], outputs=["a,b"])
    model.case("Gather", boxes, model.node("Best", boxes, scores, domain="unknown"), axis=1)
    model.case("Neg", x, outputs=["other"])
    with pytest.raises(pumice.UnsupportedError) as caught:
        model.to_module(tmp_path)
    flags = shlex.split(str(caught.value).rpartition(" give ")[2])
    [main] = model.to_module(tmp_path, outputs=[f.split("=")[1] for f in flags]).functions
    assert list(main.outputs) == [boxes, scores, "other"]
