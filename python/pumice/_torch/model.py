"""Compiles a `torch.nn.Module`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from pumice._compile.build import BuildOptions
from pumice._compile.compiler import scratch_folder
from pumice._compile.specializer import compile_onnx
from pumice._errors import ArgumentError
from pumice._ir.sizes import Dim
from pumice._onnx.importer import ImportOptions
from pumice._onnx.model import OnnxModel
from pumice._run.executable import Source
from pumice._support.progress import step
from pumice._torch.export import Axes, Exported, export
from pumice._torch.inputs import Example


def compile_torch(
    model: Any,
    example_inputs: object,
    importing: ImportOptions,
    building: BuildOptions,
    unbounded: Collection[str],
) -> Source:
    if example_inputs is None:
        raise ArgumentError("a PyTorch model needs example_inputs: a tensor, a tuple or a dict")
    if importing.shapes:
        raise ArgumentError("a PyTorch model takes its shapes from example_inputs")
    example = Example(model, example_inputs)
    bounds: dict[str, Dim | None] = {**importing.dims, **dict.fromkeys(unbounded)}
    axes = _find_axes(example, bounds)
    with scratch_folder() as folder:
        with step("exporting from PyTorch", building.progress):
            exported = export(model, example, axes, folder / "model.onnx")
        dims = _bound_dimensions(exported, {name: bounds[name] for name in axes.values()})
        free = {name: sizes for name, sizes in exported.allowed.items() if name not in dims}
        onnx_model = OnnxModel.read(folder / "model.onnx")
        importing = replace(importing, dims=dims)
        kept = {tensor.name for tensor in onnx_model.signature(importing).inputs}
        feeds = {name: tensor for name, tensor in example.tensors.items() if name in kept}
        return compile_onnx(onnx_model, importing, building, feeds, free)


def _find_axes(example: Example, bounds: Mapping[str, Dim | None]) -> Axes:
    """Other inputs follow a named axis where they have the same size at the same position."""
    places = {
        f"{name}:{index}": (index, size)
        for name, tensor in example.tensors.items()
        for index, size in enumerate(tensor.shape)
    }
    axes: dict[str, str] = {}
    leaders: dict[object, str] = {}
    for key, dim in bounds.items():
        if key not in places:
            raise ArgumentError(f"dims: {key!r} is not among the inputs' axes, {list(places)}")
        if dim is None or not dim.min == dim.max == places[key][1]:
            axes[key] = leaders.setdefault((places[key], dim and replace(dim, name="")), key)
    by_place = {places[key]: leader for key, leader in reversed(axes.items())}
    for key, place in places.items():
        if key not in bounds and place in by_place:
            axes[key] = by_place[place]
    return axes


def _bound_dimensions(exported: Exported, bounds: Mapping[str, Dim | None]) -> dict[str, Dim]:
    dims: dict[str, Dim] = {}
    for key, dim in bounds.items():
        if dim is None:
            continue
        if key not in exported.renamed:
            raise ArgumentError(
                f"dims: PyTorch found that {key!r} cannot differ from the example's size; "
                "if other axes must change with it, name them too"
            )
        name = exported.renamed[key]
        allowed = exported.allowed[name]
        if dim.min not in allowed or dim.max not in allowed:
            raise ArgumentError(
                f"dims: PyTorch's trace of the model holds only while {key!r} is "
                f"from {allowed[0]} to {allowed[-1]}"
            )
        if dims.setdefault(name, replace(dim, name=name)) != replace(dim, name=name):
            raise ArgumentError(
                f"dims: {key!r} and {name!r} are always equal, but differ in bounds"
            )
    return dims
