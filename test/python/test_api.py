"""`pumice.compile`, `load`, modules and sessions."""

import gc
import pickle
import re
import threading

import numpy as np
import pytest

import pumice
from support.compare import find_mismatch
from support.onnx_model import OnnxModel
from support.tools import ROOT


@pytest.fixture(scope="module")
def model():
    """(x @ w + y, -x), with a name that is no identifier."""
    model = OnnxModel()
    x, y = model.input("batch", 8, name="x"), model.input(5, name="y:0")
    model.case("Add", model.node("MatMul", x, model.weight(8, 5), name="fc"), y, outputs=["sum"])
    model.case("Neg", x, outputs=["negated"])
    model.proto.metadata_props.add(key="labels", value="ünï")
    model.feed(x, 3, 8)
    return model


@pytest.fixture(scope="module")
def module(model, checked_device):
    return pumice.compile(model.proto, dims={"batch": (0, 16)}, device=checked_device)


def check(outputs, model):
    for got, want in zip(outputs, model.run_reference(), strict=True):
        assert got.dtype == want.dtype and not find_mismatch(got, want)


def test_inputs_go_by_name_or_in_order(module, model):
    x, y = model.feeds["x"], model.feeds["y:0"]
    outputs = module.run({"y:0": y, "x": x})
    assert list(outputs) == ["sum", "negated"]
    check(outputs.values(), model)
    check(module.run([x, y], entry="main").values(), model)
    check(module(x, **{"y:0": y}), model)
    check(module.session()(x, y), model)
    assert module(x[:0], y)[0].shape == (0, 5)


def test_results_are_the_callers_own(module, model):
    session, x = module.session(), model.feeds["x"]
    first = session(x, model.feeds["y:0"])
    session(x + 1, model.feeds["y:0"])
    del session
    gc.collect()
    check(first, model)
    assert first[0].flags.writeable


def test_a_module_describes_itself(module):
    assert module.inputs[0] == pumice.TensorInfo("x", np.dtype("f4"), ("batch", 8))
    assert [tensor.shape for tensor in module.outputs] == [("batch", 5), ("batch", 8)]
    assert module.dims["batch"].max == 16 and module.metadata == {"labels": "ünï"}
    assert "main(x: float32[batch, 8], y:0: float32[5])" in repr(module)
    assert module.program.resident_bytes >= 8 * 5 * 4
    assert sum("fc" in item.nodes for item in module.program.dispatches["main"]) == 1
    assert module.device.info in pumice.devices()


def test_save_load_and_pickle(module, model, checked_device, tmp_path):
    path = tmp_path / "ünï.pumice"
    module.save(path)
    loaded = pumice.load(path, checked_device)
    loaded.save(str(path))
    last = len(module.describe()["programs"]) - 1
    portable = pumice.load(path.read_bytes(), checked_device, program=last)
    path.unlink()
    assert portable.program.name == "portable"
    for copy in (loaded, portable, pickle.loads(pickle.dumps(loaded))):
        check(copy.run(model.feeds).values(), model)


def test_saving_through_a_link_keeps_the_link(module, tmp_path):
    (link := tmp_path / "latest.pumice").symlink_to("first.pumice")
    module.save(link)
    assert link.is_symlink() and pumice.load(tmp_path / "first.pumice").inputs == module.inputs


def test_tensors_stay_on_the_device_between_modules(module, model, checked_device):
    x, y = model.feeds["x"], model.feeds["y:0"]
    kept = pumice.to_device(x[:, ::-1].astype(">f4")[:, ::-1], checked_device)
    outputs = module.run([kept, y], on_device=["negated"])
    assert isinstance(outputs["sum"], np.ndarray) and outputs["negated"].shape == x.shape
    again = module.to(checked_device).run([outputs["negated"], y], on_device=True)
    assert isinstance(again["sum"], pumice.DeviceTensor)
    check(map(np.asarray, outputs.values()), model)
    for tensor in (again["negated"], kept, pickle.loads(pickle.dumps(kept))):
        assert np.array_equal(tensor.numpy(), x) and np.array_equal(np.from_dlpack(tensor), x)
    assert module(pumice.to_device(x[:0], checked_device), y)[0].shape == (0, 5)
    with pytest.raises(pumice.ArgumentError, match="another device"):
        module(pumice.to_device(x), y)

    held = checked_device.allocated_bytes
    for _ in range(50):
        kept = module.run([kept, y], on_device=True)["negated"]
    assert np.array_equal(kept, x) and checked_device.allocated_bytes == held


def test_bounds_narrow_at_load(module, model, checked_device, tmp_path):
    module.save(path := tmp_path / "model.pumice")
    narrow = pickle.loads(pickle.dumps(pumice.load(path, checked_device, {"batch": range(1, 4)})))
    assert narrow.estimate_memory().session < module.estimate_memory().session
    assert narrow.dims["batch"].max == 3
    check(narrow.run(model.feeds).values(), model)
    with pytest.raises(pumice.ArgumentError, match="from 1 to 3"):
        narrow(np.zeros((4, 8), "f4"), model.feeds["y:0"])
    for dims, message in [({"batch": (1, 17)}, "compiled for 0..16"), ({"a": 1}, "has 'batch'")]:
        with pytest.raises(pumice.ArgumentError, match=message):
            pumice.load(path, dims=dims)


