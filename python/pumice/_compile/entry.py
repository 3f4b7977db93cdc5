"""`pumice.compile`, which takes every kind of model."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from pumice._compile.bounds import ANY_SIZE
from pumice._compile.build import BuildOptions, build
from pumice._compile.calibration import calibrate, read_samples
from pumice._compile.compiler import CompileOptions
from pumice._compile.quantize import read_options
from pumice._errors import ArgumentError
from pumice._ir import module as ir
from pumice._run.device import DeviceLike, as_device
from pumice._run.executable import Source
from pumice._run.module import Module
from pumice._support.options import (
    Bounds,
    StrPath,
    as_path,
    as_strings,
    read_values,
    spell_dims,
    spell_shapes,
)
from pumice.graph._graph import Graph, to_module

PRECISIONS = ("f32", "f16", "bf16")


def compile(
    model: Any,
    example_inputs: Any = None,
    *,
    precision: str | None = None,
    target: StrPath | Sequence[StrPath] = "auto",
    shapes: Mapping[str, Sequence[int] | str] | None = None,
    dims: Mapping[str, Bounds | None] | None = None,
    device: DeviceLike = None,
    values: Mapping[str, Any] | None = None,
    outputs: str | Sequence[str] | None = None,
    keep_f32: str | Sequence[str] | None = None,
    quantize: str | None = None,
    group_size: int | None = None,
    keep_float: str | Sequence[str] | None = None,
    state: str | Sequence[str] | None = None,
    operators: Mapping[str, Callable[..., Any]] | None = None,
    tuning: StrPath | None = None,
    cache: bool = True,
    progress: bool | None = None,
    calibration: Any = None,
) -> Module:
    """Compiles an ONNX, .pt2 or .mlir file, a `ModelProto`, a PyTorch model or a `Graph`.

    docs/python.md describes the options, most of which are those of the `pumice compile` command.
    """
    if precision is not None and str(precision) not in PRECISIONS:
        raise ArgumentError(f"precision: expected one of {PRECISIONS}, not {precision!r}")
    compiling = CompileOptions(
        as_strings("target", target) or ["auto"],
        precision,
        as_strings("keep_f32", keep_f32),
        None if tuning is None else as_path(tuning),
        as_device(device),
    )
    quantizing = read_options(quantize, group_size, as_strings("keep_float", keep_float))
    building = BuildOptions(compiling, cache, progress, quantizing)
    samples = None if calibration is None else read_samples(calibration)

    def finish(make: Callable[[BuildOptions], Source]) -> Module:
        return Module(make(calibrate(make, building, samples) if samples else building))

    if isinstance(model, Graph):
        model = to_module(model)
    if isinstance(model, str | PathLike):
        model = as_path(model)
    if isinstance(model, ir.Module) or (isinstance(model, Path) and model.suffix == ".mlir"):
        if shapes or dims or values or outputs or state or operators:
            raise ArgumentError(
                "shapes, dims, values, outputs, state and operators apply to ONNX and PyTorch"
            )
        return finish(partial(build, model))

    # An application that only loads modules need not wait for onnx to be imported.
    import onnx

    from pumice._compile.specializer import compile_model
    from pumice._onnx.importer import ImportOptions
    from pumice._onnx.inputs import parse_dims, parse_shapes
    from pumice._onnx.model import OnnxModel
    from pumice._onnx.user_operators import check_definitions

    importing = ImportOptions(
        parse_shapes(spell_shapes(shapes)),
        parse_dims(spell_dims(dims)),
        as_strings("outputs", outputs),
        read_values(values),
        states=as_strings("state", state),
        operators=check_definitions(operators),
    )
    unbounded = {name: ANY_SIZE for name, bounds in (dims or {}).items() if bounds is None}
    if _is_from_pytorch(model):
        from pumice._torch.entry import compile_torch

        return finish(lambda how: compile_torch(model, example_inputs, importing, how, unbounded))
    if isinstance(model, Path | onnx.ModelProto):
        onnx_model = OnnxModel.read(model)
        return finish(
            lambda how: compile_model(onnx_model, importing, how, example_inputs, unbounded)
        )
    raise ArgumentError(
        "expected a path, an onnx.ModelProto or a torch.nn.Module, or a Graph, "
        f"a function of tensors or an ExportedProgram; not {type(model).__name__}"
    )


def _is_from_pytorch(model: object) -> bool:
    if isinstance(model, Path):
        return model.suffix == ".pt2"
    torch = sys.modules.get("torch")
    return torch is not None and (
        callable(model) or isinstance(model, torch.export.ExportedProgram)
    )
