"""PyTorch models through `pumice.compile`, and tensors through DLPack."""

import collections
import copy
import functools
import types

import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional

import pumice
from pumice import graph
from pumice._commands import cli
from pumice._ir.text import BF16
from support.compare import find_mismatch
from support.manual import check_page, read_blocks
from support.onnx_model import OnnxModel

torch.manual_seed(0)


class Gated(torch.nn.Module):
    """Has the habits of a Hugging Face model."""

    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 6)
        self.dropout = torch.nn.Dropout(0.5)
        self.register_buffer("shift", torch.randn(6))

    def forward(self, x, unused=None, mask=None, negate=False, **more):
        y = self.dropout(self.linear(x)) * mask[..., None] + self.shift + more["bias"]
        # The keys collide with an input's name, and with one that the exporter makes.
        return collections.UserDict(
            linear=-y if negate else y, cache=object(), x=(x, None, y), mask=y
        )


def check(got, want):
    assert not find_mismatch(np.asarray(got), want.detach().numpy())


def test_keyword_inputs_named_outputs_and_dynamic_axes(checked_device):
    def inputs(batch, length):
        shape = (batch, length)
        return {"bias": torch.randn(6), "mask": torch.rand(shape), "x": torch.randn(*shape, 8)}

    model, dims = Gated(), {"x:0": (1, 3), "x:1": None}
    module = pumice.compile(
        model, inputs(1, 4) | {"negate": True}, dims=dims, device=checked_device
    )
    assert model.dropout.training
    assert [str(x) for x in module.inputs][:2] == [
        "x: float32[x:0, x:1, 8]",
        "mask: float32[x:0, x:1]",
    ]
    assert module.outputs[0].shape == ("x:0", "x:1", 6)
    assert any("linear/" in node for d in module.program.dispatches["main"] for node in d.nodes)
    for given in (inputs(3, 1), inputs(2, 7)):
        outputs, wanted = module.run(given), model.eval()(**given, negate=True)
        assert list(outputs) == ["linear", "x.0", "x.2", "mask_output"]
        for got, want in zip(
            outputs.values(), [wanted["linear"], *wanted["x"][::2], wanted["mask"]], strict=True
        ):
            check(got, want)


@pytest.fixture
def build(checked_device):
    return functools.partial(pumice.compile, target="portable", device=checked_device)


def test_functions_keep_their_small_numbers_and_corner_cases(build):
    def model(zeros, x, y, image, group):
        cleared = x.clone()
        cleared[x < 0] = 0
        return (
            zeros / (zeros.norm() + 1e-8),
            torch.log(zeros + 1e-9),
            (x.clamp(0, 1) * 0.999999 * 256).long(),
            x.clamp(0, 1).clamp(2, 3),
            x.squeeze(0),
            cleared,
            x.masked_scatter(x < 0, y),
            torch.atan2(y, x),
            functional.logsigmoid(x * 200),
            functional.avg_pool2d(image, 2, divisor_override=1),
            torch.zeros(2).scatter_reduce(0, group, x, "mean", include_self=False),
        )

    x, y = torch.tensor([0.0, -1.0, 1.0, -0.3]), torch.tensor([0.0, 0.0, 2.0, -1.0])
    inputs = torch.zeros(4), x, y, torch.randn(1, 2, 4, 4), torch.tensor([0, 0, 1, 1])
    for got, want in zip(build(model, inputs)(*inputs), model(*inputs), strict=True):
        check(got, want)


def test_rows_under_a_mask_and_complex_rotations(build):
    turns = torch.polar(torch.ones(5, 20), torch.randn(5, 20, dtype=torch.float32))

    def model(x, mask, rows):
        y = torch.view_as_real(torch.view_as_complex(x.view(5, 20, 2)) * turns).flatten(1)
        y[mask] = rows
        y[y > 0.5] *= 2
        y[~mask] = x[~mask].exp() + y[~mask]
        return y

    inputs = torch.randn(5, 40), torch.tensor([1, 0, 0, 1, 1]).bool(), torch.randn(3, 40)
    check(build(model, inputs)(*inputs), model(*inputs))


def test_what_only_pytorch_can_compute_is_computed_once_from_weights(build):
    layer = torch.nn.Linear(6, 6).requires_grad_(False)

    def model(x):
        angles = torch.arange(6, dtype=torch.float64).sin().float()
        return x @ torch.linalg.matrix_exp(layer.weight) + angles

    x = torch.randn(2, 6)
    check(build(model, x)(x), model(x))


