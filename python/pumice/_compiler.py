"""Runs pumice-compile. A subprocess keeps its LLVM apart from any other in this process."""

import logging
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pumice._errors import CompileError

_log = logging.getLogger("pumice")


@dataclass(frozen=True)
class CompileOptions:
    targets: Sequence[str] = ("auto",)
    precision: str | None = None
    keep_f32: Sequence[str] = ()
    tuning: Path | None = None


def compile_mlir(
    source: Path, output: Path, options: CompileOptions, flags: Sequence[str] = ()
) -> None:
    with tempfile.TemporaryDirectory(prefix="pumice-") as folder:
        targets: list[str] = []
        for target in options.targets:
            targets += _automatic_targets(Path(folder)) if target == "auto" else [target]
        # Absolute paths, and values joined to their flags, cannot be taken for options.
        command = ["pumice-compile", str(source.absolute()), "-o", str(output.absolute())]
        command += [f"--target={target}" for target in dict.fromkeys(targets)]
        command += [f"--keep-f32={pattern}" for pattern in options.keep_f32]
        if options.precision:
            command.append(f"--precision={options.precision}")
        if options.tuning:
            command.append(f"--tuning={options.tuning.absolute()}")
        result = _run([*command, *flags])
    if result.returncode:
        raise CompileError(f"pumice-compile failed:\n{describe_failure(result)}")
    if result.stderr:
        _log.warning("%s", result.stderr.rstrip())


def _automatic_targets(folder: Path) -> list[str]:
    result = _run(["pumice-run", "--describe-device"])
    if result.returncode:
        _log.warning("compiling for desktop, as no device answered: %s", describe_failure(result))
        return ["desktop"]
    description = folder / "device.json"
    description.write_text(result.stdout, encoding="utf-8")
    return [str(description), "portable"]


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    except OSError as error:
        raise CompileError(f"cannot run {command[0]} from PATH: {error.strerror}") from error


def describe_failure(result: subprocess.CompletedProcess[str]) -> str:
    ending = (
        f"ended by a signal: {signal.strsignal(-result.returncode)}"
        if result.returncode < 0
        else ""
    )
    return f"{result.stderr}{ending}".strip()
