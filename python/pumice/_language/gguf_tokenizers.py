"""Builds the tokenizer of a GGUF file.

transformers' reader of these files needs PyTorch, but its converter does not. What that gives is
corrected here, where its tokens differ from those that the model was trained on.
"""

import json
from typing import Any

import tokenizers
from gguf import TokenType
from tokenizers import pre_tokenizers
from transformers import PreTrainedTokenizerFast
from transformers.integrations.gguf import gguf_tokenizer_mapping as converter

from pumice._errors import FileError
from pumice._language.gguf_files import GgufFile

# These take a word that is in the vocabulary whole, even if no merges lead to it.
_WHOLE_WORDS = ("llama3", "llama-v3", "llama-bpe", "falcon3", "pixtral", "tekken")
_SINGLE_DIGITS = ("smollm", "starcoder", "refact")
_KNOWN_SPLITS = (*converter.GGUF_PRE_TOKENIZER_SPLITS, *_SINGLE_DIGITS, "gpt-2")


def read_tokenizer(file: GgufFile, turn_ends: list[str]) -> Any:
    keys = converter.GGUF_TOKENIZER_MAPPING["tokenizer"].items()
    found = {name: x for key, name in keys if (x := file.get(f"tokenizer.{key}")) is not None}
    if "tokens" not in found:
        raise FileError(f"{file.paths[0]} has no tokenizer, so the model takes only tokens")
    found = {name: x.tolist() if hasattr(x, "tolist") else x for name, x in found.items()}
    found.setdefault("token_type", [TokenType.NORMAL] * len(found["tokens"]))
    architecture, splitting = file.get("general.architecture"), found.get("pre_tokenizer_type")
    special = {
        name: found["tokens"][index]
        for name in ("bos_token", "eos_token", "unk_token", "pad_token")
        # Old files write -1 for a token that the model lacks.
        if 0 <= (index := found.get(f"{name}_id", -1)) < len(found["tokens"])
        # Others pad with a plain "!", which would then vanish from replies.
        if name in ("bos_token", "eos_token") or found["token_type"][index] != TokenType.NORMAL
    }
    parts = json.loads(converter.convert_gguf_tokenizer(architecture, found)[0].to_str())
    is_sentencepiece = found["tokenizer_type"] == "llama"
    if is_sentencepiece:
        _correct_prefix(parts, found.get("add_prefix_space", True))
    elif found["tokenizer_type"] == "gpt2":
        # The converter respells control tokens that are not ASCII, and so loses them.
        parts["model"]["vocab"] = {token: index for index, token in enumerate(found["tokens"])}
        parts["model"]["ignore_merges"] = splitting in _WHOLE_WORDS
    controls = {*special.values(), *turn_ends}
    strips = is_sentencepiece and architecture == "phi3"
    parts["added_tokens"] = _list_added(found, parts["model"]["vocab"], controls, strips)
    backend = tokenizers.Tokenizer.from_str(json.dumps(parts))
    if splitting in _SINGLE_DIGITS:
        digits = pre_tokenizers.Digits(individual_digits=True)
        backend.pre_tokenizer = pre_tokenizers.Sequence([digits, backend.pre_tokenizer])
    # As in llama.cpp, these vocabularies start a text with BOS unless the file says otherwise.
    usual = is_sentencepiece or splitting in _WHOLE_WORDS
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        chat_template=file.get("tokenizer.chat_template"),
        add_bos_token=file.get("tokenizer.ggml.add_bos_token", usual and "bos_token" in special),
        add_eos_token=file.get("tokenizer.ggml.add_eos_token", False),
        **special,
    )


def find_doubt(file: GgufFile) -> str | None:
    """Why the tokens may not be those that the model expects."""
    splitting = file.get("tokenizer.ggml.pre", "default")
    if file.get("tokenizer.ggml.model") != "gpt2" or splitting in _KNOWN_SPLITS:
        return None
    return (
        f"the pre-tokenizer {splitting!r:.80} is unknown, so text is split as for GPT-2, "
        "which may make replies worse"
    )


def _correct_prefix(parts: dict[str, Any], adds_space: bool) -> None:
    """SentencePiece reads each text between two control tokens on its own."""
    if (parts["pre_tokenizer"] or {}).get("type") != "Metaspace":
        return
    parts["pre_tokenizer"]["prepend_scheme"] = "always" if adds_space else "never"
    if not adds_space:
        steps = parts["decoder"]["decoders"]
        steps[:] = [step for step in steps if step["type"] != "Strip"]


def _list_added(
    found: dict[str, Any], vocabulary: dict[str, int], controls: set[str], strips: bool
) -> list[dict[str, Any]]:
    """The tokens that text matches whole. The converter's list has some that the model lacks.

    With `strips` they take the white space after them, as most of Phi-3's do.
    """
    added = []
    for index, (token, kind) in enumerate(zip(found["tokens"], found["token_type"], strict=True)):
        is_control = kind == TokenType.CONTROL or token in controls
        if (is_control or kind == TokenType.USER_DEFINED) and vocabulary.get(token) == index:
            rstrip = strips and token not in ("<unk>", "<s>", "<|endoftext|>")
            flags = dict.fromkeys(["single_word", "lstrip", "normalized"], False)
            added.append(
                flags | {"id": index, "content": token, "special": is_control, "rstrip": rstrip}
            )
    return added
