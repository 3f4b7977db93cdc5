"""OpenAI's HTTP interface to one model."""

import asyncio
import hmac
import json
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from pumice._errors import ArgumentError, Error
from pumice._language.completion import Completion, Reply
from pumice._language.engine import Event
from pumice._language.model import LanguageModel

type Json = dict[str, Any]

_PASSED = ("temperature", "top_p", "top_k", "min_p", "seed", "max_tokens", "stop", "ignore_eos")
# To ignore one of these would give another reply than was asked for. Each has its harmless values.
_UNSUPPORTED: dict[str, list[Any]] = {
    "n": [1],
    "best_of": [1],
    "echo": [False],
    "suffix": [""],
    "logprobs": [False],
    "logit_bias": [{}],
    "presence_penalty": [0],
    "frequency_penalty": [0],
    "repetition_penalty": [1],
    "repeat_penalty": [1],
    "tools": [[]],
    "functions": [[]],
    "response_format": [{"type": "text"}],
}
_COMPLETION_TOKENS = 16


class Server:
    def __init__(
        self, model: LanguageModel, name: str, api_key: str | None, queue: int, max_bytes: int
    ) -> None:
        self._model, self._name, self._api_key = model, name, api_key
        self._max_requests, self._max_bytes = model.batch + queue, max_bytes
        self._preparing, self._started = 0, int(time.time())
        self._watchers: set[asyncio.Task[None]] = set()
        self.app = Starlette(
            routes=[
                Route("/v1/models", self._list_models),
                Route("/v1/completions", partial(self._complete, chat=False), methods=["POST"]),
                Route("/v1/chat/completions", partial(self._complete, chat=True), methods=["POST"]),
            ],
            exception_handlers=dict.fromkeys([HTTPException, Error, ClientDisconnect], _refuse),
        )

    def stop(self) -> None:
        """Ends each reply that is under way with an error."""
        for watcher in self._watchers:
            watcher.cancel()

    async def _list_models(self, request: Request) -> Response:
        self._check_key(request)
        model = {"id": self._name, "object": "model", "created": self._started, "owned_by": "local"}
        return JSONResponse({"object": "list", "data": [model]})

    async def _complete(self, request: Request, chat: bool) -> Response:
        self._check_key(request)
        body = await self._read_body(request)
        if self._preparing + self._model.engine.load >= self._max_requests:
            raise HTTPException(429, "the server's queue is full", {"Retry-After": "1"})
        self._preparing += 1
        try:
            completion = await run_in_threadpool(self._prepare, body, chat)
            pieces = self._start(completion, request)
        finally:
            self._preparing -= 1
        writer = _Writer(self._name, chat)
        if body.get("stream"):
            with_usage = (body.get("stream_options") or {}).get("include_usage")
            events = writer.write_stream(completion, pieces, bool(with_usage))
            return StreamingResponse(events, media_type="text/event-stream")
        async for _ in pieces:
            pass
        return JSONResponse(writer.write_whole(completion.reply()))

    def _check_key(self, request: Request) -> None:
        given = request.headers.get("authorization", "").encode("latin-1")
        if self._api_key and not hmac.compare_digest(given, f"Bearer {self._api_key}".encode()):
            raise HTTPException(401, "the API key is missing or wrong")

    async def _read_body(self, request: Request) -> Json:
        data = bytearray()
        async for piece in request.stream():
            data += piece
            if len(data) > self._max_bytes:
                raise HTTPException(
                    413, f"the request is over the limit of {self._max_bytes} bytes"
                )
        try:
            body = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise ArgumentError(f"the request is not JSON: {error}") from error
        if not isinstance(body, dict):
            raise ArgumentError("the request is not a JSON object")
        return {key: value for key, value in body.items() if value is not None}

    def _prepare(self, body: Json, chat: bool) -> Completion:
        for key, harmless in _UNSUPPORTED.items():
            if key in body and body[key] not in harmless:
                raise ArgumentError(f"{key} is not supported")
        for key, kind in [("stream", bool), ("ignore_eos", bool), ("stream_options", dict)]:
            if not isinstance(body.get(key, kind()), kind):
                raise ArgumentError(f"{key}: expected a {kind.__name__}, not {body[key]!r:.80}")
        options: dict[str, Any] = {"temperature": 1} | {
            key: body[key] for key in _PASSED if key in body
        }
        if "max_completion_tokens" in body:
            options["max_tokens"] = body["max_completion_tokens"]
        if chat:
            if not isinstance(messages := body.get("messages"), list):
                raise ArgumentError("messages: expected a list")
            return self._model.prepare_chat(list(map(_read_message, messages)), **options)
        prompt: Any = body.get("prompt")
        if isinstance(prompt, list) and prompt and isinstance(prompt[0], str | list):
            if len(prompt) > 1:
                raise ArgumentError("several prompts in one request are not supported")
            [prompt] = prompt
        options.setdefault("max_tokens", _COMPLETION_TOKENS)
        return self._model.prepare(prompt, **options)

    def _start(self, completion: Completion, request: Request) -> AsyncIterator[str]:
        loop, events = asyncio.get_running_loop(), asyncio.Queue[Event]()

        def tell(event: Event) -> None:
            with suppress(RuntimeError):  # The server has stopped.
                loop.call_soon_threadsafe(events.put_nowait, event)

        async def watch() -> None:
            """With the body read, the next message says that the reply or the client is gone."""
            await request.receive()

        def end(watcher: asyncio.Task[None]) -> None:
            self._watchers.discard(watcher)
            if watcher.cancelled():
                events.put_nowait(Error("the server is stopping"))
            completion.cancel()

        async def follow() -> AsyncIterator[str]:
            while completion.finish_reason is None:
                if piece := completion.take(await events.get()):
                    yield piece

        completion.start(tell)
        self._watchers.add(watcher := loop.create_task(watch()))
        watcher.add_done_callback(end)
        return follow()


