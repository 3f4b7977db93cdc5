"""Holds a job's object and calls its methods. In a process, it may crash or hang without harm."""

import contextlib
import os
import pkgutil
import signal
import subprocess
import sys
import traceback
from multiprocessing.connection import Connection, Pipe
from typing import Any

from commands import KEPT_CHARACTERS, Failure
from job import Job


class Worker:
    """Stays in this process, which suits a peer that only starts programs."""

    def __init__(self, maker: str, job: Job[Any]) -> None:
        """`maker` is the object's class, spelled `module:name`."""
        self.maker, self.job, self._made = maker, job, None

    def call(self, method: str | None, seconds: float) -> Any:
        """With no method, only makes the object. Every error becomes a `Failure`."""
        try:
            self._made = self._made or pkgutil.resolve_name(self.maker)(self.job)
            return method and getattr(self._made, method)()
        except Failure:
            raise
        except Exception as error:
            traceback.print_exc()
            message = "".join(traceback.format_exception_only(error)).strip()[:KEPT_CHARACTERS]
            raise Failure(self.maker, message, isinstance(error, ModuleNotFoundError)) from error

    def stop(self) -> None:
        self._made = None


class ProcessWorker(Worker):
    def __init__(self, maker: str, job: Job[Any]) -> None:
        super().__init__(maker, job)
        self._log = job.folder / f"{maker.partition(':')[2]}.log"
        self._pipe, theirs = Pipe()
        with theirs, self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                # Every core has a process already.
                env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                # So that its compilers end with it.
                process_group=0,
            )
        self._pipe.send((maker, job))

    def call(self, method: str | None, seconds: float) -> Any:
        try:
            self._pipe.send(method)
            if not self._pipe.poll(seconds):
                self.stop()
                raise Failure(self.maker, f"no result within {seconds:.3g} s")
            reply, failure = self._pipe.recv()
        except (EOFError, OSError):
            tail = self._log.read_text(errors="replace")[-KEPT_CHARACTERS:].strip()
            raise Failure(self.maker, f"the process died\n{tail}") from None
        if failure:
            raise Failure(**failure)
        return reply

    def stop(self) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def serve(pipe: Connection) -> None:
    worker = Worker(*pipe.recv())
    with contextlib.suppress(EOFError):
        while True:
            try:
                pipe.send((worker.call(pipe.recv(), 0), None))
            except Failure as failure:
                pipe.send((None, vars(failure)))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
