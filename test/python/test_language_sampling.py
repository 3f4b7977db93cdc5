"""The sampler's kernels, against the filters of `transformers`."""

import functools

import numpy as np
import pytest
import torch
import transformers

import pumice
from pumice import graph as g
from pumice._language.sampling import Sampler, Sampling

ROWS = 256


@functools.cache
def compile_sampler(vocabulary, device):
    graph = g.Graph()
    rows = graph.dim("rows", 1, ROWS)
    for name in ("shortlist", "draw", "search"):
        sampler, logits = Sampler(graph, rows), graph.input("logits", [rows, vocabulary])
        graph.entry(name, [logits, *sampler.inputs], {"tokens": getattr(sampler, name)(logits)})
    return pumice.compile(graph, device=device)


def draw(module, logits, sampling, count):
    rows = min(count, ROWS)
    inputs = [np.tile(logits, (rows, 1)), np.tile(np.float32(sampling.settings), (rows, 1))]
    noises = np.arange(count, dtype=np.uint32).reshape(-1, rows)
    entry = sampling.second_entry or "shortlist"
    return np.hstack([module.run([*inputs, noise], entry)["tokens"] for noise in noises])


def find_probabilities(logits, sampling):
    filters = [transformers.TopKLogitsWarper(sampling.top_k or len(logits))]
    filters += [transformers.TopPLogitsWarper(sampling.top_p)]
    filters += [transformers.MinPLogitsWarper(sampling.min_p)]
    scores = torch.from_numpy(logits)[None].double() / sampling.temperature
    return transformers.LogitsProcessorList(filters)(None, scores).softmax(1)[0].numpy()


@pytest.mark.parametrize(
    "sampling",
    [
        Sampling(0.6),
        Sampling(1, min_p=0.2),
        Sampling(1000, top_k=7),
        Sampling(2, top_k=20, top_p=0.5),
        Sampling(1, top_k=64, min_p=0.3),
        Sampling(0.8, top_p=0.4),
        Sampling(1, top_p=0),
        Sampling(5, top_k=70, top_p=0.2),
    ],
    ids=str,
)
def test_frequencies(checked_device, sampling):
    logits, count = np.random.default_rng(0).normal(3, 2, 523).astype(np.float32), 2 * ROWS
    want = find_probabilities(logits, sampling) * count
    tokens = draw(compile_sampler(len(logits), checked_device), logits, sampling, count)
    got = np.bincount(tokens, minlength=len(logits))
    assert not got[want == 0].any()
    assert got[want > 10].all()
    # Rare tokens are counted together.
    bins = [np.append(x[want > 10], x[want <= 10].sum()) for x in (got, want)]
    assert (abs(bins[0] - bins[1]) <= 4 * np.sqrt(bins[1]) + 1e-6).all()


def test_a_long_row_is_pruned_twice(checked_device):
    """The best scores are neighbours, or lie in the padded last block, and all are negative."""
    logits = np.random.default_rng(1).normal(-50, 1, 20011).astype(np.float32)
    best = [*range(4000, 4003), 20010, 0]
    logits[best] = -40
    module = compile_sampler(len(logits), checked_device)
    assert set(draw(module, logits, Sampling(1000, top_k=5), 40)) == set(best)
    assert draw(module, logits, Sampling(0), 1) == [0]
