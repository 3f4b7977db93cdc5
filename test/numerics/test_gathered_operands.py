"""Mixtures of experts, paged caches and sliding windows."""

import numpy as np
import pytest

from pumice._ir import elementwise as ew
from pumice._ir import indexing, transformer, views
from pumice._ir.experts import multiply_by_experts
from pumice._ir.text import F16, F32, I32
from support import reference
from support.compare import TOLERANCES
from support.encodings import add_weights
from support.model import Model
from support.products import on_every_schedule


def add_experts(model, dtype, tokens, encoding=None, *, experts=5, columns=24, depth=64):
    """A gated layer, in which each token has two experts and none has the second."""
    x, x_data = model.normal((tokens, 1, depth), dtype)
    choices = model.rng.choice([0, 0, 0, -1, *range(2, experts)], (tokens, 2))
    chosen, _ = model.tensor(choices, I32)
    values, wanted = [], []
    for _ in range(2):
        shape = (experts, columns, depth)
        w, w_data = (
            add_weights(model, encoding, shape, dtype)
            if encoding
            else model.normal(shape, dtype, scale=depth**-0.5, weight=True)
        )
        values.append(multiply_by_experts(x, w, chosen))
        wanted.append((w_data[choices] @ x_data[..., None])[..., 0])
    label = f"{encoding}_{tokens}"
    model.expect(label, ew.multiply(*values), np.multiply(*wanted), 2 * TOLERANCES[dtype])


@on_every_schedule
def test_experts(tools, target, schedule):
    model, dtype = Model(), F16 if "matrix" in schedule else F32
    add_experts(model, dtype, 1)
    add_experts(model, dtype, 21, "Q4_1")
    run = model.check(tools, target, schedule=schedule)
    assert run.schedules_of("0.None_1") == [schedule]


def test_rows_are_sorted_in_blocks_if_they_are_many(tools, device):
    model = Model()
    add_experts(model, F32, 2100, columns=8, depth=4)
    model.check(tools, device)


ATTENTION = pytest.mark.parametrize(
    ("schedule", "dtype"),
    [("team_attention", F32), pytest.param("matrix_attention", F16, marks=pytest.mark.matrix)],
)


def hide_before_window(positions, queries, keys, window):
    last = np.reshape(positions, (-1, 1, 1, 1)) + np.arange(queries)[:, None]
    return np.where(np.arange(keys) > last - window, 0, -np.inf)


@ATTENTION
def test_sliding_windows(tools, device, schedule, dtype):
    model = Model()
    for queries, positions, window, masked in [(21, [-3, 70, 95], 9, 0), (1, [2, 61, 200], 40, 1)]:
        query, query_data = model.normal((3, 2, queries, 8), dtype)
        (key, key_data), (value, value_data) = (model.normal((3, 1, 96, 8), dtype) for _ in "kv")
        mask, added = model.normal((1, 1, 1, 96), dtype) if masked else (None, 0)
        start, _ = model.tensor(positions, I32)
        y = transformer.attention(
            query, key, value, scale=0.3, mask=mask, causal=True, position=start, window=window
        )
        added = added + hide_before_window(positions, queries, 96, window)
        want = reference.attention(query_data, key_data, value_data, 0.3, added, positions)
        model.expect(f"window_{window}", y, want)
    model.check(tools, device, schedule=schedule)


@ATTENTION
def test_a_paged_cache_is_read_in_place_and_only_where_it_is_seen(tools, device, schedule, dtype):
    model, positions, window, size = Model(), [5, 50], 20, 16
    pages = np.array([[3, 99, 99, 99], [99, 0, 4, 1]])
    table, _ = model.tensor(pages, I32)
    seen = np.zeros((5, size), bool)
    for own, position in zip(pages, positions, strict=True):
        keys = np.arange(max(position + 1 - window, 0), position + 2)
        seen[own[keys // size], keys % size] = True

    def add_cache():
        elements = np.where(seen[..., None, None], model.rng.normal(size=(5, size, 2, 8)), np.nan)
        cache, data = model.tensor(elements, dtype)
        own = views.reshape(indexing.take(cache, table, 0), [2, 4 * size, 2, 8])
        data = np.nan_to_num(data)[pages % 5].reshape(own.shape)
        return views.transpose(own, [0, 2, 1, 3]), data.transpose(0, 2, 1, 3)

    query, query_data = model.normal((2, 4, 2, 8), dtype)
    (key, key_data), (value, value_data) = add_cache(), add_cache()
    start, _ = model.tensor(positions, I32)
    y = transformer.attention(
        query, key, value, scale=0.3, causal=True, position=start, window=window
    )
    hidden = hide_before_window(positions, 2, 4 * size, window)
    model.expect(
        "paged", y, reference.attention(query_data, key_data, value_data, 0.3, hidden, positions)
    )
    assert model.check(tools, device, schedule=schedule).schedules[0] == schedule
