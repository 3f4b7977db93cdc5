"""PyTorch models through `pumice.compile` and `torch.compile`, and tensors through DLPack."""

import collections

import numpy as np
import pytest
import torch

import pumice
from pumice._compile import entry
from pumice._ir.text import BF16
from support.compare import find_mismatch
from support.manual import read_blocks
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


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.parametrize(
    ("function", "dims", "message"),
    [
        (
            lambda x: x * 2 if x.shape[0] < 9 else -x,
            {"x:0": (1, 16)},
            "only while 'x:0' is from 0 to 8",
        ),
        (lambda x: x, {"length": (1, 16)}, "not among the inputs' axes"),
        (lambda x: x if x.sum() > 0 else -x, None, "PyTorch could not export the model"),
    ],
)
def test_what_a_trace_cannot_stand_for_is_refused(function, dims, message):
    with pytest.raises(pumice.Error, match=message):
        pumice.compile(Function(function), np.ones(4, np.float32), dims=dims)


def test_torch_compile_follows_sizes_and_weights(checked_device, monkeypatch):
    builds, build = [], entry.build
    monkeypatch.setattr(entry, "build", lambda *arguments: builds.append(1) or build(*arguments))

    class Scaled(torch.nn.Linear):
        def forward(self, x):
            return {"y": super().forward(x.reshape(x.shape[0], 8)).relu(), "rows": x.shape[0] + 1}

    model = Scaled(8, 6)
    options = {"device": checked_device, "target": "portable"}
    compiled = torch.compile(model, backend="pumice", options=options)
    with torch.no_grad():
        for rows in (2, 7, 4, 3):
            x = torch.randn(rows, 2, 4)
            result = compiled(x)
            assert isinstance(result["y"], torch.Tensor) and result["rows"] == rows + 1
            check(result["y"], model(x)["y"])
        assert len(builds) == 2, "one for the first size, and one for all others"
        model.weight.mul_(-2)
        check(compiled(x)["y"], model(x)["y"])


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
    assert names["y"].shape == (5, 4)