def test_quantizers_operators_and_angles_in_f64(build):
    import torch.ao.quantization.fx._decomposed

    quantized, codes = torch.ops.quantized_decomposed, (-128, 127, torch.int8)
    weights, scales = torch.randint(-127, 127, (6, 8), dtype=torch.int8), torch.rand(6) / 50

    def model(x):
        rounded = quantized.quantize_per_tensor(x, 0.05, 3, *codes)
        y = quantized.dequantize_per_tensor(rounded, 0.05, 3, *codes)
        matrix = quantized.dequantize_per_channel(weights, scales, None, 0, *codes)
        return functional.linear(y, matrix), (x.double() * 1e5).cos().float()

    x = torch.randn(3, 8)
    for got, want in zip(build(model, x)(x), model(x), strict=True):
        check(got, want)


def by_parity(x):
    return x + 1 if x.shape[0] % 4 else x - 1


@pytest.mark.parametrize(
    ("function", "dims", "message"),
    [
        (lambda x: x * 2 if x.shape[0] < 9 else -x, (1, 16), "only while 'x:0' is from 0 to 8"),
        (by_parity, (1, 16), "only while .*'x:0' % 4.*, which fails if 'x:0' is 4"),
        (lambda x: x * 2 if x.shape[0] == 1 else x, (1, 16), "which fails if 'x:0' is 1"),
        (lambda x: x.squeeze(0), (1, 16), "which fails if 'x:0' is 1"),
        (lambda x: x + torch.ones(5), (1, 16), "'x:0' cannot differ from 5"),
        (lambda x: x if x.sum() > 0 else -x, 5, "PyTorch could not export the model"),
    ],
)
def test_what_a_trace_cannot_stand_for_is_refused(function, dims, message):
    with pytest.raises(pumice.Error, match=message):
        pumice.compile(function, np.ones(5, np.float32), dims={"x:0": dims})


def test_an_unknown_axis_is_refused():
    with pytest.raises(pumice.ArgumentError, match="not among the inputs' axes"):
        pumice.compile(by_parity, torch.ones(4), dims={"length": (1, 16)})


