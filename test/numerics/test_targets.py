"""Binaries stay within their targets' features and limits, and the right program is chosen."""

import collections
import re

import numpy as np
import pytest

import pumice
from pumice._ir import elementwise as ew
from pumice._ir import layers
from pumice._ir.module import Function, Module
from pumice._ir.text import BF16, F16, F32, I32
from pumice._ir.values import Input
from support import spirv
from support.model import Model
from support.products import (
    MATRIX_SCHEDULES,
    add_conv,
    add_dense,
    add_matmul,
    add_quantized,
    window,
)
from support.tools import ROOT, Target, refuse, schedule_kind, succeed


def save_every_family(folder):
    """Large enough for the widest tiles. It is only compiled."""
    model = Model()
    add_dense(model, F16, 1024, 1024, 128, "gelu")
    add_dense(model, F16, 1, 512, 512)
    add_matmul(model, F16, 257, 259, 61, weight=False)
    add_matmul(model, BF16, 256, 256, 64)
    add_matmul(model, F32, 1024, 1024, 64)
    add_matmul(model, F32, 3, 3, 3, batches=((500,), (500,)), weight=False)
    add_conv(model, F16, (4, 32, 28, 28), 64, window([3, 3], low=[1, 1]))
    add_quantized(model, F16, (1,), 256, 512, 128)
    add_quantized(model, F16, (256,), 256, 512, 128)
    x, _ = model.normal((64, 2048))
    for y in (layers.softmax(x, 1), layers.reduce("max", x, [0]), ew.activation("tanh", x)):
        model.expect("row", y, None)
    return model.save(folder)


def matrix_kinds_in(program):
    kinds = map(schedule_kind, program["entry_plans"][0]["dispatches"])
    return {kind for kind in kinds if kind in MATRIX_SCHEDULES}


def matrix(m, n, k, operand="f16", accumulator="f32"):
    return {"m": m, "n": n, "k": k, "operand": operand, "accumulator": accumulator}


@pytest.mark.parametrize("subgroup_size", [8, 16, 32, 64])
@pytest.mark.parametrize(
    "matrices",
    [[matrix(8, 16, 16)], [matrix(16, 16, 32, "i8", "i32")], []],
    ids=["8x16x16", "int8", "none"],
)
def test_invented_targets(tools, subgroup_size, matrices):
    # Vulkan's least memory and invocations, which tiles must shrink to fit.
    target = Target.bundled("portable").but(
        tools.folder,
        name="invented",
        features=["storage8", "storage16", "float16", "subgroup_shuffle", "cooperative_matrix"],
        matrices=matrices,
        subgroup_size=subgroup_size,
    )
    programs = tools.describe(tools.compile(save_every_family(tools.folder), target))["programs"]
    assert bool(matrix_kinds_in(programs[0])) == target.has_matrices("f16")
    for program in programs:
        assert {kernel["subgroup_size"] for kernel in program["kernels"]} <= {0, subgroup_size}


def test_h100_has_a_packed_program_and_then_a_staged_one(tools):
    module = tools.compile(save_every_family(tools.folder), Target.bundled("nvidia-h100"))
    packed, staged = tools.describe(module)["programs"]
    assert "packed_matrix" in matrix_kinds_in(packed) and packed["checks"]
    assert matrix_kinds_in(staged) == {"staged_matrix"}
    assert {name.rstrip("_0123456789") for name in staged["checks"]} == {"matrix_product"}
    assert matrix(16, 16, 16) in packed["requirements"]["matrices"]


@pytest.mark.parametrize("family", ["desktop", "mobile"])
def test_each_program_of_a_family_keeps_to_its_own_target(tools, family):
    source = save_every_family(tools.folder)
    _, binaries = tools.compile_unchecked(source, f"--target={family}")
    by_target = collections.defaultdict(list)
    for binary in binaries:
        by_target[re.sub("-staged$", "", binary.parent.name)].append(binary)
    assert by_target.keys() == {"portable", *(x.stem for x in ROOT.glob(f"targets/{family}-*"))}
    for name, own in by_target.items():
        Target.bundled(name).check_binaries(own, spirv.needed_by_types(source))


@pytest.mark.parametrize(
    ("name", "features"),
    [
        *((f"desktop-matrix{size}", {"int8"}) for size in (16, 32, 64)),
        ("nvidia-h100", {"int8"}),
        ("desktop-subgroups", {"integer_dot_product"}),
        ("portable", set()),
    ],
)
def test_bytes_are_multiplied_in_the_best_way_that_a_target_has(tools, name, features):
    model = Model()
    x, w = (model.uniform((512, 512), -128, 128, np.int8, weight=x)[0] for x in (False, True))
    model.expect("product", layers.matmul(ew.cast(x, I32), ew.cast(w, I32)), None)
    module = tools.compile(model.save(tools.folder), Target.bundled(name))
    needed = tools.describe(module)["programs"][0]["requirements"]["features"]
    assert {"int8", "integer_dot_product"}.intersection(needed) == features