@pytest.mark.matrix
def test_a_feature_can_be_switched_off(checked_device):
    model = OnnxModel()
    model.case("MatMul", model.input(64, 64, dtype="f2"), model.weight(64, 64, dtype="f2"))
    module = pumice.compile(model.proto).to(pumice.Device(disable="cooperative_matrix"))
    assert module.program.name == "portable"
    assert all("cooperative_matrix" in why for why in module.program.passed_over.values())
    with pytest.raises(pumice.ArgumentError, match="no feature is named 'matrix'"):
        module.to(pumice.Device(disable=["matrix"])).run(model.feeds)


def test_a_forked_child_is_refused_rather_than_left_to_hang(module, model, monkeypatch):
    module.run(model.feeds)
    monkeypatch.setattr("os.getpid", lambda: -1)
    with pytest.raises(pumice.DeviceError, match="spawn"):
        module.run(model.feeds)


@pytest.mark.parametrize("count", [2**18 - 1, 2**18, 2**18 + 1, 3_000_001])
def test_arrays_that_several_threads_copy_arrive_whole(count, checked_device):
    graph = pumice.graph.Graph()
    x = graph.input("x", [count])
    graph.entry("main", [x], {"y": x + 1})
    module = pumice.compile(graph, device=checked_device)
    given = np.arange(count, dtype=np.float32)
    for data in (given, pumice.to_device(given, checked_device)):
        np.testing.assert_array_equal(module(data), given + 1)


def test_timing(module, model):
    times = module.benchmark(model.feeds, warmup=0, limit=0.01)
    assert 0 < times.min_device_seconds <= times.device_seconds <= times.max_device_seconds
    profile = module.profile(model.feeds, warmup=0, limit=0.01)
    assert tuple(dispatch for dispatch, _ in profile) == module.program.dispatches["main"]


def test_threads_share_a_module_or_a_session(module, model):
    wrong = []

    def work(session, value):
        for _ in range(10):
            negated = session(np.full((value, 8), value, "f4"), model.feeds["y:0"])[1]
            wrong.append(not np.array_equal(negated, np.full((value, 8), -value)))

    sessions = [module, module, module.session(), module.session()]
    threads = [threading.Thread(target=work, args=(s, i + 1)) for i, s in enumerate(sessions)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 40


def test_mlir_files_and_built_modules(model, checked_device, tmp_path):
    built = model.to_module(tmp_path, dims=["batch=0..16"])
    built.save(tmp_path / "model.mlir")
    for source in (built, tmp_path / "model.mlir"):
        check(pumice.compile(source, device=checked_device).run(model.feeds).values(), model)
    with pytest.raises(pumice.ArgumentError, match="apply to ONNX"):
        pumice.compile(ROOT / "examples" / "dense.mlir", dims={"batch": 1})


X, Y = np.zeros((2, 8), "f4"), np.zeros(5, "f4")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m(X), "the inputs ['y:0'] are missing"),
        (lambda m: m(X, Y, Y), "3 inputs were given"),
        (lambda m: m(X, Y, x=X), "input 'x' is given twice"),
        (lambda m: m(X, Y, z=X), "no input 'z'"),
        (lambda m: m(X.astype("f8"), Y), "input 'x': expected elements of float32, found float64"),
        (lambda m: m(X, None), "input 'y:0': expected a tensor"),
        (lambda m: m([[1], [2, 3]], Y), "input 'x': "),
        (lambda m: m(X[0], Y), "input 'x': expected {batch}x8xf32, found 8xf32"),
        (lambda m: m(np.zeros((17, 8), "f4"), Y), "'batch' must be from 0 to 16"),
        (lambda m: m.run([X, Y], "other"), "no entry point 'other'; it has ['main']"),
        (lambda m: m.benchmark([X, Y], warmup=np.inf), "expected seconds"),
        (lambda m: pickle.dumps(m.session()), "pickle the module"),
    ],
)
def test_a_bad_call(module, call, message):
    with pytest.raises(pumice.ArgumentError, match=re.escape(message)):
        call(module)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"precision": "half"}, pumice.ArgumentError, "precision: expected one of"),
        ({"dims": {"batch": (4, 1)}}, pumice.ArgumentError, "MIN <= MAX"),
        ({"dims": {"batch": (1.5, 2)}}, pumice.ArgumentError, "expected whole numbers"),
        ({"dims": {"other": 1}}, pumice.ArgumentError, "no dimension 'other'; it has ['batch',"),
        ({"dims": {"other": None}}, pumice.ArgumentError, "no dimension 'other'; it has ['batch',"),
        ({"dims": [1]}, pumice.ArgumentError, "dims: expected a dict"),
        ({"outputs": "absent"}, pumice.ArgumentError, "no tensor 'absent'"),
        ({"target": 3}, pumice.ArgumentError, "target: expected a string"),
        ({"target": "no-such-gpu"}, pumice.CompileError, "no-such-gpu"),
        ({"device": "no-such-gpu"}, pumice.NoDeviceError, "no-such-gpu"),
    ],
)
def test_a_bad_option(model, options, error, message):
    with pytest.raises(error, match=re.escape(message)):
        pumice.compile(model.proto, **{"dims": {"batch": 1}} | options)


def test_a_bad_file(module, tmp_path):
    with pytest.raises(pumice.FileError, match="absent"):
        pumice.load(tmp_path / "absent")
    with pytest.raises(pumice.FileError, match="cannot write"):
        module.save(tmp_path / "absent" / "model.pumice")
    module.save(tmp_path / "model.pumice")
    whole = (tmp_path / "model.pumice").read_bytes()
    for size in (0, 7, len(whole) // 2, len(whole) - 1):
        with pytest.raises(pumice.ModelError):
            pumice.load(whole[:size])
