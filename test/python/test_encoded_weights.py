"""Encoded and mapped weights, and experts, through the graph builder."""

import pickle

import numpy as np
import pytest

import pumice
from pumice import graph as g
from support.compare import find_mismatch
from support.encodings import dequantize, random_rows
from support.manual import check_page
from support.tools import refuse


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    check_page("encodings.md")


def build_layer(weights):
    graph = g.Graph()
    x = graph.input("x", [2, weights.shape[-1]])
    graph.entry("main", [x], {"y": g.linear(x, graph.weight("w", weights))})
    return graph


@pytest.fixture
def mapped(tmp_path):
    """Blocks at an odd offset, and the matrix that they hold."""
    rows = random_rows(np.random.default_rng(0), "Q4_0", (600, 64))
    path = tmp_path / "models" / "weights é.bin"
    path.parent.mkdir()
    path.write_bytes(b"odd" + rows.tobytes())
    return g.Encoded("Q4_0", g.Mapped(path, 3, rows.shape, "uint8")), dequantize("Q4_0", rows)


def test_a_mapped_file_is_found_and_never_copied(tmp_path, mapped, checked_device):
    weights, matrix = mapped
    path, saved = weights.blocks.path, tmp_path / "model.pumice"
    x = np.random.default_rng(1).normal(size=(2, 64)).astype(np.float32)
    module = pumice.compile(build_layer(weights), device=checked_device)
    module.save(saved)
    assert path.read_bytes()[:64] not in saved.read_bytes()
    build_layer(weights).save(path.with_name("model.mlir"))
    for each in [
        module,
        pickle.loads(pickle.dumps(module)),
        pumice.load(saved, checked_device, weight_files=path),
        pumice.compile(path.with_name("model.mlir"), device=checked_device),
    ]:
        assert find_mismatch(each(x), x @ matrix.T) is None

    with pytest.raises(pumice.FileError, match=r"'weights é\.bin', which is not beside the module"):
        pumice.load(saved, checked_device)(x)
    opened = pumice.load(saved, checked_device, weight_files=[path])
    path.write_bytes(b"short")
    with pytest.raises(pumice.FileError, match="was written over"):
        opened(x)
    with pytest.raises(pumice.FileError, match=r"ends at byte 21603 of .*, which has only 5"):
        pumice.load(saved, checked_device, weight_files=[path])(x)
    with pytest.raises(pumice.FileError, match="which has only 5"):
        build_layer(weights)


def test_a_module_cannot_name_a_file_in_another_folder(tmp_path, mapped):
    source = tmp_path / "model.mlir"
    build_layer(mapped[0]).save(source)
    source.write_text(source.read_text().replace('file = "', 'file = "../'))
    assert "without a folder" in refuse("pumice-compile", source, "-o", tmp_path / "m.pumice")


def test_mapped_floats_take_the_precision(tmp_path, checked_device):
    matrix = np.random.default_rng(0).normal(0, 0.3, (5, 8)).astype(np.float32)
    matrix.tofile(tmp_path / "floats")
    graph = build_layer(g.Mapped(tmp_path / "floats", 0, matrix.shape, "float32"))
    y = pumice.compile(graph, precision="f16", device=checked_device)(np.ones((2, 8), np.float32))
    assert find_mismatch(y[0], matrix.sum(1), 2e-3) is None


def count_resident_bytes(module):
    """From the description, since this device cannot run every target's program."""
    [plan] = module.describe()["programs"][0]["entry_plans"]
    buffers = [x for dispatch in plan["dispatches"] for x in dispatch["arguments"]]
    sizes = {(x["space"], x["index"]): x["bytes"] for x in buffers}
    return sum(size for (space, _), size in sizes.items() if space in ("weight", "constant"))


@pytest.mark.long
@pytest.mark.parametrize("target", ["nvidia-h100", "portable"])
def test_weights_stay_near_their_size_and_a_tied_table_is_stored_once(target):
    for name, (elements, size) in g.ENCODINGS.items():
        graph = g.Graph()
        shape = (1024, 1024 // elements * size)
        table, layer = (
            graph.weight(part, g.Encoded(name, np.zeros(shape, np.uint8))) for part in "ab"
        )
        tokens = graph.input("tokens", [64], "int32")
        graph.entry(
            "main", [tokens], {"y": g.linear(g.linear(g.take(table, tokens), layer), table)}
        )
        module = pumice.compile(graph, precision="f16", target=target)
        assert count_resident_bytes(module) <= (1 + 1.15) * np.prod(shape), name


def test_experts_for_any_number_of_tokens(checked_device):
    rng = np.random.default_rng(0)
    matrices, biases = (rng.normal(size=s).astype(np.float32) for s in [(4, 3, 5), (4, 3)])
    graph = g.Graph()
    count = graph.dim("tokens", 0, 40)
    x, chosen = graph.input("x", [count, 1, 5]), graph.input("chosen", [count, 2], "int64")
    y = g.linear(x, graph.weight("w", matrices), graph.weight("b", biases), experts=chosen)
    graph.entry("main", [x, chosen], {"y": y})
    module = pumice.compile(graph, device=checked_device)
    for tokens in (0, 1, 40):
        rows = rng.normal(size=(tokens, 1, 5)).astype(np.float32)
        choices = rng.choice([3, 3, 3, 0], (tokens, 2))
        want = (matrices[choices] @ rows[..., None])[..., 0] + biases[choices]
        assert find_mismatch(module(rows, choices), want) is None
    with pytest.raises(pumice.Error, match="index out of range"):
        module(rows, np.full((40, 2), 4))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: g.Encoded("IQ2_XS", np.zeros((1, 74), np.uint8)), "'IQ2_XS' is not one of Q4_0"),
        (lambda: g.Encoded("Q4_0", np.zeros((1, 19), np.uint8)), "of 18 bytes each, found uint8"),
        (lambda: g.Encoded("Q4_0", [[0] * 18]), "found list"),
        (lambda: g.Mapped("a", -1, [2], "uint8"), "an offset and sizes of 0 or more"),
        (lambda: build_layer(g.Mapped("missing", 0, [2, 2], "float32")), "cannot read .*missing"),
        (lambda: g.attention(*[g.Graph().input("x", [1] * 4)] * 3, window=2), "causal attention"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(pumice.Error, match=message):
        mistake()
