"""A program written for ONNX Runtime sees the same with `import pumice as onnxruntime`."""

import numpy as np
import onnxruntime
import pytest

import pumice
from support.onnx_model import OnnxModel


@pytest.fixture
def model():
    model = OnnxModel()
    model.proto.producer_name, model.proto.model_version = "maker", 3
    model.proto.metadata_props.add(key="labels", value="a\nb")
    product = model.node("MatMul", model.input("batch", None, 200), model.weight(200, 100))
    model.case("Relu", product)
    model.case("Neg", model.input(dtype=np.int64))
    return model


def use(runtime, source):
    runtime.set_default_logger_severity(2)
    runtime.RunOptions().add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.enable_cpu_mem_arena, options.intra_op_num_threads = False, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    session = runtime.InferenceSession(source, sess_options=options, providers=providers)
    session.disable_fallback()
    about, last = session.get_modelmeta(), session.get_outputs()[-1].name
    facts = [(x.name, x.type, x.shape) for x in session.get_inputs()]
    facts += [about.producer_name, about.graph_name, about.version, about.custom_metadata_map]
    facts += [options.enable_mem_pattern, options.enable_mem_reuse, options.enable_profiling]
    feeds = {"x0": np.linspace(-1, 1, 1200, dtype=np.float32).reshape(3, 2, 200), "x1": np.array(5)}
    return facts, [*session.run(None, feeds), *session.run([last], feeds, runtime.RunOptions())]


@pytest.mark.parametrize("as_bytes", [False, True])
def test_a_program_for_onnx_runtime(model, tmp_path, as_bytes):
    source = model.proto.SerializeToString() if as_bytes else str(model.save(tmp_path))
    (facts, results), (true_facts, wanted) = use(pumice, source), use(onnxruntime, source)
    assert facts == true_facts
    for got, want in zip(results, wanted, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-4, strict=True)


def test_options_reach_the_compiler_and_mistakes_are_named(model, tmp_path):
    options = pumice.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = pumice.InferenceSession(model.save(tmp_path), options, precision="f16")
    feeds = {"x0": np.ones((2, 1, 200), np.float32), "x1": np.array(5), "speaker": None}
    assert session.run(None, feeds)[1] == -5
    assert "--precision=f16" in session.module.describe()["compiler_flags"]
    with pytest.raises(pumice.ArgumentError, match="no output 'z'"):
        session.run(["z"], feeds)
    with pytest.raises(pumice.ArgumentError, match="x0"):
        session.run(None, feeds | {"x0": np.ones((3, 1, 200), np.float32)})
    with pytest.raises(pumice.ModelError, match="Git LFS"):
        pumice.InferenceSession(b"version https://git-lfs.github.com/spec/v1\n")
