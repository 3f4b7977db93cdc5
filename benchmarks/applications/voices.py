"""Published text-to-speech models, checked against ONNX Runtime."""

import time

import numpy as np
import onnx

from applications.outlines import load_voice
from cases import Voice
from job import Job, Measurement, Runner
from networks.compiled import compile_model, describe_module
from pumice._support.files import replacing
from tensors import TOLERANCES, Array, relative_error

# A module serves sentences of up to its most tokens, each of which lasts this long on average.
MAX_FRAMES_PER_TOKEN = 4


def make_inputs(voice: Voice, names: list[str]) -> dict[str, Array]:
    """Piper's scales turn its noise off, although it is still drawn."""
    random = np.random.default_rng(0)
    tokens = random.integers(1, 128, (1, voice.tokens))
    known: dict[str, Array] = {
        "input": tokens,
        "input_lengths": np.array([voice.tokens]),
        "scales": np.array([0, 1, 0], np.float32),
        "input_ids": tokens,
        "style": random.normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }
    return {name: known[name] for name in names}


def fix_durations(graph: onnx.GraphProto, voice: Voice) -> None:
    """Clamps the predicted durations to one value, so that no rounding changes the length."""
    [(index, node)] = [(i, x) for i, x in enumerate(graph.node) if x.name == voice.durations]
    fixed, node.output[0] = node.output[0], "predicted_durations"
    duration = np.array(voice.frames_per_token, np.float32)
    graph.initializer.append(onnx.numpy_helper.from_array(duration, "duration"))
    clip = onnx.helper.make_node("Clip", [node.output[0], "duration", "duration"], [fixed], "fix")
    graph.node.insert(index + 1, clip)


class Source:
    def __init__(self, job: Job[Voice]) -> None:
        self.job, self.voice = job, job.case.work

    def export(self) -> None:
        model = load_voice(self.voice)
        fix_durations(model.graph, self.voice)
        with replacing(self.job.onnx) as draft:
            draft.write_bytes(model.SerializeToString())

    def write_reference(self) -> None:
        import onnxruntime

        session = onnxruntime.InferenceSession(self.job.onnx, providers=["CPUExecutionProvider"])
        inputs = make_inputs(self.voice, [x.name for x in session.get_inputs()])
        with replacing(self.job.reference) as draft:
            np.save(draft, session.run(None, inputs)[0])


class Pumice(Runner[Voice]):
    """One module for every length, which measures its frames as it would for any sentence."""

    def __init__(self, job: Job[Voice]) -> None:
        super().__init__(job)
        graph = onnx.load(job.onnx).graph
        batch, length = (d.dim_param for d in graph.input[0].type.tensor_type.shape.dim)
        most = self.work.max_tokens
        dims = {length: (1, most), self.work.frames: (1, most * MAX_FRAMES_PER_TOKEN)}
        dims |= {batch: (1, 1)} if batch else {}
        self.inputs = list(make_inputs(self.work, [x.name for x in graph.input]).values())
        self.module, self.details = compile_model(
            job, job.onnx, dims=dims, precision=self.options.precision
        )
        start = time.perf_counter()
        self.module(*self.inputs)
        self.details["first_load_seconds"] = time.perf_counter() - start

    @property
    def tolerance(self) -> float:
        return TOLERANCES[self.options.precision]

    def find_error(self, output: Array) -> float | None:
        if self.options.no_check:
            return None
        want = np.load(self.job.reference)
        edge = int(self.work.unchecked_share * want.size)
        kept = slice(edge, want.size - edge)
        return relative_error(output.reshape(want.size)[kept], want.ravel()[kept])

    def measure(self) -> dict[str, Measurement]:
        sound, host_us = self.time_on_host(lambda: self.module(*self.inputs))
        times = self.module.benchmark(self.inputs, warmup=0, limit=self.options.warmup or None)
        details = self.details | describe_module(self.job, self.module, self.inputs, "main")
        details["times_real_time"] = sound.size / self.work.rate / host_us * 1e6
        return {"pumice": Measurement(sound, times.device_seconds * 1e6, host_us, details)}
