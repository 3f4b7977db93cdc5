"""What a random graph is made of. Each step takes a float tensor, and gives another.

Where a result jumps, as at a comparison, a step first makes sure that rounding cannot decide it.
"""

import numpy as np
from onnx import TensorProto

from support.random_graph import require

STEPS = []
MARGIN = 1e-3


def step(function):
    STEPS.append(function)
    return function


@step
def activation(g, x):
    ops = "Relu Sigmoid Tanh Gelu Erf Neg Abs Softplus HardSwish LeakyRelu Elu Sin Mish Identity"
    return g.node(g.pick(*ops.split()), x)


@step
def arithmetic(g, x):
    return g.node(g.pick("Add", "Sub", "Mul", "Max", "Min"), x, g.partner(x))


@step
def gate(g, x):
    divisor = g.node("Sqrt", g.node("Add", g.node("Pow", x, np.float32(2)), np.float32(1)))
    return g.node(g.pick("Add", "Mul"), g.node("Div", x, divisor), g.partner(x))


@step
def choose(g, x):
    threshold = np.float32(g.random.uniform(-1, 1))
    require(all(np.abs(a - threshold).min() > MARGIN for a in g.values[x]))
    mask = g.node(g.pick("Less", "GreaterOrEqual"), x, threshold)
    if g.pick(True, False):
        return g.node("Where", g.node("Not", mask), x, g.partner(x))
    return g.node("Mul", g.node("Cast", mask, to=TensorProto.FLOAT), x)


@step
def transpose(g, x):
    return g.node("Transpose", x, perm=g.random.sample(range(g.rank(x)), g.rank(x)))


@step
def merge_axes(g, x):
    axis = g.axis(x)
    require(axis + 1 < g.rank(x))
    before, after = g.node("Shape", x, end=axis), g.node("Shape", x, start=axis + 2)
    return g.node("Reshape", x, g.node("Concat", before, [-1], after, axis=0))


@step
def split_axis(g, x):
    axis = g.axis(x)
    size = g.fixed(x, axis)
    factor = g.pick(*(f for f in range(1, size + 1) if size % f == 0))
    before, after = g.node("Shape", x, end=axis), g.node("Shape", x, start=axis + 1)
    return g.node("Reshape", x, g.node("Concat", before, [factor, -1], after, axis=0))


@step
def expand(g, x):
    axis = g.axis(x)
    if g.pick(True, False):
        return g.node("Tile", x, [2 if i == axis else 1 for i in range(g.rank(x))])
    return g.node("Expand", g.node("Unsqueeze", x, [axis]), [3, *[1] * (g.rank(x) - axis)])


@step
def take_slice(g, x):
    axis, stride = g.axis(x), g.pick(1, 1, 2, 3, -1)
    require(g.least(x, axis) > 2)
    start, end = (g.pick(0, 1, -2), g.pick(-1, 2**62)) if stride > 0 else (-1, -(2**62))
    return g.node("Slice", x, [start], [end], [axis], [stride])


@step
def split(g, x):
    axis = g.axis(x)
    require(g.fixed(x, axis) % 2 == 0)
    left, right = g.node("Split", x, axis=axis, num_outputs=2, outputs=2)
    return g.node("Mul", g.node("Sigmoid", left), right)


@step
def concat(g, x):
    axis = g.axis(x)

    def rest(y):
        return g.rank(y), g.shape(y)[:axis], g.shape(y)[axis + 1 :]

    others = g.random.choices([y for y in g.floats if rest(y) == rest(x)], k=g.pick(1, 2))
    return g.node("Concat", x, *others, axis=axis)


@step
def pad(g, x):
    axis, mode = g.axis(x), g.pick("constant", "constant", "edge", "reflect")
    require(g.least(x, axis) > 2)
    return g.node("Pad", x, [g.pick(0, 1, 2), g.pick(1, 2)], np.float32(0.5), [axis], mode=mode)


@step
def gather(g, x):
    axis = g.axis(x)
    indices = g.model.rng.integers(-g.least(x, axis), g.least(x, axis), g.pick((), 5, (2, 3)))
    return g.node("Gather", x, indices, axis=axis)


@step
def index_the_largest(g, x):
    axis = g.axis(x)
    require(g.least(x, axis) > 1)
    require(
        all(np.diff(np.sort(a, axis), axis=axis).take(-1, axis).min() > MARGIN for a in g.values[x])
    )
    indices = g.node("ArgMax", x, axis=axis)
    largest = g.node("GatherElements", x, indices, axis=axis)
    if g.pick(True, False):
        return g.node("Sub", x, largest)
    reduction = g.pick("none", "add")
    return g.node(
        "ScatterElements", x, indices, g.node("Neg", largest), axis=axis, reduction=reduction
    )


@step
def add_positions(g, x):
    count = g.node("Squeeze", g.node("Shape", x, start=-1))
    positions = g.node("Cast", g.node("Range", 0, count, 1), to=TensorProto.FLOAT)
    return g.node("Add", x, g.node("Cos", positions))


@step
def triangle(g, x):
    require(g.rank(x) > 1)
    return g.node("Trilu", x, g.pick(-1, 0, 2), upper=g.pick(0, 1))


@step
def reduce(g, x):
    op = g.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2")
    y = g.node(op, x, sorted({g.axis(x), g.axis(x)}), keepdims=(keep := g.pick(0, 1, 1)))
    return g.node("Sub", x, y) if keep and g.pick(True, False) else y


