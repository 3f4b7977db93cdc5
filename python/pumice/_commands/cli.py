"""The `pumice` command."""

import argparse
import io
import logging
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import _pumice
from pumice._commands import language
from pumice._commands.doctor.doctor import examine
from pumice._commands.inspect.inspector import inspect
from pumice._commands.tune.samples import build_samples
from pumice._commands.tune.tuner import TuneOptions, tune
from pumice._compile import quantize
from pumice._compile.build import BuildOptions, build
from pumice._compile.calibration import calibrate, read_samples
from pumice._compile.compiler import CompileOptions, compile_mlir
from pumice._errors import ArgumentError, Error
from pumice._ir.module import Module
from pumice._run.description import read_report
from pumice._support.files import replacing, scratch_folder
from pumice._support.progress import step

# The modules that need onnx are imported on use, since that takes a third of a second.
if TYPE_CHECKING:
    from pumice._onnx.importer import ImportOptions

type _Command = Callable[[argparse.Namespace], int | None]


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _make_parser().parse_args(argv)
    logging.basicConfig(format="pumice: %(message)s")
    # Turn these signals into exceptions, which stop the compiler and remove half-written files.
    endings = [x for x in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(x) != signal.SIG_IGN]
    usual = {x: signal.signal(x, lambda number, _: sys.exit(128 + number)) for x in endings}
    # A model's names may hold what the terminal cannot show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return int(arguments.run(arguments) or 0)
    except (Error, OSError) as error:
        print(f"pumice: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _import(arguments: argparse.Namespace) -> None:
    _read_model(arguments).save(arguments.output)


def _compile(arguments: argparse.Namespace) -> None:
    targets, output = arguments.target or ["auto"], arguments.output
    _protect(output, "the tuning file", [arguments.tuning])
    _protect(output, "the samples", map(Path, arguments.calibration))
    _protect(output, "the target", [Path(name) for name in targets if name.endswith(".json")])
    options = CompileOptions(targets, arguments.precision, arguments.keep_f32, arguments.tuning)
    # A device such as /dev/null is written directly, not replaced.
    drafting = nullcontext(output) if output.is_char_device() else replacing(output)
    with drafting as draft, _as_mlir(arguments) as source:
        options = _calibrate(source, options, arguments.calibration)
        with step("compiling"):
            compile_mlir(source, draft, options, ["--remarks"] if arguments.remarks else [])


def _check(arguments: argparse.Namespace) -> int:
    from pumice._commands.check.checker import CheckOptions, check

    targets, device = arguments.target or ["auto"], arguments.device
    compiling = CompileOptions(
        targets, arguments.precision, arguments.keep_f32, arguments.tuning, device
    )
    building = BuildOptions(compiling, cache=False, quantizing=_quantizing(arguments))
    options = CheckOptions(
        arguments.input, arguments.tolerance, arguments.seed, arguments.calibration
    )
    return 0 if check(arguments.model, _importing(arguments), building, options) else 1


def _doctor(arguments: argparse.Namespace) -> int:
    disabled = [name for names in arguments.disable for name in names.split(",")]
    return 0 if examine(arguments.device, disabled) else 1


def _inspect(arguments: argparse.Namespace) -> None:
    if arguments.html:
        _protect(arguments.html, "the module", [arguments.module])
        _protect(arguments.html, "the profile", [arguments.profile])
    inspect(arguments.module, arguments.profile, arguments.program, arguments.html)


def _tune(arguments: argparse.Namespace) -> None:
    compiling = CompileOptions(
        ["auto"], arguments.precision, arguments.keep_f32, None, arguments.device
    )
    options = TuneOptions(arguments.budget, arguments.candidates, arguments.device, arguments.fit)
    if arguments.fit:
        _protect(arguments.fit, "the model", [arguments.model])
        if arguments.fit.resolve() == arguments.output.resolve():
            raise ArgumentError("--fit and --output must name different files")
    elif arguments.model is None:
        raise ArgumentError("name a model to tune, or a target to write with --fit")
    with _as_mlir(arguments) as source:
        compiling = _calibrate(source, compiling, arguments.calibration)
        tune(source, arguments.output, compiling, options)


def _calibrate(source: Path, options: CompileOptions, files: Sequence[str]) -> CompileOptions:
    if not files:
        return options
    found = calibrate(partial(build, source), BuildOptions(options), read_samples(files)).compiling
    for node in found.keep_f32[len(options.keep_f32) :]:
        print(f"calibration keeps node {node!r} in f32")
    return found


def _protect(output: Path, role: str, sources: Iterable[Path | None]) -> None:
    for source in sources:
        if source and output.exists() and source.exists() and source.samefile(output):
            raise ArgumentError(f"the output would overwrite {role}, {source}")


@contextmanager
def _as_mlir(arguments: argparse.Namespace) -> Iterator[Path]:
    path = arguments.model
    if path is None or path.suffix != ".mlir":
        with scratch_folder() as folder:
            (_read_model(arguments) if path else build_samples()).save(folder / "model.mlir")
            yield folder / "model.mlir"
        return
    if arguments.shape or arguments.dim or arguments.value or arguments.outputs:
        raise ArgumentError(
            "--shape, --dim, --value and --outputs apply to ONNX models, not to .mlir"
        )
    if arguments.state or _quantizing(arguments):
        raise ArgumentError("--state and --quantize apply to ONNX models, not to .mlir")
    _protect(arguments.output, "the model", [path])
    _protect(arguments.output, "the model's weights", [path.with_suffix(".safetensors")])
    yield path


def _read_model(arguments: argparse.Namespace) -> Module:
    from pumice._onnx.model import OnnxModel

    path, importing = arguments.model, replace(_importing(arguments), states=arguments.state)
    quantizing = _quantizing(arguments)
    _protect(arguments.output, "the model", [path])
    with step("importing"):
        if path.suffix == ".pt2":
            from pumice._torch.entry import import_file

            module = import_file(path, importing)
        else:
            model = OnnxModel.read(path)
            entries = (x for tensor in model.proto.graph.initializer for x in tensor.external_data)
            files = {path.parent / str(entry.value) for entry in entries if entry.key == "location"}
            _protect(arguments.output, "the model's weights", files)
            module = model.to_ir(importing)
    if quantizing:
        with step("quantizing"):
            module = quantize.quantize_module(module, quantizing)
        print(quantize.format_report(read_report(module.metadata)))
    return module


def _importing(arguments: argparse.Namespace) -> "ImportOptions":
    from pumice._onnx.importer import ImportOptions
    from pumice._onnx.inputs import parse_dims, parse_shapes, parse_values

    shapes, dims = parse_shapes(arguments.shape), parse_dims(arguments.dim)
    return ImportOptions(shapes, dims, arguments.outputs, parse_values(arguments.value))


def _quantizing(arguments: argparse.Namespace) -> quantize.QuantizeOptions | None:
    return quantize.read_options(arguments.quantize, arguments.group_size, arguments.keep_float)


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pumice", description="Compiles trained models for Vulkan GPUs.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"pumice {_pumice.version}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add_command(name: str, run: _Command, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(run=run)
        return command

    compiler = add_command(
        "compile", _compile, "compile an ONNX, .pt2 or .mlir model into a module"
    )
    _add_model(compiler, "the module to write")
    _add_precision(compiler)
    _add_targets(compiler)
    summary = "say why each kernel ends where it does, and has its schedule"
    compiler.add_argument("--remarks", action="store_true", help=summary)

    summary = "run an ONNX model beside ONNX Runtime, and name the first node where they part"
    checker = add_command("check", _check, summary)
    _add_model(checker, None)
    _add_precision(checker)
    _add_targets(checker)
    _add_device(checker)
    _add_list(checker, "--input", "[NAME=]@FILE", "a .npy or .npz file; other inputs are random")
    checker.add_argument("--seed", type=int, default=0, metavar="N", help="for random inputs")
    checker.add_argument(
        "--tolerance",
        type=float,
        metavar="X",
        help="the relative L2 error to allow (default: 1e-4, and more with narrower types)",
    )

    summary = "show a module's inputs, targets, kernels and memory"
    add = add_command("inspect", _inspect, summary).add_argument
    add("module", type=Path, help="a .pumice file")
    add("--html", type=Path, metavar="FILE", help="write one self-contained page")
    add("--profile", type=Path, metavar="FILE", help="from `pumice-run --profile --report FILE`")
    add("--program", type=int, metavar="N", help="show its kernels (default: the profiled, or 0)")

    tuner = add_command("tune", _tune, "search for each kernel's fastest schedule on a device")
    _add_model(tuner, "the tuning file to write, or to resume from", optional=True)
    tuner.add_argument(
        "--fit",
        type=Path,
        metavar="FILE",
        help="write the device's target with rates fitted to the timings, for use with any model; "
        "without a model, sample layers are timed",
    )
    _add_precision(tuner)
    _add_device(tuner)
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

    doctor = add_command("doctor", _doctor, "examine this machine's Vulkan, for a bug report")
    _add_device(doctor)
    _add_list(doctor, "--disable", "FEATURE,...", "treat these features as missing")

    importer = add_command("import", _import, "write an ONNX model as .mlir and .safetensors")
    _add_model(importer, "the .mlir file to write; the weights go beside it")
    language.add_commands(add_command)
    return parser


def _add_model(parser: argparse.ArgumentParser, output: str | None, optional: bool = False) -> None:
    """Adds the model's arguments. Only a command with an `output` takes `--state`."""
    parser.add_argument("model", type=Path, nargs="?" if optional else None)
    if output:
        parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help=output)
    _add_list(parser, "--shape", "INPUT=SHAPE", "fix an input's shape: x=1x3x224x224")
    _add_list(
        parser,
        "--dim",
        "NAME=RANGE",
        "bound a dimension, by name or by input and axis: batch=1..8, images:2=32..1280:32",
    )
    _add_list(parser, "--value", "INPUT=JSON", "make an input a constant: k=5, 'size=[480, 640]'")
    _add_list(parser, "--outputs", "TENSOR,...", "compute these tensors, and only what they need")
    if output:
        summary = "keep these on the device between runs: 'past_key_values.*=present.*'"
        _add_list(parser, "--state", "INPUT=OUTPUT", summary)
    parser.add_argument(
        "--quantize",
        choices=quantize.BITS,
        help="round the weights of linear layers, and with w8a8 their inputs",
    )
    parser.add_argument(
        "--group-size", type=int, metavar="N", help="weights that share a scale (default: 32)"
    )
    _add_list(parser, "--keep-float", "GLOB", "exempt such nodes or weights from --quantize")


def _add_precision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        choices=["f32", "f16", "bf16"],
        help="store f32 weights and activations in this type; inputs and outputs keep theirs",
    )
    _add_list(parser, "--keep-f32", "GLOB", "exempt nodes with such names from --precision")
    summary = "exempt the nodes that come near f16's limit on these inputs"
    _add_list(parser, "--calibration", "FILE.npz", summary)


def _add_targets(parser: argparse.ArgumentParser) -> None:
    _add_list(
        parser,
        "--target",
        "TARGET",
        "auto (the default: this machine's device, then portable), desktop, mobile, "
        "portable, a bundled name such as nvidia-h100, or a JSON description",
    )
    parser.add_argument(
        "--tuning", type=Path, metavar="FILE", help="use the schedules that `pumice tune` found"
    )


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        metavar="N|NAME",
        help="an index from pumice-run --list-devices, or part of a name",
    )


def _add_list(parser: argparse.ArgumentParser, flag: str, metavar: str, summary: str) -> None:
    parser.add_argument(
        flag, action="append", default=[], metavar=metavar, help=f"{summary} (may be repeated)"
    )
