"""Models that are compiled for the calls they see, and `pumice.backend`."""

import logging
import pickle
import re

import numpy as np
import onnx
import pytest

import pumice
import pumice.backend
from support.onnx_model import OnnxModel

rng = np.random.default_rng(0)


def sample(*shape):
    return rng.standard_normal(shape, np.float32)


@pytest.fixture
def compiles(caplog):
    """Counts the compiles so far, cached or not."""
    caplog.set_level(logging.INFO, "pumice")
    return lambda: caplog.messages.count("compiling")


@pytest.fixture
def compile(checked_device):
    return lambda model, *example, **options: pumice.compile(
        model.proto, *example, target="portable", device=checked_device, **options
    )


def subtraction(left=("batch", "length"), right=("batch", "length")):
    model = OnnxModel()
    model.case("Sub", model.input(*left, name="a"), model.input(*right, name="b"), outputs=["y"])
    return model


def check_subtracts(module, left, right=None):
    a, b = sample(*left), sample(*right or left)
    assert np.array_equal(module(a, b), a - b)


def bounds(module):
    return {name: (dim.min, dim.max) for name, dim in module.dims.items()}


def test_bounds_are_powers_of_two(compile, compiles):
    model = subtraction()
    module = compile(model)
    model.proto.Clear()
    assert module.inputs[0].shape == ("batch", "length") and compiles() == 0
    for length in (5, 8, 1, 3):
        check_subtracts(module, (1, length))
    assert bounds(module) == {"length": (1, 8)} and compiles() == 1
    for shape in [(3, 9), (1, 16), (4, 2)]:
        check_subtracts(module.session(), shape)
    assert bounds(module) == {"batch": (1, 4), "length": (1, 16)} and compiles() == 2
    check_subtracts(module, (0, 2))


def test_given_bounds_hold_and_a_bad_call_leaves_no_mark(compile, compiles):
    module = compile(subtraction(), dims={"batch": (1, 2)})
    check_subtracts(module, (2, 4))
    with pytest.raises(pumice.ArgumentError, match="'batch' must be from 1 to 2"):
        module(sample(3, 4), sample(3, 4))
    with pytest.raises(pumice.ArgumentError, match=r"found the shape \[4\]"):
        module(sample(4), sample(4))
    with pytest.raises(pumice.ModelError):
        module(sample(2, 100), sample(2, 3))
    check_subtracts(module, (1, 3))
    assert bounds(module)["length"] == (1, 4) and compiles() == 1


@pytest.mark.parametrize("names", [(None, None), ("n", "m"), ("n", "n")])
def test_axes_are_equal_while_the_calls_say_so(compile, compiles, names):
    module = compile(subtraction(names[:1], names[1:]))
    for size in (7, 5, 2):
        check_subtracts(module, [size])
    assert compiles() == 1
    check_subtracts(module, [6], [1])


def test_a_model_that_holds_only_at_some_sizes(compile, compiles):
    model = OnnxModel()
    model.case("Add", model.input("n"), model.constant(np.float32([1, 2, 3])))
    module = compile(model)
    for x in (sample(3), sample(1), sample(3)):
        assert np.array_equal(module(x), x + np.float32([1, 2, 3]))


def test_save_asks_for_bounds(compile, tmp_path):
    module = compile(subtraction(right=(None, "length")))
    check_subtracts(module, (1, 8))
    wanted = "dims={'batch': (MIN, MAX), 'length': (MIN, MAX), 'b:0': (MIN, MAX)}"
    for action in (lambda: module.save(tmp_path / "model.pumice"), lambda: pickle.dumps(module)):
        with pytest.raises(pumice.ArgumentError, match=re.escape(wanted)):
            action()
    assert not list(tmp_path.iterdir())


def test_an_example_fixes_the_sizes_until_a_call_differs(compile):
    module = compile(subtraction(), (sample(1, 8), sample(1, 8)))
    assert pickle.loads(pickle.dumps(module)).inputs[0].shape == (1, 8)
    check_subtracts(module, (1, 3))
    assert bounds(module) == {"length": (1, 8)}
    with pytest.raises(pumice.ArgumentError, match="no bounds"):
        pickle.dumps(module)


def test_an_unsupported_model_is_refused_at_once_and_can_be_cut(compile):
    model = OnnxModel()
    kept = model.node("Neg", model.input("n", 4, name="x"), outputs=["kept"])
    model.case("Det", model.node("Add", kept, model.input(4, name="dropped")))
    with pytest.raises(pumice.UnsupportedError, match="Det"):
        compile(model)
    x = sample(2, 4)
    assert np.array_equal(compile(model, outputs="kept").run({"x": x})["kept"], -x)


def test_inputs_that_are_shapes(compile, compiles):
    model = OnnxModel()
    model.case("Reshape", model.node("Neg", model.input(2, 6)), model.input(2, dtype=np.int64))
    module, x = compile(model), sample(2, 6)
    shape = np.zeros(2, np.int64)
    for shape[:] in [(3, 4), (-1, 1), (3, 4), (-1, 1)]:
        assert np.array_equal(module(x, shape), -x.reshape(shape))
    assert compiles() == 2
    with pytest.raises(pumice.ModelError, match="Reshape"):
        module(x, [5, 5])
    fixed = pickle.loads(pickle.dumps(compile(model, values={"x1": [3, 4]})))
    assert np.array_equal(fixed(x), -x.reshape(3, 4))


def test_an_input_of_unknown_rank(compile):
    model = OnnxModel()
    model.graph.input.append(onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, None))
    model.case("Neg", "x")
    module = compile(model)
    for x in (sample(3), sample(1, 3), sample()):
        assert np.array_equal(module(x), -x)


def test_the_onnx_backend(checked_device):
    a, b = sample(1, 8), sample(1, 8)
    prepared = pumice.backend.prepare(subtraction().proto, checked_device, target="portable")
    outputs = prepared.run([a, b])
    assert outputs["y"] is outputs[0] and np.array_equal(outputs[0], a - b)
    node = onnx.helper.make_node("Unsqueeze", ["x", "axes"], ["y"])
    assert np.array_equal(pumice.backend.run_node(node, [a, np.int64([0])])[0], a[None])
    assert pumice.backend.supports_device("CPU") and not pumice.backend.supports_device("CUDA")
