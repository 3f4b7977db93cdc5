"""Schedules and sums that a model asks for, which the compiler might not pick by itself."""

import numpy as np
import pytest

from pumice._ir import layers, transformer
from pumice._ir.text import F16, F32
from support import reference, spirv
from support.model import Model, annotate
from support.products import add_conv, add_dense, add_matmul, add_quantized, check_on, window

staged_and_packed = pytest.mark.parametrize("packed", [False, True], ids=["staged", "packed"])


def matrix_schedule(device, subgroups, packed):
    """Each subgroup's step along K is a whole run of packed fragments, even of 4-bit codes."""
    shape = next(
        shape
        for shape in device.description["matrices"]
        if (shape["operand"], shape["accumulator"]) == ("f16", "f32")
    )
    m, n, k = shape["m"], shape["n"], shape["k"]
    run = max(1, 32 * device.description["subgroup_size"] // (k * n))
    rows, columns, depth = subgroups
    return (
        f"matrix<fragment = {m}x{n}x{k}, tile = {2 * m * rows}x{n * columns}x{run * k * depth}, "
        f"subgroups = {rows}x{columns}x{depth}{', packed = true' * packed}>"
    )


@pytest.mark.parametrize("strip", [2, 3, 4])
def test_strips(tools, target, strip):
    """Every result is 12 wide."""
    model = Model()
    add_conv(model, F32, (2, 8, 5, 12), 8, window([3, 3], low=[1, 1]), groups=8)
    add_conv(model, F16, (1, 4, 7, 23), 4, window([3, 5], [2, 2], low=[1, 2]), groups=4)
    add_conv(model, F32, (1, 2, 16), 4, window([3], dilations=[2]), groups=2, bias=False)
    # All negative, so that zero padding would win a maximum.
    x, data = model.uniform((2, 8, 5, 24), -3, -1)
    sliding = window([3, 3], [2, 2], low=[1, 1])
    model.expect("max", layers.pool("max", x, sliding), reference.pool("max", data, sliding))
    check_on(model, tools, target, f"map<invocations = 64, vector = 4, strip = {strip}>")


@pytest.mark.parametrize(("axis", "across"), [(2, ""), (1, ", across_rows = true")])
def test_copies_of_a_workgroup_share_the_results(tools, target, axis, across):
    model = Model()
    x, data = model.normal((3, 70, 102))
    powers = np.exp(data)
    model.expect("softmax", layers.softmax(x, axis), powers / powers.sum(axis, keepdims=True))
    normalized = transformer.norm("layer", x, [axis], 1e-3)
    model.expect("norm", normalized, reference.norm("layer", data, [axis], 1e-3))
    team = "invocations = 32, row_invocations = 8, vector = 2"
    check_on(model, tools, target, f"row_reduce<{team}{across}, copies = 3>")


def deep_products(dtype):
    """Each K is a multiple of 3 and 4, whose parts are not whole tiles."""
    model = Model()
    add_dense(model, dtype, 19, 21, 300, "relu")
    add_matmul(model, dtype, 9, 24, 84, batches=((2,), ()), transpose="ab", weight=False)
    add_conv(model, dtype, (1, 12, 5, 6), 10, window([3, 3], low=[1, 1]), wide=True)
    return model


@pytest.mark.parametrize(("dtype", "parts"), [(F32, 3), (F16, 4)], ids=str)
def test_split_k_on_register_tiles(tools, target, dtype, parts):
    schedule = "register_tile<tile = 16x16x8, invocations = 4x4x1>"
    check_on(deep_products(dtype), tools, target, schedule, split_k=parts)


@pytest.mark.matrix
@staged_and_packed
@pytest.mark.parametrize(("subgroups", "parts"), [((1, 2, 1), 4), ((1, 1, 2), 3)], ids=str)
def test_split_k_on_matrices(tools, device, packed, subgroups, parts):
    schedule = matrix_schedule(device, subgroups, packed)
    check_on(deep_products(F16), tools, device, schedule, split_k=parts)


@pytest.mark.matrix
@staged_and_packed
@pytest.mark.parametrize("subgroups", [(1, 2, 2), (1, 1, 4)], ids=str)
def test_subgroups_along_k(tools, device, packed, subgroups):
    model = deep_products(F16)
    add_quantized(model, F16, (5,), 24, 320, 32)
    check_on(model, tools, device, matrix_schedule(device, subgroups, packed))


@pytest.mark.matrix
@pytest.mark.parametrize("schedule", ["staged_matrix", "packed_matrix"])
@pytest.mark.parametrize("accumulator", ["f16", "f32"])
def test_sums_are_f16_only_on_request(tools, device, schedule, accumulator):
    model = Model()
    add_dense(model, F16, 33, 40, 64, "relu")
    if accumulator == "f16":
        [case] = model.cases.values()
        annotate(case.value, "accumulate_f16")
        # Each of the 64 additions may round.
        case.tolerance = 1e-2
    model.check(tools, device, schedule=schedule)
    binaries = [spirv.Binary(path.read_bytes()) for path in tools.folder.rglob("*.spv")]
    found = {matrix[0] for b in binaries for matrix in b.matrices if matrix[-1] == spirv.SUMS}
    # The check at load sums in f32 regardless.
    assert found == {accumulator, "f32"}
