"""PyTorch models whose sizes depend on data or that draw random numbers, against PyTorch."""

import numpy as np
import pytest
import torch
import torchvision
from torch.nn import functional

import pumice
from support.compare import find_mismatch


def agree(module, function, *inputs):
    for index, (got, want) in enumerate(zip(module(*inputs), function(*inputs), strict=True)):
        want = want.numpy()
        assert (got.dtype, got.shape) == (want.dtype, want.shape), index
        assert not find_mismatch(got, want), index


def list_measured(module):
    markers = module.describe()["programs"][0]["entry_plans"][0]["markers"]
    return [x for x in markers if x["flow"] == "measure"]


def samples(*shape):
    """Among them, one that selects everything and one that selects nothing."""
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    return x, x.abs() + 0.1, -x.abs() - 0.1, x.roll(3)


def summaries(x):
    rows, columns = x[x[:, 0] > 0], x[:, x[0] > 0]
    both = rows[:, x[1] > 0]
    joined = torch.cat([rows[:, 1], columns.flatten(), x[0], both.T.flatten()])
    ramp = torch.arange(joined.shape[0])
    padded = functional.pad(both, (1, 2, 0, 1), value=3.0)
    return (
        (joined * ramp).sum(),
        joined.mean(),
        (joined.softmax(0) * ramp).sum() + both.log_softmax(1).sum(),
        joined.cumsum(0)[-3],
        joined.flip(0)[:5].amax(),
        joined.sort().values[2],
        (padded.flatten() * torch.arange(padded.numel())).sum(),
        x.index_add(0, torch.where(x[:, 0] > 0)[0].flip(0), rows),
    )


def test_light_work_leaves_sizes_on_the_device(checked_device):
    module = pumice.compile(
        summaries, torch.zeros(9, 7), dims={"x:0": (2, 12)}, device=checked_device
    )
    assert not list_measured(module)
    for x in (*samples(9, 7), samples(3, 7)[0]):
        agree(module, summaries, x)


def selections(x):
    y = x.clone()
    y[x > 0] = x[x > 0].cumsum(0)
    y[x[:, 1] > 0, 2] = 5
    count = (x[0] > 0).sum().item()
    whole = (x * 2).long()
    return (
        y,
        x.nonzero_static(size=4) + (x > 1).nonzero_static(size=4),
        (x > 0).nonzero(),
        x.masked_select(x[0] < 0),
        x[:, count:],
        x[x[:, 0] > 0].softmax(1) @ x.T,
        *whole.unique(return_inverse=True, return_counts=True),
        *whole[:, :2].sign().unique(dim=0, return_inverse=True),
        *whole[0].unique_consecutive(return_counts=True),
    )


def test_selections(checked_device):
    module = pumice.compile(selections, torch.zeros(9, 7), device=checked_device)
    for x in samples(9, 7):
        agree(module, selections, x)


def durations(x):
    counts = x.abs().long()
    total = counts.sum().item()
    frames = torch.repeat_interleave(x, counts)
    return frames + torch.arange(total), torch.ones(2, total), counts.bincount()


def test_sizes_that_nothing_bounds(checked_device, tmp_path):
    x = samples(40)[0]
    module = pumice.compile(durations, x, device=checked_device)
    for scale in (2, 60):
        agree(module, durations, x * scale)
    with pytest.raises(pumice.ArgumentError, match="compile it with dims=") as refusal:
        module.save(tmp_path / "model.pumice")
    dims = eval(str(refusal.value).partition("dims=")[2], {"MIN": 0, "MAX": 100})
    pumice.compile(durations, x, dims=dims, device=checked_device).save(tmp_path / "model.pumice")
    agree(pumice.load(tmp_path / "model.pumice", checked_device), durations, x * 0)


def test_a_check_gives_bounds_and_unequal_sizes_fail(checked_device, tmp_path):
    def function(x):
        count = (x > 0).sum().item()
        torch._check(count <= 30)
        return (torch.arange(count) + x[x > 0.01],)

    x = samples(40)[0]
    module = pumice.compile(function, x, device=checked_device)
    module.save(tmp_path / "model.pumice")
    assert not find_mismatch(module(x), function(x)[0].numpy())
    with pytest.raises(pumice.ExecutionError, match=r"computed 40 .* 0\.\.30"):
        module(x.abs() + 1)
    with pytest.raises(pumice.ExecutionError):
        module(torch.tensor([1, 1, 0.001] + [-1] * 37))


