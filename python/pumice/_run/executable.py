"""One compiled file, which goes to its device on first use."""

import json
import threading
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import _pumice
from pumice._ir.sizes import Dim
from pumice._run.description import (
    Dispatch,
    EntryPoint,
    Json,
    MemoryEstimate,
    Program,
    read_written,
)
from pumice._run.device import Device, claim_vulkan
from pumice._support.files import replacing


class Source(Protocol):
    """Where a module's executables come from: one file, or a compiler that follows the calls."""

    device: Device

    @property
    def entry_points(self) -> Mapping[str, EntryPoint]: ...

    def select(self, inputs: list[Any]) -> "tuple[Executable, list[Any]]":
        """The executable for these inputs, and those of the inputs that it takes."""

    def widen(self, dim: Dim, value: int) -> bool:
        """Hears that a run measured `value` for `dim`. Gives whether to try the run again."""

    def latest(self) -> "Executable": ...

    def only(self) -> "Executable":
        """Fails unless one executable stands for the whole model."""


class Executable:
    def __init__(
        self,
        file: _pumice.File,
        device: Device,
        program: int | None = None,
        bounds: Collection[Dim] = (),
        weight_files: Collection[Path] = (),
    ) -> None:
        for path in weight_files:
            file.attach(path)
        self.device = device
        self._file = file
        self._wanted_program = program
        self._bounds = bounds
        self.description: Json = json.loads(file.describe(self._options()))
        entries = map(EntryPoint.from_json, self.description["entry_points"])
        self.entry_points = {entry.name: entry for entry in entries}
        self.entry_indices = {name: index for index, name in enumerate(self.entry_points)}
        self.written = read_written(self.description["metadata"], self.entry_points.values())
        plans = self.description["programs"][0]["entry_plans"]
        self.measuring = {
            plan["entry"] for plan in plans if any("dimension" in x for x in plan["markers"])
        }
        """The entry points whose outputs' sizes may be known only after a run."""
        self._loaded: _pumice.Module | None = None
        self._lock = threading.Lock()

    def select(self, inputs: list[Any]) -> "tuple[Executable, list[Any]]":
        return self, inputs

    def widen(self, dim: Dim, value: int) -> bool:
        return False

    def latest(self) -> "Executable":
        return self

    def only(self) -> "Executable":
        return self

    def to(self, device: Device) -> "Executable":
        return Executable(self._file, device, self._wanted_program, self._bounds)

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(self._file.bytes())

    def load(self) -> _pumice.Module:
        claim_vulkan()
        with self._lock:
            if self._loaded is None:
                self._loaded = self._file.load(self.device.open(), self._options())
            return self._loaded

    def _options(self) -> _pumice.ModuleOptions:
        options = _pumice.ModuleOptions()
        options.program, options.poison = self._wanted_program, self.device.poison
        for dim in self._bounds:
            options.narrow(dim.name, dim.min, dim.max)
        return options

    def estimate_memory(self) -> MemoryEstimate:
        return MemoryEstimate(*self._file.estimate_memory(self.device.find(), self._options()))

    @property
    def dims(self) -> Mapping[str, Dim]:
        return {item["name"]: Dim(**item) for item in self.description["dimensions"]}

    @cached_property
    def program(self) -> Program:
        loaded, programs = self.load(), self.description["programs"]
        chosen = programs[loaded.program_index()]
        plans = chosen["entry_plans"]
        return Program(
            loaded.program_index(),
            chosen["name"],
            {programs[index]["name"]: reason for index, reason in loaded.passed_over()},
            tuple(kernel["name"] for kernel in chosen["kernels"]),
            {plan["entry"]: _dispatches_of(plan) for plan in plans},
            loaded.resident_bytes(),
            max(plan["arena_bytes"] for plan in plans),
        )

    def dispatches(self, entry: str, variant: int | None) -> tuple[Dispatch, ...]:
        if variant is None:
            return self.program.dispatches[entry]
        return _dispatches_of(self.description["programs"][self.program.index]["variants"][variant])

    def __reduce__(self) -> tuple[Any, ...]:
        data = bytes(self._file.bytes())
        files = [Path(path).absolute() for path in self._file.list_attached()]
        return _from_bytes, (data, self.device, self._wanted_program, self._bounds, files)


def _dispatches_of(plan: Json) -> tuple[Dispatch, ...]:
    return tuple(map(Dispatch.from_json, plan["dispatches"]))


def _from_bytes(data: bytes, *options: Any) -> Executable:
    return Executable(_pumice.File.view(data), *options)
