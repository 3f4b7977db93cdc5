"""Seeded random tensors, each made once and kept in a file that every case and peer shares."""

import collections
import math
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

DTYPES = {"f16": "float16", "f32": "float32", "f64": "float64", "i8": "int8"}
# Relative L2 error, by the operands' type. 16 bits leave room for PyTorch's bf16.
TOLERANCES = {"f16": 1e-2, "f32": 1e-4, "f64": 1e-12}
# Large tensors repeat this many random values, which is far quicker than drawing them all. It is
# prime, so that no mistaken stride finds the same values.
PERIOD = 1_000_003


def relative_error(got: Array, want: Array) -> float:
    """As an L2 norm. It is infinite for a result that is not finite."""
    with np.errstate(all="ignore"):
        error = float(np.linalg.norm(got - want) / np.linalg.norm(want))
    return error if math.isfinite(error) else math.inf


def fingerprint(value: object) -> int:
    return zlib.crc32(repr(value).encode())


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    type: str
    deviation: float = 1

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.count * np.dtype(DTYPES[self.type]).itemsize

    @property
    def mlir(self) -> str:
        return f"tensor<{'x'.join(map(str, self.shape))}x{self.type}>"

    def generate(self) -> Array:
        random, count = np.random.default_rng(fingerprint(self)), min(self.count, PERIOD)
        if self.type == "i8":
            values: Array = random.integers(-128, 128, count)
        else:
            values = random.normal(0, self.deviation, count)
        return np.resize(values.astype(DTYPES[self.type]), self.shape)


class Store:
    """A folder of files that any thread may ask for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._locks = collections.defaultdict[str, threading.Lock](threading.Lock)
        self._guard = threading.Lock()

    def ensure(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.folder / name
        with self._guard:
            lock = self._locks[name]
        with lock:
            if not path.exists():
                write(path)
        return path

    def path(self, tensor: Tensor) -> Path:
        name = f"{tensor.name}-{fingerprint(tensor):08x}.npy"
        return self.ensure(name, lambda path: np.save(path, tensor.generate()))

    def array(self, tensor: Tensor) -> Array:
        # Copy-on-write, because PyTorch wants arrays that it could write to.
        return np.asarray(np.load(self.path(tensor), mmap_mode="c"))