def test_guards_that_the_bounds_prove_or_that_change_nothing(build):
    table = torch.randn(13)

    def model(x):
        y = by_parity(x) + table[: x.shape[0]]
        return (y if x.shape[0] > 1 else y.clone())[: -(-x.shape[0] // 2)]

    module = build(model, torch.randn(5), dims={"x:0": (1, 13, 4)})
    for x in map(torch.randn, (1, 9, 13)):
        check(module(x), model(x))


def test_a_call_that_breaks_a_guard_is_traced_again_with_the_first_weights(build):
    layer = torch.nn.Linear(2, 2)
    original = copy.deepcopy(layer)
    module = build(lambda x: by_parity(layer(x)), torch.randn(5, 2), dims={"x:0": None})
    layer.weight.data.mul_(3)
    for x in (torch.randn(8, 2), torch.randn(5, 2)):
        check(module(x), by_parity(original(x)))


class Recorder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("history", torch.zeros(4, 3))
        self.register_buffer("place", torch.tensor([1]))

    def forward(self, x):
        self.history.index_copy_(0, self.place, x)
        self.place += 1
        x *= 2
        return self.history.sum(0)


def test_changed_buffers_are_states_and_changed_inputs_are_written_back(build, tmp_path):
    model = Recorder()
    build(model, torch.ones(1, 3)).save(tmp_path / "model.pumice")
    assert model.place == 1 and not model.history.any()
    module = pumice.load(tmp_path / "model.pumice")
    assert {"history", "place"} <= {state.name for state in module.states}
    for _ in range(2):
        model = Recorder()
        for convert in (torch.clone, np.array, pumice.to_device):
            x = torch.randn(1, 3)
            given = convert(x if convert is torch.clone else x.numpy())
            check(module(given), model(x))
            check(given, x)
        module.reset()


def test_compiling_leaves_the_callers_objects_as_they_were(build):
    def model(x, cache):
        cache.keys = torch.cat([cache.keys, x])
        cache.lengths.append(len(cache.keys))
        return cache.keys * 2

    keys, x = torch.randn(2), torch.randn(3)
    cache = types.SimpleNamespace(keys=keys, lengths=[2])
    check(build(model, (x, cache))(x), torch.cat([keys, x]) * 2)
    assert cache.keys is keys and cache.lengths == [2]


class Joined(torch.nn.Linear):
    def forward(self, past, new, mask):
        present = torch.cat([past, super().forward(new)])
        return {"sum": (present * mask[:, None]).sum(0), "present": present}


def test_exported_programs_and_their_files(checked_device, tmp_path):
    def inputs(past, new):
        return torch.randn(past, 3), torch.randn(new, 4), torch.rand(past + new)

    model, varies = Joined(4, 3), {0: torch.export.Dim.AUTO}
    exported = torch.export.export(model, inputs(3, 2), dynamic_shapes=[varies] * 3)
    torch.export.save(exported, source := tmp_path / "model.pt2")
    flags = ["--target=portable", "--dim=past:0=1..8", "--dim=new:0=1..4"]
    assert cli.main(["compile", str(source), "-o", str(tmp_path / "out.pumice"), *flags]) == 0
    unbounded = pumice.compile(exported, target="portable", device=checked_device)
    for module in (pumice.load(tmp_path / "out.pumice", checked_device), unbounded):
        for given in (inputs(7, 1), inputs(2, 4)):
            for name, got in module.run(given).items():
                check(got, model(*given)[name])


def test_a_file_keeps_its_bounds_and_guards(build, tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x, y):
            return by_parity(x), y * 2

    shapes = [{0: torch.export.Dim.AUTO}, {0: 2 * torch.export.Dim("half", max=6)}]
    exported = torch.export.export(Model(), (torch.ones(5), torch.ones(4)), dynamic_shapes=shapes)
    torch.export.save(exported, path := tmp_path / "model.pt2")
    with pytest.raises(pumice.ArgumentError, match="which fails if 'x:0' is 4"):
        build(path, dims={"x:0": (2, 9)})
    halves = build(path, dims={"x:0": (5, 7)}).dims["y:0"]
    assert (halves.min, halves.max, halves.step) == (2, 12, 2)
    path.write_text("not an archive")
    with pytest.raises(pumice.ModelError, match=r"not a program from torch\.export\.save"):
        build(path)


def test_options_name_layers_weights_inputs_and_outputs(build):
    model = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.GELU(), torch.nn.Linear(32, 8))
    options = {"precision": "f16", "keep_f32": "0/*", "quantize": "int8", "keep_float": "2/*"}
    module = pumice.compile(model, torch.randn(2, 32), target="desktop", **options)
    assert [layer.name for layer in module.quantized_layers] == ["model.0.weight"]

    def largest(x, count, unused):
        return {"best": x.topk(count.item()).values, "other": unused + 1}

    x = torch.randn(6)
    module = build(largest, (x, torch.tensor(2), x), values={"count": 3}, outputs="best")
    check(module(x), x.topk(3).values)


def test_a_cache_that_grows_can_be_a_state(build):
    def model(x, past):
        present = torch.cat([past, x], 1)
        return {"y": present.sum(1), "present": present}

    dims = {"x:1": (1, 4), "past:1": (0, 8)}
    module = build(model, (torch.ones(1, 2), torch.ones(1, 3)), dims=dims, state="past=present")
    x = torch.randn(1, 4)
    module.run([x[:, :3], np.zeros(0, bool)], "prefill")
    check(module.run([x[:, 3:], np.zeros(3, bool)], "decode")["y"], x.sum(1))


@torch.library.custom_op("pumice_test::cap", mutates_args=())
def cap(x: torch.Tensor, limit: float) -> torch.Tensor:
    return x.clamp(max=limit)


cap.register_fake(lambda x, limit: torch.empty_like(x))


def test_operators_answer_to_their_own_names_and_to_onnxs(build):
    def model(x):
        settings = {"dtype": x.dtype, "shape": x.shape, "version": 1}
        y = torch.onnx.ops.symbolic("com.example::Shift", [x], {"by": 2.0}, **settings)
        return cap(x, 0.5), y, functional.leaky_relu(x, 0.25), torch.celu(x, 0.75)

    operators = {
        "pumice_test.cap": graph.minimum,
        "com.example.Shift": lambda x, *, by: x + by,
        "LeakyRelu": lambda x, *, alpha: x * alpha,
        "aten.celu": lambda x, alpha: x - alpha,
    }
    x = torch.randn(6)
    wanted = x.clamp(max=0.5), x + 2, x / 4, x - 0.75
    for got, want in zip(build(model, x, operators=operators)(x), wanted, strict=True):
        check(got, want)


def test_layers_stay_whole(build):
    def model(q, k, image, scale):
        y = functional.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True)
        image = functional.group_norm(image, 2, scale, scale)
        return y, functional.interpolate(functional.silu(image), scale_factor=2.0)

    inputs = (
        torch.randn(1, 4, 5, 8),
        torch.randn(1, 2, 5, 8),
        torch.randn(1, 4, 3, 3),
        torch.randn(4),
    )
    module = build(model, inputs)
    assert len(module.program.dispatches["main"]) <= 3
    for got, want in zip(module(*inputs), model(*inputs), strict=True):
        check(got, want)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.nn.LSTM(3, 4, num_layers=2, bidirectional=True),
        lambda: torch.nn.GRU(3, 4, batch_first=True),
        lambda: torch.nn.RNN(3, 4, nonlinearity="relu", bias=False),
    ],
    ids=["lstm", "gru", "rnn"],
)
def test_recurrent_layers_take_any_length(build, make):
    layer = make()
    module = build(layer, torch.randn(5, 2, 3), dims={"input:0": (1, 40), "input:1": (1, 9)})
    assert len(module.program.dispatches["main"]) < 20
    x = torch.randn(7, 3, 3)
    for got, want in zip(module(x), torch.utils._pytree.tree_leaves(layer(x)), strict=True):
        check(got, want)


