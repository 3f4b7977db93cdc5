"""Decides which axes of a PyTorch model vary, and within what bounds."""

import zipfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

import _pumice
from pumice._compile.bounds import ANY_SIZE
from pumice._compile.build import BuildOptions, build
from pumice._compile.specializer import compile_model
from pumice._errors import ArgumentError, FileError, ModelError, UnsupportedError
from pumice._ir.module import Module
from pumice._ir.settling import PREFIX
from pumice._ir.sizes import Dim
from pumice._onnx.importer import ImportOptions
from pumice._run.executable import Source
from pumice._support.progress import step
from pumice._torch.export import Flat, reporting
from pumice._torch.inputs import Example, axes_of
from pumice._torch.model import TorchModel
from pumice._torch.program import Program
from pumice._torch.traces import ModelTraces, Traces
from pumice._torch.user_operators import UserOperators

type _Bounds = Mapping[str, Dim | None]


def compile_torch(
    model: Any,
    example_inputs: object,
    importing: ImportOptions,
    building: BuildOptions,
    unbounded: Collection[str],
) -> Source:
    """`model` is a module, a function, an exported program or the path of one."""
    if isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction):
        raise UnsupportedError(
            "the model is a TorchScript module, which torch.export cannot read; give the original"
        )
    operators = UserOperators(importing.operators)
    measured, given = _split_bounds(importing.dims)
    bounds = {**given, **dict.fromkeys(unbounded)}
    feeds: Any = example_inputs
    if isinstance(model, Path | torch.export.ExportedProgram):
        with step("reading the exported program", building.progress):
            traces = _read_program(model, operators)
        leaders, bounds = _find_exported_axes(traces.first, bounds, importing.shapes)
    else:
        if example_inputs is None:
            raise ArgumentError("a PyTorch model needs example_inputs: a tensor, a tuple or a dict")
        if importing.shapes:
            raise ArgumentError("a PyTorch model takes its shapes from example_inputs")
        example = Example(model, example_inputs)
        leaders, feeds = _find_axes(example, bounds), example.tensors
        traces = ModelTraces(Flat(model, example), leaders, operators, building.progress)
    names, dims = _name_dimensions(traces.first, leaders, bounds)
    held, importing = TorchModel(traces, names, operators), replace(importing, dims=dims | measured)
    free = _find_free_dimensions(traces.first, names, dims)
    if any(node in traces.first.weights for node in traces.first.changes):
        # Compiling again for a new size would lose the state.
        with step("importing", building.progress):
            module = held.to_ir(importing)
        return build(module, building)
    if isinstance(traces, ModelTraces):
        feeds = {x.name: feeds[x.name] for x in held.signature(importing).inputs}
    elif not unbounded and feeds is not None:
        free = {}
    return compile_model(held, importing, building, feeds, free)


def import_file(path: Path, importing: ImportOptions) -> Module:
    """Every size that varies needs bounds, from the file or from `importing`."""
    operators = UserOperators(importing.operators)
    traces = _read_program(path, operators)
    measured, given = _split_bounds(importing.dims)
    leaders, bounds = _find_exported_axes(traces.first, given, importing.shapes)
    names, dims = _name_dimensions(traces.first, leaders, bounds)
    return TorchModel(traces, names, operators).to_ir(replace(importing, dims=dims | measured))


def _split_bounds(dims: Mapping[str, Dim]) -> tuple[dict[str, Dim], dict[str, Dim]]:
    """Those of measured sizes, and those of the inputs' axes. No node is named by a number."""
    measured = {
        key: dim
        for key, dim in dims.items()
        if key.startswith(PREFIX) and not key.removeprefix(PREFIX).isdigit()
    }
    return measured, {key: dim for key, dim in dims.items() if key not in measured}


