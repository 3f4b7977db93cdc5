"""The public graph builder."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import pumice
from pumice import graph as g
from support.compare import find_mismatch
from support.manual import check_page

# `m` is NumPy or the builder; x is float32 [n, 6], w float32 [6, 6] and i int32 [3].
LIKE_NUMPY = [
    lambda m, x, w, i: (2 - x) * w[0] / (1 + abs(x)) ** 1.5 + 1 / (3 + -m.tanh(x)),
    lambda m, x, w, i: m.where((x > 0) & ~(x >= 1) | (x == w[1]), m.exp(x), m.minimum(x, -1)),
    lambda m, x, w, i: (~i ^ 5) - 2 * i,
    lambda m, x, w, i: m.maximum(x > 0, x < -1) ^ m.minimum(x > -1, x < 1),
    lambda m, x, w, i: x @ w.transpose(),
    lambda m, x, w, i: x[-1] + x[0, :100] + x[-2:, None, ...][1, 0],
    lambda m, x, w, i: x[1:, 1:-1:2].reshape(-1),
    lambda m, x, w, i: m.concat([m.sum(x, 0, keepdims=True), m.pad(x[:, 2:], [(1, 0), (2, 0)])]),
    lambda m, x, w, i: m.mean(x) + m.max(x, (0, -1)) - m.min(w, 1),
    lambda m, x, w, i: m.argmax(x, 1),
    lambda m, x, w, i: m.take(x, i, 1) * x.shape[0],
    lambda m, x, w, i: m.broadcast_to(m.arange(x.shape[0], dtype="float32"), (2, x.shape[0])),
    lambda m, x, w, i: x.shape[0] - (x.shape[0] + x.shape[0] * (x @ w[0])),
    lambda m, x, w, i: m.sum(x.reshape((-1, np.int64(2), 3)).transpose((1, 0, 2)), np.int64(2)),
    lambda m, x, w, i: m.polyval(w[0], x / 2),
]


def test_operators_follow_numpy(checked_device):
    rng, graph = np.random.default_rng(0), g.Graph()
    w, i = rng.normal(size=(6, 6)).astype(np.float32), np.array([4, -1, 0], np.int32)
    inputs = [graph.input("x", [graph.dim("n", 2, 9), 6]), graph.input("i", [3], "int32")]
    operands = inputs[0], graph.weight("w", w), inputs[1]
    graph.entry("main", inputs, {str(n): f(g, *operands) for n, f in enumerate(LIKE_NUMPY)})
    module = pumice.compile(graph, device=checked_device)
    for rows in (2, 7):
        x = rng.normal(size=(rows, 6)).astype(np.float32)
        for index, (got, function) in enumerate(zip(module(x, i), LIKE_NUMPY, strict=True)):
            want = function(np, x, w, i)
            assert (index, got.dtype, find_mismatch(got, want)) == (index, want.dtype, None)


def test_layers_follow_pytorch(checked_device):
    rng, graph = np.random.default_rng(0), g.Graph()
    shapes = [(1, 4, 5, 6), (6, 2, 3, 3), (6,), (6, 6), (5, 5)]
    arrays = [rng.normal(size=shape).astype(np.float32) for shape in shapes]
    x, filters, bias, w, mask = inputs = [graph.input(str(n), s) for n, s in enumerate(shapes)]
    results = [
        g.conv(x, filters, bias, stride=2, padding=1, groups=2),
        g.gelu(g.linear(g.layer_norm(x, axis=[2, 3]), w, bias)),
        g.linear(bias, graph.weight("q", g.quantize(arrays[3], 8, 4))),
        g.log_softmax(x, 1),
        g.attention(x, x[:, :2], x[:, 2:], mask=mask),
    ]
    graph.entry("main", inputs, {str(n): y for n, y in enumerate(results)})
    x, filters, bias, w, mask = map(torch.from_numpy, arrays)
    wanted = [
        functional.conv2d(x, filters, bias, stride=2, padding=1, groups=2),
        functional.gelu(functional.linear(functional.layer_norm(x, [5, 6]), w, bias)),
        g.quantize(arrays[3], 8, 4).dequantize() @ arrays[2],
        functional.log_softmax(x, 1),
        functional.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], mask, enable_gqa=True),
    ]
    for got, want in zip(
        pumice.compile(graph, device=checked_device)(*arrays), wanted, strict=True
    ):
        assert find_mismatch(got, want) is None


def test_the_manual_prints_what_it_shows():
    check_page("graph-builder.md")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda graph, x, s: x + x.astype("float16"), "found float32 and float16"),
        (lambda graph, x, s: np.ones(4) + x, "expected a Tensor, found ndarray"),
        (lambda graph, x, s: x.astype("int32") * 0.5, "0.5 is not a number of type int32"),
        (lambda graph, x, s: x.astype("int32") / 2, "/ takes floats"),
        (lambda graph, x, s: x.astype("complex64"), "'complex64' is not one of"),
        (lambda graph, x, s: bool(x > 0), "not known until the model runs"),
        (lambda graph, x, s: x[1], "index 1 can be outside an axis of n"),
        (lambda graph, x, s: x[x], "cannot index with a Tensor"),
        (lambda graph, x, s: x[0, 0, 0], "too many indices"),
        (lambda graph, x, s: x.reshape(-1, 3), r"cannot reshape \[n, 4\] to \[-1, 3\]"),
        (lambda graph, x, s: g.sum(x, 2), "axis 2 is out of range"),
        (lambda graph, x, s: g.linear(x, x.transpose()), "cannot multiply"),
        (lambda graph, x, s: g.attention(x, x, x), r"expected queries \[B, H, S, D\]"),
        (lambda graph, x, s: g.rotary(x, x, x), r"broadcast"),
        (lambda graph, x, s: (x > 0) + (x > 1), "type bool are not supported"),
        (lambda graph, x, s: g.sum(x > 0), "type bool are not supported"),
        (lambda graph, x, s: g.softmax(x.astype("int32")), "type int32 are not supported"),
        (lambda graph, x, s: g.linear(x.astype("int32"), x), "float32 weights to int32"),
        (lambda graph, x, s: ~x, "~ takes booleans or integers"),
        (lambda graph, x, s: g.polyval(x, x), "expected a vector of coefficients"),
        (lambda graph, x, s: x.shape[0] // -1, "cannot divide the size n by -1"),
        (lambda graph, x, s: g.arange(2.5), "expected a size from Graph.dim"),
        (lambda graph, x, s: g.constant(2**40), "out of bounds for int32"),
        (lambda graph, x, s: g.pad(x, [1, 1]), r"expected a list of \(before, after\)"),
        (lambda graph, x, s: g.layer_norm(x, [4]), "expected a number as epsilon"),
        (lambda graph, x, s: g.layer_norm(x, -1), "expected an epsilon of 0 or more"),
        (lambda graph, x, s: g.conv(x[None], s[None, None], stride=[2]), "one integer as stride"),
        (lambda graph, x, s: g.custom("blur.comp"), "or a pathlib.Path, found 'blur.comp'"),
        (lambda graph, x, s: graph.weight(np.ones(3), "w"), "expected a string as a name"),
        (lambda graph, x, s: graph.entry("f", [x], x), "expected a dict of outputs"),
        (lambda graph, x, s: g.Graph().entry("f", [x], {"y": x}), "dimension 'n' belongs to an"),
        (lambda graph, x, s: graph.dim("n", 1, 2), "already has the dimension 'n'"),
        (lambda graph, x, s: graph.dim("m", 1, 4, 2), "not a range of sizes"),
        (lambda graph, x, s: graph.input("y", ["n"]), "expected a size from Graph.dim"),
        (lambda graph, x, s: graph.state("t", x.shape), "needs a fixed shape"),
        (lambda graph, x, s: graph.entry("f", [], {"y": -x}), "'f': it needs the input 'x'"),
        (lambda graph, x, s: graph.entry("f", [-x], {"y": x}), "expected inputs from Graph.input"),
        (lambda graph, x, s: graph.entry("f", [x], {}), "expected an output or an update"),
        (lambda graph, x, s: graph.entry("f", [x], {}, {s: x}), "but its update is"),
        (lambda graph, x, s: graph.entry("f", [x], {}, {x: x}), "to come from Graph.state"),
        (lambda graph, x, s: g.Graph().entry("f", [], {"y": s}), "belongs to another graph"),
        (lambda graph, x, s: pumice.compile(graph), "no entry point"),
    ],
)
def test_mistakes_are_named(mistake, message):
    graph = g.Graph()
    with pytest.raises(pumice.Error, match=message):
        mistake(graph, graph.input("x", [graph.dim("n", 1, 8), 4]), graph.state("s", [4]))
