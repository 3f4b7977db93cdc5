"""ONNX Runtime's WebGPU provider, which runs on Vulkan and chooses its own device."""

import os
from importlib.metadata import version

import onnxruntime
import onnxruntime_ep_webgpu as plugin

from cases import Network
from commands import Failure
from job import Job, Measurement
from networks.base import NetworkRunner


class WebGpu(NetworkRunner):
    def __init__(self, job: Job[Network]) -> None:
        super().__init__(job)
        # Also for a GPU that ONNX Runtime's own search misses, as in a virtual machine.
        os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
        onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
        devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == plugin.get_ep_name()]
        if not devices:
            raise Failure("onnxruntime.get_ep_devices()", "WebGPU lists no device")
        options = onnxruntime.SessionOptions()
        options.add_provider_for_devices(devices[:1], {"powerPreference": "high-performance"})
        self.session = onnxruntime.InferenceSession(job.onnx, options, enable_fallback=False)
        if plugin.get_ep_name() not in self.session.get_providers():
            raise Failure("onnxruntime.InferenceSession", "it fell back to the processor")
        # Builds its pipelines.
        self.session.run(None, self.inputs)

    def measure(self) -> dict[str, Measurement]:
        output, host_us = self.time_on_host(lambda: self.session.run(None, self.inputs)[0])
        versions = f"{onnxruntime.__version__}, provider {version('onnxruntime-ep-webgpu')}"
        return {"webgpu": Measurement(output, None, host_us, {"version": versions})}
