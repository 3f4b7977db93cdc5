"""What lies between convolutions: long norms, concatenations, upsampling and wide windows."""

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import layers, normalization, transformer, views
from pumice._ir.module import Function, Module
from pumice._ir.sizes import Dim
from pumice._ir.text import F16, F32
from pumice._ir.transposed_conv import transposed_conv
from pumice._ir.values import Input
from support import reference
from support.compare import find_mismatch
from support.model import Model, annotate
from support.products import window


def convolve(model, image, filters, sliding=None, groups=1):
    """Takes and gives a value with its elements. The default window keeps the image's size."""
    x, data = image
    sliding = sliding or window([1] * (x.rank - 2))
    shape = (filters, x.shape[1] // groups, *sliding.shape)
    w, weights = model.normal(shape, x.dtype, scale=np.prod(shape[1:]) ** -0.5, weight=True)
    b, bias = model.normal((filters,), x.dtype, weight=True)
    want = reference.conv(data, weights, sliding, groups) + bias.reshape(-1, *[1] * (x.rank - 2))
    return layers.conv(x, w, b, sliding, groups=groups), want


def relu(image):
    return ew.maximum(image[0], 0), np.maximum(image[1], 0)


def join(*images):
    values, data = zip(*images, strict=True)
    return views.concat(values, 1), np.concatenate(data, 1)


def upsample(image, factors):
    x, data = image
    for axis, factor in enumerate(factors, start=2):
        x, data = views.repeat_each(x, axis, factor), data.repeat(factor, axis)
    return x, data


def count_kernels(run):
    """Without the copy that puts the input's channels last."""
    return len(run.dispatches) - 1


@pytest.mark.parametrize(
    ("shape", "groups", "kernels"),
    [((2, 12, 5, 7), 3, 3), ((1, 12, 131, 127), 3, 4), ((1, 16, 5003), 16, 4)],
)
def test_group_norm_between_convolutions(tools, device, shape, groups, kernels):
    model = Model()
    x, data = convolve(model, model.normal(shape), shape[1])
    (scale, scales), (bias, biases) = (model.normal(shape[1:2], weight=True) for _ in range(2))
    rows = reference.norm("layer", data.reshape(len(data), groups, -1), [2], 1e-5)
    along = (-1, *[1] * (len(shape) - 2))
    want = rows.reshape(shape) * scales.reshape(along) + biases.reshape(along)
    y = normalization.group_norm(x, groups, scale, bias, 1e-5)
    model.expect("norm", *convolve(model, relu((y, want)), 8))
    assert count_kernels(model.check(tools, device)) == kernels


@pytest.mark.parametrize(
    ("target", "schedule"),
    [
        *(("portable", kind) for kind in ["register_tile", "gemv", "small_batch"]),
        *(
            pytest.param("device", f"{kind}_matrix", marks=pytest.mark.matrix)
            for kind in ["staged", "packed"]
        ),
    ],
    indirect=["target"],
)
def test_scaling_runs_in_the_loads_of_a_narrow_product(tools, target, schedule):
    model = Model()
    for channels in 13, 200:
        gate, gates = model.normal((3, 1, channels), F16)
        (rows, data), (shift, shifts) = (
            model.normal(s, F16) for s in [(3, 11, channels), (channels,)]
        )
        # The shift would reach the sums if the end of K were padded before the arithmetic.
        y, want = relu((ew.add(ew.multiply(rows, gate), shift), data * gates + shifts))
        w, weights = model.normal((channels, 24), F16, scale=channels**-0.5, weight=True)
        model.expect("scaled", layers.matmul(y, w), want @ weights)
    run = model.check(tools, target, schedule=schedule)
    assert all(len(run.schedules_of(name)) == 1 for name in model.cases)


def test_few_long_rows(tools, target):
    model = Model()
    for kind, shape in [("layer", (2, 70001)), ("rms", (1, 80021))]:
        # Far from zero, and with an outlier first, so that any shortcut to the variance cancels.
        data = model.rng.normal(3000, 1, shape)
        data[0, 0] = 3200
        x, data = model.tensor(data)
        y = transformer.norm(kind, x, [1], 1e-5)
        model.expect(kind, y, reference.norm(kind, data, [1], 1e-5), tolerance=1e-3)
    x, data = model.normal((2, 4099, 24), F16)
    model.expect("pool", layers.reduce("mean", x, [1]), data.mean(1))
    x, data = model.normal((3, 2, 40009))
    model.expect("scattered", layers.reduce("max", x, [0, 2]), data.max((0, 2)))
    x, data = model.normal((1, 300007), scale=3)
    model.expect("softmax", layers.softmax(x, 1), reference.softmax(data, 1), floor=1e-6)
    run = model.check(tools, target)
    assert [len(run.schedules_of(name)) for name in model.cases] == [3, 3, 2, 2, 5]


def test_long_rows_of_any_length(tools, device):
    model, length = Model(), Dim("length", 1, 90000)
    x = Input("x", [2, length.as_size(0)], F32)
    results = {
        "norm": transformer.norm("layer", x, [1], 1e-5),
        "mean": layers.reduce("mean", x, [1]),
    }
    Module([Function("main", [x], results)], [length]).save(tools.folder / "model.mlir")
    module = tools.compile(tools.folder / "model.mlir", device)
    for size in [1, 16384, 50001]:
        _, data = model.normal((2, size))
        norm, mean = tools.run(module, [data.astype(F32)], 2).outputs
        assert not find_mismatch(norm, reference.norm("layer", data, [1], 1e-5))
        assert not find_mismatch(mean, data.mean(1))


@pytest.mark.parametrize("flags", [[], ["--precision=f16"]])
def test_a_dense_block_copies_nothing(tools, device, flags):
    model = Model()
    first = convolve(model, model.normal((2, 8, 5, 3)), 16)
    grown = [first]
    for _ in range(3):
        grown.append(relu(convolve(model, join(*grown), 8)))
    y, want = convolve(model, join(*grown), 16)
    model.expect("dense", ew.add(y, first[0]), want + first[1], tolerance=5e-3 if flags else None)
    assert count_kernels(model.check(tools, device, *flags)) == 5


def test_concatenations_nested_returned_and_shared(tools, target):
    model = Model()
    stem = convolve(model, model.normal((1, 8, 4, 6)), 8)
    a, b, c = (relu(convolve(model, stem, filters)) for filters in (8, 16, 24))
    inner = join(a, b)
    model.expect("inner", *convolve(model, inner, 8))
    model.expect("nested", *convolve(model, join(inner, c), 8))
    model.expect("reordered", *convolve(model, join(c, stem, stem), 8))
    small = convolve(model, stem, 8, window([2, 2], [2, 2]))
    model.expect("skip", *convolve(model, join(upsample(small, [2, 2]), convolve(model, a, 8)), 8))
    (x, data), (w, weights) = model.normal((5, 8)), model.normal((8, 16))
    model.expect("returned", *join((x, data), (layers.matmul(x, w), data @ weights)))
    model.check(tools, target)


@pytest.mark.parametrize(
    ("shape", "factors", "sliding", "filters"),
    [
        ((2, 8, 3, 5), [2, 2], window([3, 3], low=[1, 1]), 8),
        ((1, 8, 4, 3), [3, 1], window([5, 2], low=[0, 1], high=[4, 0]), 3),
        ((1, 5, 9), [4], window([7], low=[3]), 16),
    ],
)
def test_upsampling_folds_into_the_convolution(tools, device, shape, factors, sliding, filters):
    model = Model()
    image = upsample(model.normal(shape), factors)
    model.expect("upsampled", *relu(convolve(model, image, filters, sliding)))
    run = model.check(tools, device)
    assert count_kernels(run) == 1
    direct = 2 * model.cases["0.upsampled"].want.size * shape[1] * np.prod(sliding.shape)
    assert run.dispatches[-1]["flops"] < direct


def on_matrices(y, device, share, subgroups, options):
    shape = next(s for s in device.description["matrices"] if s["operand"] == "f16")
    fragment = np.array([shape[axis] for axis in "mnk"])
    sizes = {"fragment": fragment, "tile": fragment * share * subgroups, "subgroups": subgroups}
    fields = ", ".join(f"{name} = {'x'.join(map(str, mnk))}" for name, mnk in sizes.items())
    flags = "".join(f", {option} = true" for option in options)
    annotate(y, f"pumice.schedule = #pumice.matrix<{fields}{flags}>")


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("shape", "sliding", "filters", "groups", "subgroups", "options"),
    [
        ((2, 24, 5, 7), window([3, 3], low=[1, 1]), 40, 1, (2, 1, 1), ["in_registers"]),
        ((1, 12, 9, 6), window([2, 5], [2, 1], low=[0, 2]), 3, 1, (1, 1, 2), []),
        ((2, 8, 29), window([7], [1], [3], low=[9]), 16, 1, (1, 2, 1), ["in_registers"]),
        ((1, 12, 3, 4, 5), window([2, 3, 3], low=[0, 1, 1]), 24, 3, (1, 1, 1), ["in_registers"]),
    ],
)
def test_taps_share_a_halo(tools, device, shape, sliding, filters, groups, subgroups, options):
    model = Model()
    y, want = convolve(model, model.normal(shape, F16), filters, sliding, groups)
    on_matrices(y, device, (1, 2, 1), subgroups, ["packed", "halo", *options])
    residual, added = model.normal(want.shape, F16)
    model.expect("halo", *relu((ew.add(y, residual), want + added)))
    run = model.check(tools, device)
    assert "halo = true" in run.dispatches[-1]["schedule"]
    assert not run.report["passed_over"]
    model.check_run(tools, tools.compile(model.save(tools.folder), device), "--fail-checks")


