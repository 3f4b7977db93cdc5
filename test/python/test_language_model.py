"""`pumice.LanguageModel` and `pumice chat`, on one tiny model."""

import io
import queue
import subprocess
import sys
import time

import pytest
import safetensors.numpy
import transformers

import pumice
from pumice._commands.cli import main
from pumice._language.completion import Completion
from pumice._language.engine import Request
from support.language_models import (
    find_greedy,
    load_reference,
    make_tokens,
    save_folder,
    save_gguf,
)
from support.tools import succeed

GREEDY = {"temperature": 0, "ignore_eos": True}
QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Wie? ☃"}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_folder(tmp_path_factory.mktemp("model"), num_hidden_layers=1)


@pytest.fixture(scope="module")
def reference(folder):
    return load_reference(folder)


@pytest.fixture(scope="module")
def tokenizer(folder):
    return transformers.AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module")
def model(folder, checked_device):
    """Its cache holds only five pages."""
    sizes = {"batch": 4, "cache_tokens": 320, "chunk": 40}
    return pumice.LanguageModel(folder, precision="f32", device=checked_device, **sizes)


def find_reply(reference, tokenizer, messages, count):
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    tokens = [*find_greedy(reference, prompt, count), 1]
    return tokenizer.decode(tokens[: tokens.index(1)], skip_special_tokens=True)


def test_chat_follows_the_template(model, reference, tokenizer):
    want = find_reply(reference, tokenizer, QUESTION, 12)
    reply = model.chat(QUESTION, max_tokens=12, temperature=0)
    assert (reply, reply.finish_reason, len(reply.tokens)) == (want, "length", 12)
    assert "".join(model.chat(QUESTION, max_tokens=12, temperature=0, stream=True)) == want


def test_a_prefix_is_not_computed_again(model, reference):
    def cached(prompt):
        completion = model.prepare(prompt, max_tokens=3, **GREEDY)
        list(completion.follow())
        assert completion.reply().tokens == find_greedy(reference, prompt, 3)
        return completion.reply().cached_tokens, prompt + completion.reply().tokens

    count, history = cached(make_tokens(100, seed=1))
    assert count == 0
    count, history = cached(history + make_tokens(70, seed=2))
    assert count == 102
    # Another conversation shares the first page, and leaves this one as it was.
    assert cached(history[:70] + make_tokens(5, seed=3))[0] == 64
    assert cached([*history, 7])[0] == len(history) - 1


def test_sequences_that_outgrow_the_cache_take_turns(model, monkeypatch):
    settings = [GREEDY, {"top_k": 5}, {"top_p": 0.8}, {"temperature": 1}, {"top_k": 99}]

    def prepare(index):
        options = {"max_tokens": 24, "seed": 1, "ignore_eos": True} | settings[index]
        return model.prepare(make_tokens(52, seed=10 + index), **options), queue.SimpleQueue()

    def finish(completion, events):
        while not completion.finish_reason:
            completion.take(events.get())
        return completion.reply().tokens

    def run_together(indices):
        pairs = list(map(prepare, indices))
        for completion, events in pairs:
            completion.start(events.put)
        return [finish(*pair) for pair in pairs]

    requeued, requeue = [], model.engine._requeue
    monkeypatch.setattr(model.engine, "_requeue", lambda x: (requeued.append(x), requeue(x)))
    together = run_together(range(5))
    assert requeued
    assert together == [run_together([index])[0] for index in range(5)]


def test_seeds(model):
    draws = [model.generate([5, 6], max_tokens=8, ignore_eos=True, seed=x) for x in (1, 2, 1)]
    assert draws[0] == draws[2] != draws[1]


def test_an_end_token_and_a_full_context(model, monkeypatch):
    tokens = model.generate(make_tokens(250), **GREEDY)
    assert len(tokens) == 6
    monkeypatch.setattr(model, "_end_tokens", frozenset([tokens[-1]]))
    assert model.generate(make_tokens(250), temperature=0) == tokens[: tokens.index(tokens[-1])]


def test_a_dropped_stream_stops(model, monkeypatch):
    runs, run = [], model.module.run
    monkeypatch.setattr(model.module, "run", lambda *x: (runs.append(x), run(*x))[1])
    next(model.generate([5, 6], stream=True, **GREEDY))
    while model.engine.load:
        time.sleep(0.01)
    assert len(runs) < 200


