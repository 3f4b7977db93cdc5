"""`quantize=` of a language model."""

import gguf
import numpy as np
import pytest
import safetensors.numpy

import pumice
from pumice._language import blocks, rounding
from pumice._support.cache import cache_folder
from support.language_models import (
    FAMILIES,
    find_logits,
    load_reference,
    make_tokens,
    save_folder,
    worst_error,
)

WIDE = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 1}


def find_loss(rows, data, kind, importance):
    return (np.square(gguf.dequantize(data, kind) - rows) @ importance).sum()


@pytest.mark.parametrize("encoding", ["Q4_0", "Q4_1", "Q5_0", "Q8_0"])
def test_blocks_are_nearer_than_the_plain_rounding(encoding):
    random, kind = np.random.default_rng(0), gguf.GGMLQuantizationType[encoding]
    rows = random.standard_t(6, (9, 512)).astype(np.float32) * 0.02
    rows[0, :256], rows[1, :32], rows[2] = 0, 0.01, abs(rows[2])
    flat, uneven = np.ones(512), np.exp(random.normal(0, 2, 512))
    blind = blocks.encode(rows, encoding, flat)
    assert not gguf.dequantize(blind, kind)[0, :256].any()
    assert find_loss(rows, blind, kind, flat) < find_loss(
        rows, gguf.quantize(rows, kind), kind, flat
    )
    guided = blocks.encode(rows, encoding, uneven)
    assert find_loss(rows, guided, kind, uneven) < 0.9 * find_loss(rows, blind, kind, uneven)


def quantize(folder, device, **options):
    """The model, and the reference on the weights that it was left with."""
    before = set(cache_folder().glob("weights/*"))
    model = pumice.LanguageModel(folder, precision="f32", chunk=16, device=device, **options)
    file = max(set(cache_folder().glob("weights/*")) - before, key=lambda x: x.stat().st_mtime_ns)
    tensors = gguf.GGUFReader(file).tensors
    reference = load_reference(
        folder, {x.name: gguf.dequantize(x.data, x.tensor_type) for x in tensors}
    )
    tokens = make_tokens(12)
    assert worst_error(model.logits(tokens), find_logits(reference, tokens)) < 1e-4
    return model, {x.name: x.tensor_type.name for x in tensors}


def test_int4_spends_its_bits_where_they_matter(tmp_path, checked_device, monkeypatch):
    folder = save_folder(tmp_path, **WIDE, tie_word_embeddings=True)
    model, types = quantize(folder, checked_device, quantize="int4")
    assert 4.7 < model.bits_per_weight <= 4.85
    assert len(types) == 8
    assert types["model.layers.0.self_attn.v_proj.weight"] in ("Q5_0", "Q8_0")
    assert types["model.layers.0.self_attn.o_proj.weight"] in ("Q4_0", "Q4_1")

    monkeypatch.setattr(rounding, "_write", None)
    pumice.LanguageModel(folder, precision="f32", chunk=16, quantize="int4", device=checked_device)


@pytest.mark.long
@pytest.mark.parametrize(
    "options", [{"quantize": "int8"}, {"quantize": "int4", "calibration": "Some text."}]
)
def test_experts(tmp_path, checked_device, options):
    folder = save_folder(tmp_path, "qwen3_moe", **FAMILIES["qwen3_moe"] | WIDE)
    _, types = quantize(folder, checked_device, **options)
    assert "model.layers.0.mlp.experts.up_proj.weight" in types
    assert "model.layers.0.mlp.gate.weight" not in types


def test_a_nan_is_named_and_leaves_no_file(tmp_path):
    path = save_folder(tmp_path, **WIDE) / "model.safetensors"
    weights = safetensors.numpy.load_file(path)
    weights["lm_head.weight"][7, 3] = np.nan
    safetensors.numpy.save_file(weights, path)
    before = set(cache_folder().glob("weights/*"))
    with pytest.raises(pumice.ModelError, match=r"cannot quantize 'lm_head\.weight'"):
        pumice.LanguageModel(tmp_path, quantize="int4")
    assert set(cache_folder().glob("weights/*")) == before