@pytest.mark.matrix
@pytest.mark.parametrize(("columns", "options"), [(1, []), (3, ["packed"]), (4, ["packed"])])
def test_an_epilogue_in_registers(tools, device, columns, options):
    model = Model()
    (x, data), (w, weights) = model.normal((2, 19, 20), F16), model.normal((2, 72, 20), F16)
    y = layers.matmul(x, w, transpose_rhs=True)
    on_matrices(y, device, (1, columns, 1), (1, 2, 1), [*options, "in_registers"])
    residual, added = model.normal((2, 19, 72), F16)
    model.expect("sums", ew.add(y, residual), data @ weights.mT + added)
    assert not model.check(tools, device).report["passed_over"]


@pytest.mark.matrix
@pytest.mark.parametrize("rows", [2, 5])
def test_a_long_epilogue_runs_in_halves(tools, device, rows):
    model = Model()
    (x, data), (w, weights) = model.normal((91, 20), F16), model.normal((72, 20), F16, scale=0.2)
    y, want = layers.matmul(x, w, transpose_rhs=True), data @ weights.T
    on_matrices(y, device, (rows, 2, 1), (1, 2, 1), ["packed", "in_registers"])
    for shape in [(72,), (91, 72), (91, 1)]:
        term, added = model.normal(shape, F16)
        y, want = ew.activation("tanh", ew.add(y, term)), np.tanh(want + added)
    model.expect("long", y, want)
    model.check(tools, device)


