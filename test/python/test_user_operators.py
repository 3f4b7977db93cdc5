"""ONNX operators that the caller defines with the graph builder."""

import numpy as np
import pytest

import pumice
from pumice import graph as g
from support.compare import find_mismatch
from support.onnx_model import OnnxModel


def make_model(outputs=1, **attributes):
    model = OnnxModel()
    product = model.node("MatMul", model.input(3, 8), model.weight(8, 8))
    model.case("Frob", product, None, [1], outputs=outputs, name="it", domain="my", **attributes)
    return model


def product_of(model):
    weights = model.graph.initializer[0]
    return model.feeds["x0"] @ np.frombuffer(weights.raw_data, np.float32).reshape(8, 8)


def test_a_definition_gets_the_node_and_fuses(checked_device):
    def frob(x, absent, axes, *, gain, mode, steps):
        assert (absent, axes.numpy().tolist(), mode, steps) == (None, [1], "fast", [1, 2])
        return g.relu(x) * gain, x + steps[1]

    model = make_model(2, gain=0.5, mode="fast", steps=[1, 2])
    module = pumice.compile(model.proto, operators={"my.Frob": frob}, device=checked_device)
    first, second = module(**model.feeds)
    assert find_mismatch(first, np.maximum(product_of(model), 0) / 2) is None
    assert find_mismatch(second, product_of(model) + 2) is None
    [dispatch] = module.program.dispatches["main"]
    assert "it" in dispatch.nodes


def test_the_cache_sees_a_changed_definition(checked_device):
    model = make_model()
    for sign in (1, -1):
        operators = {"my.Frob": lambda x, *_, sign=sign: x * sign}
        module = pumice.compile(model.proto, operators=operators, device=checked_device)
        assert find_mismatch(module(**model.feeds), product_of(model) * sign) is None


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda x, a, b: [x, x], "my.Frob node 'it': .* unexpected keyword argument 'gain'"),
        (lambda x, a, b, gain: x, "gives 1 of 2 outputs"),
        (lambda x, a, b, gain: [x, 1], "expected a Tensor, found int"),
        (lambda x, a, b, gain: x.numpy(), "not known until the model runs"),
        (lambda x, a, b, gain: x.reshape(5), "my.Frob node 'it': cannot reshape"),
        ("void main() {}", "expected functions or shaders by name"),
    ],
)
def test_a_definition_that_does_not_fit(define, message):
    with pytest.raises(pumice.Error, match=message):
        pumice.compile(make_model(2, gain=1.0).proto, operators={"my.Frob": define})
