"""Finding and reading a language model's files, and refusing those that will not do."""

import json
import re
import shutil
import struct
import threading

import gguf
import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

import pumice
from pumice._language import rounding, sources
from pumice._language.checkpoint import EMBEDDING, HEAD
from pumice._language.gguf_files import GgufFile
from pumice._language.models import find_definition
from support.language_models import read_weights, save_folder, save_gguf, write_header


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = save_folder(tmp_path_factory.mktemp("model"), shard="60KB")
    save_gguf(folder, folder / "whole.gguf")
    save_gguf(folder, folder / "split.gguf", split=12)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def refuses(path, error, message, **options):
    with pytest.raises(error, match=re.escape(message)):
        pumice.LanguageModel(path, **options)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def write_gguf(path, architecture, kind=None):
    writer = gguf.GGUFWriter(path, architecture)
    if kind:
        data = np.zeros((1, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8)
        writer.add_tensor("token_embd.weight", data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_the_reader_agrees_with_the_package(original):
    ours, theirs = GgufFile(original / "whole.gguf"), gguf.GGUFReader(original / "whole.gguf")
    for key, field in theirs.fields.items():
        assert np.array_equal(ours.get(key), field.contents()), key
    for tensor in theirs.tensors:
        [rows] = ours.list_tensors()[tensor.name].map_floats()
        assert np.array_equal(rows.reshape(tensor.data.shape), tensor.data)


def test_other_architectures_and_types_are_named(tmp_path):
    path = tmp_path / "model.gguf"
    refuses(write_gguf(path, "mamba"), pumice.UnsupportedError, "architecture 'mamba'")
    write_gguf(path, "llama", gguf.GGMLQuantizationType.IQ2_XXS)
    refuses(path, pumice.UnsupportedError, "'token_embd.weight' has the type IQ2_XXS")
    path.write_bytes(
        path.read_bytes().replace(struct.pack("<QI", 1, 16), struct.pack("<QI", 1, 99))
    )
    refuses(path, pumice.UnsupportedError, "the unknown type 99")
    refuses(write_gguf(path, "llama"), pumice.ModelError, "it lacks llama.block_count")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"llama.expert_count": 8}, "such as Mixtral"),
        ({"general.type": "adapter"}, "a LoRA adapter"),
        ({"llama.attention.causal": False}, "not causal"),
    ],
)
def test_what_only_resembles_a_llama_is_named(tmp_path, keys, message):
    refuses(write_header(tmp_path / "x.gguf", "llama", keys), pumice.UnsupportedError, message)


def define(path):
    checkpoint = sources.read_checkpoint(sources.open_source(path))
    return find_definition(checkpoint.config)(checkpoint)


def test_other_spellings_of_scalings_and_windows(folder):
    def read(architecture, more):
        keys = {"block_count": 2, "embedding_length": 64, "attention.head_count": 4}
        keys |= {"attention.layer_norm_rms_epsilon": 1e-5, **more}
        keys = {f"{architecture}.{key}": value for key, value in keys.items()}
        return define(write_header(folder / "x.gguf", architecture, keys))

    for key in "rope.scale_linear", "rope.scaling.factor":
        rope = read("llama", {key: 4.0}).rope(0)
        assert (rope["rope_type"], rope["factor"]) == ("linear", 4)
    kinds = ["sliding_attention", "full_attention"]
    edit(folder / "config.json", model_type="mistral", sliding_window=9, layer_types=kinds)
    models = [
        read("gemma3", {"attention.sliding_window": 9, "attention.sliding_window_pattern": x})
        for x in (2, [True, False])
    ]
    for model in [*models, define(folder)]:
        assert [model.window(0), model.window(1)] == [9, None]


def test_a_tied_head_stays_only_if_it_differs(folder):
    edit(folder / "config.json", tie_word_embeddings=True)
    assert HEAD in define(folder).checkpoint.tensors
    table = read_weights(folder)[EMBEDDING]
    for names in [HEAD], [HEAD, EMBEDDING]:
        safetensors.numpy.save_file(dict.fromkeys(names, table), folder / "model.safetensors")
        assert list(define(folder).checkpoint.tensors) == [EMBEDDING]


def test_a_downloaded_repository_of_gguf_files(original, tmp_path):
    for name in "config.json", "whole.gguf":
        shutil.copy(original / name, tmp_path)
    write_gguf(tmp_path / "mmproj-F16.gguf", "clip")
    assert define(tmp_path).checkpoint.files == [tmp_path / "whole.gguf"]


def test_f32_weights_count_as_the_device_holds_them(original):
    checkpoint = define(original / "whole.gguf").checkpoint
    assert rounding.estimate_bytes(checkpoint, None, "f32") == checkpoint.nbytes
    assert rounding.estimate_bytes(checkpoint, None, "f16") < 0.51 * checkpoint.nbytes


