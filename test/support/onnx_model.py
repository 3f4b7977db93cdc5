"""Builds ONNX models, and compares Pumice with ONNX Runtime on them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from pumice._onnx.files import ExternalData
from pumice._onnx.importer import ImportOptions, import_model
from pumice._onnx.inputs import parse_dims, parse_shapes
from support.compare import find_mismatch


class OnnxModel:
    """Tensors go by name. A node's input may also be a list or array, or None to leave it out."""

    def __init__(self, opset=20):
        self.rng = np.random.default_rng(0)
        self.proto = helper.make_model(
            helper.make_graph([], "test", [], []),
            opset_imports=[helper.make_opsetid("", opset)],
            ir_version=10,
        )
        self.graph = self.proto.graph
        self.feeds = {}

    def input(self, *shape, dtype=np.float32, low=-3, high=3, name=None):
        """A size may be a symbol's name; `feed` must then be called."""
        name = name or f"x{len(self.graph.input)}"
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, code, shape))
        if all(isinstance(size, int) and size >= 0 for size in shape):
            self.feeds[name] = np.asarray(self.rng.uniform(low, high, shape)).astype(dtype)
        return name

    def feed(self, name, *shape):
        self.feeds[name] = self.rng.uniform(-3, 3, shape).astype(np.float32)

    def constant(self, array, name=None):
        name = name or f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def weight(self, *shape, low=-0.5, high=0.5, dtype=np.float32, name=None):
        return self.constant(self.rng.uniform(low, high, shape).astype(dtype), name)

    def node(self, op, *inputs, outputs=1, name=None, **attributes):
        """`outputs` is a count, or the names."""
        label = f"{op}{len(self.graph.node)}"
        names = [f"{label}.{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
        inputs = [
            x if isinstance(x, str) else "" if x is None else self.constant(x) for x in inputs
        ]
        domain = attributes.get("domain")
        if domain and all(item.domain != domain for item in self.proto.opset_import):
            self.proto.opset_import.add(domain=domain, version=1)
        self.graph.node.append(helper.make_node(op, inputs, names, name or label, **attributes))
        return names[0] if len(names) == 1 else names

    def output(self, *names):
        self.graph.output.extend(map(helper.make_empty_tensor_value_info, names))

    def case(self, op, *inputs, **attributes):
        """A node whose results are outputs of the model."""
        result = self.node(op, *inputs, **attributes)
        self.output(*([result] if isinstance(result, str) else filter(None, result)))

    def save(self, folder):
        onnx.save(self.proto, folder / "model.onnx")
        return folder / "model.onnx"

    def to_module(self, folder, shapes=(), dims=(), **others):
        options = ImportOptions(parse_shapes(shapes), parse_dims(dims), **others)
        return import_model(self.proto, ExternalData(folder), options)

    def compile(self, tools, target, *flags, **options):
        self.to_module(tools.folder, **options).save(tools.folder / "model.mlir")
        return tools.compile(tools.folder / "model.mlir", target, *flags)

    def run(self, tools, module):
        inputs = [self.feeds[info.name] for info in self.graph.input]
        return tools.run(module, inputs, len(self.graph.output))

    def run_reference(self):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        model = self.proto.SerializeToString()
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return session.run(None, self.feeds)

    def check(self, tools, target, **options):
        self.check_run(tools, self.compile(tools, target, **options))

    def check_run(self, tools, module, wanted=None):
        wanted = self.run_reference() if wanted is None else wanted
        results = zip(self.graph.output, self.run(tools, module).outputs, wanted, strict=True)
        failures = []
        for info, got, want in results:
            assert got.dtype == want.dtype, info.name
            if mismatch := find_mismatch(got, want):
                failures.append(f"{info.name}: {mismatch}")
        assert not failures, "\n".join(failures)
