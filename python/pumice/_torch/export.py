"""Writes a PyTorch model as an ONNX file, under the names that its callers know."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from pumice._compile.bounds import ANY_SIZE
from pumice._errors import ArgumentError, UnsupportedError
from pumice._torch.inputs import Example, name_outputs

# The first in which attention, RMS norm and rotary embedding are one operator each.
_OPSET = 23

type Axes = Mapping[str, str]
"""The dimension of each axis that may vary. An axis is spelled INPUT:INDEX."""


@dataclass(frozen=True)
class Exported:
    renamed: Mapping[str, str]
    """The name in the file of each dimension that varies, as PyTorch finds some to be equal."""
    allowed: Mapping[str, range]
    """The sizes for which the traced path through the model holds, by name in the file."""


class _Flat(torch.nn.Module):  # type: ignore[misc]
    """Tensors in order in, tensors by name out."""

    def __init__(self, model: Any, example: Example) -> None:
        super().__init__()
        self.model = model
        self.example = example

    def forward(self, *tensors: Any) -> dict[str, Any]:
        return dict(name_outputs(self.example.call(self.model, tensors)))


def export(model: Any, example: Example, axes: Axes, path: Path) -> Exported:
    varying = tuple(
        {i: torch.export.Dim.AUTO for i in range(tensor.dim()) if f"{name}:{i}" in axes}
        for name, tensor in example.tensors.items()
    )
    flat = _Flat(model, example)
    try:
        with _for_inference(flat), _quietly():
            program = torch.onnx.export(
                flat,
                tuple(example.tensors.values()),
                dynamic_shapes=(varying,) if axes else None,
                opset_version=_OPSET,
                verbose=False,
            )
    except ImportError as error:
        raise UnsupportedError(f"{error}; install pumice[torch]") from error
    except torch.onnx.OnnxExporterError as error:
        cause = f"{type(error.__cause__).__name__}: {error.__cause__}" if error.__cause__ else error
        raise UnsupportedError(f"PyTorch could not export the model: {cause}") from error
    _refuse_mutation(program.exported_program.graph_signature)
    _name_values(program, list(example.tensors))
    exported = _name_dimensions(program, axes)
    program.save(path, external_data=True)
    return exported


@contextmanager
def _for_inference(model: Any) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    for module, _ in modes:
        module.training = False
    try:
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes:
            module.training = mode


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own deprecations, and of packages that the model does not use."""
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        log.setLevel(level)


def _refuse_mutation(signature: Any) -> None:
    changed = [*signature.buffers_to_mutate.values(), *signature.user_inputs_to_mutate.values()]
    if changed:
        raise UnsupportedError(f"the model changes its inputs or buffers in place: {changed}")


def _name_values(program: Any, inputs: list[str]) -> None:
    from onnx_ir.passes.common import NameFixPass

    outputs = program.exported_program.call_spec.out_spec.context
    if not outputs:
        raise ArgumentError("the model returns no tensor")
    graph = program.model.graph
    names = [*inputs, *(f"{name}_output" if name in inputs else name for name in outputs)]
    for value, name in zip((*graph.inputs, *graph.outputs), names, strict=True):
        value.name = name
    # Inputs and outputs keep their names, and other values make way.
    NameFixPass()(program.model)
    for node in graph:
        scopes = node.metadata_props.get("namespace", "").split("/")
        owner = scopes[-2].partition(":")[0].removeprefix("model.") if len(scopes) > 3 else ""
        node.name = "/".join(filter(None, [owner, node.name.removeprefix("node_")]))
        node.metadata_props.clear()


def _name_dimensions(program: Any, axes: Axes) -> Exported:
    ranges = {str(k): v for k, v in program.exported_program.range_constraints.items()}
    graph = program.model.graph
    symbols = [
        (axes[f"{value.name}:{index}"], str(size))
        for value in graph.inputs
        for index, size in enumerate(value.shape)
        if not isinstance(size, int)
    ]
    renamed = {name: name for name, _ in symbols}
    owners: dict[str, str] = {}
    for name, symbol in symbols:
        old, new = renamed[name], renamed[owners.setdefault(symbol, name)]
        renamed = {key: new if found == old else found for key, found in renamed.items()}

    allowed = dict.fromkeys(renamed.values(), ANY_SIZE)
    for symbol, name in owners.items():
        if symbol in ranges:
            allowed[renamed[name]] = _intersect(allowed[renamed[name]], ranges[symbol])
    for value in (*graph.inputs, *graph.outputs):
        value.shape = None if value.shape is None else value.shape.copy()
        for index, size in enumerate(value.shape or ()):
            if str(size) in owners:
                value.shape[index] = renamed[owners[str(size)]]
    return Exported(renamed, allowed)


def _intersect(sizes: range, constraint: Any) -> range:
    # PyTorch assumes sizes of 2 or more while it traces, and accepts 0 and 1 afterwards.
    low = int(constraint.lower) if constraint.lower > 2 else 0
    return range(max(sizes.start, low), int(min(sizes.stop, constraint.upper + 1)))