def test_a_roll_fuses_with_both_neighbours(tools, target):
    model = Model()
    (x, data), (w, weights) = model.normal((2, 7, 5, 8)), model.normal((8, 8))

    def roll(y, axis, shift):
        rest = y.shape[axis] - shift
        parts = [views.slice_axes(y, {axis: cut}) for cut in [(rest, 1, shift), (0, 1, rest)]]
        return views.concat(parts, axis)

    y = roll(roll(layers.matmul(roll(x, 1, 3), w), 1, 4), 2, 1)
    want = np.roll(np.roll(data, 3, 1) @ weights, (4, 1), (1, 2))
    model.expect("rolled", ew.add(y, x), want + data)
    assert len(model.check(tools, target).dispatches) == 1


@pytest.mark.parametrize("heads", [1, 3])
def test_a_norm_adds_the_parts_of_a_product_that_others_read_too(tools, target, heads):
    model = Model()
    (x, data), (w, weights) = model.normal((10, 64)), model.normal((64, 24), scale=0.1)
    y, want = layers.matmul(x, w), data @ weights
    annotate(
        y,
        "pumice.schedule = #pumice.register_tile<tile = 16x32x8, invocations = 4x8x1, split_k = 2>",
    )
    if heads == 1:
        y, want = relu((y, want))
    model.expect("residual", y, want)
    y, want = views.reshape(y, (2, 5 * heads, 24 // heads)), want.reshape(2, 5 * heads, -1)
    model.expect(
        "norm", transformer.norm("layer", y, [2], 1e-5), reference.norm("layer", want, [2], 1e-5)
    )
    assert model.check(tools, target).schedules == ["register_tile", "row_reduce"]


def test_a_transposed_convolution_crops_in_its_epilogue(tools, device):
    model = Model()
    (x, data), (w, weights) = model.normal((2, 8, 5)), model.normal((8, 16, 4), weight=True)
    spread = np.zeros((2, 16, 12))
    for tap in range(4):
        spread[..., tap : tap + 9 : 2] += np.einsum("ncl,cf->nfl", data, weights[..., tap])
    y = transposed_conv(x, w, None, window([4], [2], low=[1]))
    model.expect("transposed", *convolve(model, relu((y, spread[..., 1:-1])), 8))
    assert count_kernels(model.check(tools, device)) == 2


@pytest.mark.parametrize(
    ("shape", "sliding"),
    [
        ((2, 8, 6, 11), window([7, 7], low=[3, 3])),
        ((1, 4, 5, 13), window([3, 3], [2, 2], low=[1, 1])),
        ((1, 4, 37), window([31], low=[15])),
        ((1, 4, 3, 4, 9), window([3, 3, 3], low=[1, 1, 1])),
    ],
)
def test_depthwise_strips_need_not_divide_the_image(tools, device, shape, sliding):
    model = Model()
    y, want = convolve(model, model.normal(shape, F16), shape[1], sliding, groups=shape[1])
    annotate(y, "pumice.schedule = #pumice.map<invocations = 32, vector = 2, strip = 4>")
    model.expect("depthwise", y, want)
    model.check(tools, device)


def test_channels_that_are_split_shuffled_and_added(tools, target):
    model = Model()
    x, data = convolve(model, model.normal((2, 3, 5, 7), F32), 24)
    order = [0, 2, 1, 3, 4]
    x = views.transpose(views.reshape(x, [2, 3, 8, 5, 7]), order)
    data = data.reshape(2, 3, 8, 5, 7).transpose(order)
    gate, gates = model.normal((2, 8, 3, 1, 1), F32)
    added = layers.reduce("sum", x * gate, [2]), (data * gates).sum(2)
    model.expect("added", *convolve(model, added, 5))
    model.expect(
        "shuffled",
        *convolve(model, (views.reshape(x, [2, 24, 5, 7]), data.reshape(2, 24, 5, 7)), 5),
    )
    for axes in [(0, 1), (1, 3), (1, 2), (2, 3, 4), (0,)]:
        model.expect(f"over_{axes}", layers.reduce("max", x, axes), data.max(axes))
    model.check(tools, target)


def test_squares_are_computed_by_the_reduction_that_adds_them(tools, device):
    model = Model()
    x, data = relu(convolve(model, model.normal((2, 4, 9, 9), F32), 8))
    model.expect("next", *convolve(model, (x, data), 3))
    model.expect("energy", layers.reduce("sum", x * x, [2, 3]), np.square(data).sum((2, 3)))
    run = model.check(tools, device)
    product = next(d for d in run.dispatches if d["flops"])
    assert sum(a["bytes"] == data.size * 4 for a in product["arguments"]) == 1
