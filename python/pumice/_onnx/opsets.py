"""Brings models of early opsets up to the first that the importer reads."""

from collections.abc import Iterator

import onnx
import onnx.version_converter

from pumice._errors import UnsupportedError
from pumice._onnx.graph import node_name, subgraphs
from pumice._onnx.refusals import Refusals
from pumice._onnx.registry import CONVERTED_OPSETS, OPSETS, normalize_domain, qualified_name

_FIRST = OPSETS[""].start


def upgrade(model: onnx.ModelProto) -> onnx.ModelProto:
    """A model whose operators had not changed by that opset stays as it is."""
    opset = next((x.version for x in model.opset_import if not normalize_domain(x.domain)), 0)
    if opset not in CONVERTED_OPSETS or not any(_has_changed(x, opset) for x in model.graph.node):
        return model
    # Scan had a batch axis at first, which the converter drops from the model's inputs.
    for node in _find_nodes(model.graph, "Scan") if opset < 9 else ():
        refusals = Refusals()
        refusals.add_once("Scan", node_name(node), "its form before opset 9 has a batch axis")
        raise refusals.to_error([])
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
    # The converter says "floor", which is not what ONNX Runtime does when it shrinks an image.
    for node in _find_nodes(converted.graph, "Resize"):
        for attribute in (x for x in node.attribute if x.name == "nearest_mode"):
            attribute.s = b""
    return converted


def _find_nodes(graph: onnx.GraphProto, operator: str) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        if qualified_name(node) == operator:
            yield node
        for inner in subgraphs(node):
            yield from _find_nodes(inner, operator)


def _has_changed(node: onnx.NodeProto, opset: int) -> bool:
    if normalize_domain(node.domain) or not onnx.defs.has(node.op_type, opset):
        return False
    return onnx.defs.get_schema(node.op_type, _FIRST).since_version > opset or any(
        _has_changed(inner, opset) for graph in subgraphs(node) for inner in graph.node
    )
