"""`pumice serve`, with OpenAI's own client."""

import http.client
import json
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import openai
import pytest

import pumice
from pumice._commands.cli import main
from pumice._language.server import Runner, Server
from support.language_models import save_folder
from support.tools import PUMICE

# The client calls /v1/completions deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

KEY, BATCH, QUEUE, MAX_BYTES = "test-key", 16, 2, 4000
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_folder(tmp_path_factory.mktemp("served") / "tiny", num_hidden_layers=1)


@pytest.fixture(scope="module")
def model(folder):
    return pumice.LanguageModel(folder, precision="f32", batch=BATCH, cache_tokens=4096)


@contextmanager
def serving(model):
    server = Runner(Server(model, "tiny", KEY, QUEUE, MAX_BYTES))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def port(model):
    with serving(model) as port:
        yield port


def connect(port, key=KEY):
    # No proxy of the environment stands between the test and its server.
    direct = openai.DefaultHttpxClient(trust_env=False)
    url = f"http://127.0.0.1:{port}/v1"
    return openai.OpenAI(base_url=url, api_key=key, max_retries=0, http_client=direct)


@pytest.fixture
def client(port):
    with connect(port) as client:
        yield client


@pytest.fixture
def gate(model, monkeypatch):
    """Holds the device until it is opened. `rows` has the batch of each decode."""
    gate, run = threading.Event(), model.module.run
    gate.rows = []

    def held(inputs, entry):
        assert gate.wait(60)
        gate.rows += [len(inputs[0])] if entry == "decode" else []
        return run(inputs, entry)

    monkeypatch.setattr(model.module, "run", held)
    yield gate
    gate.set()
    wait_until(lambda: not model.engine.load)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def post(port, body):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    data = json.dumps(body) if isinstance(body, dict) else body
    connection.request("POST", "/v1/completions", data, {"Authorization": f"Bearer {KEY}"})
    return connection


def test_replies_whole_and_streamed(client, model):
    assert [x.id for x in client.models.list()] == ["tiny"]
    want = model.chat(HELLO, max_tokens=9, temperature=1, top_p=0.9, seed=3)
    options = {"model": "tiny", "max_completion_tokens": 9, "top_p": 0.9, "seed": 3}
    whole = client.chat.completions.create(messages=HELLO, **options)
    [choice] = whole.choices
    assert (choice.message.content, choice.finish_reason) == (want, want.finish_reason)
    assert whole.usage.total_tokens == want.prompt_tokens + len(want.tokens)
    assert whole.usage.prompt_tokens_details.cached_tokens == want.prompt_tokens - 1

    in_parts = [{"role": "user", "content": [{"type": "text", "text": x} for x in ("Hel", "lo")]}]
    *chunks, last = client.chat.completions.create(
        messages=in_parts, stream=True, stream_options={"include_usage": True}, **options
    )
    assert chunks[0].choices[0].delta.role == "assistant"
    assert "".join(x.choices[0].delta.content or "" for x in chunks) == want
    assert (chunks[-1].choices[0].finish_reason, last.usage) == (want.finish_reason, whole.usage)

    text = model.generate("Once", max_tokens=16, temperature=0)
    options = {"model": "tiny", "prompt": "Once", "temperature": 0}
    assert client.completions.create(**options).choices[0].text == text
    chunks = list(client.completions.create(**options, stream=True, stop=text[5:7]))
    assert "".join(x.choices[0].text for x in chunks) == text.partition(text[5:7])[0]
    assert chunks[-1].choices[0].finish_reason == "stop"


def test_sixteen_at_once_get_what_each_gets_alone(client, model, gate):
    def ask(index):
        messages = [{"role": "user", "content": f"{index} " * (1 + 2 * index)}]
        options = {"temperature": 0, "max_tokens": 24, "extra_body": {"ignore_eos": True}}
        reply = client.chat.completions.create(model="tiny", messages=messages, **options)
        return reply.choices[0].message.content

    with ThreadPoolExecutor(BATCH) as pool:
        replies = pool.map(ask, range(BATCH))
        wait_until(lambda: model.engine.load == BATCH)
        gate.set()
        together = list(replies)
    assert max(gate.rows) == BATCH
    assert len(set(together)) > BATCH / 2
    assert together == list(map(ask, range(BATCH)))


def test_the_queue_is_limited_and_clients_that_leave_free_it(client, port, model, gate):
    endless = {"prompt": "x", "max_tokens": 250, "ignore_eos": True}
    connections = [post(port, endless | {"stream": i % 2 == 0}) for i in range(BATCH + QUEUE)]
    wait_until(lambda: model.engine.load == BATCH + QUEUE)
    with pytest.raises(openai.RateLimitError, match="queue is full"):
        client.completions.create(model="tiny", prompt="x")
    for connection in connections:
        connection.close()
    engine = model.engine
    wait_until(lambda: not engine._waiting and all(x.is_cancelled for x in engine._running))
    gate.set()
    wait_until(lambda: not engine.load)
    assert len(gate.rows) <= 1
    assert client.completions.create(model="tiny", prompt="x", max_tokens=1).choices


def test_stopping_ends_replies_with_an_error(model, gate):
    with serving(model) as port:
        connections = [post(port, {"prompt": "x", "stream": x}) for x in (False, True)]
        wait_until(lambda: model.engine.load == 2)
    for connection in connections:
        assert b"the server is stopping" in connection.getresponse().read()


def test_the_key(port):
    with connect(port, "wrong") as client:
        for call in client.models.list, lambda: client.completions.create(model="", prompt="x"):
            with pytest.raises(openai.AuthenticationError):
                call()


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"prompt": "x" * MAX_BYTES}, 413, "over the limit of 4000 bytes"),
        ([b" " * MAX_BYTES, b"{}"], 413, "over the limit"),
        ({"prompt": "1" * 300}, 400, "300 tokens, and a context of 256"),
        ("{", 400, "not JSON"),
        ("[" * 3000, 400, "not JSON"),
        ("[]", 400, "not a JSON object"),
        ({}, 400, "one or more tokens"),
        ({"prompt": [[5], [6]]}, 400, "several prompts"),
        ({"prompt": [2**70]}, 400, "one or more tokens"),
        ({"prompt": "x", "temperature": "\ud800"}, 400, "temperature: expected a number"),
        ({"prompt": "x", "n": 2}, 400, "n is not supported"),
        ({"prompt": "x", "stream_options": 1}, 400, "stream_options"),
    ],
)
def test_bad_requests(port, body, status, message):
    response = post(port, body).getresponse()
    assert response.status == status
    assert message in json.load(response)["error"]["message"]


def test_the_command(folder, model, port, capsys):
    assert main(["serve", str(folder), f"--port={port}"]) == 1
    assert "Address already in use" in capsys.readouterr().err
    command = [*PUMICE, "serve", folder, "--port=0", "--precision=f32", f"--api-key={KEY}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("listening on http://127.0.0.1:")
            with connect(int(line.rpartition(":")[2].removesuffix("/v1\n"))) as client:
                reply = client.chat.completions.create(
                    model="tiny", messages=HELLO, temperature=0, max_tokens=4
                )
            assert reply.choices[0].message.content == model.chat(
                HELLO, temperature=0, max_tokens=4
            )
        finally:
            process.terminate()