def test_branches_loops_and_buffers(checked_device):
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("seen", torch.zeros(()))

        def forward(self, x):
            chosen = torch.cond(x[0] > 0, lambda x: x[x > 0] * 2, lambda x: x[x < 0] + 1, [x])
            _, y = torch.while_loop(
                lambda i, y: i < 3,
                lambda i, y: (i + 1, y - y[y > 0] @ y[y > 0] / 99),
                [torch.tensor(0), x],
            )
            self.seen += chosen.sum()
            return chosen, y, self.seen + 0

    module, model = pumice.compile(Model(), torch.zeros(40), device=checked_device), Model()
    for x in samples(40):
        agree(module, model, x)


def scatter_boxes(count, spread):
    generator = torch.Generator().manual_seed(count)
    corners = torch.rand(count, 2, generator=generator) * spread
    boxes = torch.cat([corners, corners + 1 + torch.rand(count, 2, generator=generator)], 1)
    return boxes, torch.rand(count, generator=generator).round(decimals=2)


def test_suppression(checked_device):
    def function(boxes, scores):
        chosen = scores > 0.3
        classes = torch.arange(boxes.shape[0])[chosen] % 3
        kept = torchvision.ops.batched_nms(boxes[chosen], scores[chosen], classes, 0.3)
        return torchvision.ops.nms(boxes, scores, 0.3), boxes[chosen][kept][:9]

    module = pumice.compile(
        function, scatter_boxes(9, 1), dims={"boxes:0": (1, 150)}, device=checked_device
    )
    for count, spread in (150, 8), (150, 1), (1, 1), (70, 100):
        agree(module, function, *scatter_boxes(count, spread))
    # Each box's fate hangs on that of the one before it.
    steps = torch.arange(150.0)[:, None] * torch.tensor([0.4, 0, 0.4, 0])
    agree(module, function, steps + torch.tensor([0, 0, 1, 1]), torch.linspace(1, 0, 150))
    agree(module, function, torch.zeros(5, 4), torch.zeros(5))


def test_random_numbers_follow_the_seed(checked_device):
    def draw(x):
        weights = torch.tensor([0.0, 1, 3])
        return (
            torch.rand_like(x),
            torch.randn(x.shape) * 2 + 1,
            torch.randint(3, 6, x.shape),
            torch.bernoulli(x + 0.25),
            functional.dropout(x + 1, 0.2, training=True),
            x.clone().exponential_(4),
            torch.multinomial(weights, 4000, replacement=True),
            torch.randperm(50),
        )

    def compile_with(seed):
        torch.manual_seed(seed)
        return pumice.compile(draw, x, device=checked_device)

    x = torch.zeros(4000)
    module = compile_with(1)
    *first, order = module(x)
    moments = [
        (0.5, 0.289),
        (1, 2),
        (4, 0.816),
        (0.25, 0.433),
        (1, 0.5),
        (0.25, 0.25),
        (1.75, 0.433),
    ]
    for numbers, (mean, deviation) in zip(first, moments, strict=True):
        assert np.allclose([numbers.mean(), numbers.std()], [mean, deviation], atol=deviation / 10)
    assert sorted(order) == list(range(50)) != order.tolist()
    assert not np.array_equal(module(x)[0], first[0])
    assert np.array_equal(compile_with(1)(x)[0], first[0])
    assert not np.array_equal(compile_with(2)(x)[0], first[0])


def test_a_refusal_lists_the_operators_behind_the_first():
    with pytest.raises(pumice.UnsupportedError, match=r"(?s)aten\.poisson.*aten\.binomial"):
        pumice.compile(lambda x: torch.binomial(torch.poisson(x), x), torch.ones(3))


def test_a_refusal_lists_both_branches_once():
    def model(x):
        return torch.cond(
            x.sum() > 0, lambda x: torch.poisson(x), lambda x: torch.binomial(x, x), [x]
        )

    with pytest.raises(pumice.UnsupportedError) as refusal:
        pumice.compile(model, torch.ones(3))
    assert [str(refusal.value).count(f"aten.{op} (") for op in ("poisson", "binomial")] == [1, 1]
