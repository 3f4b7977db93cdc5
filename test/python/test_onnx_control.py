"""If, Loop, Scan, sequences and recurrent layers, against ONNX Runtime."""

import pytest

import pumice
from support.onnx_model import OnnxModel
from support.onnx_text import agree, parse, random


def flows(module):
    return [x["flow"] for x in module.describe()["programs"][0]["entry_plans"][0]["markers"]]


def test_a_loop_that_data_ends_with_a_branch_in_it(checked_device):
    model = parse("""main (int64 most, bool go, float[3] x) => (float[3] y) <float ten = {10}> {
        y = Loop (most, go, x) <body = f (int64 i, bool c, float[3] a) => (bool more, float[3] b) {
            top = ReduceMax <keepdims = 0> (a)
            step = Cast <to = 1> (i)
            behind = Less (top, step)
            b = If (behind) <
                then_branch = add () => (float[3] t) { t = Add (a, step) },
                else_branch = same () => (float[3] e) { e = Identity (a) }>
            more = Less (top, ten)
        }>
    }""")
    module = pumice.compile(model, device=checked_device)
    assert flows(module) == ["while", "if", "else", "end", "end"]
    for most, go in [(2**62, True), (3, True), (0, True), (-1, True), (5, False)]:
        agree(module, model, most, go, random(3))


def test_a_loop_over_a_size_with_a_scan_output_and_a_sequence(checked_device):
    model = parse("""main (float[n, 3] x, float[3] h) =>
        (float[] last, float[] joined, float[] all) {
        shape = Shape <end = 1> (x)
        n = Squeeze (shape)
        first = SequenceConstruct (h)
        rows = SplitToSequence <keepdims = 0> (x)
        last, list, all = Loop (n, "", h, first) <
            body = trip (int64 i, bool c, float[3] a, seq(float[3]) s)
                => (bool more, float[3] b, seq(float[3]) t, float[3] negated) {
                row = SequenceAt (rows, i)
                b = Add (a, row)
                t = SequenceInsert (s, b)
                negated = Neg (b)
                more = Identity (c)
            }>
        joined = ConcatFromSequence <axis = 1, new_axis = 1> (list)
    }""")
    module = pumice.compile(model, dims={"n": (1, 5000)}, device=checked_device)
    assert flows(module) == ["for", "end"]
    for count in (1, 6):
        agree(module, model, random(count, 3), random(3))


GROWING = """main (float[2] x) => (float[] y) <int64 count = {%d}> {
    y = Loop (count, "", x) <body = trip (int64 i, bool c, float[] a) => (bool more, float[] b) {
        b = Concat <axis = 0> (a, x)
        more = Identity (c)
    }>
}"""


def test_a_loop_whose_shapes_change_is_unrolled_or_measured(checked_device):
    module = pumice.compile(parse(GROWING % 3), device=checked_device)
    assert flows(module) == [] and module([1, 2]).tolist() == [1, 2] * 4
    module = pumice.compile(parse(GROWING % 2049), device=checked_device)
    assert "for" in flows(module) and module([1, 2]).tolist() == [1, 2] * 2050


def test_scan_along_any_axis_in_both_directions(checked_device):
    model = parse("""main (float[2] h, float[2, n] a, float[n, 2] b) =>
        (float[] y, float[] p, float[] q) {
        y, p, q = Scan (h, a, b) <
            num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [0, 1],
            scan_output_axes = [1, 0], scan_output_directions = [1, 0],
            body = trip (float[2] s, float[2] u, float[2] v) =>
                (float[2] t, float[2] w, float[2] z) {
                w = Mul (s, u)
                t = Add (w, v)
                z = Neg (v)
            }>
    }""")
    module = pumice.compile(model, dims={"n": (1, 8)}, device=checked_device)
    for count in (1, 5):
        agree(module, model, random(2), random(2, count), random(count, 2))


def test_a_loop_of_no_trips_gives_empty_scan_outputs(checked_device):
    model = parse("""main (float[2] h, float[0, 2] x) => (float[] y, float[] all) {
        y, all = Scan (h, x) <num_scan_inputs = 1,
            body = trip (float[2] s, float[2] u) => (float[2] t, float[2] w) {
                t = Add (s, u)
                w = Neg (t)
            }>
    }""")
    y, stacked = pumice.compile(model, device=checked_device)([1, 2], random(0, 2))
    assert (y.tolist(), stacked.shape) == ([1, 2], (0, 2))


def test_a_branch_appends_to_a_sequence(checked_device):
    model = parse("""main (float[40] x) => (float[] y, int64 count) <float zero = {0}> {
        one = SequenceConstruct (x)
        sum = ReduceSum <keepdims = 0> (x)
        flag = Greater (sum, zero)
        list = If (flag) <
            then_branch = a () => (seq(float[]) t) { n = Neg (x)  t = SequenceInsert (one, n) },
            else_branch = b () => (seq(float[]) e) { e = Identity (one) }>
        y = ConcatFromSequence <axis = 0> (list)
        count = SequenceLength (list)
    }""")
    module = pumice.compile(model, device=checked_device)
    for offset in (1, -1):
        agree(module, model, random(40) + offset)


