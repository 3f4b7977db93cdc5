"""`torch.compile(backend="pumice")`, beside eager mode."""

import functools
import warnings

import numpy as np
import pytest
import torch
from torch.nn import functional

import pumice
from pumice._compile import entry

close = functools.partial(torch.testing.assert_close, rtol=1e-4, atol=1e-5)


@pytest.fixture
def compile(checked_device):
    """Nothing is left to PyTorch unless a test expects the warning."""
    torch.compiler.reset()
    torch.manual_seed(0)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.filterwarnings("error", "Pumice leaves")
        yield lambda model, **options: torch.compile(
            model,
            backend="pumice",
            options={"device": checked_device, "target": "portable", **options},
        )


@pytest.fixture
def builds(monkeypatch):
    calls, build = [], entry.build
    monkeypatch.setattr(entry, "build", lambda *arguments: calls.append(1) or build(*arguments))
    return calls


def test_one_compile_serves_many_sizes(compile, builds):
    class Scaled(torch.nn.Linear):
        def forward(self, x):
            return {"y": super().forward(x.reshape(x.shape[0], 8)).relu(), "rows": x.shape[0] + 1}

    model = Scaled(8, 6)
    compiled = compile(model)
    for rows in (2, 7, 4, 3):
        x = torch.randn(rows, 2, 4)
        close(compiled(x), model(x))
    assert len(builds) == 2, "one for the first size, and one for all others"


def fused_step(model):
    for weight in model.parameters():
        weight.grad = torch.ones_like(weight)
    torch.optim.AdamW(model.parameters(), lr=0.5, fused=True).step()


def test_weights_are_never_stale(compile, builds):
    model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.BatchNorm1d(3)).eval()
    compiled, x = compile(model), torch.randn(5, 4)
    shared = [model[0].bias.detach().numpy(), np.from_dlpack(model[1].weight.detach())]
    changes = [
        lambda: None,
        lambda: fused_step(model),
        lambda: model[0].weight.data.mul_(-2),
        lambda: model.train()(x + 10),
        lambda: shared[0].fill(3),
        lambda: shared[1].fill(-1),
    ]
    for change in changes:
        change()
        model.eval()
        count = len(builds)
        for _ in range(2):
            close(compiled(x), model(x))
        assert len(builds) == count + 1


def test_weights_that_were_made_in_inference_mode(compile):
    with torch.inference_mode():
        model, x = torch.nn.Linear(4, 2), torch.randn(3, 4)
        compiled = compile(model)
        for _ in range(2):
            close(compiled(x), model(x))
            model.load_state_dict(torch.nn.Linear(4, 2).state_dict())


def test_numbers_may_change(compile, builds):
    def model(x, temperature, start):
        return (x / temperature).softmax(0)[start:] + start

    x, compiled = torch.randn(9), compile(model)
    for temperature, start in [(0.7, 2), (0.9, 7), (1.3, 5), (0.2, 6)]:
        close(compiled(x, temperature, start), model(x, temperature, start))
    assert len(builds) == 2
    compiled = compile(functional.leaky_relu)
    for slope in (0.2, 0.3):
        close(compiled(x, slope), functional.leaky_relu(x, slope))


def test_views_alias_and_inputs_change(compile):
    def model(x, counter):
        counter += 1
        y = x.T * 2
        return x.view(-1), y, y[1:]

    x, counter = torch.ones(2, 3), torch.zeros(2)
    flat, y, rest = compile(model)(x, counter)
    assert y.stride() == (x.T * 2).stride()
    flat.fill_(7)
    rest.zero_()
    assert x.unique() == 7 and y.tolist() == [[2, 2], [0, 0], [0, 0]] and counter.unique() == 1
    compile(lambda x: [x.mul_(2), None][1])(x)
    assert x.unique() == 14


def test_gradient_modes_survive_a_break_in_the_graph(compile):
    def model(x):
        with torch.no_grad():
            y = layer(x)
            torch._dynamo.graph_break()
            y = y + torch.is_grad_enabled()
        return layer(y)

    layer, x = torch.nn.Linear(2, 2), torch.randn(2)
    with torch.enable_grad():
        close(compile(model)(x), model(x))
        assert torch.is_grad_enabled()


def test_pytorch_runs_what_pumice_lacks(compile, builds):
    def model(x):
        picks = [torch.multinomial((x * scale).softmax(-1), 1) for scale in (1, -1)]
        return picks[0] * 10 + picks[1]

    compiled = compile(model, precision="f16", keep_f32="*softmax_1", target="auto")
    with pytest.warns(UserWarning, match=r"leaves aten\.multinomial to PyTorch") as caught:
        for _ in range(2):
            assert compiled(torch.tensor([[0.0, 99.0, -99.0]])).item() == 12
    assert sum("Pumice" in str(warning.message) for warning in caught) == 1
    assert len(builds) == 3


def test_sizes_that_pytorch_finds_reach_later_operators(compile):
    def model(x):
        return torch.unique(x.floor()).exp() * 2

    compiled = compile(model)
    with (
        torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True),
        pytest.warns(UserWarning, match="unique"),
    ):
        for x in (torch.randn(9), torch.zeros(9)):
            close(compiled(x), model(x))


def test_a_cache_stays_on_the_device_until_pytorch_changes_it(compile, monkeypatch):
    def step(cache, place, x):
        cache.index_copy_(0, place, x * 2)
        return cache.sum(0)

    entries, run = [], pumice.Module.run
    monkeypatch.setattr(pumice.Module, "run", lambda *a: entries.append(a[2]) or run(*a))
    compiled, cache, expected = compile(step), torch.randn(6, 3), torch.zeros(6, 3)
    expected.copy_(cache)
    for place in range(5):
        if place == 3:
            cache.data[0] = expected[0] = 9
        inputs = torch.tensor([place]), torch.randn(1, 3)
        close(compiled(cache, *inputs), step(expected, *inputs))
        close(cache, expected)
    assert entries == ["load", "main", "main", "main", "load", "main", "main"]


@pytest.mark.long
@pytest.mark.parametrize("cache", ["static", "dynamic"])
def test_generate(compile, cache):
    import transformers

    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "vocab_size": 64}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.5}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, **heads)).eval()
    options = {"min_new_tokens": 6, "max_new_tokens": 6, "cache_implementation": cache}
    prompts = torch.randint(3, 64, (2, 1, 5))
    expected = [model.generate(prompt, **options) for prompt in prompts]
    model.forward = compile(model.forward)
    for prompt, tokens in zip(prompts, expected, strict=True):
        assert torch.equal(model.generate(prompt, **options), tokens)