def test_a_failed_run_reaches_the_caller(model, monkeypatch):
    want = model.generate([8, 9], max_tokens=3, **GREEDY)
    with monkeypatch.context() as patch, pytest.raises(pumice.ArgumentError, match="no entry"):
        run = model.module.run
        patch.setattr(model.module, "run", lambda inputs, entry: run(inputs, "absent"))
        model.generate([8, 9])
    assert model.generate([8, 9], max_tokens=3, **GREEDY) == want


@pytest.mark.parametrize(
    ("text", "stops", "pieces", "reason"),
    [
        ("é☃!", [], ["é", "☃", "!"], "length"),
        ("x<|y<|z|>w", ["<|z", "never"], ["x", "<|y"], "stop"),
        ("x<|", ["<|z"], ["x", "<|"], "length"),
    ],
)
def test_text_waits_until_it_is_certain(model, text, stops, pieces, reason):
    completion = Completion(model.engine, Request([0], 99), model.tokenizer.decode, stops, False)
    events = [*model.tokenizer.encode(text), "length"]
    got = [completion.take(event) for event in events if not completion.finish_reason]
    assert (list(filter(None, got)), completion.finish_reason) == (pieces, reason)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.logits([]), "one or more tokens"),
        (lambda m: m.logits([[1, 2]]), "one or more tokens"),
        (lambda m: m.logits([1.5]), "one or more tokens"),
        (lambda m: m.logits([3, 300]), "token 300 is not in a vocabulary of 300"),
        (lambda m: m.logits([3] * 257), "257 tokens, and a context of 256"),
        (lambda m: m.generate([3] * 256), "has room for 255"),
        (lambda m: m.generate("\ud800"), "not valid Unicode"),
        (lambda m: m.generate("x", top_p=float("nan")), "top_p: expected a number from 0 to 1"),
        (lambda m: m.generate("x", max_tokens=0), "max_tokens"),
        (lambda m: m.generate("x", stop=[""]), "stop: expected"),
        (lambda m: m.generate("x", heat=1), "no option 'heat'"),
        (lambda m: m.chat([{"role": "user"}]), "a role and a content"),
        (lambda m: m.chat([{"role": "tool", "content": ""}]), "no tools here"),
    ],
)
def test_mistakes(model, call, message):
    with pytest.raises(pumice.ArgumentError, match=message):
        call(model)


@pytest.mark.long
def test_logits_that_are_nan_give_no_text(tmp_path):
    path = save_folder(tmp_path, num_hidden_layers=1, vocab_size=1003) / "model.safetensors"
    weights = safetensors.numpy.load_file(path)
    weights["model.embed_tokens.weight"][4, 3] = float("nan")
    safetensors.numpy.save_file(weights, path)
    model = pumice.LanguageModel(tmp_path, context=16)
    want = model.generate([5, 6], max_tokens=3, **GREEDY)
    for options in GREEDY, {"top_p": 0.5}:
        with pytest.raises(pumice.ExecutionError, match="logits are NaN"):
            model.generate([3, 3, 3, 3, 3, 3, 4], **options)
    assert model.generate([5, 6], max_tokens=3, **GREEDY) == want


def test_the_command(folder, reference, tokenizer, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PUMICE_CACHE_DIR", str(tmp_path / "cache"))
    save_gguf(folder, file := tmp_path / "model.gguf")
    command = ["chat", str(file), "--precision=f32", "--temperature=0", "--max-tokens=6"]
    # The first start builds the tokenizer, which must not need PyTorch.
    script = "import runpy, sys; sys.modules['torch'] = None; runpy.run_module('pumice')"
    printed = succeed(sys.executable, "-c", script, *command, "--prompt=Hi")
    messages = [{"role": "user", "content": "Hi"}]
    first = find_reply(reference, tokenizer, messages, 6)
    assert printed.splitlines() == f"{first}\n".splitlines()
    [module] = (tmp_path / "cache/modules").iterdir()
    stored = int.from_bytes(module.read_bytes()[32:40], "little")  # The weight section's size.
    assert stored < 20000 < file.stat().st_size / 10

    popen = subprocess.Popen

    def refuse_to_compile(words, **options):
        assert "pumice-compile" not in str(words)
        return popen(words, **options)

    monkeypatch.setattr(subprocess, "Popen", refuse_to_compile)
    monkeypatch.setattr(sys, "stdin", io.StringIO("Hi\n\nMore\n/clear\nHi\n"))
    assert main(command) == 0
    messages += [{"role": "assistant", "content": first}, {"role": "user", "content": "More"}]
    second = find_reply(reference, tokenizer, messages, 6)
    assert capsys.readouterr().out == f"{first}\n{second}\n{first}\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\xff\n"), "utf-8"))
    assert main(command) == 1
    assert "the input is not text" in capsys.readouterr().err
