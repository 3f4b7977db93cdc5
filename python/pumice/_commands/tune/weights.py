"""Invents weights to time kernels with."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from pumice._ir.text import ELEMENT_TYPES
from pumice._run.description import TYPE_NAMES

# A prime, so that no two rows of a weight start at the same place in the pool.
_POOL_ELEMENTS = 1_000_003
_TYPES = {name: dtype for dtype, name in ELEMENT_TYPES.items() if dtype.kind != "u"}


@dataclass(frozen=True)
class Weight:
    name: str
    type: str
    shape: list[int]

    @property
    def size(self) -> int:
        """The weight's size in bytes."""
        return math.prod(self.shape) * _TYPES[self.type].itemsize


def write_weights(path: Path, weights: Sequence[Weight]) -> None:
    """Streams a safetensors file from small pools of random values, which is far quicker."""
    entries, end = {}, 0
    for weight in weights:
        start, end = end, end + weight.size
        dtype = TYPE_NAMES[_TYPES[weight.type]].upper()
        entries[weight.name] = {"dtype": dtype, "shape": weight.shape, "data_offsets": [start, end]}
    header = json.dumps(entries).encode()
    with path.open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for index, weight in enumerate(weights):
            pool, left = _pool(weight.type), weight.size
            # Each starts elsewhere, so that no two weights are equal.
            start = index * 7919 % _POOL_ELEMENTS * (len(pool) // _POOL_ELEMENTS)
            while left:
                left -= file.write(pool[start : start + left])
                start = 0


@cache
def _pool(element: str) -> memoryview:
    generator, dtype = np.random.default_rng(0), _TYPES[element]
    if element == "i8":
        return memoryview(generator.bytes(_POOL_ELEMENTS))
    # Booleans and wide integers are usually masks and indices.
    is_float = "f" in element
    values = generator.standard_normal(_POOL_ELEMENTS) if is_float else np.ones(_POOL_ELEMENTS)
    return memoryview(values.astype(dtype).tobytes())
