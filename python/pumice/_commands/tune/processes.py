"""Runs the tools so that a deadline, or another thread, can end them."""

import os
import subprocess
import time
from contextlib import suppress

from pumice._compile.compiler import describe_failure
from pumice._errors import Error
from pumice._support.tools import tool_environment, tool_path

_POLL_SECONDS = 0.05


class ToolError(Error):
    """A tool refused its input, crashed or hung."""


class OutOfTimeError(Error):
    """The deadline passed."""


class Deadline:
    """The time by which all the tools that it runs have ended."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        return self._end - time.monotonic()

    def expire(self) -> None:
        self._end = time.monotonic()

    def check(self) -> None:
        if self.remaining() <= 0:
            raise OutOfTimeError("the budget is spent")

    def run(self, command: list[str], *, patience: float = 600, background: bool = False) -> str:
        """The standard output. A tool that takes more than `patience` seconds has hung."""
        self.check()
        hung = Deadline(patience)
        with _start(command) as process:
            try:
                if background:
                    with suppress(OSError):
                        os.setpriority(os.PRIO_PROCESS, process.pid, 19)
                while (output := _wait(process)) is None:
                    self.check()
                    if hung.remaining() <= 0:
                        raise ToolError(f"{command[0]} did not finish in {patience:g} s")
            finally:
                process.kill()
        if process.returncode:
            result = subprocess.CompletedProcess(command, process.returncode, *output)
            raise ToolError(f"{command[0]} failed:\n{describe_failure(result)}")
        return output[0]


def _start(command: list[str]) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            [tool_path(command[0]), *command[1:]],
            env=tool_environment(),
            stdout=pipe,
            stderr=pipe,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Error(f"cannot run {command[0]}: {error.strerror}") from error


def _wait(process: subprocess.Popen[str]) -> tuple[str, str] | None:
    try:
        return process.communicate(timeout=_POLL_SECONDS)
    except subprocess.TimeoutExpired:
        return None
