"""ONNX Runtime's Python interface, so that a program written for it only changes its import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from pumice._compile.entry import compile
from pumice._errors import ArgumentError
from pumice._run.description import TensorInfo
from pumice._support.options import StrPath, as_path, as_strings

_PROVIDER = "PumiceExecutionProvider"
_ONNXRUNTIME_KEYWORDS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class SessionOptions:
    """Takes any setting. Only a fixed dimension has an effect: the rest tune ONNX Runtime."""

    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    inter_op_num_threads = intra_op_num_threads = 0
    log_severity_level = -1
    enable_cpu_mem_arena = enable_mem_pattern = enable_mem_reuse = True
    enable_profiling = False

    def __init__(self) -> None:
        self._dims: dict[str, int] = {}
        self._entries: dict[str, str] = {}

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise ArgumentError(f"the options have no entry {key!r}")
        return self._entries[key]


class RunOptions:
    """Takes any setting, to no effect."""

    def add_run_config_entry(self, key: str, value: str) -> None:
        """The entries tune ONNX Runtime."""


def set_default_logger_severity(severity: int) -> None:
    """Has no effect, since Pumice logs through Python's `logging`."""


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def get_device() -> str:
    """Where a session's inputs and outputs are. Programs take "GPU" to mean CUDA."""
    return "CPU"


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Runs an ONNX model on a Vulkan device, whichever providers are asked for.

    Other keywords are those of `pumice.compile`, and `module` is what that gave.
    """

    def __init__(
        self,
        path_or_bytes: StrPath | bytes,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **options: Any,
    ) -> None:
        # An application that only loads modules need not wait for onnx to be imported.
        from pumice._onnx.files import parse_model, read_model

        model: Any
        if isinstance(path_or_bytes, bytes):
            model = proto = parse_model(memoryview(path_or_bytes), "the model", whole=True)
        else:
            model = as_path(path_or_bytes)
            proto, _ = read_model(model)
        self._options = SessionOptions() if sess_options is None else sess_options
        symbols = {d.dim_param for x in proto.graph.input for d in x.type.tensor_type.shape.dim}
        fixed = self._options._dims if isinstance(self._options, SessionOptions) else {}
        given = {key: x for key, x in options.items() if key not in _ONNXRUNTIME_KEYWORDS}
        given.setdefault("dims", {name: size for name, size in fixed.items() if name in symbols})
        self.module = compile(model, **given)

        graph = proto.graph
        self._metadata = ModelMetadata(
            *(proto.producer_name, graph.name, graph.doc_string, proto.domain, proto.doc_string),
            proto.model_version,
            {item.key: item.value for item in proto.metadata_props},
        )

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """The named outputs or, with no names, all of them. An input of None is left out."""
        if not isinstance(input_feed, Mapping):
            raise ArgumentError(f"expected a dict of inputs by name, not {input_feed!r:.80}")
        known = [x.name for x in self.module.outputs]
        names = as_strings("output_names", output_names) or known
        for name in set(names).difference(known):
            raise ArgumentError(f"the model has no output {name!r}; its outputs are {known}")
        outputs = self.module.run({name: x for name, x in input_feed.items() if x is not None})
        return [outputs[name] for name in names]

    def get_inputs(self) -> list[NodeArg]:
        return list(map(self._describe, self.module.inputs))

    def get_outputs(self) -> list[NodeArg]:
        return list(map(self._describe, self.module.outputs))

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None, since initializers are compiled in."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return [_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def set_providers(self, providers: Any = None, provider_options: Any = None) -> None:
        """The model stays on its device."""

    def disable_fallback(self) -> None:
        """There is no other provider to fall back to."""

    enable_fallback = disable_fallback

    def get_session_options(self) -> Any:
        return self._options

    def _describe(self, tensor: TensorInfo) -> NodeArg:
        from pumice._onnx.model import UNKNOWN_RANK, UNKNOWN_SIZE
        from pumice._onnx.tensors import type_name

        shape = () if tensor.shape == UNKNOWN_RANK else tensor.shape
        kind = "" if tensor.dtype.kind == "O" else type_name(tensor.dtype)
        return NodeArg(
            tensor.name, kind, [None if size == UNKNOWN_SIZE else size for size in shape]
        )
