"""Norms, and what fuses around the products of a transformer."""

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import indexing, layers, transformer, views
from pumice._ir.text import F16, F32, I32
from support import reference
from support.model import Model, annotate
from support.products import on_every_schedule, operand_types


def spell_out_layer_norm(x, sqrt=ew.sqrt):
    centred = ew.subtract(x, layers.reduce("mean", x, [1], keep_axes=True))
    variance = layers.reduce("mean", ew.multiply(centred, centred), [1], keep_axes=True)
    return ew.divide(centred, sqrt(ew.add(variance, 1e-5)))


def test_norms(tools, target):
    model = Model()
    for kind, shape, axes, dtype in [
        ("layer", (5, 96), [1], F32),
        ("rms", (3, 2, 1001), [2], F16),
        ("layer", (2, 7, 3, 4), [1, 2], F32),
    ]:
        x, data = model.normal(shape, dtype)
        model.expect(
            kind, transformer.norm(kind, x, axes, 1e-3), reference.norm(kind, data, axes, 1e-3)
        )
    run = model.check(tools, target)
    assert len(run.dispatches) == len(model.cases)


LAYER_NORMS = {
    "named": lambda x: transformer.norm("layer", x, [1], 1e-5),
    "spelled_out": spell_out_layer_norm,
    "with_an_activation": lambda x: spell_out_layer_norm(x, lambda y: ew.activation("sqrt", y)),
}
NORMALIZED_RAMP = [[-1.341635, -0.447212, 0.447212, 1.341635]]


@pytest.mark.parametrize("norm", LAYER_NORMS.values(), ids=LAYER_NORMS)
def test_layer_norm_neither_overflows_nor_cancels(tools, target, norm):
    model = Model()
    model.expect("large", norm(model.tensor([[-300, 300, -300, 300]], F16)[0]), [[-1.0, 1, -1, 1]])
    offset, _ = model.tensor([[40000, 40001, 40002, 40003]])
    model.expect("offset", norm(offset), NORMALIZED_RAMP)
    assert len(model.check(tools, target).dispatches) == 2


def test_variance_does_not_cancel_at_half_precision(tools, target):
    model = Model()
    offset, _ = model.tensor([[1000, 1001, 1002, 1003]])
    model.expect("offset", spell_out_layer_norm(offset), NORMALIZED_RAMP, 2e-3)
    model.check(tools, target, "--precision=f16")


@pytest.mark.parametrize("least", [None, 1e-3])
def test_dividing_by_a_length_is_one_kernel(tools, target, least):
    def normalize(model, data, dtype, axes):
        x, data = model.tensor(data, dtype)
        wide = ew.cast(x, F32)
        length = ew.cast(ew.sqrt(layers.reduce("sum", wide * wide, axes, keep_axes=True)), dtype)
        divisor = np.maximum(np.sqrt((data * data).sum(tuple(axes), keepdims=True)), least or 0)
        model.expect("unit", x / (ew.maximum(length, least) if least else length), data / divisor)

    model = Model()
    normalize(model, model.rng.normal(size=(3, 5, 30)) * 200, F16, [2])
    normalize(model, model.rng.normal(size=(2, 37, 8)), F32, [1])
    normalize(model, [[3e-4, 4e-4], [np.nan, 1], [3, 4]], F32, [1])
    assert len(model.check(tools, target).dispatches) == len(model.cases)
    split = Model()
    normalize(split, split.rng.normal(size=(2, 70001)) * [[1], [1e-6]], F32, [1])
    split.check(tools, target)


