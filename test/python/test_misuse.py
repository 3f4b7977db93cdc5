"""Whatever is passed in place of an argument, the result is success or a `pumice.Error`."""

import inspect

import numpy as np
import pytest

import pumice
from pumice import graph as g
from pumice._compile import build
from support.onnx_model import OnnxModel

JUNK = [
    *(None, True, -1, 1.5, 2**70, "", "a\0\udcff", b"a", object(), lambda *_, **__: None),
    *(
        [],
        [None],
        [[1], [1, 2]],
        ["a"],
        {1},
        {"a": None},
        {1: 2},
        {"x0": object()},
        np.ones(2),
    ),
]


def find_escapes(function, **good):
    """Tries each parameter in turn, with `good` for the others."""
    escapes = []
    for name, parameter in inspect.signature(function).parameters.items():
        # Anything with a truth value serves as a flag.
        for junk in JUNK[: -1 if isinstance(parameter.default, bool) else None]:
            spread = parameter.kind == parameter.VAR_POSITIONAL
            try:
                function(junk) if spread else function(**good | {name: junk})
            except pumice.Error:
                pass
            except Exception as error:
                escapes.append(f"{function.__name__}({name}={junk!r:.20}): {error!r:.90}")
    return escapes


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = OnnxModel()
    model.case("Relu", model.input(2))
    return model.proto


def test_compile(model, monkeypatch):
    compiled = pumice.compile(model, target="portable")
    compiled.save("model.pumice")
    file = compiled._source._file
    monkeypatch.setattr(build, "_compile", lambda *_: file)
    escapes = find_escapes(pumice.compile, model=model, target="portable", cache=False)
    assert not escapes, "\n".join(escapes)


def test_loading_and_running(model):
    module, x = pumice.compile(model, target="portable"), np.ones(2, np.float32)
    module.save("model.pumice")
    escapes = [
        *find_escapes(pumice.load, path="model.pumice"),
        *find_escapes(pumice.to_device, tensor=x),
        *find_escapes(
            lambda selector, disable: pumice.Device(selector, disable=disable).info,
            selector=None,
            disable=(),
        ),
        *find_escapes(module.run, inputs=[x]),
        *find_escapes(module.__call__),
        *find_escapes(module.save),
        *find_escapes(module.to),
    ]
    for timer in module.benchmark, module.profile:
        escapes += find_escapes(timer, inputs=[], warmup=0)
    assert not escapes, "\n".join(escapes)


def test_building_a_graph(model):
    graph = g.Graph()
    x, image = graph.input("x", [2, 2]), graph.input("image", [1, 1, 2, 2])
    index = graph.input("index", [2, 2], "int32")
    guesses = {"indices": index, "shape": [2, 2], "axis": 0, "name": "y", "min": 1, "max": 4}
    guesses |= {"array": np.ones(2), "matrix": np.ones((2, 32)), "tensors": [x], "dtype": "float32"}
    guesses |= {"inputs": [x], "outputs": {"y": x}, "path": "model.mlir", "condition": x > 0}
    functions = [getattr(g, name) for name in g.__all__]
    functions += [
        getattr(owner, name) for owner in (graph, x) for name in dir(owner) if name[0] != "_"
    ]
    escapes = []
    for function in filter(inspect.isroutine, functions):
        tensor = image if function in (g.conv, g.attention) else x
        good = {
            name: guesses.get(name, tensor)
            for name, parameter in inspect.signature(function).parameters.items()
            if parameter.default is parameter.empty and parameter.kind != parameter.VAR_POSITIONAL
        }
        escapes += find_escapes(function, **good)
    assert not escapes, "\n".join(escapes)


def test_an_inference_session(model):
    def open_session(source, options, providers):
        return pumice.InferenceSession(source, options, providers, target="portable")

    good = {"source": model.SerializeToString(), "options": None, "providers": None}
    feeds = {"x0": np.ones(2, np.float32)}
    escapes = find_escapes(open_session, **good)
    escapes += find_escapes(open_session(**good).run, output_names=None, input_feed=feeds)
    assert not escapes, "\n".join(escapes)