def _read_program(exported: Any, operators: UserOperators) -> Traces:
    if isinstance(path := exported, Path):
        try:
            with path.open("rb") as file, zipfile.ZipFile(file):
                file.seek(0)
                exported = torch.export.load(file)
        except OSError as error:
            raise FileError(f"cannot read {path}: {error.strerror}") from error
        except Exception as error:
            why = _pumice.explain_foreign_file(_pumice.map_file(path))
            # An archive that is torch.export's own failed for a reason that only it knows.
            why = f": {error}" if not why or ".pt2" in why else why
            raise ModelError(f"{path} is not a program from torch.export.save{why}") from error
    with reporting():
        return Traces(Program.read(exported, None, operators))


def _check_keys(bounds: _Bounds, axes: Collection[str]) -> None:
    for key in set(bounds).difference(axes):
        raise ArgumentError(f"dims: {key!r} is not among the inputs' axes, {list(axes)}")


def _find_axes(example: Example, bounds: _Bounds) -> dict[str, str]:
    """Maps each axis that varies to the axis in `bounds` whose size it shares.

    Other inputs follow a named axis where they have the same size at the same position.
    """
    places = {key: (key.rpartition(":")[2], n) for key, n in axes_of(example.tensors).items()}
    _check_keys(bounds, places)
    axes: dict[str, str] = {}
    leaders: dict[object, str] = {}
    for key, dim in bounds.items():
        if dim is None or not dim.min == dim.max == places[key][1]:
            axes[key] = leaders.setdefault((places[key], dim and replace(dim, name="")), key)
    by_place = {places[key]: leader for key, leader in reversed(axes.items())}
    for key, place in places.items():
        if key not in bounds and place in by_place:
            axes[key] = by_place[place]
    return axes


def _find_exported_axes(
    program: Program, given: _Bounds, shapes: Collection[str]
) -> tuple[dict[str, str], dict[str, Dim | None]]:
    """The program says which axes vary. They keep its bounds, unless others are given."""
    axes = program.axes
    _check_keys(given, axes)
    sized = (key for key in axes if key in given or key.rpartition(":")[0] in shapes)
    settled = {symbol for key in sized for symbol in axes[key].free_symbols}
    bounds = dict(given)
    # A symbol's bounds go to the first axis that is the symbol, or else a multiple of it.
    for key, size in sorted(axes.items(), key=lambda item: not item[1].is_Symbol):
        if len(size.free_symbols) == 1 and not size.free_symbols & settled:
            (symbol,) = size.free_symbols
            settled.add(symbol)
            if (allowed := program.ranges[symbol]).stop < ANY_SIZE.stop:
                ends = (allowed.start if allowed.start > 2 else 1, allowed[-1])
                low, high = (int(size.subs(symbol, end)) for end in ends)
                bounds[key] = Dim(key, low, high, int(size.coeff(symbol)))
    varying = [key for key, size in axes.items() if not size.is_Integer or key in given]
    return {key: key for key in sorted(varying, key=lambda key: key not in bounds)}, bounds


def _name_dimensions(
    program: Program, leaders: Mapping[str, str], bounds: _Bounds
) -> tuple[dict[str, str], dict[str, Dim]]:
    """Axes that PyTorch found to be equal share a dimension. Also gives those that have bounds."""
    names, axes = dict(leaders), program.axes
    owners: dict[Any, str] = {}
    for key in (key for key in leaders if not axes[key].is_Integer):
        old, new = names[key], names[owners.setdefault(axes[key], key)]
        names = {axis: new if name == old else name for axis, name in names.items()}
    dims: dict[str, Dim] = {}
    for key, dim in bounds.items():
        if dim is not None and key in names:
            shared = replace(dim, name=names[key])
            if dims.setdefault(names[key], shared) != shared:
                raise ArgumentError(
                    f"dims: {key!r} and {names[key]!r} are always equal, but differ in bounds"
                )
    return names, dims


def _find_free_dimensions(
    program: Program, names: Mapping[str, str], dims: Collection[str]
) -> dict[str, range]:
    """The dimensions with no bounds, each with the sizes for which the first trace holds."""
    free, axes = {}, program.axes
    for key, name in names.items():
        if name not in dims:
            allowed = program.ranges.get(axes[key], ANY_SIZE)
            free[name] = range(allowed.start if allowed.start > 2 else 0, allowed.stop)
    return free