@step
def running_sum(g, x):
    return g.node("CumSum", x, g.axis(x), exclusive=g.pick(0, 1), reverse=g.pick(0, 1))


@step
def softmax(g, x):
    return g.node(g.pick("Softmax", "LogSoftmax"), x, axis=g.axis(x))


@step
def norm(g, x):
    op = g.pick("LayerNormalization", "RMSNormalization")
    return g.node(op, x, g.weight(g.fixed(x, -1)), epsilon=0.1)


@step
def norm_by_channel(g, x):
    g.rank(x, 3, 4)
    scale, bias, mean = (g.weight(g.fixed(x, 1)) for _ in range(3))
    if g.pick(True, False):
        return g.node("InstanceNormalization", x, scale, bias, epsilon=0.1)
    variance = g.model.weight(g.fixed(x, 1), low=0.5, high=2)
    return g.node("BatchNormalization", x, scale, bias, mean, variance)


@step
def dense(g, x):
    depth, width = g.fixed(x, -1), g.pick(1, 5, 8, 16, 33, 48)
    return g.node("Add", g.node("MatMul", x, g.weight(depth, width, depth=depth)), g.weight(width))


@step
def sibling_products(g, x):
    depth, width = g.fixed(x, -1), g.pick(7, 16)
    a, b = (g.node("MatMul", x, g.weight(depth, width, depth=depth)) for _ in range(2))
    return g.node("Mul", g.node("Gelu", a), b)


@step
def product_of_activations(g, x):
    require(g.rank(x) > 1)
    other = g.pick(*(y for y in g.floats if g.shape(y) == g.shape(x)))
    equation = g.pick("...ik,...jk->...ij", "...ki,...kj->...ij")
    return g.node("Mul", g.node("Einsum", x, other, equation=equation), np.float32(0.1))


@step
def attention(g, x):
    g.rank(x, 4)
    depth = g.fixed(x, 3)
    key, value = (g.pick(*(y for y in g.floats if g.shape(y) == g.shape(x))) for _ in range(2))
    query = g.node("Tanh", x)
    if g.pick(True, False):
        return g.node("Attention", query, key, value, is_causal=g.pick(0, 1))
    scores = g.node("MatMul", query, g.node("Transpose", key, perm=[0, 1, 3, 2]))
    weights = g.node("Softmax", g.node("Div", scores, np.float32(depth**0.5)))
    return g.node("MatMul", weights, value)


def hide_scores(g, x):
    rank = g.rank(x, 3, 4)
    scores = g.node(
        "MatMul", x, g.node("Transpose", x, perm=[*range(rank - 2), rank - 1, rank - 2])
    )
    hidden = g.model.rng.random((g.fixed(x, -2),) * 2) < 0.4
    fill = np.float32(g.pick(-1e9, np.finfo(np.float32).min))
    return g.node("MatMul", g.node("Softmax", g.node("Where", hidden, fill, scores)), x)


def draw_window(g, x):
    axes = g.rank(x, 3, 4) - 2
    kernel = [g.pick(1, 2, 3) for _ in range(axes)]
    pads = [size // 2 for size in kernel] * 2
    return {"kernel_shape": kernel, "pads": pads, "strides": [g.pick(1, 1, 2)] * axes}


@step
def convolve(g, x):
    window, channels = draw_window(g, x), g.fixed(x, 1)
    groups = g.pick(1, 1, channels, 2 - channels % 2)
    filters, depth = groups * g.pick(1, 3, 8), channels // groups
    fan_in = depth * np.prod(window["kernel_shape"])
    weights = g.weight(filters, depth, *window["kernel_shape"], depth=fan_in)
    return g.node("Conv", x, weights, g.weight(filters), group=groups, **window)


@step
def convolve_transposed(g, x):
    window, channels = draw_window(g, x), g.fixed(x, 1)
    require(min(g.least(x, 2), g.least(x, -1)) > 1)
    weights = g.weight(channels, g.pick(3, 8), *window["kernel_shape"], depth=channels)
    return g.node("ConvTranspose", x, weights, **window)


@step
def pool(g, x):
    return g.node(g.pick("MaxPool", "AveragePool"), x, **draw_window(g, x))


@step
def resize(g, x):
    g.rank(x, 4)
    return g.node("Resize", x, None, np.float32([1, 1, 2, 2]), mode=g.pick("nearest", "linear"))


@step
def shuffle_pixels(g, x):
    g.rank(x, 4)
    require(g.fixed(x, 1) % 4 == 0)
    return g.node("DepthToSpace", x, blocksize=2, mode=g.pick("DCR", "CRD"))


def wave(g, x):
    return g.node(g.pick("Sin", "Cos", "Tanh", "Erf", "Abs", "Neg", "Sigmoid"), x)


def narrow_and_widen(g, x):
    half = g.node("Cast", g.floats[0], to=TensorProto.FLOAT16)
    require(g.shape(x) == g.shape(half))
    return g.node("Add", x, g.node("Cast", half, to=TensorProto.FLOAT))


# The steps whose results ONNX defines for infinities and NaNs too. It leaves open, for one, whether
# a pool or an argmax sees a NaN.
STEPS_FOR_EXTREMES = [
    *(arithmetic, choose, concat, dense, expand, gather, hide_scores, merge_axes),
    *(narrow_and_widen, pad, sibling_products, split_axis, take_slice, transpose, triangle, wave),
]
