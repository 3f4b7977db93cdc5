"""PyTorch on CUDA: eager, as a graph replay, and through torch.compile."""

import os
import statistics
from typing import Any

import torch

from cases import Network
from job import Job, Measurement
from networks.base import NetworkRunner
from networks.source import build_model
from peers.pytorch import capture, load_torch, time_calls
from tensors import Array

CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}
DETAILS = {"version": str(torch.__version__)}


def put_channels_last(x: Any) -> Any:
    return x.contiguous(memory_format=CHANNELS_LAST.get(x.ndim, torch.contiguous_format))


class PyTorch(NetworkRunner):
    def __init__(self, job: Job[Network]) -> None:
        super().__init__(job)
        # The processor stands in for a software device, which has no graphs to replay.
        self.has_graphs = not job.device.software
        if self.has_graphs:
            load_torch()
        place = "cuda" if self.has_graphs else "cpu"
        self.model = build_model(job).to(place)
        for parameter in self.model.parameters():
            if parameter.ndim in CHANNELS_LAST:
                parameter.data = put_channels_last(parameter.data)
        self.host = [torch.from_numpy(x) for x in self.inputs.values()]
        self.tensors = [put_channels_last(x.to(place)) for x in self.host]

    def call(self) -> Any:
        return self.model(*self.tensors)

    def measure(self) -> dict[str, Measurement]:
        # cuDNN searches on the first call, so that is left until the device is quiet.
        eager = {"eager": self.measure_calls()}
        return eager | {"graph": self.measure_replays()} if self.has_graphs else eager

    def measure_calls(self) -> Measurement:
        output, host_us = self.time_on_host(lambda: self.transfer(self.call))
        return Measurement(output, None, host_us, DETAILS)

    def measure_replays(self) -> Measurement:
        _, times = time_calls(torch, [self.call], self.options.warmup)
        graph, [y] = capture(torch, [self.call], 1)

        def replay() -> Any:
            graph.replay()
            return y

        output, host_us = self.time_on_host(lambda: self.transfer(replay), warm=True)
        return Measurement(output, statistics.median(times), host_us, DETAILS)

    def transfer(self, run: Any) -> Array:
        for tensor, host in zip(self.tensors, self.host, strict=True):
            # Uploaded as it is, so that the device changes the layout, not the host.
            tensor.copy_(host.to(tensor.device))
        output: Array = run().cpu().numpy()
        return output


class Inductor(PyTorch):
    """With frozen weights, and replayed as a graph, which is the fastest way to run it."""

    def __init__(self, job: Job[Network]) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(job.folder / "inductor")
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")
        super().__init__(job)
        import torch._inductor.config

        # Dynamo reads this too, so an option of torch.compile would come too late.
        torch._inductor.config.freezing = True
        self.model = torch.compile(self.model, dynamic=False)
        self.call()

    def measure(self) -> dict[str, Measurement]:
        return {"inductor": self.measure_replays() if self.has_graphs else self.measure_calls()}
