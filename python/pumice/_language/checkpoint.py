"""A model's settings and where its tensors lie, in the words that Hugging Face uses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from pumice import graph as g
from pumice._ir.text import BF16, F16, F32, Array

type Config = Mapping[str, Any]

FLOATS = {"F32": F32, "F16": F16, "BF16": BF16}
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"


@dataclass(frozen=True)
class Stored:
    """A tensor in files. `encoding` is one of `FLOATS` or of `g.ENCODINGS`."""

    encoding: str
    shape: tuple[int, ...]
    places: tuple[tuple[Path, int], ...]
    """A file and an offset: for the whole tensor, or for each index of its first axis."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return count_bytes(self.encoding, self.size)

    def add_to(self, graph: g.Graph, name: str) -> g.Tensor:
        """The files keep the elements, and the module records only where they lie."""
        count = len(self.places)
        shape = [self.shape[0] // count, *self.shape[1:]]
        dtype = FLOATS.get(self.encoding, np.dtype(np.uint8))
        if self.encoding not in FLOATS:
            shape[-1] = count_bytes(self.encoding, shape[-1])
        parts = [g.Mapped(path, offset, shape, dtype) for path, offset in self.places]
        if self.encoding not in FLOATS:
            return graph.weight(name, g.Encoded(self.encoding, *parts))
        if count == 1:
            return graph.weight(name, *parts)
        return g.concat([graph.weight(f"{name}.{i}", part) for i, part in enumerate(parts)])

    def map_floats(self) -> list[Array]:
        """The rows of a float tensor, as a matrix for each place."""
        shape = self.size // self.shape[-1] // len(self.places), self.shape[-1]
        dtype = FLOATS[self.encoding]
        return [np.memmap(path, dtype, "r", offset, shape) for path, offset in self.places]


def count_bytes(encoding: str, elements: int) -> int:
    block_elements, block_bytes = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[encoding]]
    return int(elements // block_elements * block_bytes)


@dataclass(frozen=True)
class Checkpoint:
    """A tied model has no `HEAD`, and each layer's experts are stacked."""

    config: Config
    tensors: Mapping[str, Stored]
    end_tokens: frozenset[int]
    is_gguf: bool = False
    """The converter to GGUF reorders some weights, and shifts others."""
    sources: tuple[Path, ...] = ()
    """The files that were read, and whose change makes it another model."""

    @property
    def files(self) -> list[Path]:
        return sorted({path for x in self.tensors.values() for path, _ in x.places})

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in self.tensors.values())

    def with_tensors(self, tensors: Mapping[str, Stored], source: Path) -> "Checkpoint":
        return replace(self, tensors={**self.tensors, **tensors}, sources=(*self.sources, source))
