"""Sizes that depend on data, against ONNX Runtime."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import pumice
from pumice import graph as g
from pumice._commands.cli import main
from support.onnx_text import agree, parse, random
from support.tools import succeed


def test_boolean_indexing_and_its_inverse(checked_device):
    """As PyTorch exports `y[x > 0] = 2 * x[x > 0]`. One mask is measured once."""
    model = parse("""main (float[n, 5] x) => (float[] picked, float[] y, int64[] where, float mean)
        <float zero = {0}> {
        mask = Greater (x, zero)
        where = NonZero (mask)
        indices = Transpose (where)
        picked = GatherND (x, indices)
        doubled = Add (picked, picked)
        again = NonZero (mask)
        places = Transpose (again)
        y = ScatterND (x, places, doubled)
        mean = ReduceSum <keepdims = 0> (picked)
    }""")
    module = pumice.compile(model, dims={"n": (1, 40)}, device=checked_device)
    assert len(module.dims) == 2
    for x in (random(3, 5), random(40, 5), -np.ones((2, 5), "f4"), np.ones((40, 5), "f4")):
        agree(module, model, x)
    x = random(3, 5)
    assert np.array_equal(module.run([x], on_device=True)["picked"], x[x > 0])
    assert module.benchmark([x], warmup=0, limit=0.01).device_seconds > 0


SPEECH = """main (float[40] durations) => (float[] y) <int64 zero = {0}, int64 one = {1},
    int64[1] first = {0}, int64[1] two = {2}> {
    sum = ReduceSum <keepdims = 0> (durations)
    total = Cast <to = 7> (sum)
    [frames] times = Range (zero, total, one)
    length = Unsqueeze (total, first)
    shape = Concat <axis = 0> (two, length)
    ones = ConstantOfShape <value = float[1] {1}> (shape)
    ramp = Cast <to = 1> (times)
    y = Add (ones, ramp)
}"""


def lasting(frames):
    return np.float32([frames] + [0] * 39)


def test_python_widens_bounds_as_it_needs(checked_device, tmp_path):
    model = parse(SPEECH)
    module = pumice.compile(model, device=checked_device)
    for frames in (7, 3000, 0, 7):
        agree(module, model, lasting(frames))
    with pytest.raises(pumice.ExecutionError, match="computed -2 for the dimension"):
        module(lasting(-2))
    with pytest.raises(pumice.ArgumentError, match=r"dims=\{'measured:frames': \(MIN, MAX\)\}"):
        module.save(tmp_path / "model.pumice")


def test_a_saved_module_needs_bounds(checked_device, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.onnx").write_bytes(parse(SPEECH).SerializeToString())
    command = ["compile", "model.onnx", "-o", "model.pumice", "--target=portable"]
    assert main(command) != 0
    [flag] = re.findall(r"give --dim (\S+)", capsys.readouterr().err)
    assert main([*command, "--dim", flag.replace("MAX", "50")]) == 0

    np.save("x.npy", lasting(9))
    succeed("pumice-run", "model.pumice", "--input", "@x.npy", "--output", "@y.npy", cwd=tmp_path)
    assert np.load("y.npy").shape == (2, 9)
    with pytest.raises(pumice.ExecutionError, match=r"51 for .*'measured:frames'.* 1\.\.50"):
        pumice.load("model.pumice", checked_device)(lasting(51))


def test_slices_counts_and_ranges_from_data(checked_device):
    model = parse("""main (float[40] x) => (float[] tail, float[] top, float[] steps, float[] kept)
        <int64[1] far = {1000}, int64[1] back = {20}, float zero = {0}, float step = {-0.125}> {
        best = ArgMax (x)
        start = Sub (best, back)
        tail = Slice (x, start, far)
        top, ranks = TopK (x, best)
        least = ReduceMin <keepdims = 0> (x)
        steps = Range (zero, least, step)
        mask = Less (tail, zero)
        kept = Compress (tail, mask)
    }""")
    module = pumice.compile(model, device=checked_device)
    for best in (3, 33):
        x = random(40)
        x[best] = 2
        agree(module, model, x)


def test_a_backward_slice_between_places_from_data(checked_device):
    model = parse("""main (float[9] x, int64[40] places) => (float[] y)
        <int64[1] zero = {0}, int64[1] one = {1}, int64[1] step = {-2}> {
        start = Gather (places, zero)
        end = Gather (places, one)
        y = Slice (x, start, end, zero, step)
    }""")
    module = pumice.compile(model, device=checked_device)
    for places in [(7, 2), (-1, -(2**63)), (99, 0), (2, 7), (-99, -99), (-2, -9), (0, -10)]:
        agree(module, model, random(9), np.resize(np.int64(places), 40))


def test_scan_outputs_of_a_loop_that_data_ends(checked_device):
    model = parse("""main (float x) => (float y, float[] all)
        <int64 most = {6}, bool go = {1}, float limit = {50}> {
        y, all = Loop (most, go, x) <body = f (int64 i, bool c, float a)
            => (bool more, float b, float seen) {
            b = Add (a, a)
            seen = Identity (a)
            more = Less (b, limit)
        }>
    }""")
    module = pumice.compile(model, device=checked_device)
    for x in (40, 7, 0.1):
        agree(module, model, np.float32(x))


def test_non_maximum_suppression(checked_device):
    model = parse("""main (float[2, n, 4] boxes, float[2, 3, n] scores) => (int64[] kept)
        <int64[1] most = {7}, float[1] overlap = {0.2}, float[1] least = {0.5}> {
        kept = NonMaxSuppression (boxes, scores, most, overlap, least)
    }""")
    module = pumice.compile(model, dims={"n": (1, 64)}, device=checked_device)
    for count, scale in [(50, 1), (5, 1), (9, 0)]:
        agree(module, model, random(2, count, 4), random(2, 3, count) * scale)


def test_a_stored_module_with_every_marker(checked_device):
    """control.pumice is control.txt, compiled for `portable` with n from 1 to 8."""
    folder = Path(__file__).with_name("version2")
    module = pumice.load(folder / "control.pumice", checked_device)
    markers = module.describe()["programs"][0]["entry_plans"][0]["markers"]
    assert {x["flow"] for x in markers} == {"for", "while", "if", "else", "measure", "end"}
    model = onnx.parser.parse_model((folder / "control.txt").read_text())
    for count in (3, 8):
        agree(module, model, random(count))


def flows(module):
    markers = module.describe()["programs"][0]["entry_plans"][0]["markers"]
    return [x["flow"] for x in markers if x["flow"] != "end"]


def test_shapes_from_data(checked_device):
    model = parse("""main (float[40] x) => (float[] folded, float[] grown, float[] a, float[] b)
        <int64[1] zero = {0}, int64[1] two = {2}, int64[1] four = {4}, int64[1] six = {6}> {
        whole = Cast <to = 7> (x)
        shape = Slice (whole, zero, two)
        folded = Reshape (x, shape)
        sizes = Slice (whole, two, four)
        grown = Resize <mode = "linear"> (folded, , , sizes)
        parts = Slice (whole, four, six)
        a, b = Split (x, parts)
    }""")
    module = pumice.compile(model, device=checked_device)
    for start in [5, 8, 7, 3, 15, 25], [-1, 4, 2, 9, 40, 0]:
        agree(module, model, np.float32([*start, *random(34)]))
    with pytest.raises(pumice.ExecutionError):
        module(np.float32([5, 7, 7, 3, 15, 25, *random(34)]))


def test_unique_rows_in_the_order_first_seen(checked_device):
    model = parse("""main (float[n, 2] x) =>
        (float[] y, int64[] first, int64[] back, int64[] counts) {
        y, first, back, counts = Unique <axis = 0, sorted = 0> (x)
    }""")
    module = pumice.compile(model, dims={"n": (1, 40)}, device=checked_device)
    for count in (1, 33):
        agree(module, model, random(count, 2).round() + 0.0)


def test_branches_of_different_sizes(checked_device):
    model = parse("""main (float[40] x) => (float[] y) <float zero = {0}> {
        sum = ReduceSum (x)
        flag = Greater (sum, zero)
        y = If (flag) <
            then_branch = a () => (float[] some) {
                mask = Greater (x, zero)
                some = Compress (x, mask)
            },
            else_branch = b () => (float[] twice) { twice = Concat <axis = 0> (x, x) }>
    }""")
    module = pumice.compile(model, device=checked_device)
    for shift in (0.5, -0.5):
        agree(module, model, random(40) + np.float32(shift))


def test_a_loop_whose_tensors_shrink_and_grow(checked_device):
    """It keeps the elements above their mean until one is left, and lists what it kept."""
    model = parse("""main (float[40] x) => (float[] last, float[] all, float[] means)
        <bool go = {1}, int64 one = {1}> {
        last, all, means = Loop ("", go, x, x) <body = f (int64 i, bool c, float[] a, float[] seen)
            => (bool more, float[] b, float[] longer, float mean) {
            mean = ReduceMean <keepdims = 0> (a)
            mask = Greater (a, mean)
            b = Compress (a, mask)
            longer = Concat <axis = 0> (seen, b)
            count = Size (b)
            more = Greater (count, one)
        }>
    }""")
    module = pumice.compile(model, device=checked_device)
    for _ in range(2):
        agree(module, model, x := random(40))
    assert module.benchmark([x], warmup=0, limit=0.01).device_seconds > 0


def test_measuring_with_a_state(checked_device):
    model = parse("""main (float[40] x, float[1] old) => (float[] y, float[1] new) {
        mask = Greater (x, old)
        y = Compress (x, mask)
        new = ReduceMean (y)
    }""")
    module, x, mean = pumice.compile(model, state="old=new", device=checked_device), random(40), 0
    for _ in range(3):
        assert np.array_equal(module(x), x[x > mean])
        mean = x[x > mean].mean()


def test_the_graph_builder(checked_device):
    graph = g.Graph()
    x, scores = graph.input("x", [6, 4]), graph.input("scores", [6])
    count = graph.measure("count", g.argmax(scores), 0, 4)
    outputs = {
        "rows": g.compress(scores > 0.25, x),
        "where": g.argwhere(x > 2),
        "distinct": g.unique(x),
        "kept": g.nms(x, scores, 0.4),
        "steps": g.arange(count),
    }
    graph.entry("main", [x, scores], outputs)
    module = pumice.compile(graph, device=checked_device)
    x = np.float32([[0, 0, 2, 2], [0, 0, 2, 1], [1, 1, 3, 3]] * 2)
    scores = np.float32([0.3, 0.1, 0.5, 0.9, 0.2, 0.4])
    expected = x[scores > 0.25], np.argwhere(x > 2), np.unique(x), [3, 2], np.arange(3)
    for got, want in zip(module(x, scores), expected, strict=True):
        assert np.array_equal(got, want)
    with pytest.raises(pumice.ExecutionError, match="computed 5 for the dimension 'count'"):
        module(x, np.arange(6, dtype=np.float32))


def test_copies_for_each_class_run_as_one(checked_device):
    def compile_for(classes):
        steps = "".join(
            f"""c{i} = Constant <value_int = {i}> ()
            s{i} = Gather <axis = 1> (x, c{i})
            m{i} = Greater (s{i}, zero)
            y{i} = Compress (s{i}, m{i})
            """
            for i in range(classes)
        )
        parts = ", ".join(f"y{i}" for i in range(classes))
        model = parse(f"""main (float[9, 100] x) => (float[] y) <float zero = {{0}}> {{
            {steps} y = Concat <axis = 0> ({parts})
        }}""")
        module = pumice.compile(model, device=checked_device)
        agree(module, model, random(9, 100))
        assert flows(module) == ["measure"]
        return len(module.program.dispatches["main"])

    assert compile_for(100) <= compile_for(5) + 2