def test_truncated_and_foreign_files(folder):
    path = folder / "whole.gguf"
    data = path.read_bytes()
    for length in [4, 20, 300, 2000, 6000, len(data) // 2, len(data) - 40]:
        path.write_bytes(data[:length])
        refuses(path, pumice.ModelError, f"whole.gguf is truncated: it ends after {length:,}")
    path.write_bytes(data[:8] + struct.pack("<Q", 2**60) + data[16:])
    refuses(path, pumice.ModelError, "tensors; the limit is 65,536")
    for foreign in [b"", b"version https://git-lfs.github.com/spec/v1\n", b"<!DOCTYPE html>"]:
        path.write_bytes(foreign)
        refuses(path, pumice.ModelError, "whole.gguf is not a GGUF file")

    shard = min(folder.glob("*.safetensors"))
    shard.write_bytes(shard.read_bytes()[:-5])
    refuses(folder, pumice.ModelError, f"{shard.name} is truncated")


def test_corrupt_headers_give_errors(folder):
    path, random = folder / "whole.gguf", np.random.default_rng(0)
    data = np.fromfile(path, np.uint8)
    header = gguf.GGUFReader(path).data_offset
    refused = 0
    for place in [*random.integers(900, size=60), *(header - random.integers(1, 1200, size=60))]:
        changed = data.copy()
        changed[place] ^= 1 << random.integers(8)
        changed.tofile(path)
        try:
            sources.read_checkpoint(GgufFile(path))
        except pumice.Error:
            refused += 1
    assert refused > 30


def test_a_missing_part_is_named(folder):
    first, second = sorted(folder.glob("split-*"))
    second.unlink()
    refuses(first, pumice.FileError, second.name)
    refuses(first.rename(folder / "renamed.gguf"), pumice.FileError, "a model in 2 files")


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"model_type": "gpt2"}, pumice.UnsupportedError, "architecture 'gpt2'"),
        ({"quantization_config": {"quant_method": "awq"}}, pumice.UnsupportedError, "'awq'"),
        ({"rope_parameters": {"rope_type": "new"}}, pumice.UnsupportedError, "of type 'new'"),
        ({"hidden_act": "mish"}, pumice.UnsupportedError, "activation 'mish'"),
        ({"num_hidden_layers": 1}, pumice.UnsupportedError, "tensor 'model.layers.1."),
        ({"num_hidden_layers": 3}, pumice.ModelError, "no tensor 'model.layers.2."),
        ({"num_attention_heads": 2}, pumice.ModelError, "expected 2 heads of queries"),
        ({"hidden_size": "64"}, pumice.ModelError, "a positive integer as hidden_size"),
        ({"rope_parameters": {"rope_type": "llama3"}}, pumice.ModelError, "low_freq_factor"),
    ],
)
def test_settings_that_will_not_do(folder, changes, error, message):
    edit(folder / "config.json", **changes)
    refuses(folder, error, message)


def test_shards_stay_in_their_folder_and_hold_floats(folder):
    edit(folder / "model.safetensors.index.json", weight_map={"x": "../other.safetensors"})
    refuses(folder, pumice.ModelError, "is not a shard in that folder")
    safetensors.numpy.save_file({"codes": np.zeros(4, np.int8)}, folder / "model.safetensors")
    refuses(folder, pumice.UnsupportedError, "'codes' has the type I8")


def test_what_does_not_fit_is_refused_with_the_sizes(original):
    message = "195.6 KiB for weights and 238.4 GiB for a cache of 1,000,000,000 tokens"
    refuses(original, pumice.OutOfMemoryError, message, context=10**9)


def test_only_the_needed_files_are_fetched(original, tmp_path, monkeypatch):
    asked = []

    def download(repository, name):
        asked.append(name)
        if name.endswith((".gguf", ".safetensors")):
            assert threading.current_thread() is threading.main_thread(), "Ctrl-C cannot stop it"
        if repository != "owner/model" or not (original / name).exists():
            raise huggingface_hub.errors.LocalEntryNotFoundError(name)
        return shutil.copy(original / name, tmp_path)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert sources.find_model("owner/model") == tmp_path
    assert {x.name for x in tmp_path.iterdir()} == {
        x.name for x in original.iterdir() if x.suffix != ".gguf"
    }
    asked.clear()
    sources.find_model("owner/model/split-00002-of-00002.gguf")
    assert sorted(asked) == ["split-00001-of-00002.gguf", "split-00002-of-00002.gguf"]
    refuses("owner/other", pumice.FileError, "config.json cannot be fetched")
    asked.clear()
    for absent in ["./absent/folder", "models/absent.gguf", "/absent"]:
        refuses(absent, pumice.FileError, "is not a folder, a file, or a name")
    assert not asked
