"""Vulkan devices, each opened on first use."""

import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import _pumice
from pumice._errors import ArgumentError, DeviceError
from pumice._support.cache import cache_folder
from pumice._support.options import as_strings

_vulkan_process: int | None = None


@dataclass(frozen=True)
class DeviceInfo:
    name: str
    driver: str
    kind: str
    """discrete, integrated, virtual, other or software."""
    lacks: str
    """The first thing that Pumice needs and the device lacks; empty if it is usable."""
    memory_bytes: int = 0
    """The largest heap that kernels may use."""

    @classmethod
    def of(cls, info: _pumice.DeviceInfo) -> Self:
        return cls(info.name, info.driver, info.kind, info.lacks, info.memory_bytes)


def devices() -> list[DeviceInfo]:
    """Every device of every driver. A position in this list selects that device."""
    claim_vulkan()
    return [DeviceInfo.of(info) for info in _pumice.list_devices()]


class Device:
    """A position in `devices()`, part of a name, or by default the best device.

    `disable` names features to treat as missing, such as `cooperative_matrix`. `validate` runs
    Vulkan's validation layer and makes any message an error. `poison` fills memory with NaNs before
    each run and checks the bytes around it afterwards. Both are slow.
    """

    def __init__(
        self,
        selector: int | str | None = None,
        *,
        disable: str | Iterable[str] = (),
        validate: bool = False,
        poison: bool = False,
    ) -> None:
        self.selector = selector
        self.disabled = tuple(as_strings("disable", disable))
        self.validate = bool(validate)
        self.poison = bool(poison)
        self._wanted = "" if selector is None else str(selector)
        if not all(map(str.isprintable, [self._wanted, *self.disabled])):
            raise ArgumentError(f"expected names, not {selector!r:.80} and {disable!r:.80}")
        self._found: _pumice.DeviceInfo | None = None
        self._opened: _pumice.Device | None = None
        self._lock = threading.Lock()

    @property
    def info(self) -> DeviceInfo:
        return DeviceInfo.of(self.find())

    @property
    def allocated_bytes(self) -> int:
        """Device memory that Pumice holds, some of it for reuse."""
        return self.open().allocated_bytes()

    @cached_property
    def target(self) -> str:
        """The device as a target description, in JSON."""
        return self.open().measure_target()

    def find(self) -> _pumice.DeviceInfo:
        if self._found is None:
            claim_vulkan()
            self._found = _pumice.find_device(self._wanted, self.disabled)
        return self._found

    def open(self) -> _pumice.Device:
        claim_vulkan()
        with self._lock:
            # Reopen a lost device. What was made on the old one stays with it.
            if self._opened is None or self._opened.is_lost():
                cache = cache_folder() / "pipelines"
                self._opened = _pumice.Device.open(
                    self._wanted, self.disabled, self.validate, cache
                )
            return self._opened

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_device, (self.selector, self.disabled, self.validate, self.poison)

    def __repr__(self) -> str:
        return f"<pumice.Device {'(default)' if self.selector is None else repr(self.selector)}>"


type DeviceLike = Device | int | str | None


def as_device(device: DeviceLike) -> Device:
    if isinstance(device, Device):
        return device
    if not isinstance(device, int | str | None):
        raise ArgumentError(f"device: expected an index, a name or a pumice.Device, not {device!r}")
    return _shared_device(device, (), False, False)


@cache
def _shared_device(
    selector: int | str | None, disable: tuple[str, ...], validate: bool, poison: bool
) -> Device:
    return Device(selector, disable=disable, validate=validate, poison=poison)


def claim_vulkan() -> None:
    """Refuses to use Vulkan in a forked child, where the driver has lost its threads."""
    global _vulkan_process
    _vulkan_process = _vulkan_process or os.getpid()
    if _vulkan_process != os.getpid():
        raise DeviceError(
            "this process was forked after its parent opened a device; "
            'start it with multiprocessing.get_context("spawn")'
        )
