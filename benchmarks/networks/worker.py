"""A process that gets ready, waits its turn, and reports. It may crash or hang without harm."""

import contextlib
import os
import pkgutil
import signal
import subprocess
import sys
import traceback
from multiprocessing.connection import Connection, Pipe

import numpy as np

from commands import KEPT_CHARACTERS, Failure
from networks.job import Job, Measurement
from results import Record
from tensors import relative_error


def summarize(job: Job, measurement: Measurement) -> Record:
    want = np.load(job.reference)
    got = measurement.output[job.checked_samples].astype(np.float64).reshape(want.shape)
    is_finite = np.isfinite(measurement.output).all()
    return measurement.details | {
        "device_us": measurement.device_us,
        "host_us": measurement.host_us,
        "relative_error": relative_error(got, want) if is_finite else None,
    }


def serve(pipe: Connection) -> None:
    function, job = pipe.recv()
    try:
        runner = pkgutil.resolve_name(function)(job)
        pipe.send({})
        pipe.recv()
        pipe.send({name: summarize(job, each) for name, each in runner.measure().items()})
    except Failure as failure:
        pipe.send(vars(failure))
    except EOFError:
        pass
    except Exception as error:
        traceback.print_exc()
        message = "".join(traceback.format_exception_only(error)).strip()[:KEPT_CHARACTERS]
        absent = isinstance(error, ModuleNotFoundError)
        pipe.send(vars(Failure(function, message, absent)))


class Worker:
    """Calls `function`, spelled `module:name`, with the job; and later `measure` on its result."""

    def __init__(self, function: str, job: Job) -> None:
        self._function = function
        self._log = job.folder / f"{function.partition(':')[2]}.log"
        job.folder.mkdir(parents=True, exist_ok=True)
        self._pipe, theirs = Pipe()
        with theirs, self._log.open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                # So that its compilers end with it.
                process_group=0,
            )
        self._pipe.send((function, job))

    def wait(self, seconds: float) -> Record:
        try:
            if not self._pipe.poll(seconds):
                raise Failure(self._function, f"no result within {seconds:g} s")
            reply: Record = self._pipe.recv()
        except (EOFError, OSError):
            tail = self._log.read_text(errors="replace")[-KEPT_CHARACTERS:].strip()
            raise Failure(self._function, f"the process died\n{tail}") from None
        if "error" in reply:
            raise Failure(**reply)
        return reply

    def measure(self, seconds: float) -> dict[str, Record]:
        with contextlib.suppress(BrokenPipeError):
            self._pipe.send(None)
        return self.wait(seconds)

    def stop(self) -> None:
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
