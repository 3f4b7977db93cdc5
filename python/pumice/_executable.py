"""One compiled file, which goes to its device on first use."""

import json
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import _pumice
from pumice._description import Dispatch, EntryPoint, Json, Program
from pumice._device import Device, claim_vulkan
from pumice._errors import DeviceLostError
from pumice._files import replacing


class Source(Protocol):
    """Where a module's executables come from: one file, or a compiler that follows the calls."""

    device: Device

    @property
    def entry_points(self) -> Mapping[str, EntryPoint]: ...

    def select(self, inputs: list[Any]) -> "tuple[Executable, list[Any]]":
        """What serves these inputs, and those of them that it takes."""

    def latest(self) -> "Executable": ...

    def save(self, path: Path) -> None: ...


class Executable:
    def __init__(self, file: _pumice.File, device: Device, program: int | None = None) -> None:
        self.device = device
        self.description: Json = json.loads(file.describe())
        entries = map(EntryPoint.from_json, self.description["entry_points"])
        self.entry_points = {entry.name: entry for entry in entries}
        self.entry_indices = {name: index for index, name in enumerate(self.entry_points)}
        self._file = file
        self._wanted_program = program
        self._loaded: _pumice.Module | None = None
        self._lock = threading.Lock()

    def select(self, inputs: list[Any]) -> "tuple[Executable, list[Any]]":
        return self, inputs

    def latest(self) -> "Executable":
        return self

    def save(self, path: Path) -> None:
        with replacing(path) as draft:
            draft.write_bytes(self._file.bytes())

    def load(self) -> _pumice.Module:
        claim_vulkan()
        with self._lock:
            if self._loaded is None:
                try:
                    self._loaded = self._load()
                except DeviceLostError:
                    # The device is shared, and may have been lost under another module.
                    self.device.close()
                    self._loaded = self._load()
            return self._loaded

    def _load(self) -> _pumice.Module:
        device = self.device
        return _pumice.Module.load(device.open(), self._file, self._wanted_program, device.poison)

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
            {plan["entry"]: tuple(map(Dispatch.from_json, plan["dispatches"])) for plan in plans},
            loaded.resident_bytes(),
            max(plan["arena_bytes"] for plan in plans),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (bytes(self._file.bytes()), self.device, self._wanted_program)


def from_bytes(data: bytes, device: Device, program: int | None) -> Executable:
    return Executable(_pumice.File.view(data), device, program)
