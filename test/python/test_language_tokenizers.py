"""Small vocabularies with the habits of published ones."""

import pytest
from gguf import TokenType
from tokenizers.pre_tokenizers import ByteLevel

import pumice
from pumice._language import tokenizer as module
from pumice._language.completion import Completion
from pumice._language.engine import Request
from pumice._language.gguf_files import GgufFile
from pumice._language.tokenizer import Tokenizer
from support.language_models import write_header

# DeepSeek's, whose characters are not in the alphabet of bytes.
START, END, USER = (f"<\uff5c{name}\uff5c>" for name in ("start\u2581text", "end", "User"))


def read(folder, architecture, kinds, **keys):
    """The tokenizer, and a function that spells the tokens of a text."""
    keys |= {"tokens": list(kinds), "token_type": list(map(int, kinds.values()))}
    keys |= {"bos_token_id": 0, "eos_token_id": 1, "unknown_token_id": -1, "padding_token_id": 3}
    keys = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    tokenizer = Tokenizer(GgufFile(write_header(folder / "x.gguf", architecture, keys)))
    return tokenizer, lambda text: [list(kinds)[x] for x in tokenizer.encode(text)]


def read_bpe(folder, splitting):
    kinds = {START: TokenType.CONTROL, END: TokenType.CONTROL, USER: TokenType.USER_DEFINED}
    words = [*sorted(ByteLevel.alphabet()), "ab", "abc", "12"]
    kinds |= dict.fromkeys(words, TokenType.NORMAL)
    return read(folder, "llama", kinds, model="gpt2", pre=splitting, merges=["a b", "1 2"])


def read_sentencepiece(folder, architecture="llama", **keys):
    kinds = dict.fromkeys(["<s>", "</s>", "<|user|>"], TokenType.CONTROL)
    kinds |= {f"<0x{byte:02X}>": TokenType.BYTE for byte in range(256)}
    kinds |= dict.fromkeys(["▁a", "▁", "a", "<|end|>"], TokenType.NORMAL)
    return read(folder, architecture, kinds, model="llama", scores=[0.0] * len(kinds), **keys)


def test_control_tokens_keep_their_numbers(tmp_path):
    tokenizer, spell = read_bpe(tmp_path, "llama-bpe")
    assert spell(f"{USER}a{END}") == [START, USER, "a", END]
    assert tokenizer.end_tokens == {1}
    assert tokenizer.decode([0, 2, 3, 1]) == f"{USER}!"
    assert "".join(spell("<|endoftext|>")[1:]) == "<|endoftext|>"


@pytest.mark.parametrize(
    ("splitting", "want"),
    [
        ("llama-bpe", [START, "abc", "12"]),
        ("tekken", [START, "abc", "1", "2"]),
        ("smollm", ["ab", "c", "1", "2"]),
        ("new", ["ab", "c", "12"]),
    ],
)
def test_each_way_of_splitting(tmp_path, caplog, splitting, want):
    assert read_bpe(tmp_path, splitting)[1]("abc12") == want
    assert ("is unknown" in caplog.text) == (splitting == "new")


@pytest.mark.parametrize(
    ("architecture", "keys", "want"),
    [
        ("llama", {}, "<s> ▁a <|user|> ▁ <0x0A> a <|end|> ▁a"),
        ("llama", {"add_space_prefix": False}, "<s> a <|user|> <0x0A> a <|end|> a"),
        ("phi3", {}, "<s> ▁a <|user|> ▁a <|end|> ▁a"),
        ("gemma3", {"add_space_prefix": False}, "<s> a <|user|> <0x0A> a <|end|> a"),
    ],
)
def test_spaces_beside_control_tokens(tmp_path, architecture, keys, want):
    _, spell = read_sentencepiece(tmp_path, architecture, **keys)
    assert spell("a<|user|>\na<|end|>a") == want.split()


def test_bytes_after_a_prompt_of_bytes(tmp_path):
    tokenizer, _ = read_sentencepiece(tmp_path)
    *prompt, newline = tokenizer.encode("☃☃\n")
    assert Completion(None, Request(prompt, 99), tokenizer.decode, (), True).take(newline) == "\n"


def test_files_that_will_not_do(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "find_spec", lambda name: None)
    (tmp_path / "tokenizer.model").touch()
    with pytest.raises(pumice.UnsupportedError, match="install the package sentencepiece"):
        Tokenizer(tmp_path)
    (tmp_path / "tokenizer.json").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(pumice.ModelError, match=r"tokenizer\.json is not JSON.*LFS"):
        Tokenizer(tmp_path)
