"""Finds the Vulkan device, and watches its clock."""

import contextlib
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from commands import Failure, execute

# pumice-run's own order of preference.
KINDS = ["discrete", "integrated", "virtual", "other", "software"]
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


def find_device() -> Device:
    listing = execute("pumice-run", "--list-devices")
    lines = re.findall(r"^(\d+): (.*) \[(\w+)\] (?!unusable)(.*)$", listing, re.MULTILINE)
    if not lines:
        raise Failure("pumice-run --list-devices", f"no usable Vulkan device\n{listing}")
    devices = [Device(int(index), *rest) for index, *rest in lines]
    return min(devices, key=lambda device: KINDS.index(device.kind))


class Clock:
    """Reads the SM clock through NVML. For another vendor's device it gives no samples."""

    def __init__(self, device: Device) -> None:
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

    def _sample(self, megahertz: list[int], stop: threading.Event) -> None:
        nvml, handle = self._nvml, self._handle
        with contextlib.suppress(nvml.NVMLError):
            while not stop.wait(SAMPLE_SECONDS):
                # A peer also spends time loading, at an idle clock.
                if nvml.nvmlDeviceGetUtilizationRates(handle).gpu >= BUSY_PERCENT:
                    megahertz.append(nvml.nvmlDeviceGetClockInfo(handle, nvml.NVML_CLOCK_SM))

    @contextlib.contextmanager
    def watch(self) -> Iterator[list[int]]:
        """Gives a list that fills with the clock's readings, in MHz, while the device is busy."""
        megahertz: list[int] = []
        if self._handle is None:
            yield megahertz
            return
        stop = threading.Event()
        thread = threading.Thread(target=self._sample, args=(megahertz, stop))
        thread.start()
        try:
            yield megahertz
        finally:
            stop.set()
            thread.join()
