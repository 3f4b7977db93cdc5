"""What Python adds to the runtime's handling of trouble, which test/unit/runtime covers."""

import signal
import subprocess
import sys

import numpy as np
import pytest

import _pumice
import pumice
from pumice import graph as g

FORK_AND_EXIT = """
import os, signal, numpy as np, pumice
x = np.ones(1 << 20, np.float32)
tensor = pumice.to_device(x)
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0 and (np.asarray(tensor) == x).all()
else:
    signal.alarm(60)
"""


def test_a_forked_child_exits_without_closing_its_parents_device():
    subprocess.run([sys.executable, "-Wignore", "-c", FORK_AND_EXIT], check=True)


def test_what_follows_a_lost_device_gets_a_new_one(monkeypatch):
    graph = g.Graph()
    x = graph.input("x", [2])
    graph.entry("main", [x], {"y": x + 1})
    device = pumice.Device()
    lost = device.open()
    assert device.open() is lost
    stranded = pumice.to_device(np.float32([1, 2]), device)

    monkeypatch.setattr(_pumice.Device, "is_lost", lambda opened: opened is lost)
    module = pumice.compile(graph, device=device)
    assert module(pumice.to_device(np.float32([1, 2]), device)).tolist() == [2, 3]
    with pytest.raises(pumice.ArgumentError, match="another device"):
        module(stranded)


def test_a_signal_ends_a_long_run(checked_device):
    if checked_device.info.kind != "software":
        pytest.skip("a GPU would finish first")
    graph = g.Graph()
    finished = graph.state("finished", [1])
    x = y = graph.input("x", [2048, 512])
    weight = graph.weight("weight", np.eye(512, dtype=np.float32))
    for _ in range(500):
        y = g.relu(g.linear(y, weight))
    graph.entry("long", [x], {}, updates={finished: g.max(y).reshape(1)})
    graph.entry("ask", [], {"finished": finished + 0})
    module = pumice.compile(graph, target="portable", device=checked_device)
    module.run(entry="ask")

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    with pytest.raises(KeyboardInterrupt):
        module.run([np.ones((2048, 512), np.float32)], "long")
    signal.signal(signal.SIGALRM, previous)
    assert module.run(entry="ask")["finished"] == 0