def test_a_mixture_of_experts_from_transformers(build):
    sizes = {"hidden_size": 24, "intermediate_size": 20, "num_attention_heads": 2, "vocab_size": 50}
    config = transformers.MixtralConfig(
        **sizes, num_key_value_heads=1, num_hidden_layers=1, num_local_experts=5, use_cache=False
    )
    model = transformers.MixtralModel(config).eval()
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    module = build(model, torch.randint(50, (1, 6)), dims={"input_ids:1": (2, 40)})
    for length in (2, 37):
        tokens = torch.randint(50, (1, length))
        check(module(tokens), model(tokens).last_hidden_state)


def test_a_histogram_puts_edges_in_the_bin_above(build):
    def count(x):
        return torch.histc(x, 7, -7, 14)

    x = torch.cat([torch.arange(-9.0, 17), torch.tensor([torch.nan, torch.inf])])
    check(build(count, x)(x), count(x))


def test_a_range_of_integers_truncates_its_numbers_first(build):
    def ranges(x):
        return torch.cat([torch.arange(-1.5, 40, 2.5, dtype=t) for t in (x.dtype, torch.int32)]) + x

    x = torch.tensor(1)
    check(build(ranges, x)(x), ranges(x))


def test_branches_and_loops(build):
    def model(x):
        y = torch.cond(x.sum() > 0, lambda x: x + 1, lambda x: 1 - x, [x])
        start = torch.tensor(0), y
        return torch.while_loop(lambda n, y: y.max() < 50, lambda n, y: (n + 1, y * 2), start)

    module = build(model, torch.ones(3))
    for x, count, y in [([1.0, 2, 3], 4, [32.0, 48, 64]), ([-30.0, 0, 1], 1, [62.0, 2, 0])]:
        assert [result.tolist() for result in module(x)] == [count, y]


class OnlyDLPack:
    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.bool])
def test_tensors_of_any_strides_come_and_go(checked_device, dtype):
    model = OnnxModel()
    names = {torch.float32: "f4", torch.bfloat16: BF16, torch.int64: "i8", torch.bool: "?"}
    model.case("Transpose", model.input(3, 4, dtype=names[dtype]))
    module = pumice.compile(model.proto, target="portable", device=checked_device)
    whole = (torch.randn(8, 12) * 3).round().to(dtype)
    for x in (whole[1:4, 2:6], whole.T[:3, ::2], whole[1, :4].expand(3, 4)):
        for given in (x, OnlyDLPack(x), x.clone().requires_grad_(dtype.is_floating_point)):
            assert torch.equal(torch.from_dlpack(module(given)), x.T)
    array = np.asarray(module(x)).T[::-1, ::-1]
    for given in (array, array.tolist()):
        assert np.array_equal(module(given), array.T)
    if dtype != torch.bfloat16:
        assert np.array_equal(module(array.astype(array.dtype.newbyteorder())), array.T)


def test_the_manual(tmp_path, monkeypatch):
    model = OnnxModel()
    model.case("MatMul", model.input("batch", 8, name="x"), model.weight(8, 8), outputs=["y"])
    monkeypatch.chdir(model.save(tmp_path).parent)
    names = {}
    exec(read_blocks("python.md", "python"), names)
    assert names["features"].shape == (5, 4)


def test_the_page_on_pytorch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_page("pytorch.md")
