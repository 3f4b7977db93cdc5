"""A compiled model."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import _pumice
from pumice._errors import ArgumentError
from pumice._ir.sizes import Dim
from pumice._run.description import (
    REPORT_KEY,
    WRITTEN_KEY,
    EntryPoint,
    Json,
    MemoryEstimate,
    Program,
    QuantizedLayer,
    TensorInfo,
    read_report,
)
from pumice._run.device import Device, DeviceLike, as_device
from pumice._run.executable import Executable
from pumice._run.session import Session, find_entry
from pumice._support.options import Bounds, StrPath, as_path, as_strings, spell_dims


class Module(Session):
    """Weights and kernels, with a default session. `compile` and `load` make one."""

    def session(self) -> Session:
        """Another arena and state, which shares the weights."""
        return Session(self._source)

    def save(self, path: StrPath) -> None:
        """After a failure, whatever was at `path` is still there."""
        self._source.only().save(as_path(path))

    def to(self, device: DeviceLike) -> "Module":
        """The same module for another device, with a session of its own."""
        return Module(self._source.only().to(as_device(device)))

    @property
    def entry_points(self) -> Mapping[str, EntryPoint]:
        return dict(self._source.entry_points)

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return find_entry(self._source.entry_points, None).inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return find_entry(self._source.entry_points, None).outputs

    @property
    def states(self) -> tuple[TensorInfo, ...]:
        return tuple(map(TensorInfo.from_json, self._description["states"]))

    @property
    def dims(self) -> Mapping[str, Dim]:
        """The bounds of the sizes that may change between runs."""
        return self._source.latest().dims

    @property
    def metadata(self) -> Mapping[str, str]:
        """The model's own."""
        return {
            k: v
            for k, v in self._description["metadata"].items()
            if k not in (REPORT_KEY, WRITTEN_KEY)
        }

    @property
    def quantized_layers(self) -> tuple[QuantizedLayer, ...]:
        """What `quantize` did to each matrix."""
        return read_report(self._description["metadata"])

    @property
    def device(self) -> Device:
        return self._source.device

    @property
    def program(self) -> Program:
        """Loads the module onto its device."""
        return self._source.latest().program

    def estimate_memory(self) -> MemoryEstimate:
        """What the module will take on its device, without loading it."""
        return self._source.latest().estimate_memory()

    def describe(self) -> Json:
        """All that `pumice-run --describe` prints. It needs no device."""
        return copy.deepcopy(self._description)

    @property
    def _description(self) -> Json:
        return self._source.latest().description

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._source.only(),)

    def __repr__(self) -> str:
        return f"<pumice.Module {'; '.join(map(str, self._source.entry_points.values()))}>"


def load(
    path: StrPath | bytes,
    device: DeviceLike = None,
    dims: Mapping[str, Bounds] | None = None,
    *,
    program: int | None = None,
    weight_files: StrPath | Iterable[StrPath] = (),
) -> Module:
    """Reads a module's file, or its bytes.

    `dims` narrows bounds, so that sessions take less memory. `program` forces that program.
    `weight_files` are the files of mapped weights that are not beside the module.
    """
    if program is not None and (not isinstance(program, int) or not 0 <= program < 2**31):
        raise ArgumentError(f"program: expected an index, not {program!r}")
    file = _pumice.File.view(path) if isinstance(path, bytes) else _pumice.File.open(as_path(path))
    bounds = () if dims is None else _read_bounds(dims)
    files = list(map(as_path, as_strings("weight_files", weight_files)))
    return Module(Executable(file, as_device(device), program, bounds, files))


def _read_bounds(dims: Mapping[str, Bounds]) -> list[Dim]:
    # Other loads need not wait for onnx to be imported.
    from pumice._onnx.inputs import parse_dims

    return list(parse_dims(spell_dims(dims)).values())
