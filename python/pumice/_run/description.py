"""What a module says about itself."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pumice._errors import ModelError
from pumice._ir.text import BOOL, ELEMENT_TYPES, DType

type Json = Any

TYPE_NAMES = {
    dtype: "bool" if dtype == BOOL else f"u{name[1:]}" if dtype.kind == "u" else name
    for dtype, name in ELEMENT_TYPES.items()
}
"""As the runtime spells them."""
_TYPES = {name: dtype for dtype, name in TYPE_NAMES.items()}
# The report travels in the module's metadata, so a cached or saved module still has it.
REPORT_KEY = "pumice.quantization"
WRITTEN_KEY = "pumice.written"
"""The metadata that says which outputs are the next values of inputs, and of which."""


@dataclass(frozen=True)
class TensorInfo:
    name: str
    dtype: DType
    shape: tuple[int | str, ...]
    """A size that changes between runs is an expression of the module's dimensions."""

    @classmethod
    def from_json(cls, tensor: Json) -> Self:
        return cls(tensor["name"], _TYPES[tensor["type"]], tuple(tensor["shape"]))

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype}[{', '.join(map(str, self.shape))}]"


@dataclass(frozen=True)
class EntryPoint:
    name: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]

    @classmethod
    def from_json(cls, entry: Json) -> Self:
        inputs, outputs = (map(TensorInfo.from_json, entry[key]) for key in ("inputs", "outputs"))
        return cls(entry["name"], tuple(inputs), tuple(outputs))

    def __str__(self) -> str:
        inputs, outputs = (", ".join(map(str, side)) for side in (self.inputs, self.outputs))
        return f"{self.name}({inputs}) -> ({outputs})"


@dataclass(frozen=True)
class Dispatch:
    kernel: str
    schedule: str
    nodes: tuple[str, ...]
    """The model's own names for what is computed here."""
    flops: int

    @classmethod
    def from_json(cls, item: Json) -> Self:
        return cls(item["kernel"], item["schedule"], tuple(item["nodes"]), item["flops"])


@dataclass(frozen=True)
class Program:
    """The one of a module's programs that the device took."""

    index: int
    name: str
    passed_over: Mapping[str, str]
    """Why each earlier program was not taken."""
    kernels: tuple[str, ...]
    dispatches: Mapping[str, tuple[Dispatch, ...]]
    """By entry point, at the dimensions' upper bounds."""
    resident_bytes: int
    """Device memory held for weights and constants."""
    arena_bytes: int
    """Scratch memory that each session holds for the largest entry point."""


@dataclass(frozen=True)
class Benchmark:
    """Seconds for one run. Device times leave out transfers."""

    device_seconds: float
    min_device_seconds: float
    max_device_seconds: float
    host_seconds: float | None
    """With transfers; not measured under a time limit."""


@dataclass(frozen=True)
class MemoryEstimate:
    """Bytes of device memory, at the dimensions' upper bounds."""

    module: int
    loading: int
    """Needed besides, while the module loads."""
    session: int


@dataclass(frozen=True)
class QuantizedLayer:
    """What quantization did to one matrix."""

    name: str
    outputs: int
    inputs: int
    bytes_before: int
    bytes_after: int
    error: float
    """Of the weights, as relative L2."""


def read_written(metadata: Mapping[str, str], entries: Iterable[EntryPoint]) -> dict[str, str]:
    """The input that each of some outputs is written back to."""
    try:
        written = dict(json.loads(metadata.get(WRITTEN_KEY, "{}")))
    except (TypeError, ValueError, RecursionError) as error:
        raise ModelError(f"the metadata {WRITTEN_KEY!r} is not Pumice's: {error}") from error
    if any(written.keys() - {x.name for x in entry.outputs} for entry in entries):
        raise ModelError(f"the metadata {WRITTEN_KEY!r} names an output that is not there")
    return {output: str(target) for output, target in written.items()}


def read_report(metadata: Mapping[str, str]) -> tuple[QuantizedLayer, ...]:
    try:
        return tuple(QuantizedLayer(*row) for row in json.loads(metadata.get(REPORT_KEY, "[]")))
    except (TypeError, ValueError, RecursionError) as error:
        raise ModelError(f"the metadata {REPORT_KEY!r} is not Pumice's: {error}") from error