class Runner(uvicorn.Server):
    """Left to itself, uvicorn would end unfinished replies with a traceback each."""

    def __init__(self, server: Server) -> None:
        super().__init__(
            uvicorn.Config(server.app, log_level="warning", timeout_graceful_shutdown=2)
        )
        self._server = server

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._server.stop()
        await super().shutdown(sockets)


class _Writer:
    """Spells one reply."""

    def __init__(self, model: str, chat: bool) -> None:
        self._chat = chat
        name = f"{'chatcmpl' if chat else 'cmpl'}-{secrets.token_hex(12)}"
        self._common = {"id": name, "created": int(time.time()), "model": model}

    def write_whole(self, reply: Reply) -> Json:
        message = {"message": {"role": "assistant", "content": reply}}
        choice = _choice(message if self._chat else {"text": reply}, reply.finish_reason)
        return self._wrap("chat.completion", [choice]) | {"usage": _usage(reply)}

    async def write_stream(
        self, completion: Completion, pieces: AsyncIterator[str], with_usage: bool
    ) -> AsyncIterator[str]:
        if self._chat:
            yield self._event([_choice({"delta": {"role": "assistant", "content": ""}})])
        try:
            async for piece in pieces:
                part = {"delta": {"content": piece}} if self._chat else {"text": piece}
                yield self._event([_choice(part)])
        except Error as error:
            yield f"data: {json.dumps(_describe(500, str(error)))}\n\n"
            return
        reply = completion.reply()
        yield self._event(
            [_choice({"delta": {}} if self._chat else {"text": ""}, reply.finish_reason)]
        )
        if with_usage:
            yield self._event([], usage=_usage(reply))
        yield "data: [DONE]\n\n"

    def _event(self, choices: list[Json], **more: Json) -> str:
        return f"data: {json.dumps(self._wrap('chat.completion.chunk', choices) | more)}\n\n"

    def _wrap(self, chat_kind: str, choices: list[Json]) -> Json:
        kind = chat_kind if self._chat else "text_completion"
        return self._common | {"object": kind, "choices": choices}


def _choice(content: Json, finish_reason: str | None = None) -> Json:
    return {"index": 0, **content, "logprobs": None, "finish_reason": finish_reason}


def _usage(reply: Reply) -> Json:
    return {
        "prompt_tokens": reply.prompt_tokens,
        "completion_tokens": len(reply.tokens),
        "total_tokens": reply.prompt_tokens + len(reply.tokens),
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
    }


def _read_message(message: Any) -> Any:
    """Joins content that comes in parts. The model refuses whatever is not a message."""
    match message:
        case {"role": "developer"}:
            return _read_message(message | {"role": "system"})
        case {"content": list(parts)}:
            texts = [part.get("text") if isinstance(part, dict) else None for part in parts]
            if not all(isinstance(text, str) for text in texts):
                raise ArgumentError("content other than text is not supported")
            return message | {"content": "".join(map(str, texts))}
    return message


def _describe(status: int, message: str) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


async def _refuse(request: Request, error: Exception) -> Response:
    if not isinstance(error, HTTPException):
        is_the_request = isinstance(error, ArgumentError | ClientDisconnect)
        error = HTTPException(400 if is_the_request else 500, str(error))
    # A message may quote the request, and so hold what UTF-8 cannot.
    text = json.dumps(_describe(error.status_code, error.detail))
    return Response(text, error.status_code, error.headers, "application/json")
