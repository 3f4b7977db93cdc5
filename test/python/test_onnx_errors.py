"""A model or an option that cannot be imported gets an error that names cause and place."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import pumice
from support.onnx_model import OnnxModel


def assert_refused(model, folder, kind, message, **options):
    with pytest.raises(kind, match=re.escape(message)):
        model.to_module(folder, **options)


def test_one_error_lists_every_unsupported_operator(tmp_path):
    model = OnnxModel()
    x = model.node("Det", model.input(4), name="first")
    x = model.node("Det", model.node("Relu", x))
    model.case("Frob", x, name="custom", domain="com.example")
    model.case("Pad", "x0", [1, 1], mode="mirror", name="mirror")
    model.node("NonZero", "x0", name="unused")
    with pytest.raises(pumice.UnsupportedError) as caught:
        model.to_module(tmp_path)
    assert str(caught.value).splitlines()[1:] == [
        "  Det (node 'first' and 1 more): no such operator in Pumice",
        "  com.example.Frob (node 'custom'): no such operator in Pumice",
        "  Pad (node 'mirror'): mode = 'mirror' is not supported, "
        "only 'constant', 'edge', 'reflect', 'wrap'",
        "From Python, operators= defines one with other ops or a GLSL shader.",
    ]


def f32(*shape):
    return np.ones(shape, np.float32)


# The node's inputs follow x, which is [1, 2, 6].
MALFORMED = [
    ("Relu", [], {"alpha": 1.0}, "there is no attribute 'alpha' in opset 20"),
    ("Squeeze", [], {"axes": [0]}, "there is no attribute 'axes' in opset 20"),
    ("LeakyRelu", [], {"alpha": 1}, "the attribute 'alpha' must hold FLOAT"),
    ("Concat", [], {}, "the attribute 'axis' is missing"),
    ("Swish", [], {}, "the operator does not exist in opset 20"),
    ("Add", [], {}, "expected at least 2 inputs, found 1"),
    ("Add", [None], {}, "input 'B' is missing"),
    ("Add", [[1]], {}, "input 'B' is a tensor(int64); expected a tensor(float)"),
    ("Add", [f32(5)], {}, "the shapes [1, 2, 6] and [5] do not broadcast"),
    ("Reshape", [f32(1)], {}, "input 'shape' cannot be a tensor(float)"),
    ("Reshape", [[5, -1]], {}, "cannot reshape [1, 2, 6] to [5, -1]"),
    ("Reshape", [[-1, -1]], {}, "cannot reshape [1, 2, 6] to [-1, -1]"),
    ("Reshape", [[-3, -4]], {}, "the shape [-3, -4] has a negative size"),
    ("MatMul", [f32(5, 2)], {}, "cannot multiply [1, 2, 6] by [5, 2]"),
    ("Gemm", [f32(6, 2)], {}, "expected matrices, found [1, 2, 6] and [6, 2]"),
    ("Conv", [f32(1, 3, 1)], {}, "weights [1, 3, 1] in 1 group(s) do not fit the input [1, 2, 6]"),
    ("Conv", [f32(1, 2, 7)], {}, "a window of 7 does not fit axis 2 of [1, 2, 6]"),
    ("Conv", [f32(1, 2, 1)], {"strides": [0]}, "strides: expected 1 values from 1 to"),
    (
        "Conv",
        [f32(1, 2, 1)],
        {"pads": [1, 1], "auto_pad": "VALID"},
        "auto_pad = VALID cannot go with pads",
    ),
    ("Softmax", [], {"axis": 3}, "axis 3 is out of range for 3 axes"),
    ("Transpose", [], {"perm": [0, 0, 1]}, "[0, 0, 1] is not a permutation of 3 axes"),
    ("ReduceSum", [[2, -1]], {}, "the axes [2, -1] name an axis twice"),
    ("Slice", [[0], [1], [0], [0]], {}, "a step is 0"),
    ("Split", [[1, 2]], {"axis": 2, "outputs": 2}, "cannot split 6 into [1, 2] for 2 outputs"),
    ("Cast", [], {"to": 999}, "999 is not an ONNX element type"),
    *(("Gather", [[i]], {"axis": 2}, f"index {i} is out of range") for i in (6, -7, 2**32 + 1)),
]
UNSUPPORTED = [
    ("Cast", [], {"to": TensorProto.STRING}, "elements of type string are not supported"),
    ("Dropout", [None, np.True_], {}, "training mode is not supported"),
    ("BatchNormalization", [f32(2)] * 4, {"training_mode": 1}, "training mode is not supported"),
    ("SimplifiedLayerNormalization", [f32(6)], {"new": 1}, "the attribute 'new' is not supported"),
    ("Expand", [[2**30, 2, 6]], {}, "a tensor of shape [1073741824, 2, 6] is over the limit"),
    ("Unsqueeze", [list(range(14))], {}, "a tensor has 17 axes; the limit is 16"),
]


@pytest.mark.parametrize(("op", "inputs", "attributes", "message"), MALFORMED)
def test_malformed_nodes(tmp_path, op, inputs, attributes, message):
    model = OnnxModel()
    model.case(op, model.input(1, 2, 6), *inputs, name="it", **attributes)
    assert_refused(model, tmp_path, pumice.ModelError, f"{op} node 'it': {message}")


@pytest.mark.parametrize(("op", "inputs", "attributes", "message"), UNSUPPORTED)
def test_unsupported_nodes(tmp_path, op, inputs, attributes, message):
    model = OnnxModel()
    model.case(op, model.input(1, 2, 6), *inputs, name="it", **attributes)
    assert_refused(model, tmp_path, pumice.UnsupportedError, f"{op} (node 'it'): {message}")


def test_a_scalar_has_no_channels(tmp_path):
    model = OnnxModel()
    model.case("LRN", model.input(), size=3)
    assert_refused(model, tmp_path, pumice.ModelError, "expected axes of batches and channels")


def test_an_attribute_that_is_not_understood(tmp_path):
    model = OnnxModel()
    model.case("Constant", value_string="text")
    assert_refused(model, tmp_path, pumice.UnsupportedError, "'value_string' is not supported")


def test_what_is_known_only_at_run_time(tmp_path):
    model = OnnxModel()
    x = model.input("n")
    model.case("Reshape", x, model.input(1, dtype=np.int64))
    model.case("Cast", model.node("Shape", x), to=TensorProto.FLOAT)
    model.case("Conv", model.input(1, 1, "n"), f32(1, 1, 3), strides=[2], auto_pad="SAME_UPPER")
    for message in [
        "input 'shape' must be known at import",
        "SAME padding at stride 2 varies with the size n",
    ]:
        assert_refused(model, tmp_path, pumice.UnsupportedError, message, dims=["n=1..8"])


@pytest.mark.parametrize("opset", [6, 1000])
def test_opsets_out_of_range(tmp_path, opset):
    model = OnnxModel(opset)
    model.case("Clip", model.input(1))
    with pytest.raises(pumice.UnsupportedError, match=f"the model uses opset {opset}"):
        pumice.compile(model.proto)


def test_an_early_opset_serves_operators_that_have_not_changed(tmp_path):
    model = OnnxModel(7)
    model.case("Relu", model.input(1))
    assert list(model.to_module(tmp_path).functions[0].outputs) == ["Relu0.0"]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([("b", "a"), ("a", "b")], "node 'a' depends on a cycle"),
        ([("ghost", "a")], "nothing defines tensor 'ghost', an input of node 'a'"),
        ([("x0", "a"), ("x0", "a")], "tensor 'a' is defined twice"),
        ([], "nothing defines tensor 'a', an output of the model"),
    ],
)
def test_malformed_graphs(tmp_path, edges, message):
    model = OnnxModel()
    model.input(1)
    model.graph.node.extend(helper.make_node("Relu", [a], [b]) for a, b in edges)
    model.output("a")
    assert_refused(model, tmp_path, pumice.ModelError, message)


def test_a_tensor_with_too_few_bytes(tmp_path):
    model = OnnxModel()
    model.case("Relu", model.weight(4, name="w"))
    model.graph.initializer[0].raw_data = bytes(6)
    assert_refused(model, tmp_path, pumice.ModelError, "cannot read the 16 bytes of tensor 'w'")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give --dim batch=MIN..MAX --dim x:2=MIN..MAX, or --shape"),
        ({"shapes": ["y=1"]}, "the model has no input 'y'; its inputs are ['x']"),
        ({"shapes": ["x=1x3"]}, "'x' has 3 axes, not 2"),
        ({"shapes": ["x=1x4x5"]}, "the model fixes axis 'x:1' at 3"),
        ({"shapes": ["x=1,3,5"]}, "expected sizes such as 1x3x224x224"),
        ({"shapes": ["1x3x5"]}, "expected NAME=VALUE"),
        ({"shapes": ["x=1x3x5"], "dims": ["x:2=4"]}, "both --shape and --dim"),
        ({"dims": ["rows=1..2"]}, "no dimension 'rows'; it has ['batch', 'x:0', 'x:2']"),
        ({"dims": ["batch=1-8"]}, "expected SIZE, MIN..MAX or MIN..MAX:STEP"),
        ({"dims": ["batch=8..1"]}, "expected MIN <= MAX < 2^31"),
        ({"dims": ["batch=1..8:2"]}, "steps of 2 do not reach 8"),
        ({"dims": ["batch=1", "batch=2"]}, "--dim is given twice for 'batch'"),
        ({"outputs": ["nope"]}, "the model has no tensor 'nope'"),
    ],
)
def test_options_that_do_not_fit(tmp_path, options, message):
    model = OnnxModel()
    model.case("Relu", model.input("batch", 3, None, name="x"))
    assert_refused(model, tmp_path, pumice.ArgumentError, message, **options)


def test_the_error_lists_what_is_inside_nodes_behind_a_refusal():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 20, "local": 1]>
        g (float[2, 2] x, bool c) => (float y) {
            first = com.example.First(x)
            chosen = If(c) <then_branch = a () => (float t) { t = Identity(first) },
                            else_branch = b () => (float e) { e = Identity(first) }>
            flag = Cast <to = 9> (chosen)
            late = If(flag) <then_branch = a () => (float t) { t = com.example.Second(x) },
                             else_branch = b () => (float e) { e = Identity(x) }>
            y = local.Helper(late)
        }
        <domain: "local", opset_import: ["": 20]> Helper (a) => (b) { b = com.example.Third(a) }""")
    with pytest.raises(pumice.UnsupportedError) as caught:
        pumice.compile(model)
    assert re.findall(r"example\.(\w+) \(node '\S+'\)", str(caught.value)) == [
        "First",
        "Second",
        "Third",
    ]