def test_portable_needs_no_feature(tools):
    model = Model()
    add_dense(model, F16, 3, 5, 7)
    model.expect("bool", ew.less(model.tensor([1, 2, 3], np.int64)[0], 2), None)
    add_dense(model, F32, 64, 64, 64, "gelu")
    model.expect("softmax", layers.softmax(model.normal((8, 512))[0], 1), None)
    module = tools.compile(model.save(tools.folder), Target.bundled("portable"))
    [program] = tools.describe(module)["programs"]
    assert program["requirements"]["features"] == []
    assert program["requirements"]["subgroup_size"] == 0


def test_the_checker_sees_what_a_target_forbids(tools):
    _, binaries = tools.compile_unchecked(save_every_family(tools.folder), "--target=nvidia-h100")
    meagre = Target.bundled("portable").description | {
        "max_invocations": 1,
        "shared_memory_bytes": 0,
        "push_constant_bytes": 0,
    }
    found = {v.split()[0] for b in binaries for v in spirv.find_violations(b.read_bytes(), meagre)}
    limits = {"max_invocations", "shared_memory_bytes", "push_constant_bytes"}
    assert found == {"capability", "matrix", *limits}


@pytest.mark.matrix
def test_a_failed_check_selects_the_staged_program(tools, device):
    model = Model()
    add_dense(model, F16, 96, 64, 72, "relu")
    module = tools.compile(model.save(tools.folder), device)
    assert model.check_run(tools, module).schedules == ["packed_matrix"]
    run = model.check_run(tools, module, "--fail-checks")
    assert run.schedules == ["staged_matrix"]
    assert [program["index"] for program in run.report["passed_over"]] == [0]


@pytest.mark.parametrize("family", ["desktop", "mobile"])
def test_a_module_for_a_family_runs_here(tools, family):
    model = Model()
    add_dense(model, F16, 33, 20, 24, "relu")
    module, _ = tools.compile_unchecked(model.save(tools.folder), f"--target={family}")
    model.check_run(tools, module)


def test_lanes_that_repeat_others_hold_more_of_a_packed_weight_and_store_none(tools):
    model = Model()
    add_dense(model, F16, 256, 256, 256)
    for name, elements in [("desktop-matrix64", 4), ("desktop-matrix64-repeated", 16)]:
        source = model.save(tools.folder)
        flags = [f"--target={name}", "--schedule=packed_matrix"]
        code = succeed("pumice-compile", source, *flags, "--stop-after=tile")
        fragments = re.findall(r"matrix_from_words (.*) : .*rhs>", code)
        assert {2 * words.count("%") for words in fragments} == {elements}
        program = tools.describe(tools.compile_unchecked(source, *flags)[0])["programs"][0]
        assert max(program["constants"]) == 2 * 256 * 256


def test_grids_beyond_the_limit_of_one_axis(tools, target, large):
    """A small limit stands in for 65,535, except on a GPU."""
    limit, elements, rows = (65535, 70_000_000, 70_000) if large else (100, 300_000, 1500)
    target = target.but(tools.folder, max_workgroups=[limit] * 3)
    model = Model()
    x, data = model.tensor(np.arange(elements) % 1021)
    model.expect("add", ew.add(x, 1), data + 1, tolerance=0)
    model.expect(
        "softmax", layers.softmax(model.tensor(np.zeros((rows, 2)))[0], 1), [[0.5] * 2] * rows
    )
    x, data = model.normal((rows, 300), scale=0.05)
    model.expect("sum", layers.reduce("sum", x, [1]), data.sum(1))
    a, b = model.tensor(np.ones((rows, 1, 2)))[0], model.tensor(np.ones((rows, 2, 1)))[0]
    model.expect("ones", layers.matmul(a, b), np.full((rows, 1, 1), 2), tolerance=0)
    add_matmul(model, F16, 17, 17, 17, batches=((rows,), (rows,)), weight=False)
    add_dense(model, F16, rows * 8, 24, 16)
    run = model.check(tools, target)
    assert max(size for dispatch in run.dispatches for size in dispatch["grid"]) <= limit


def test_70_million_elements_on_the_least_grid_that_vulkan_allows(checked_device):
    x = Input("x", (70_000_000,), F32)
    graph = Module([Function("main", [x], {"y": ew.add(x, 1)})])
    module = pumice.compile(graph, target="portable", device=checked_device)
    [dispatch] = module.describe()["programs"][0]["entry_plans"][0]["dispatches"]
    assert max(dispatch["grid"]) <= 65535 < np.prod(dispatch["grid"])
    assert (module(np.zeros(x.shape, F32)) == 1).all()


def test_a_tensor_beyond_32_bit_indices_is_refused(tools):
    wide = "tensor<65536x65537xf32>"
    source, output = tools.folder / "model.mlir", tools.folder / "model.pumice"
    source.write_text(f"""
      func.func @main(%a: tensor<65536x1xf32>, %b: tensor<1x65537xf32>) -> {wide} {{
        %0 = pumice.broadcast %a : (tensor<65536x1xf32>) -> {wide}
        %1 = pumice.broadcast %b : (tensor<1x65537xf32>) -> {wide}
        %2 = arith.addf %0, %1 : {wide}
        return %2 : {wide}
      }}""")
    message = refuse("pumice-compile", source, "-o", output)
    assert "2^31" in message or "2147483647" in message
    assert not output.exists()
