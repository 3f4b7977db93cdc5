"""Runs pumice-compile. A subprocess keeps its LLVM apart from any other in this process."""

import logging
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pumice._errors import CompileError, CompilerCrashError, DeviceError
from pumice._run.device import DeviceLike, as_device
from pumice._support.files import scratch_folder
from pumice._support.tools import describe_failure, tool_environment, tool_path

_log = logging.getLogger("pumice")


@dataclass(frozen=True)
class CompileOptions:
    targets: Sequence[str] = ("auto",)
    precision: str | None = None
    keep_f32: Sequence[str] = ()
    tuning: Path | None = None
    device: DeviceLike = None
    """What the target `auto` describes."""
    calibrating: bool = False


def compile_mlir(
    source: Path, output: Path, options: CompileOptions, flags: Sequence[str] = ()
) -> None:
    with scratch_folder() as folder:
        run_compiler(source, output, [*spell_options(options, folder), *flags])


def spell_options(options: CompileOptions, folder: Path) -> list[str]:
    """Spells options as `--flag=value`, so that no value can be mistaken for a flag."""
    targets: list[str] = []
    for target in options.targets:
        targets += _automatic_targets(options.device, folder) if target == "auto" else [target]
    flags = [f"--target={target}" for target in dict.fromkeys(targets)]
    flags += [f"--keep-f32={pattern}" for pattern in options.keep_f32]
    if options.precision:
        flags.append(f"--precision={options.precision}")
    if options.calibrating:
        flags.append("--calibrating")
    if options.tuning:
        flags.append(f"--tuning={options.tuning.absolute()}")
    return flags


def run_compiler(source: Path, output: Path, flags: Sequence[str]) -> None:
    tool = tool_path("pumice-compile")
    command = [str(tool), str(source.absolute()), "-o", str(output.absolute()), *flags]
    try:
        result = subprocess.run(
            command, env=tool_environment(), capture_output=True, encoding="utf-8", errors="replace"
        )
    except (OSError, ValueError) as error:
        raise CompilerCrashError(f"cannot run {tool}: {error}") from error
    if result.returncode:
        kind = CompileError if result.returncode == 1 else CompilerCrashError
        raise kind(f"pumice-compile failed:\n{describe_failure(result.returncode, result.stderr)}")
    if result.stderr:
        _log.warning("%s", result.stderr.rstrip())


def _automatic_targets(wanted: DeviceLike, folder: Path) -> list[str]:
    device = as_device(wanted)
    try:
        target = device.target
    except DeviceError as error:
        if device.selector is not None:
            raise
        _log.warning("compiling for desktop, as no device answered: %s", error)
        return ["desktop"]
    description = folder / "device.json"
    description.write_text(target, encoding="utf-8")
    return [str(description), "portable"]
