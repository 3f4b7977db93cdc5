"""Vulkan devices, each opened on first use."""

import os
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

import _pumice
from pumice._errors import ArgumentError, DeviceError

_vulkan_process: int | None = None


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    driver: str
    kind: str
    """discrete, integrated, virtual, other or software."""
    lacks: str
    """The first thing that Pumice needs and the device lacks; empty if it is usable."""


def devices() -> list[DeviceInfo]:
    """Every device of every driver. A position in this list selects that device."""
    claim_vulkan()
    return [DeviceInfo(*fields) for fields in _pumice.list_devices()]


class Device:
    """A position in `devices()`, part of a name, or by default the best device.

    `validate` runs Vulkan's validation layer and makes any message an error. `poison` fills memory
    with NaNs before each run and checks the bytes around it afterwards. Both are slow.
    """

    def __init__(
        self, selector: int | str | None = None, *, validate: bool = False, poison: bool = False
    ) -> None:
        self.selector = selector
        self.validate = validate
        self.poison = poison
        self._handle: _pumice.Device | None = None
        self._lock = threading.Lock()

    @property
    def info(self) -> DeviceInfo:
        return DeviceInfo(*self.open().info())

    def open(self) -> _pumice.Device:
        claim_vulkan()
        with self._lock:
            if self._handle is None:
                selector = "" if self.selector is None else str(self.selector)
                self._handle = _pumice.Device.open(selector, self.validate)
            return self._handle

    def close(self) -> None:
        """Modules that are loaded keep the old connection; later ones get a new one."""
        self._handle = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_device, (self.selector, self.validate, self.poison)

    def __repr__(self) -> str:
        return f"Device({self.selector!r}, validate={self.validate}, poison={self.poison})"


type DeviceLike = Device | int | str | None


def as_device(device: DeviceLike) -> Device:
    if isinstance(device, Device):
        return device
    if not isinstance(device, int | str | None):
        raise ArgumentError(f"device: expected an index, a name or a pumice.Device, not {device!r}")
    return _shared_device(device, False, False)


@cache
def _shared_device(selector: int | str | None, validate: bool, poison: bool) -> Device:
    return Device(selector, validate=validate, poison=poison)


def claim_vulkan() -> None:
    """A driver's threads do not survive a fork, so a child that used them would hang."""
    global _vulkan_process
    _vulkan_process = _vulkan_process or os.getpid()
    if _vulkan_process != os.getpid():
        raise DeviceError(
            "this process was forked after its parent opened a device; "
            'start it with multiprocessing.get_context("spawn")'
        )
