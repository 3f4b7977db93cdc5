"""Spreads a batch over a Ray cluster. Without RAY_ADDRESS, the cluster is this machine alone."""

from pathlib import Path
from typing import Any

import numpy as np
import ray

import pumice

WORKERS = 2


class Worker:
    """An actor, so that the weights go to its device once."""

    def __init__(self, module: pumice.Module) -> None:
        self._module = module

    def run(self, rows: Any) -> Any:
        return self._module(rows)

    def describe(self) -> str:
        program = self._module.program
        return f"{program.name}, after passing over {len(program.passed_over)}"


def main() -> None:
    # A program for this machine's GPU, and others for the nodes that have another.
    source = Path(__file__).with_name("dynamic_dense.mlir")
    module = pumice.compile(source, target=["auto", "desktop"])
    batch = np.random.default_rng(0).standard_normal((8, 64)).astype(np.float16)

    ray.init()
    # Each takes its machine's best device. Ray's num_gpus has no effect on Vulkan's list.
    # SPREAD is only a preference, so each also holds a processor, and a full node takes no more.
    actor = ray.remote(Worker).options(num_cpus=1, scheduling_strategy="SPREAD")
    shared = ray.put(module)
    workers = [actor.remote(shared) for _ in range(WORKERS)]
    shares = zip(workers, np.array_split(batch, WORKERS), strict=True)
    result = np.concatenate(ray.get([worker.run.remote(rows) for worker, rows in shares]))

    np.testing.assert_allclose(result, module(batch), atol=1e-2)
    print(f"{WORKERS} workers computed {len(result)} rows")
    for description in ray.get([worker.describe.remote() for worker in workers]):
        print(f"  with the program {description}")


if __name__ == "__main__":
    main()
