"""ncnn's Vulkan back end, converted from TorchScript by pnnx."""

import tempfile
from importlib.metadata import version
from pathlib import Path

import ncnn
import numpy as np

from cases import Network
from commands import Failure, execute
from job import Job, Measurement
from networks.base import NetworkRunner
from tensors import Array


class Ncnn(NetworkRunner):
    """It takes one sample at a time, in f32, and narrows it on the way to the device."""

    def __init__(self, job: Job[Network]) -> None:
        super().__init__(job)
        [self.samples] = (x.astype(np.float32) for x in self.inputs.values())
        graph, weights = job.folder / "ncnn.param", job.folder / "ncnn.bin"
        if not graph.exists():
            self.convert(graph, weights)
        names = [ncnn.get_gpu_info(index).device_name() for index in range(ncnn.get_gpu_count())]
        self.net = ncnn.Net()
        options, narrow = self.net.opt, job.options.precision == "f16"
        options.use_vulkan_compute = True
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = narrow
        self.net.set_vulkan_device(names.index(job.device.name))
        if self.net.load_param(str(graph)) or self.net.load_model(str(weights)):
            raise Failure("ncnn.Net", f"cannot load {graph}")
        if not options.use_vulkan_compute:
            raise Failure("ncnn.Net", "it fell back to the processor")
        self.run_sample(self.samples[0])

    def convert(self, graph: Path, weights: Path) -> None:
        import pnnx
        import torch

        from networks.source import build_model

        sample = torch.from_numpy(self.samples[:1])
        with tempfile.TemporaryDirectory(dir=self.job.folder) as name:
            traced = Path(name, "model.pt")
            torch.jit.trace(build_model(self.job).float(), sample, check_trace=False).save(traced)
            shape = ",".join(map(str, sample.shape))
            narrow = int(self.options.precision == "f16")
            execute(pnnx.EXEC_PATH, traced, f"inputshape=[{shape}]", f"fp16={narrow}")
            traced.with_suffix(".ncnn.bin").replace(weights)
            traced.with_suffix(".ncnn.param").replace(graph)

    def run_sample(self, sample: Array) -> Array:
        with self.net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(sample))
            status, result = extractor.extract("out0")
            if status:
                raise Failure("ncnn.Extractor.extract", f"status {status}")
            return np.array(result)

    def measure(self) -> dict[str, Measurement]:
        output, host_us = self.time_on_host(lambda: np.array([*map(self.run_sample, self.samples)]))
        return {"ncnn": Measurement(output, None, host_us, {"version": version("ncnn")})}
