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
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import tokenizers

from pumice._errors import ArgumentError, Error, FileError, ModelError, UnsupportedError
from pumice._language.folders import read_json
from pumice._language.keys import describe_files, digest, list_code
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
        code = [path.read_bytes() for path in list_code() if "tokenizer" in path.name]
        key = digest(describe_files(files), version("transformers"), code)
        entry = cache_folder() / "tokenizers" / f"{key}.json"
        try:
            saved = read_json(entry)
        except Error:
            saved = _build(source)
            with suppress(Error, OSError):
                entry.parent.mkdir(parents=True, exist_ok=True)
                with replacing(entry) as draft:
                    draft.write_text(json.dumps(saved), encoding="ascii")
        if saved["doubt"]:
            logging.getLogger("pumice").warning("%s", saved["doubt"])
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
        if isinstance(source, Path):
            built, doubt = _read_folder(source), None
        else:
            from pumice._language.gguf_tokenizers import find_doubt, read_tokenizer

            built, doubt = read_tokenizer(source, _TURN_ENDS.split()), find_doubt(source)
        template = built.chat_template
        special = built.special_tokens_map.items()
        return {
            "tokenizer": built.backend_tokenizer.to_str(),
            "template": template.get("default") if isinstance(template, dict) else template,
            "special": {name: token for name, token in special if isinstance(token, str)},
            "doubt": doubt,
        }
    except Error:
        raise
    except Exception as error:  # The library tokenizers raises nothing narrower.
        raise ModelError(f"cannot read the tokenizer of {place}: {error}") from error


def _read_folder(folder: Path) -> Any:
    import transformers

    if not any((folder / x).exists() for x in ("tokenizer.json", "vocab.json", "tokenizer.model")):
        raise FileError(f"{folder} has no tokenizer, so the model takes only tokens")
    # The errors of transformers name neither the file nor the cause.
    for path in (folder / name for name in (*TOKENIZER_FILES, "vocab.json")):
        if path.suffix == ".json" and path.exists():
            read_json(path)
    needs_sentencepiece = not any((folder / x).exists() for x in ("tokenizer.json", "vocab.json"))
    if needs_sentencepiece and not find_spec("sentencepiece"):
        raise UnsupportedError(
            f"{folder} has no tokenizer.json; to read its tokenizer.model, install the package "
            "sentencepiece"
        )
    built = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if not built.chat_template and (folder / "chat_template.json").exists():
        built.chat_template = read_json(folder / "chat_template.json").get("chat_template")
    return built