def test_rotary(tools, target):
    model = Model()
    for depth, interleaved in [(16, False), (16, True), (6, False), (6, True)]:
        x, data = model.normal((2, 3, depth))
        (cos, c), (sin, s) = model.normal((3, depth // 2)), model.normal((3, depth // 2))
        y = transformer.rotary(x, cos, sin, interleaved=interleaved)
        model.expect("rotary", y, reference.rotary(data, c, s, interleaved))
    model.check(tools, target)


def project(model, x, data, columns, *, quantized=False):
    k = data.shape[-1]
    bias, bias_data = model.normal((columns,), x.dtype, weight=True)
    if not quantized:
        w, w_data = model.normal((k, columns), x.dtype, scale=k**-0.5, weight=True)
        return ew.add(layers.matmul(x, w), bias), data @ w_data + bias_data
    codes, packed = model.uniform((columns, k // 2), 0, 256, np.uint8, weight=True)
    scales, scale_data = model.uniform((k // 16, columns), 0.01, 0.03, x.dtype, weight=True)
    y = layers.quantized_linear(x, codes, scales, group_size=16, bits=4, bias=bias)
    return y, data @ reference.dequantize(packed, scale_data, None, k, 16, 4) + bias_data


def project_several(model, x, data, widths, *, quantized, joined):
    """Some exporters join the weights themselves, and cut the result."""
    if not joined:
        return [project(model, x, data, width, quantized=quantized) for width in widths]
    y, want = project(model, x, data, sum(widths), quantized=quantized)
    starts = [sum(widths[:i]) for i in range(len(widths))]
    return [
        (views.slice_axes(y, {1: (start, 1, width)}), want[:, start : start + width])
        for start, width in zip(starts, widths, strict=True)
    ]


def make_normalized(model, rows, dtype, schedule):
    """A single row comes from a norm, which the product takes as its prologue."""
    x, data = model.normal((rows, 32), dtype)
    if rows > 1 or schedule == "small_batch":
        return x, data
    gain, gain_data = model.uniform((32,), 0.5, 1.5, dtype, weight=True)
    y = ew.multiply(transformer.norm("rms", x, [1], 1e-5), gain)
    return y, reference.norm("rms", data, [1], 1e-5) * gain_data


@on_every_schedule
@pytest.mark.parametrize(("rows", "quantized"), [(1, True), (11, False)])
@pytest.mark.parametrize("joined", [False, True])
def test_a_gated_layer_is_one_dispatch(tools, target, schedule, rows, quantized, joined):
    model, dtype = Model(), operand_types(target, schedule)[0]
    x, data = make_normalized(model, rows, dtype, schedule)
    (gate, g), (up, u) = project_several(
        model, x, data, [24, 24], quantized=quantized, joined=joined
    )
    y = ew.multiply(ew.activation("silu", gate), up)
    model.expect("gated", y, reference.ACTIVATIONS["silu"](g) * u, 4e-3 if dtype == F16 else None)
    assert model.check(tools, target, f"--schedule={schedule}").schedules == [schedule]


@on_every_schedule
@pytest.mark.parametrize(("rows", "quantized"), [(1, False), (5, True)])
@pytest.mark.parametrize("joined", [False, True])
def test_projections_rotations_and_cache_writes_are_one_dispatch(
    tools, target, schedule, rows, quantized, joined
):
    model, dtype = Model(), operand_types(target, schedule)[0]
    x, data = make_normalized(model, rows, dtype, schedule)
    (cos, c), (sin, s) = (model.uniform((rows, 8), -1, 1, dtype) for _ in range(2))
    at, places = model.tensor(model.rng.permutation(9)[:rows].reshape(1, rows, 1), I32)
    parts = project_several(model, x, data, [32, 16, 16], quantized=quantized, joined=joined)
    for name, (y, want) in zip(["query", "key", "value"], parts, strict=True):
        heads = want.shape[1] // 16
        y = views.transpose(views.reshape(y, [rows, heads, 16]), [1, 0, 2])
        want = want.reshape(rows, heads, 16).transpose(1, 0, 2)
        if name != "value":
            y, want = transformer.rotary(y, cos, sin), reference.rotary(want, c, s)
        if name != "query":
            cache, updated = model.normal((heads, 9, 16), dtype)
            np.put_along_axis(updated, places, want, 1)
            y, want = indexing.scatter(cache, at, y, 1), updated
        model.expect(name, y, want, 4e-3 if dtype == F16 else None)
    run = model.check(tools, target, f"--schedule={schedule}")
    # The caches here are inputs, and so are copied first.
    assert run.schedules == ["map", "map", schedule]


@pytest.mark.parametrize("rows", [1, 6])
def test_split_k_keeps_pairs_and_finishes_in_a_norm(tools, device, rows):
    model = Model()
    schedule = "#pumice.register_tile<tile = 16x16x8, invocations = 4x4x1, split_k = 4>"

    def split_product():
        y, want = project(model, *model.normal((rows, 64)), 16)
        annotate(y.operands[0], f"pumice.schedule = {schedule}")
        return y, want

    y, want = split_product()
    model.expect(
        "norm", transformer.norm("layer", y, [1], 1e-5), reference.norm("layer", want, [1], 1e-5)
    )
    y, want = split_product()
    halves = [views.slice_axes(y, {1: (start, 2, 8)}) for start in (0, 1)]
    model.expect("pairs", ew.multiply(*halves), want[:, 0::2] * want[:, 1::2])
    schedules = model.check(tools, device).schedules
    assert len(schedules) == 4 and schedules.count("register_tile") == 2


@pytest.mark.parametrize("flags", [[], ["--precision=f16"]])
def test_rotated_and_repeated_heads_reach_attention_as_they_lie(tools, device, flags):
    model = Model()
    x, data = model.normal((11, 64))
    (cos, c), (sin, s) = (model.uniform((11, 8), -1, 1) for _ in range(2))
    operands = []
    for number, heads in enumerate([6, 2, 2]):
        w, weights = model.normal((64, heads * 16), scale=1 / 8, weight=True)
        y = views.transpose(views.reshape(layers.matmul(x, w), [1, 11, heads, 16]), [0, 2, 1, 3])
        want = (data @ weights).reshape(1, 11, heads, 16).transpose(0, 2, 1, 3)
        if number < 2:
            y, want = transformer.rotary(y, cos, sin), reference.rotary(want, c, s)
        y = views.broadcast(views.reshape(y, [1, heads, 1, 11, 16]), [1, heads, 6 // heads, 11, 16])
        operands.append((views.reshape(y, [1, 6, 11, 16]), want))
    values, wants = zip(*operands, strict=True)
    y, want = transformer.attention(*values, scale=0.25), reference.attention(*wants, 0.25)
    model.expect("attention", y, want, 5e-3 if flags else None)
    assert len(model.check(tools, device, *flags).schedules) == 2
