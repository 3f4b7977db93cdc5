"""`pumice.LanguageModel`."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pumice._errors import ArgumentError, FileError, ModelError
from pumice._ir.text import Array
from pumice._language import rope, rounding, sources
from pumice._language.checkpoint import EMBEDDING, Checkpoint
from pumice._language.completion import Completion, Stream
from pumice._language.decoder import Capacity, count_pages
from pumice._language.engine import Engine, Request
from pumice._language.loading import Loader
from pumice._language.models import Llama, find_definition
from pumice._language.sampling import Sampling, check_number
from pumice._language.tokenizer import Message, Tokenizer
from pumice._run.device import DeviceLike, as_device
from pumice._support.options import StrPath, as_path

DEFAULT_CONTEXT = 4096
MAX_BATCH = 256
_MAX_CHUNK = 4096
_MAX_STOPS, _MAX_STOP_LENGTH = 16, 256
_CONTEXTS_IN_CACHE = 4
_TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32"}

_log = logging.getLogger("pumice")


class LanguageModel:
    """A GGUF file, a Hugging Face folder or a name there, loaded on a device.

    Threads may share one. Up to `batch` of their calls then decode together.
    docs/language-models.md describes the options.
    """

    def __init__(
        self,
        model: StrPath,
        *,
        context: int | None = None,
        precision: str = "f16",
        quantize: str | None = None,
        calibration: StrPath | None = None,
        batch: int = 1,
        cache_tokens: int | None = None,
        chunk: int = 512,
        device: DeviceLike = None,
        progress: bool | None = None,
    ) -> None:
        _check_choice("precision", precision, list(_TYPES))
        _check_choice("quantize", quantize, [None, *rounding.BITS])
        if calibration is not None and quantize is None:
            raise ArgumentError("calibration text needs quantization")
        text = None if calibration is None else _read_text(calibration)
        if text is not None and not text.strip():
            raise ArgumentError("the calibration text is empty")
        path, device = as_path(model), as_device(device)
        loader = Loader(device, precision, progress)

        # Opening the device and reading the tokenizer each take a good part of a second.
        background = ThreadPoolExecutor(2)
        background.submit(device.open)
        source = sources.open_source(model if isinstance(model, str) else path)
        definition = _define(sources.read_checkpoint(source))
        capacity = _plan(definition, context, batch, cache_tokens, chunk, precision)
        weight_bytes = rounding.estimate_bytes(definition.checkpoint, quantize, precision)
        loader.check_fit(definition, capacity, weight_bytes)
        self._tokenizer = background.submit(Tokenizer, source)

        self.context = capacity.context
        """The most tokens in a prompt and its reply."""
        self.batch = batch
        self.vocabulary_size = definition.checkpoint.tensors[EMBEDDING].shape[0]
        if capacity.context > definition.trained_context:
            _log.warning("the model is made for up to %d tokens", definition.trained_context)

        def observe(rounded: Checkpoint) -> rounding.Importance:
            tokens = self._read_tokens(self.tokenizer.encode(text or ""))
            return loader.observe(_define(rounded), capacity, tokens)

        if quantize:
            definition = _define(rounding.quantize(definition, quantize, text, observe, progress))
        tensors = definition.checkpoint.tensors.values()
        self.bits_per_weight = 8 * definition.checkpoint.nbytes / sum(x.size for x in tensors)
        self.module = loader.load(definition, capacity)
        self._end_tokens = definition.checkpoint.end_tokens
        self.engine = Engine(self.module, capacity, rope.find_switch(definition.rope(0)))
        # The caller may import transformers next, which two threads cannot do at once.
        background.shutdown()

    @property
    def tokenizer(self) -> Tokenizer:
        return self._tokenizer.result()

    def chat(
        self, messages: str | Sequence[Message], *, stream: bool = False, **options: Any
    ) -> Any:
        """The reply to messages, each with a `role` and a `content`, or to a user's text.

        The options are those of `prepare`. With `stream`, it is an iterator over pieces of text.
        """
        return _deliver(self.prepare_chat(messages, **options), stream, as_text=True)

    def generate(self, prompt: str | Sequence[int], *, stream: bool = False, **options: Any) -> Any:
        """What follows `prompt`: text after text, and a list of tokens after tokens."""
        as_text = isinstance(prompt, str)
        return _deliver(self.prepare(prompt, as_text=as_text, **options), stream, as_text)

    def logits(self, tokens: Sequence[int] | Array, *, first: int = 0) -> Array:
        """`[tokens, vocabulary]` in f32, from row `first` on. Row i scores the token after i."""
        prompt, pieces = self._read_prompt(tokens, self.context), list[Array]()
        check_number("first", first, Integral, 0, len(prompt) - 1)
        request = Request(prompt, len(prompt), logits=pieces, first_scored=first)
        for _ in Completion(self.engine, request, _no_text, (), False).follow():
            pass
        return np.vstack(pieces)

    def prepare_chat(self, messages: str | Sequence[Message], **options: Any) -> Completion:
        prompt = self.tokenizer.encode_chat(_read_messages(messages))
        return self.prepare(prompt, continues_prompt=False, **options)

    def prepare(
        self,
        prompt: str | Sequence[int],
        *,
        max_tokens: int | None = None,
        stop: str | Sequence[str] = (),
        ignore_eos: bool = False,
        as_text: bool = True,
        continues_prompt: bool = True,
        **sampling: Any,
    ) -> Completion:
        """A completion that has not started. The other options are the fields of `Sampling`."""
        for name in sampling.keys() - Sampling.__dataclass_fields__.keys():
            raise ArgumentError(f"there is no option {name!r}")
        if max_tokens is not None:
            check_number("max_tokens", max_tokens, Integral, 1, 2**63)
        stops = _read_stops(stop)
        tokens = self.tokenizer.encode(prompt) if isinstance(prompt, str) else prompt
        tokens = self._read_prompt(tokens, self.context - 1)
        ends, decode = self._end_tokens, _no_text
        if as_text or stops:
            ends, decode = ends | self.tokenizer.end_tokens, self.tokenizer.decode
        limit = min(self.context, len(tokens) + (max_tokens or self.context))
        request = Request(tokens, limit, Sampling(**sampling), () if ignore_eos else ends)
        return Completion(self.engine, request, decode, stops, continues_prompt)

    def _read_prompt(self, given: Sequence[int] | Array, most: int) -> list[int]:
        if len(tokens := self._read_tokens(given)) > most:
            raise ArgumentError(
                f"the prompt has {len(tokens):,} tokens, and a context of {self.context:,} has "
                f"room for {most:,}"
            )
        return tokens

    def _read_tokens(self, given: Sequence[int] | Array) -> list[int]:
        try:
            tokens = np.asarray(given)
        except ValueError as error:
            raise ArgumentError(f"expected a list of tokens: {error}") from error
        if tokens.ndim != 1 or not tokens.size or tokens.dtype.kind not in "iu":
            raise ArgumentError(f"expected a list of one or more tokens, not {given!r:.80}")
        for token in tokens[(tokens < 0) | (tokens >= self.vocabulary_size)]:
            raise ArgumentError(f"token {token} is not in a vocabulary of {self.vocabulary_size}")
        return list(tokens.tolist())


def _deliver(completion: Completion, stream: bool, as_text: bool) -> Any:
    events = completion.follow()
    texts, tokens = (x for _, x in events if x), (x for x, _ in events if isinstance(x, int))
    if stream:
        return Stream[str | int](completion, texts if as_text else tokens)
    generated = list(tokens)
    return completion.reply() if as_text else generated


def _define(checkpoint: Checkpoint) -> Llama:
    if EMBEDDING not in checkpoint.tensors or len(checkpoint.tensors[EMBEDDING].shape) != 2:
        raise ModelError(f"the model has no matrix {EMBEDDING!r}")
    return find_definition(checkpoint.config)(checkpoint)


def _plan(
    model: Llama, context: int | None, batch: int, cache: int | None, chunk: int, precision: str
) -> Capacity:
    context = min(model.trained_context, DEFAULT_CONTEXT) if context is None else context
    check_number("context", context, Integral, 1, 2**63)
    check_number("batch", batch, Integral, 1, MAX_BATCH)
    check_number("chunk", chunk, Integral, 1, _MAX_CHUNK)
    if cache is None:
        # Sequences seldom fill their context, but each needs a page or two.
        pages = max(count_pages(context) * min(batch, _CONTEXTS_IN_CACHE), 2 * batch)
    else:
        check_number("cache_tokens", cache, Integral, context, 2**63)
        pages = count_pages(cache)
    chunk = min(chunk, context)
    return Capacity(int(context), int(batch), int(pages), int(chunk), _TYPES[precision])


def _check_choice(option: str, value: object, choices: list[str | None]) -> None:
    if value not in choices:
        raise ArgumentError(f"{option}: expected one of {choices}, not {value!r:.80}")


def _read_text(text: StrPath) -> str:
    """A string is the text itself, and a path is its file."""
    if not isinstance(text, str | PathLike):
        raise ArgumentError(f"calibration: expected a text or a path, not {text!r:.80}")
    try:
        return text if isinstance(text, str) else Path(text).read_text(encoding="utf-8")
    except (OSError, UnicodeError) as error:
        raise FileError(f"cannot read the calibration text {text}: {error}") from error


def _read_messages(messages: str | Sequence[Message]) -> Sequence[Message]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    if not isinstance(messages, Sequence) or not messages:
        raise ArgumentError(f"expected a list of messages, not {messages!r:.80}")
    for message in messages:
        fields = message if isinstance(message, Mapping) else {}
        if not all(isinstance(fields.get(key), str) for key in ("role", "content")):
            raise ArgumentError(f"expected a role and a content of text, found {message!r:.80}")
    return [dict(message) for message in messages if isinstance(message, Mapping)]


def _read_stops(stop: str | Sequence[str]) -> Sequence[str]:
    stops = [stop] if isinstance(stop, str) else stop or ()
    is_list = isinstance(stops, Sequence) and len(stops) <= _MAX_STOPS
    if not is_list or not all(isinstance(x, str) and 0 < len(x) <= _MAX_STOP_LENGTH for x in stops):
        raise ArgumentError(
            f"stop: expected up to {_MAX_STOPS} strings of 1 to {_MAX_STOP_LENGTH} characters"
        )
    return stops


def _no_text(tokens: Sequence[int]) -> str:
    return ""
