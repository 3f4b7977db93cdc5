"""`pumice chat` and `pumice serve`."""

import argparse
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pumice
from pumice._errors import ArgumentError
from pumice._support.extras import import_extra
from pumice._support.terminal import printable

if TYPE_CHECKING:
    from pumice._language.model import LanguageModel

type AddCommand = Callable[
    [str, Callable[[argparse.Namespace], None], str], argparse.ArgumentParser
]

_SAMPLING = ("temperature", "top_k", "top_p", "min_p", "seed")


def add_commands(add_command: AddCommand) -> None:
    chat = add_command("chat", _chat, "converse with a language model")
    _add_model(chat)
    add = chat.add_argument
    add("--prompt", metavar="TEXT", help="print the reply to this, and exit")
    add("--system", metavar="TEXT", help="the message that starts the conversation")
    add("--max-tokens", type=int, metavar="N", help="in a reply (default: until the context ends)")
    add("--temperature", type=float, metavar="X", help="0 takes the likeliest (default: 0.7)")
    add("--top-k", type=int, metavar="N", help="draw from this many of the likeliest tokens")
    add("--top-p", type=float, metavar="X", help="draw from the likeliest that add up to this")
    add("--min-p", type=float, metavar="X", help="drop tokens below this share of the likeliest")
    add("--seed", type=int, metavar="N", help="makes the draws repeatable")

    serve = add_command("serve", _serve, "offer a language model through OpenAI's HTTP interface")
    _add_model(serve)
    add = serve.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=int, default=8080, metavar="N", help="0 takes a free one (default: 8080)")
    add("--api-key", metavar="KEY", help="refuse requests without it (default: $PUMICE_API_KEY)")
    add("--batch", type=int, default=16, metavar="N", help="decode this many at once (default: 16)")
    add("--cache-tokens", type=int, metavar="N", help="for all requests (default: four contexts)")
    add("--queue", type=int, default=64, metavar="N", help="let this many more wait (default: 64)")
    add("--max-request-bytes", type=int, default=1 << 20, metavar="N", help="(default: 1 MiB)")


def _add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help="a GGUF file, a folder, or OWNER/NAME[/FILE.gguf] on Hugging Face")
    add("--context", type=int, metavar="N", help="tokens in a conversation (default: up to 4096)")
    add("--precision", choices=["f16", "bf16", "f32"], default="f16", help="of the activations")
    add("--quantize", choices=["int4", "int8"], help="round weights that are floats")
    add("--calibration", type=Path, metavar="FILE", help="text that guides --quantize")
    add("--device", metavar="N|NAME", help="an index from pumice-run --list-devices, or a name")


def _load(arguments: argparse.Namespace, *more: str) -> "LanguageModel":
    names = ("context", "precision", "quantize", "calibration", "device", *more)
    return pumice.LanguageModel(arguments.model, **_pick(arguments, *names))


def _pick(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _chat(arguments: argparse.Namespace) -> None:
    # A mistake should not wait for the model to load.
    import_extra("pumice._language.sampling", "llm").Sampling(**_pick(arguments, *_SAMPLING))
    if arguments.max_tokens is not None and arguments.max_tokens < 1:
        raise ArgumentError("--max-tokens must be positive")
    options = _pick(arguments, "max_tokens", *_SAMPLING)
    conversation = _Conversation(_load(arguments), arguments.system, options)
    if arguments.prompt is None:
        conversation.read_lines()
    else:
        conversation.answer(arguments.prompt)


class _Conversation:
    def __init__(self, model: "LanguageModel", system: str | None, options: dict[str, Any]) -> None:
        self._model, self._options = model, options
        self._opening = [{"role": "system", "content": system}] if system else []
        self._turns: list[dict[str, str]] = []

    def answer(self, text: str) -> None:
        """A reply that is interrupted stays in the conversation, as far as it came."""
        question = {"role": "user", "content": text}
        messages = [*self._opening, *self._turns, question]
        stream = self._model.chat(messages, stream=True, **self._options)
        try:
            for piece in stream:
                print(_for_terminal(piece), end="", flush=True)
        finally:
            stream.close()
            print(flush=True)
            reply = stream.reply
            self._turns += [question, {"role": "assistant", "content": str(reply)}]
        if reply.prompt_tokens + len(reply.tokens) >= self._model.context:
            print("pumice: the context is full; --context makes it longer", file=sys.stderr)

    def read_lines(self) -> None:
        if is_terminal := sys.stdin.isatty():
            import readline  # noqa: F401 (gives `input` editing and history)

            print("Ctrl-C stops a reply, /clear starts again, and Ctrl-D exits.", file=sys.stderr)
        while True:
            try:
                text = input("> " if is_terminal else "")
            except EOFError:
                return
            except UnicodeDecodeError as error:
                raise ArgumentError(f"the input is not text: {error}") from error
            try:
                if text.strip() == "/clear":
                    self._turns.clear()
                elif text.strip():
                    self.answer(text)
            except (ArgumentError, KeyboardInterrupt) as error:
                if not is_terminal:
                    raise
                if isinstance(error, ArgumentError):
                    print(f"pumice: error: {error}", file=sys.stderr)


def _for_terminal(text: str) -> str:
    """A model's control characters must not drive the terminal."""
    if not sys.stdout.isatty():
        return text
    return "".join(printable(c) if c < "\xa0" and c not in "\n\t" else c for c in text)


def _serve(arguments: argparse.Namespace) -> None:
    server = import_extra("pumice._language.server", "llm")
    if not 0 <= arguments.port < 2**16:
        raise ArgumentError("--port must be from 0 to 65535")
    if arguments.queue < 0 or arguments.max_request_bytes < 1:
        raise ArgumentError(
            "--queue must not be negative, and --max-request-bytes must be positive"
        )
    key = os.environ.get("PUMICE_API_KEY") if arguments.api_key is None else arguments.api_key
    if key == "":
        raise ArgumentError("the API key is empty")
    # Binding first reports a port that is taken before the model loads.
    is_v6 = ":" in arguments.host
    family = socket.AF_INET6 if is_v6 else socket.AF_INET
    with socket.create_server((arguments.host, arguments.port), family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        model = _load(arguments, "batch", "cache_tokens")
        model.tokenizer  # noqa: B018 (fails if there is none)
        path = Path(arguments.model)
        name = path.absolute().name if path.exists() else arguments.model
        served = server.Server(model, name, key, arguments.queue, arguments.max_request_bytes)
        host = f"[{arguments.host}]" if is_v6 else arguments.host
        print(f"listening on http://{host}:{listener.getsockname()[1]}/v1", flush=True)
        server.Runner(served).run([listener])
