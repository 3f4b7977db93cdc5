"""What the peers on networks share."""

from dataclasses import replace

import numpy as np

from cases import Network
from job import Job, Runner
from tensors import TOLERANCES, Array

# The reference is for the first and the last of a batch.
CHECKED_SAMPLES = [0, -1]


def make_inputs(job: Job[Network]) -> dict[str, Array]:
    types = {"float": job.options.precision}
    tensors = job.case.work.inputs
    return {x.name: replace(x, type=types.get(x.type, x.type)).generate() for x in tensors}


class NetworkRunner(Runner[Network]):
    # Some peers sum in f16. They still get a time, unless they are this many times less exact.
    lenience = 3

    def __init__(self, job: Job[Network]) -> None:
        super().__init__(job)
        self.inputs = make_inputs(job)

    @property
    def tolerance(self) -> float:
        return TOLERANCES[self.options.precision] * self.lenience

    def find_error(self, output: Array) -> float | None:
        return super().find_error(output[CHECKED_SAMPLES]) if np.isfinite(output).all() else np.inf
