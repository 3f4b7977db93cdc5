"""Brings models of early opsets up to the first that the importer reads."""

import onnx
import onnx.version_converter

from pumice._errors import UnsupportedError
from pumice._onnx.graph import node_name, subgraphs
from pumice._onnx.refusals import Refusals
from pumice._onnx.registry import CONVERTED_OPSETS, OPSETS, normalize_domain

_FIRST = OPSETS[""].start


def upgrade(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model whose operators had not changed by that opset stays as it is."""
    opset = next((x.version for x in model.opset_import if not normalize_domain(x.domain)), 0)
    if opset not in CONVERTED_OPSETS or not any(_has_changed(x, opset) for x in model.graph.node):
        return model
    _refuse_batched_scans(model.graph, opset)
    try:
        converted = onnx.version_converter.convert_version(model, _FIRST)
    except Exception as error:  # Its C++ raises many kinds.
        reason = str(error).rpartition("failed: ")[2]
        raise UnsupportedError(
            f"ONNX's converter cannot bring the model from opset {opset} to {_FIRST}: {reason}"
        ) from error
    # The converter drops these, or replaces what the model declares with its own guesses.
    for name in "metadata_props", "functions":
        converted.ClearField(name)
        getattr(converted, name).extend(getattr(model, name))
    converted.graph.ClearField("output")
    converted.graph.output.extend(model.graph.output)
    _unset_nearest_modes(converted.graph)
    return converted


def _refuse_batched_scans(graph: onnx.GraphProto, opset: int) -> None:
    """Scan had a batch axis at first, which the converter drops from the model's inputs."""
    for node in graph.node:
        if node.op_type == "Scan" and not normalize_domain(node.domain) and opset < 9:
            refusals = Refusals()
            refusals.add_once("Scan", node_name(node), "its form before opset 9 has a batch axis")
            raise refusals.to_error([])
        for inner in subgraphs(node):
            _refuse_batched_scans(inner, opset)


def _has_changed(node: onnx.NodeProto, opset: int) -> bool:
    if normalize_domain(node.domain) or not onnx.defs.has(node.op_type, opset):
        return False
    return onnx.defs.get_schema(node.op_type, _FIRST).since_version > opset or any(
        _has_changed(inner, opset) for graph in subgraphs(node) for inner in graph.node
    )


def _unset_nearest_modes(graph: onnx.GraphProto) -> None:
    """The converter says "floor", which is not what ONNX Runtime does when it shrinks an image."""
    for node in graph.node:
        for attribute in node.attribute:
            if node.op_type == "Resize" and attribute.name == "nearest_mode":
                attribute.s = b""
        for inner in subgraphs(node):
            _unset_nearest_modes(inner)
