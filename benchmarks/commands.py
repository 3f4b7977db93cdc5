"""Runs other programs, and keeps what is needed to show why one failed."""

import shlex
import subprocess
from pathlib import Path

BUILD_SECONDS = 300
RUN_SECONDS = 30
KEPT_CHARACTERS = 2000


class Failure(Exception):
    """A peer gave no result. `absent` means that it could not even be tried."""

    def __init__(self, command: str, error: str, absent: bool = False) -> None:
        super().__init__(f"{command}: {error}")
        self.command, self.error, self.absent = command, error, absent


def spell(*words: str | Path) -> str:
    return shlex.join(map(str, words))


def execute(*words: str | Path, seconds: float = BUILD_SECONDS) -> str:
    try:
        done = subprocess.run(
            words, capture_output=True, text=True, errors="replace", timeout=seconds
        )
    except OSError as error:
        raise Failure(spell(*words), str(error), isinstance(error, FileNotFoundError)) from error
    except subprocess.TimeoutExpired as error:
        raise Failure(spell(*words), f"no result within {seconds} s") from error
    if done.returncode:
        message = (done.stderr or done.stdout).strip()[:KEPT_CHARACTERS]
        raise Failure(spell(*words), f"exit status {done.returncode}: {message}")
    return done.stdout
