"""PyTorch on CUDA: eager, as a graph replay, and through torch.compile."""

import os
from typing import Any

import torch

from networks.export import build_model
from networks.job import Job, Measurement, Runner
from peers.pytorch import capture, load_torch, time_calls
from tensors import Array


class PyTorch(Runner):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        # The processor stands in for a software device, which has no graphs to replay.
        self.has_graphs = not job.settings.device.software
        if self.has_graphs:
            load_torch()
        place = "cuda" if self.has_graphs else "cpu"
        self.model, self.x = build_model(job).to(place), torch.from_numpy(self.input).to(place)
        if self.x.ndim == 4:
            self.model = self.model.to(memory_format=torch.channels_last)
            self.x = self.x.contiguous(memory_format=torch.channels_last)

    def measure(self) -> dict[str, Measurement]:
        # cuDNN searches on the first call, so that is left until the device is quiet.
        eager = {"eager": self.measure_calls()}
        return eager | {"graph": self.measure_replays()} if self.has_graphs else eager

    def measure_calls(self) -> Measurement:
        output, host_us = self.time_on_host(lambda: self.transfer(lambda: self.model(self.x)))
        return Measurement(output, host_us, details={"version": str(torch.__version__)})

    def measure_replays(self) -> Measurement:
        calls = [lambda: self.model(self.x)]
        device_us = time_calls(torch, calls, self.job.settings.warmup).microseconds
        graph, [y] = capture(torch, calls, 1)

        def replay() -> Any:
            graph.replay()
            return y

        output, host_us = self.time_on_host(lambda: self.transfer(replay))
        return Measurement(output, host_us, device_us, {"version": str(torch.__version__)})

    def transfer(self, run: Any) -> Array:
        # Uploaded as it is, so that the device changes the layout, not the host.
        self.x.copy_(torch.from_numpy(self.input).to(self.x.device))
        output: Array = run().cpu().numpy()
        return output


class Inductor(PyTorch):
    """Replayed as a graph too, which is the faster way to run it."""

    def __init__(self, job: Job) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(job.folder / "inductor")
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")
        super().__init__(job)
        self.model = torch.compile(self.model, dynamic=False)
        self.model(self.x)

    def measure(self) -> dict[str, Measurement]:
        return {"inductor": self.measure_replays() if self.has_graphs else self.measure_calls()}
