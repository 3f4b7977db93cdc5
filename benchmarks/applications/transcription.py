"""Whisper with random weights, from sound to tokens: examples/whisper.py, and `transformers`."""

import copy
from typing import Any

import numpy as np
import torch
import transformers

import whisper
from cases import Transcription
from job import Job, Measurement, Runner
from networks.compiled import compile_model, describe_module
from networks.source import PLACE
from peers.pytorch import load_torch
from tensors import DTYPES, Array

END, START = 0, 1


def build_model(work: Transcription) -> Any:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    sizes = {"layers": work.layers, "attention_heads": work.heads, "ffn_dim": 4 * work.width}
    config = transformers.WhisperConfig(
        **{f"{half}_{key}": n for half in ("encoder", "decoder") for key, n in sizes.items()},
        **dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], END),
        d_model=work.width,
        vocab_size=work.vocabulary,
        max_source_positions=work.seconds * whisper.RATE // whisper.HOP // 2,
        decoder_start_token_id=START,
        suppress_tokens=None,
        begin_suppress_tokens=None,
    )
    model = transformers.WhisperForConditionalGeneration(config).eval()
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    # Otherwise the same token would win at every position.
    model.model.decoder.embed_positions.weight.normal_()
    return model


class TranscriptionRunner(Runner[Transcription]):
    """Its result is the tokens, none of which may end the text."""

    tolerance = 0.02

    def __init__(self, job: Job[Transcription]) -> None:
        super().__init__(job)
        self.model = build_model(self.work)
        self.extractor = transformers.WhisperFeatureExtractor(chunk_length=self.work.seconds)
        samples = self.work.seconds * whisper.RATE
        self.sound = np.random.default_rng(0).normal(0, 0.1, samples).astype(np.float32)

    def extract(self, place: str) -> Any:
        options = {"sampling_rate": whisper.RATE, "return_tensors": "pt", "device": place}
        return self.extractor(self.sound, **options).input_features.to(place)

    def find_error(self, output: Array) -> float | None:
        """How far the worst token's score in f32 is below the best, in deviations of the scores.

        The reference continues the given text, since any close choice would send its own astray.
        """
        if self.options.no_check:
            return None
        if output.shape != (self.work.tokens,):
            return np.inf
        tokens = torch.tensor([START, *output], device=PLACE)
        model = self.model.to(PLACE)
        scores = model(self.extract(PLACE), decoder_input_ids=tokens[None, :-1]).logits[0]
        shortfall = scores[:, END + 1 :].amax(1) - scores.gather(1, tokens[1:, None])[:, 0]
        return float(shortfall.max() / scores.std())


class Pumice(TranscriptionRunner):
    def __init__(self, job: Job[Transcription]) -> None:
        super().__init__(job)
        weights = {
            name: x.numpy() for name, x in self.model.model.state_dict(prefix="model.").items()
        }
        rules = np.zeros([1, self.work.vocabulary], np.float32)
        rules[0, END] = -np.inf
        config = self.model.config.to_dict() | {"max_target_positions": self.work.tokens}
        graph = whisper.Whisper(config, weights, rules, DTYPES[self.options.precision])
        self.module, self.details = compile_model(
            job, graph, precision=self.options.precision, keep_f32=whisper.KEEP_F32
        )
        self.module(self.sound)

    def measure(self) -> dict[str, Measurement]:
        tokens, host_us = self.time_on_host(lambda: self.module(self.sound)[0][1:])
        times = self.module.benchmark([self.sound], warmup=0, limit=self.options.warmup or None)
        details = self.details | describe_module(self.job, self.module, [self.sound], "main")
        return {"pumice": Measurement(tokens, times.device_seconds * 1e6, host_us, details)}


class PyTorch(TranscriptionRunner):
    """`generate`, with the spectrogram on the device too."""

    def __init__(self, job: Job[Transcription]) -> None:
        super().__init__(job)
        # The processor stands in for a software device.
        self.place = "cpu" if job.device.software else "cuda"
        if self.place == "cuda":
            load_torch()
        dtype = getattr(torch, DTYPES[self.options.precision])
        self.narrow = copy.deepcopy(self.model).to(self.place, dtype)

    def transcribe(self) -> Array:
        features, count = self.extract(self.place).to(self.narrow.dtype), self.work.tokens
        tokens = self.narrow.generate(features, min_new_tokens=count, max_new_tokens=count)
        return np.asarray(tokens[0].cpu())

    def measure(self) -> dict[str, Measurement]:
        tokens, host_us = self.time_on_host(self.transcribe)
        version = f"{torch.__version__}, transformers {transformers.__version__}"
        return {"eager": Measurement(tokens, None, host_us, {"version": version})}
