"""Seeded random tensors, each made once and kept in a file that every case and peer shares."""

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

DTYPES = {"f16": "float16", "f32": "float32", "f64": "float64", "i8": "int8", "i64": "int64"}
# Relative L2 error, by the operands' type. 16 bits leave room for PyTorch's bf16. Bytes
# are summed exactly, and only the result is rounded.
TOLERANCES = {"i8": 1e-3, "f16": 1e-2, "f32": 1e-4, "f64": 1e-12}
# Large tensors repeat this many random values, which is far quicker than drawing them all. It is
# prime, so that no mistaken stride finds the same values.
PERIOD = 1_000_003

_LOCKS: dict[Path, threading.Lock] = {}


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
    # For i64, the values lie below this.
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
        elif self.type == "i64":
            values = random.integers(int(self.deviation), size=count)
        else:
            values = random.normal(0, self.deviation, count)
        return np.resize(values.astype(DTYPES[self.type]), self.shape)

    def save(self, folder: Path) -> Path:
        path = folder / f"{self.name}-{fingerprint(self):08x}.npy"
        return ensure(path, lambda path: np.save(path, self.generate()))

    def load(self, folder: Path) -> Array:
        # Copy-on-write, because PyTorch wants arrays that it could write to.
        return np.asarray(np.load(self.save(folder), mmap_mode="c"))


def ensure(path: Path, write: Callable[[Path], object]) -> Path:
    """Writes a file once, however many threads ask for it."""
    with _LOCKS.setdefault(path, threading.Lock()):
        if not path.exists():
            write(path)
    return path
