"""Spreads a batch over worker processes, which share out this machine's GPUs."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import pumice

WORKERS = 2


def run_share(module: pumice.Module, device: int, rows: Any) -> Any:
    # The module arrives as the bytes of its file, and loads on first use.
    return module.to(device)(rows)


def main() -> None:
    # A target that suits any GPU, since the workers' may differ.
    module = pumice.compile(Path(__file__).with_name("dynamic_dense.mlir"), target="desktop")
    usable = [(i, device) for i, device in enumerate(pumice.devices()) if not device.lacks]
    gpus = [i for i, device in usable if device.kind != "software"] or [usable[0][0]]
    batch = np.random.default_rng(0).standard_normal((8, 64)).astype(np.float16)

    # A forked process cannot use its parent's Vulkan driver.
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as pool:
        shares = [
            pool.submit(run_share, module, gpus[worker % len(gpus)], rows)
            for worker, rows in enumerate(np.array_split(batch, WORKERS))
        ]
        result = np.concatenate([share.result() for share in shares])

    np.testing.assert_allclose(result, module(batch), atol=1e-2)
    print(f"{WORKERS} workers computed {len(result)} rows")


if __name__ == "__main__":
    main()
