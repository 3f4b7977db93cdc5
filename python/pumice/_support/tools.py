"""Finds pumice-compile and pumice-run, and runs them so that a deadline can end them."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import _pumice
from pumice._errors import Error

_POLL_SECONDS = 0.05


def tool_path(name: str) -> Path:
    """Where a tool is: beside the extension module, in a build as in a wheel."""
    return Path(_pumice.__file__).parent / name


def tool_environment() -> dict[str, str]:
    """The environment for a tool, which makes it end when this process does."""
    return os.environ | {"PUMICE_PARENT": str(os.getpid())}


def describe_failure(status: int, messages: str) -> str:
    ending = f"ended by a signal: {signal.strsignal(-status)}" if status < 0 else ""
    return f"{messages}{ending}".strip()


class ToolError(Error):
    """A tool refused its input, crashed or hung."""


class OutOfTimeError(Error):
    """The deadline passed."""


class Deadline:
    """The time by which all the tools that it runs, in `folder`, have ended."""

    def __init__(self, seconds: float, folder: Path | None = None) -> None:
        self._end, self._folder = time.monotonic() + seconds, folder

    def remaining(self) -> float:
        return self._end - time.monotonic()

    def expire(self) -> None:
        """Another thread may call it."""
        self._end = time.monotonic()

    def check(self) -> None:
        if self.remaining() <= 0:
            raise OutOfTimeError("the budget is spent")

    def run(self, command: list[str], *, patience: float = 600, background: bool = False) -> str:
        """The standard output. A tool that takes more than `patience` seconds has hung."""
        self.check()
        hung = Deadline(patience)
        with _start(command, self._folder) as process:
            try:
                if background:
                    with suppress(OSError):
                        os.setpriority(os.PRIO_PROCESS, process.pid, 19)
                while True:
                    with suppress(subprocess.TimeoutExpired):
                        output, messages = process.communicate(timeout=_POLL_SECONDS)
                        break
                    self.check()
                    if hung.remaining() <= 0:
                        raise ToolError(f"{command[0]} did not finish in {patience:g} s")
            finally:
                process.kill()
        if process.returncode:
            raise ToolError(
                f"{command[0]} failed:\n{describe_failure(process.returncode, messages)}"
            )
        return output


def _start(command: list[str], folder: Path | None) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            [tool_path(command[0]), *command[1:]],
            cwd=folder,
            env=tool_environment(),
            stdout=pipe,
            stderr=pipe,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from error
