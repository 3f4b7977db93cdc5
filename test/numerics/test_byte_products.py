"""Products of bytes are exact on every schedule, and rows are quantized as NumPy would."""

import numpy as np
import pytest

import pumice
from pumice import graph as g
from pumice._ir import elementwise as ew
from pumice._ir import layers, transformer
from pumice._ir.quantized import QuantizedWeight, quantize
from pumice._ir.text import F16, F32, I32
from support import reference
from support.model import Model, annotate
from support.products import on_every_schedule, window


def centred(model, shape, dtype=np.int8, zero=0, *, weight=False):
    limits = np.iinfo(dtype)
    x, data = model.uniform(shape, limits.min, limits.max + 1, dtype, weight=weight)
    x = ew.cast(x, I32)
    return ew.subtract(x, zero) if zero else x, data.astype(np.int64) - zero


def add_product(model, a, b, schedule=None):
    y = layers.matmul(a[0], b[0])
    if schedule:
        annotate(y, f"pumice.schedule = {schedule}")
    model.expect("product", y, (a[1] @ b[1]).astype(np.int32))


@on_every_schedule
def test_sums_are_exact(tools, target, schedule, large):
    model = Model()
    shapes = [(32, 32, 64), (17, 33, 31), (1, 9, 70)]
    for m, n, k in shapes + [(1024, 1536, 512), (1023, 1025, 1021), (64, 64, 16384)] * large:
        add_product(model, centred(model, (m, k)), centred(model, (k, n), weight=True))
    unsigned = centred(model, (2, 5, 24), np.uint8, 201)
    add_product(model, unsigned, centred(model, (24, 12), np.uint8, 7, weight=True))
    # Sums beyond 2^24, which f32 would round.
    (a, a_data), (b, b_data) = (
        model.uniform(shape, 120, 128, np.int8, weight=weight)
        for shape, weight in [((3, 1201), False), ((1201, 8), True)]
    )
    add_product(model, (ew.cast(a, I32), a_data.astype(int)), (ew.cast(b, I32), b_data))

    sliding = window([3, 3], [2, 1], low=[1, 2])
    x, x_data = centred(model, (2, 16, 5, 6), np.uint8, 77)
    w, w_data = centred(model, (10, 16, 3, 3), weight=True)
    want = reference.conv(x_data, w_data, sliding, 1).astype(np.int32)
    model.expect("conv", layers.conv(x, w, None, sliding), want)
    model.check(tools, target, schedule=schedule)


@pytest.mark.parametrize(
    "schedule",
    [
        "#pumice.register_tile<tile = 16x16x16, invocations = 4x4x1, split_k = 2>",
        pytest.param(
            "#pumice.matrix<fragment = FRAGMENT, tile = 16x32x64, subgroups = 1x1x2, "
            "packed = true, split_k = 2>",
            marks=pytest.mark.matrix,
        ),
        "#pumice.gemv<invocations = 32, k_invocations = 4, rows = 2, columns = 2, vector = 2>",
    ],
)
def test_given_schedules(tools, device, schedule):
    model = Model()
    a, b = centred(model, (5, 96), np.uint8, 3), centred(model, (96, 20), weight=True)
    shapes = [x for x in device.description["matrices"] if x["operand"] == "i8"]
    add_product(
        model,
        a,
        b,
        schedule.replace("FRAGMENT", "{m}x{n}x{k}".format(**shapes[0]) if shapes else ""),
    )
    model.check(tools, device)


@pytest.mark.matrix
def test_staged_rows_of_an_image_are_padded_with_the_zero_point(tools, device):
    shape = next(x for x in device.description["matrices"] if x["operand"] == "i8")
    fragment = "{m}x{n}x{k}".format(**shape)
    model, sliding = Model(), window([3, 3], low=[1, 1])
    x, x_data = centred(model, (2, 32, 5, 6), np.uint8, 77)
    w, w_data = centred(model, (16, 32, 3, 3), weight=True)
    y = layers.conv(x, w, None, sliding)
    fields = f"fragment = {fragment}, tile = 16x16x96, subgroups = 1x1x1, packed = true"
    annotate(y, f"pumice.schedule = #pumice.matrix<{fields}, halo = true>")
    model.expect("conv", y, reference.conv(x_data, w_data, sliding, 1).astype(np.int32))
    model.check(tools, device)


def test_dynamic_sizes(checked_device):
    graph = g.Graph()
    rows, depth = graph.dim("rows", 1, 40), graph.dim("depth", 1, 50)
    a, b = graph.input("a", [rows, depth], "uint8"), graph.input("b", [depth, 12], "int8")
    graph.entry("main", [a, b], {"y": (a.astype("int32") - 9) @ (b.astype("int32") - 5)})
    module, random = pumice.compile(graph, device=checked_device), np.random.default_rng(0)
    for m, k in [(3, 50), (40, 17)]:
        x, w = random.integers(256, size=(m, k)), random.integers(-128, 128, (k, 12))
        assert (module(x.astype(np.uint8), w.astype(np.int8)) == (x - 9) @ (w - 5)).all()


def test_products_of_words_wrap(tools, target):
    model = Model()
    a, b = (model.uniform(shape, -(2**31), 2**31, I32) for shape in [(9, 21), (21, 12)])
    add_product(model, a, b)
    model.check(tools, target)


def multiply_in_8_bits(model, x, rows, outputs):
    matrix = quantize(model.rng.normal(0, 0.1, (outputs, rows.shape[-1])), 8, rows.shape[-1])
    scales = np.maximum(np.abs(rows).max(-1, keepdims=True), 1e-30) / 127
    want = np.rint(rows / scales) * scales @ matrix.dequantize().T.astype(np.float64)
    return QuantizedWeight("w", matrix, quantize_input=True).multiply(x), want


def test_each_row_is_quantized_with_its_own_scale(tools, target):
    model = Model()
    for dtype, k in [(F32, 37), (F16, 48)]:
        # Whole numbers up to an odd peak are never near a tie, so that the codes are certain.
        whole = model.rng.integers(-20, 21, (2, 3, k))
        whole[..., 5] = 21
        magnitudes = np.array([[1, 2.0**-9, 0], [-16, 1, 4]])[..., None]
        x, rows = model.tensor(whole * magnitudes, dtype)
        y, want = multiply_in_8_bits(model, x, rows, 12)
        model.expect("linear", y, want, floor=1e-3 if dtype == F32 else 1)
    model.check(tools, target)


@pytest.mark.parametrize("length", [24, 2104])
def test_a_norm_quantizes_its_own_rows(tools, device, length):
    model = Model()
    x, data = model.normal((2, 3, length))
    gain, gain_data = model.uniform((length,), 0.5, 2, weight=True)
    rows = data / np.sqrt(np.mean(data**2, -1, keepdims=True) + 1e-5) * gain_data
    normalized = ew.multiply(transformer.norm("rms", x, [2], 1e-5), gain)
    model.expect("norm", normalized, rows)
    # A code that is near a tie may round the other way.
    model.expect("linear", *multiply_in_8_bits(model, normalized, rows, 16), tolerance=1e-2)
    kinds = model.check(tools, device, "--schedule=gemv").schedules
    assert kinds == ["row_reduce", "gemv"]
