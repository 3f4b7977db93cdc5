"""Text to tokens and back.

transformers builds the tokenizer, which takes seconds for a large vocabulary, so the cache keeps
what it built. It also renders chat templates.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import tokenizers

from pumice._errors import ArgumentError, Error, FileError, ModelError
from pumice._language.folders import read_json
from pumice._language.gguf_files import GgufFile
from pumice._language.keys import describe_files, digest
from pumice._language.sources import TOKENIZER_FILES, Source
from pumice._support.cache import cache_folder
from pumice._support.files import replacing

type Message = Mapping[str, Any]

# A model often names only one of its tokens as the end, and ends its turns with another.
_TURN_ENDS = "<|im_end|> <|eot_id|> <|eom_id|> <|end|> <end_of_turn> <|endoftext|> <|end_of_text|>"

# Its advice is that models need PyTorch, and that is untrue here.
logging.getLogger("transformers").addFilter(lambda x: "PyTorch was not found" not in str(x.msg))


class Tokenizer:
    def __init__(self, source: Source) -> None:
        if isinstance(source, Path):
            files = [source / name for name in (*TOKENIZER_FILES, "vocab.json", "tokenizer.model")]
        else:
            files = source.paths[:1]
        key = digest(describe_files(files), version("transformers"), Path(__file__).read_bytes())
        entry = cache_folder() / "tokenizers" / f"{key}.json"
        try:
            saved = read_json(entry)
        except Error:
            saved = _build(source)
            with suppress(Error, OSError):
                entry.parent.mkdir(parents=True, exist_ok=True)
                with replacing(entry) as draft:
                    draft.write_text(json.dumps(saved), encoding="ascii")
        self._backend = tokenizers.Tokenizer.from_str(saved["tokenizer"])
        self._backend.no_truncation()
        self._backend.no_padding()
        self._template, self._special = saved["template"], saved["special"]
        if self._template:
            # This takes a second, which passes while the weights load.
            self._renderer = import_module("transformers.utils.chat_template_utils")
        ends = {*_TURN_ENDS.split(), self._special.get("eos_token")}
        added = self._backend.get_added_tokens_decoder().items()
        self.end_tokens = frozenset(index for index, token in added if token.content in ends)

    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]:
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise ArgumentError(f"the text is not valid Unicode: {error}") from error
        # Unlike `encode`, this lets other threads run.
        [encoded] = self._backend.encode_batch_fast([text], add_special_tokens=add_special_tokens)
        return list(encoded.ids)

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        """Ends where the assistant's reply begins."""
        if not self._template:
            raise ArgumentError("the model has no chat template, so it can only continue text")
        try:
            [text], _ = self._renderer.render_jinja_template(
                [list(messages)],
                chat_template=self._template,
                add_generation_prompt=True,
                **self._special,
            )
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise ArgumentError(f"the chat template refuses these messages: {error}") from error
        return self.encode(text, add_special_tokens=False)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._backend.decode(list(tokens), skip_special_tokens=True))


def _build(source: Source) -> dict[str, Any]:
    place = source if isinstance(source, Path) else source.paths[0]
    try:
        built = _read_folder(source) if isinstance(source, Path) else _read_gguf(source)
        template = built.chat_template
        special = built.special_tokens_map.items()
        return {
            "tokenizer": built.backend_tokenizer.to_str(),
            "template": template.get("default") if isinstance(template, dict) else template,
            "special": {name: token for name, token in special if isinstance(token, str)},
        }
    except Error:
        raise
    except Exception as error:  # The library tokenizers raises nothing narrower.
        raise ModelError(f"cannot read the tokenizer of {place}: {error}") from error


def _read_folder(folder: Path) -> Any:
    import transformers

    if not any((folder / x).exists() for x in ("tokenizer.json", "vocab.json", "tokenizer.model")):
        raise FileError(f"{folder} has no tokenizer, so the model takes only tokens")
    built = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if not built.chat_template and (folder / "chat_template.json").exists():
        built.chat_template = read_json(folder / "chat_template.json").get("chat_template")
    return built


def _read_gguf(file: GgufFile) -> Any:
    """transformers' own reader of these files needs PyTorch, but its converter does not."""
    from transformers import PreTrainedTokenizerFast
    from transformers.integrations.gguf import GGUF_TOKENIZER_MAPPING, convert_gguf_tokenizer

    keys = GGUF_TOKENIZER_MAPPING["tokenizer"].items()
    found = {name: x for key, name in keys if (x := file.get(f"tokenizer.{key}")) is not None}
    if "tokens" not in found:
        raise FileError(f"{file.paths[0]} has no tokenizer, so the model takes only tokens")
    found = {name: x.tolist() if hasattr(x, "tolist") else x for name, x in found.items()}
    backend, _ = convert_gguf_tokenizer(file.get("general.architecture"), found)
    special = {
        name: found["tokens"][found[f"{name}_id"]]
        for name in ("bos_token", "eos_token", "unk_token", "pad_token")
        if f"{name}_id" in found
    }
    # As in llama.cpp, these vocabularies start a text with BOS unless the file says otherwise.
    usual = found["tokenizer_type"] == "llama" or found.get("pre_tokenizer_type") == "llama-bpe"
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        chat_template=file.get("tokenizer.chat_template"),
        add_bos_token=file.get("tokenizer.ggml.add_bos_token", usual and "bos_token" in special),
        add_eos_token=file.get("tokenizer.ggml.add_eos_token", False),
        **special,
    )
