"""Runs part of a model in ONNX Runtime, node by node as it is written."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx

from pumice._errors import UnsupportedError
from pumice._ir.text import Array
from pumice._onnx.graph import Graph


class Reference:
    def __init__(self, path: Path, feeds: Mapping[str, Array]) -> None:
        self._feeds = feeds
        self._model = onnx.load_model(path, "protobuf", load_external_data=False)
        self._folder = path.absolute().parent
        self._graph = Graph(self._model.graph)

    def run(self, outputs: Sequence[str]) -> dict[str, Array]:
        try:
            import onnxruntime
        except ImportError as error:
            raise UnsupportedError(f"{error}; install pumice[check]") from error

        inputs = self._graph.inputs_for(outputs)
        cut = onnx.ModelProto()
        cut.CopyFrom(self._model)
        for field in ("node", "input", "output", "value_info"):
            cut.graph.ClearField(field)
        cut.graph.node.extend(self._graph.nodes_for(outputs))
        cut.graph.input.extend(inputs)
        cut.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, outputs))
        # Before version 4, weights had to be among the inputs.
        cut.ir_version = max(cut.ir_version, 4)

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(self._folder)
        )
        try:
            providers = ["CPUExecutionProvider"]
            session = onnxruntime.InferenceSession(cut.SerializeToString(), options, providers)
            results = session.run(None, {info.name: self._feeds[info.name] for info in inputs})
        except Exception as error:  # Its errors have no base of their own.
            raise UnsupportedError(f"ONNX Runtime cannot run the model: {error}") from error
        return dict(zip(outputs, results, strict=True))
