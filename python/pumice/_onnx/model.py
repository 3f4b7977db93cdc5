"""An ONNX model that is held, to be imported for one set of sizes after another."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import onnx

from pumice._errors import Error, ModelError, UnsupportedError, concerning
from pumice._ir.module import Module
from pumice._onnx.files import ExternalData, read_model
from pumice._onnx.graph import Graph
from pumice._onnx.importer import ImportOptions, import_model
from pumice._onnx.inputs import fixed_size
from pumice._onnx.opsets import upgrade
from pumice._onnx.tensors import element_type
from pumice._run.description import EntryPoint, TensorInfo

UNKNOWN_RANK = ("...",)
UNKNOWN_SIZE = "?"


@dataclass(frozen=True)
class OnnxModel:
    proto: onnx.ModelProto
    external: ExternalData

    @classmethod
    def read(cls, model: Path | onnx.ModelProto) -> Self:
        """A proto's external data is in the current folder."""
        if isinstance(model, Path):
            proto, external = read_model(model)
            return cls(upgrade(proto), external)
        if not model.HasField("graph"):
            raise ModelError("the ModelProto holds no graph")
        return cls(upgrade(model), ExternalData(Path.cwd()))

    def copy(self) -> Self:
        """A copy that later changes to the caller's proto and files do not reach."""
        proto = onnx.ModelProto()
        proto.CopyFrom(self.proto)
        return type(self)(proto, self.external.snapshot(proto))

    def to_ir(self, options: ImportOptions) -> Module:
        return import_model(self.proto, self.external, options)

    def signature(self, options: ImportOptions) -> EntryPoint:
        """The inputs and outputs as the model declares them. Outputs may have no declared shape."""
        graph = Graph(self.proto.graph)
        names = graph.choose_outputs(options.outputs)
        taken = graph.inputs_for(names) if options.outputs else graph.inputs
        inputs = [_input(info) for info in taken if info.name not in options.values]
        infos = {x.name: x for x in (*self.proto.graph.value_info, *self.proto.graph.output)}
        outputs = [_output(infos.get(name, onnx.ValueInfoProto(name=name))) for name in names]
        return EntryPoint("main", tuple(inputs), tuple(outputs))

    def name_axis(self, input_name: str, axis: int, symbol: str) -> None:
        info = next(info for info in self.proto.graph.input if info.name == input_name)
        info.type.tensor_type.shape.dim[axis].dim_param = symbol


def _input(info: onnx.ValueInfoProto) -> TensorInfo:
    if not info.type.HasField("tensor_type"):
        raise UnsupportedError(f"input {info.name!r} is not a tensor")
    with concerning(f"input {info.name!r}"):
        return TensorInfo(info.name, element_type(info.type.tensor_type.elem_type), _shape(info))


def _output(info: onnx.ValueInfoProto) -> TensorInfo:
    try:
        return _input(info)
    except Error:
        return TensorInfo(info.name, np.dtype(object), UNKNOWN_RANK)


def _shape(info: onnx.ValueInfoProto) -> tuple[int | str, ...]:
    if not info.type.tensor_type.HasField("shape"):
        return UNKNOWN_RANK
    return tuple(
        (d.dim_param or UNKNOWN_SIZE) if fixed_size(d) is None else d.dim_value
        for d in info.type.tensor_type.shape.dim
    )
