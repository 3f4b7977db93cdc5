"""The Llama example on tiny random checkpoints, against `transformers`."""

import importlib
import itertools
import sys

import onnx
import pytest
import tokenizers
import torch
import transformers

import check_llama
import generate
import llama
import pumice
from support.manual import check_page, run_commands
from support.onnx_model import OnnxModel
from support.tools import ROOT

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 50,
    "initializer_range": 0.15,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 100.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
TOKENS = [3, 14, 15, 9, 26, 5, 35, 8, 49, 0]


def save_checkpoint(folder, config, **options):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    # Norms start as ones and biases as zeros, which would hide their absence.
    for vector in (x for x in model.parameters() if x.ndim == 1):
        vector.data += 0.3 * torch.randn_like(vector)
    model.bfloat16().save_pretrained(folder, **options)
    return folder


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    config = transformers.LlamaConfig(**SIZES, rope_parameters=LLAMA3_ROPE, eos_token_id=None)
    folder = save_checkpoint(tmp_path_factory.mktemp("llama"), config, max_shard_size="40KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    return folder


def test_streams_the_greedy_tokens(checkpoint, monkeypatch, capsys):
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{i}": i for i in range(50)}))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.save(str(checkpoint / "tokenizer.json"))
    # The prompt takes two prefills, and the context ends the text.
    monkeypatch.setattr(llama, "CHUNK", 6)
    command = [checkpoint, words.decode(TOKENS), "--precision=f32", "--context=17"]
    monkeypatch.setattr(sys, "argv", ["generate.py", *map(str, command)])
    generate.main()
    want = check_llama.greedy_tokens(check_llama.load_reference(checkpoint), TOKENS, 8)
    assert capsys.readouterr().out == words.decode(TOKENS + want) + "\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["./absent/folder"], "not a folder"), (["x", "--tokens=-1"], "positive")],
)
def test_mistakes_have_messages(monkeypatch, capsys, arguments, message):
    monkeypatch.setattr(sys, "argv", ["generate.py", *arguments, "prompt"])
    with pytest.raises((pumice.Error, SystemExit)) as raised:
        generate.main()
    assert message in f"{raised.value}{capsys.readouterr().err}"


def test_four_bits_in_f16(checkpoint, checked_device):
    module = check_llama.compile_model(checkpoint, "f16", quantize="int4", device=checked_device)
    assert len(module.quantized_layers) == 2 * 7 + 1
    errors = check_llama.logit_errors(module, check_llama.load_reference(checkpoint, 4), TOKENS)
    assert all(error < 1e-2 for error in errors), errors


def test_biases_and_tied_embeddings_in_two_sessions(tmp_path, checked_device):
    rope = {"rope_type": "linear", "rope_theta": 1e3, "factor": 2.0}
    config = transformers.Qwen2Config(**SIZES, rope_parameters=rope, tie_word_embeddings=True)
    reference = check_llama.load_reference(save_checkpoint(tmp_path, config))
    module = check_llama.compile_model(tmp_path, "f32", device=checked_device)
    errors = check_llama.logit_errors(module, reference, TOKENS)
    assert all(error < 1e-4 for error in errors), errors

    prompts = [TOKENS[:4], TOKENS[4:]]
    streams = [generate.generate(module.session(), prompt, 64) for prompt in prompts]
    in_turn = itertools.islice(zip(*streams, strict=True), 4)
    got = [list(tokens) for tokens in zip(*in_turn, strict=True)]
    assert got == [check_llama.greedy_tokens(reference, prompt, 4) for prompt in prompts]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gemma"}, "a gemma model"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "rope scaling of type 'yarn'"),
        ({"sliding_window": 16}, "longer than the model's window"),
    ],
)
def test_other_models_are_refused(checkpoint, changes, message):
    config, weights = llama.read_checkpoint(checkpoint)
    with pytest.raises(pumice.UnsupportedError, match=message):
        llama.Llama({**config, **changes}, weights)


def test_a_decode_layer_takes_seven_dispatches(tmp_path):
    def count_dispatches(layers):
        sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": layers}
        folder = save_checkpoint(tmp_path / str(layers), transformers.LlamaConfig(**SIZES | sizes))
        model = llama.Llama(*llama.read_checkpoint(folder), capacity=1024)
        options = {"precision": "f16", "quantize": "int4", "group_size": 128}
        program = pumice.compile(model, target="nvidia-h100", **options).describe()["programs"][0]
        [plan] = [plan for plan in program["entry_plans"] if plan["entry"] == "decode"]
        return len(plan["dispatches"])

    assert count_dispatches(2) - count_dispatches(1) <= 7


def test_the_manual(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = OnnxModel()
    model.case("MatMul", model.input(1, 8), model.weight(8, 8, name="matrix"))
    model.save(tmp_path)
    decoder = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        decoder (int64[batch_size, sequence_length] input_ids,
                 int64[batch_size, total_sequence_length] attention_mask,
                 float[batch_size, past_sequence_length, 1] "past_key_values.0")
            => (float[] logits, float[] "present.0")
            <float[4, 1] table = {1, 2, 3, 4}, int64[1] axes = {1}> {
            new = Gather (table, input_ids)
            "present.0" = Concat <axis = 1> ("past_key_values.0", new)
            mean = ReduceMean ("present.0", axes)
            logits = Add (new, mean)
        }""")
    onnx.save(decoder, "decoder.onnx")
    run_commands("quantizing.md")
    assert "matrix" in capsys.readouterr().out
    run_commands("onnx-decoders.md")
    check_page("onnx-decoders.md")


def test_benchmark_checks_its_results(monkeypatch, capsys, tmp_path):
    flags = ["--shape=tiny", "--layers=1", "--context=4", "--seconds=0.01", "--no-peer"]
    flags += [f"--work={tmp_path}", f"--output={tmp_path}"]
    monkeypatch.setattr(sys, "argv", ["language_model.py", *flags, "--profile"])
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    assert importlib.import_module("language_model").main() == 0
    printed = capsys.readouterr().out
    assert "right: prefill" in printed
    assert "model.layers.0.mlp.down_proj" in printed
