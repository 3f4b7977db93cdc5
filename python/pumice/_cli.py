"""The `pumice` command."""

import argparse
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pumice._compiler import CompileOptions, compile_mlir
from pumice._errors import ArgumentError, Error
from pumice._ir.module import Module
from pumice._onnx.importer import ImportOptions, import_file
from pumice._onnx.inputs import parse_dims, parse_shapes
from pumice._tune.tuner import TuneOptions, tune


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _make_parser().parse_args(argv)
    logging.basicConfig(format="pumice: %(message)s")
    try:
        if arguments.output.resolve() == arguments.model.resolve():
            raise ArgumentError(f"the output would overwrite the model, {arguments.model}")
        arguments.run(arguments)
    except (Error, OSError) as error:
        print(f"pumice: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _import(arguments: argparse.Namespace) -> None:
    _read_onnx(arguments).save(arguments.output)


def _compile(arguments: argparse.Namespace) -> None:
    targets, tuning = arguments.target or ["auto"], arguments.tuning
    if tuning and tuning.resolve() == arguments.output.resolve():
        raise ArgumentError(f"the output would overwrite the tuning file, {tuning}")
    options = CompileOptions(targets, arguments.precision, arguments.keep_f32, tuning)
    with _as_mlir(arguments) as source:
        compile_mlir(source, arguments.output, options)


def _tune(arguments: argparse.Namespace) -> None:
    compiling = CompileOptions(precision=arguments.precision, keep_f32=arguments.keep_f32)
    options = TuneOptions(arguments.budget, arguments.candidates, arguments.device)
    with _as_mlir(arguments) as source:
        tune(source, arguments.output, compiling, options)


@contextmanager
def _as_mlir(arguments: argparse.Namespace) -> Iterator[Path]:
    if arguments.model.suffix == ".mlir":
        if arguments.shape or arguments.dim or arguments.outputs:
            raise ArgumentError("--shape, --dim and --outputs apply to ONNX models, not to .mlir")
        yield arguments.model
        return
    with tempfile.TemporaryDirectory(prefix="pumice-") as folder:
        source = Path(folder, "model.mlir")
        _read_onnx(arguments).save(source)
        yield source


def _read_onnx(arguments: argparse.Namespace) -> Module:
    shapes, dims = parse_shapes(arguments.shape), parse_dims(arguments.dim)
    return import_file(arguments.model, ImportOptions(shapes, dims, arguments.outputs))


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pumice", description="Compiles trained models for Vulkan GPUs.", allow_abbrev=False
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    compiler = _add_command(commands, "compile", "compile an ONNX or .mlir model into a module")
    compiler.set_defaults(run=_compile)
    _add_precision(compiler)
    _add_list(
        compiler,
        "--target",
        "TARGET",
        "auto (the default: this machine's device, then portable), desktop, portable, "
        "a bundled name such as nvidia-h100, or a JSON description",
    )
    compiler.add_argument(
        "--tuning", type=Path, metavar="FILE", help="use the schedules that `pumice tune` found"
    )

    tuner = _add_command(commands, "tune", "search for each kernel's fastest schedule on a device")
    tuner.set_defaults(run=_tune)
    _add_precision(tuner)
    tuner.add_argument(
        "--budget",
        type=float,
        default=TuneOptions.budget,
        metavar="SECONDS",
        help="stop after this long; a later run resumes (default: %(default)s)",
    )
    tuner.add_argument(
        "--candidates",
        type=int,
        default=TuneOptions.candidates,
        metavar="N",
        help="try at most this many schedules for each kernel (default: %(default)s)",
    )
    tuner.add_argument(
        "--device",
        metavar="N|NAME",
        help="an index from pumice-run --list-devices, or part of a name",
    )

    importer = _add_command(commands, "import", "write an ONNX model as .mlir and .safetensors")
    importer.set_defaults(run=_import)
    return parser


def _add_command(
    commands: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, summary: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.add_argument("model", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    _add_list(parser, "--shape", "INPUT=SHAPE", "fix an input's shape: x=1x3x224x224")
    _add_list(
        parser,
        "--dim",
        "NAME=RANGE",
        "bound a dimension, by name or by input and axis: batch=1..8, images:2=32..1280:32",
    )
    _add_list(parser, "--outputs", "TENSOR,...", "compute these tensors, and only what they need")
    return parser


def _add_precision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=["f32", "f16", "bf16"],
        help="store f32 weights and activations in this type; inputs and outputs keep theirs",
    )
    _add_list(parser, "--keep-f32", "GLOB", "exempt nodes with such names from --precision")


def _add_list(parser: argparse.ArgumentParser, flag: str, metavar: str, summary: str) -> None:
    parser.add_argument(
        flag, action="append", default=[], metavar=metavar, help=f"{summary} (may be repeated)"
    )
