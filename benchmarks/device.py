"""Finds the Vulkan device, and watches its clock."""

import contextlib
import statistics
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass

import pumice

SAMPLE_SECONDS = 0.04
BUSY_PERCENT = 50


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    kind: str
    driver: str

    @property
    def software(self) -> bool:
        return self.kind == "software"


def find_device(small: bool, selector: str | None = None) -> Device:
    """Ends the program rather than give a software device work of the full size."""
    info = pumice.Device(selector).info
    device = Device(pumice.devices().index(info), info.name, info.kind, info.driver)
    if device.software and not small:
        sys.exit(f"error: {device.name} is not a GPU; it can only run --small, or --shape tiny")
    return device


class Clock:
    """Reads the SM clock through NVML. For another vendor's device it gives no samples."""

    def __init__(self, device: Device) -> None:
        self.megahertz: float | None = None
        self._handle = None
        try:
            import pynvml
        except ImportError:
            return
        self._nvml = pynvml
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            named = (each for each in handles if pynvml.nvmlDeviceGetName(each) == device.name)
            self._handle = next(named, None)

    def _sample(self, readings: list[int], stop: threading.Event) -> None:
        if self._handle is None:
            return
        nvml, handle = self._nvml, self._handle
        with contextlib.suppress(nvml.NVMLError):
            while not stop.wait(SAMPLE_SECONDS):
                # A peer also spends time loading, at an idle clock.
                if nvml.nvmlDeviceGetUtilizationRates(handle).gpu >= BUSY_PERCENT:
                    readings.append(nvml.nvmlDeviceGetClockInfo(handle, nvml.NVML_CLOCK_SM))

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        """Sets `megahertz` to the median reading while the device is busy, if there is one."""
        readings: list[int] = []
        stop = threading.Event()
        thread = threading.Thread(target=self._sample, args=(readings, stop))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
        self.megahertz = statistics.median(readings) if readings else None
