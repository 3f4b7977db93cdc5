"""Each architecture on small random weights, against `transformers`."""

import json

import numpy as np
import pytest
import safetensors.numpy

import pumice
from support.language_models import (
    FAMILIES,
    find_greedy,
    find_logits,
    load_reference,
    make_tokens,
    save_folder,
    save_gguf,
    scaling,
    worst_error,
)

# Past a page, every window and Phi-3's original context.
TOKENS = make_tokens(75)
# Each of the others takes seconds, and differs from one of these only in how it is stored.
QUICK = {("llama", "gguf"), ("qwen3_moe", "folder"), ("gemma3_text", "folder"), ("phi3", "gguf")}


def check(path, reference, device, limit=1e-4, precision="f32", **options):
    model = pumice.LanguageModel(path, precision=precision, chunk=48, device=device, **options)
    assert worst_error(model.logits(TOKENS), find_logits(reference, TOKENS)) < limit
    if precision == "f32":
        prompt = TOKENS[:70]
        got = model.generate(prompt, max_tokens=5, temperature=0, ignore_eos=True)
        assert got == find_greedy(reference, prompt, 5)
    return model


@pytest.mark.parametrize(
    ("family", "form"),
    [
        pytest.param(family, form, marks=[] if (family, form) in QUICK else pytest.mark.long)
        for family in FAMILIES
        for form in ("folder", "gguf")
    ],
)
def test_logits_and_greedy_tokens(tmp_path, checked_device, family, form):
    path = folder = save_folder(tmp_path, family, shard="60KB", **FAMILIES[family])
    assert len(list(folder.glob("*.safetensors"))) > 1
    if form == "gguf":
        save_gguf(folder, path := tmp_path / "model.gguf")
    check(path, load_reference(folder), checked_device)


@pytest.mark.long
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("qwen2", {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1}),
        ("qwen3_moe", FAMILIES["qwen3_moe"] | {"norm_topk_prob": False, "mlp_only_layers": [0]}),
        ("phi3", {"sliding_window": 30, "original_max_position_embeddings": 256}),
        ("llama", {"mlp_bias": True, "rope_parameters": scaling("dynamic", factor=2.0)}),
    ],
)
def test_other_settings(tmp_path, checked_device, family, settings):
    check(save_folder(tmp_path, family, **settings), load_reference(tmp_path), checked_device)


@pytest.mark.long
def test_gemma_with_images_in_the_older_spelling(tmp_path, checked_device):
    """Its residual stream is also beyond f16, as a real one's is."""
    settings = {"num_hidden_layers": 2, "sliding_window_pattern": 2, "query_pre_attn_scalar": 20}
    settings |= {"final_logit_softcapping": 3.0, "rope_local_base_freq": 50.0, "rope_theta": 900.0}
    folder = save_folder(tmp_path, "gemma3_text", **FAMILIES["gemma3_text"] | settings)
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    name = "model.layers.0.post_feedforward_layernorm.weight"
    weights[name] = np.full(64, 1e5, np.float32)
    reference = load_reference(folder, {name: weights[name]})

    config = json.loads((folder / "config.json").read_text())
    text = {k: v for k, v in config.items() if k not in ("rope_parameters", "layer_types")}
    text |= settings | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}}
    (folder / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": text}))
    weights = {f"language_model.{name}": x for name, x in weights.items()}
    weights["vision_tower.weight"] = np.zeros(3, np.float32)
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    check(folder, reference, checked_device, limit=1e-2, precision="f16")


@pytest.mark.parametrize("family", ["llama", pytest.param("qwen3_moe", marks=pytest.mark.long)])
def test_mixed_encodings_in_a_split_file(tmp_path, checked_device, family):
    types = {
        "v_proj": "Q8_0",
        "up_proj": "Q5_1",
        "o_proj": "BF16",
        "down": "MXFP4",
        "embed": "Q5_0",
    }

    def choose(name):
        return next((kind for part, kind in types.items() if part in name), "Q4_0")

    folder = save_folder(tmp_path, family, **FAMILIES[family], tie_word_embeddings=True)
    rounded = save_gguf(folder, tmp_path / "mixed.gguf", choose, split=10, tokenizer=None)
    parts = sorted(tmp_path.glob("mixed-*.gguf"))
    assert len(parts) > 2
    precision, limit = ("f16", 1e-2) if family == "llama" else ("f32", 1e-4)
    model = check(parts[1], load_reference(folder, rounded), checked_device, limit, precision)
    with pytest.raises(pumice.FileError, match="has no tokenizer"):
        model.chat("Hello")


@pytest.mark.long
@pytest.mark.parametrize("family", ["phi3", "qwen3_moe"])
def test_k_quants_with_heads_of_96_or_80_and_an_odd_vocabulary(tmp_path, family):
    def choose(name):
        return "Q6_K" if "embed" in name or "down" in name else "Q5_K" if "v_" in name else "Q4_K"

    settings = {"hidden_size": 768, "intermediate_size": 256, "num_attention_heads": 8}
    if family == "qwen3_moe":
        settings |= {"hidden_size": 256, "head_dim": 80, "num_attention_heads": 16}
        settings |= {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 256}
        settings["norm_topk_prob"] = True  # GGUF takes it for granted.
    settings |= {"num_hidden_layers": 1, "vocab_size": 1003, "tie_word_embeddings": True}
    folder = save_folder(tmp_path, family, **settings)
    rounded = save_gguf(folder, file := tmp_path / "model.gguf", choose)
    check(file, load_reference(folder, rounded), None)