def test_sequences_of_a_fixed_length(checked_device):
    model = parse("""main (float[2, 7] x) => (float[] y, float[] z, int64 count)
        <int64 three = {3}, int64 one = {1}, int64 last = {-1}> {
        parts = SplitToSequence <axis = 1> (x, three)
        moved = SequenceAt (parts, last)
        fewer = SequenceErase (parts)
        more = SequenceInsert (fewer, moved, one)
        mapped = SequenceMap (more) <body = each (float[] a) => (float[] b) { b = Neg (a) }>
        y = ConcatFromSequence <axis = -1> (mapped)
        z = SequenceAt (mapped, one)
        count = SequenceLength (fewer)
    }""")
    agree(pumice.compile(model, device=checked_device), model, random(2, 7))


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = SequenceConstruct (x)", "output 'y': a sequence is not supported"),
        ("s = SequenceConstruct (x) y = Neg (s)", r"cannot be a seq\(tensor\(float\)\)"),
        ("s = SequenceEmpty () y = SequenceAt (s, two)", "position 2 is out of range"),
        (
            """y = Loop (two, "", x) <body = b (int64 i, bool c, float[] a) => (bool d, float[] e) {
                d = Identity (c)  f = Det (a)  g = Hardmax9 (a)  e = Add (f, g) }>""",
            "it holds Det .*; Hardmax9",
        ),
        (
            """m = ReduceMax (x)  c = Cast <to = 9> (m)
            y = If (c) <then_branch = a () => (float[] t) { t = Det (x) },
                else_branch = b () => (float[] e) { e = Hardmax9 (x) }>""",
            "it holds Det .*, and it holds Hardmax9",
        ),
        (
            """m = ReduceMax (x)  c = Cast <to = 9> (m)  r = Squeeze (m)
            y = If (c) <then_branch = a () => (seq(float[]) t) { t = SequenceConstruct (r) },
                else_branch = b () => (float[] e) { e = Constant <value_floats = [1.0]> () }>""",
            "one branch gives a sequence where the other gives a tensor",
        ),
        (
            'y = Loop (two, "", x) <body = b (int64 i) => (float[] e) { e = Neg (x) }>',
            "cannot have",
        ),
        (
            """y = Scan (x) <num_scan_inputs = 2,
                body = b (float[] a) => (float[] e) { e = Neg (a) }>""",
            "num_scan_inputs = 2 does not fit",
        ),
    ],
)
def test_refusals(nodes, message):
    with pytest.raises(pumice.Error, match=message):
        pumice.compile(
            parse(f"main (float[9, 9] x) => (float[] y) <int64 two = {{2}}> {{ {nodes} }}")
        )


def recurrent(op, gates, batch, size, **attributes):
    model = OnnxModel()
    weights = [model.weight(2, gates * size, k, low=-0.3, high=0.3) for k in (5, size)]
    inputs = [model.input("length", batch, 5), *weights, model.weight(2, 2 * gates * size)]
    options = {"hidden_size": size, "direction": "bidirectional", "outputs": 2 + (op == "LSTM")}
    model.case(op, *inputs, **options, **attributes)
    return model.proto


def count_step_dispatches(plan):
    start, end = plan["markers"]
    return end["position"] - start["position"]


LAYERS = [("LSTM", 4, {}), ("GRU", 3, {"linear_before_reset": 1}), ("RNN", 1, {})]


@pytest.mark.parametrize(("op", "gates", "attributes"), LAYERS)
def test_a_recurrent_step_is_one_dispatch(op, gates, attributes):
    kernels = []
    for batch, length, precision in [(1, 20, "f16"), (1, 5000, "f16"), (32, (1, 300), "f32")]:
        options = {"dims": {"length": length}, "precision": precision, "target": "nvidia-h100"}
        module = pumice.compile(recurrent(op, gates, batch, 64, **attributes), **options)
        program = module.describe()["programs"][0]
        assert set(map(count_step_dispatches, program["entry_plans"] + program["variants"])) == {1}
        kernels.append(len(program["kernels"]))
    assert kernels[1] <= kernels[0] + 2


@pytest.mark.parametrize(
    ("op", "gates", "batch", "size", "precision", "attributes"),
    [
        ("LSTM", 4, 1, 16, "f32", {}),
        ("LSTM", 4, 33, 32, "f16", {}),
        ("LSTM", 4, 3, 7, "f32", {"input_forget": 1}),
        ("GRU", 3, 2, 6, "f32", {"linear_before_reset": 1}),
        ("GRU", 3, 2, 8, "f32", {"activations": ["Sigmoid", "Tanh", "Sigmoid", "Relu"]}),
    ],
)
def test_recurrent_layers_of_any_length(
    checked_device, op, gates, batch, size, precision, attributes
):
    model = recurrent(op, gates, batch, size, **attributes)
    options = {"dims": {"length": (1, 3000)}, "precision": precision, "device": checked_device}
    module = pumice.compile(model, **options)
    for length in (1, 12):
        agree(
            module, model, random(length, batch, 5), tolerance=5e-3 if precision == "f16" else None
        )
