"""Checks published models, with their published weights, against ONNX Runtime or PyTorch.

The first run downloads about 1.6 GB from Hugging Face.
"""

import argparse
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import huggingface_hub
import numpy as np
import onnxruntime
import skimage.data
import timm
import timm.data
import torch
import transformers
from PIL import Image

import pumice

TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
SENTENCES = ["Pumice is a volcanic rock so full of bubbles that it floats.", "Granite sinks."]


@dataclass
class Case:
    """`wanted` holds the reference's outputs, in the model's order."""

    model: Any
    inputs: Mapping[str, Any]
    wanted: list[Any]


def from_pytorch(model: Any, inputs: Mapping[str, Any]) -> Case:
    with torch.no_grad():
        result = model.eval()(**inputs)
    outputs = [result] if torch.is_tensor(result) else result.values()
    return Case(model, dict(inputs), [output.numpy() for output in outputs])


def minilm(name: str) -> Case:
    path = huggingface_hub.hf_hub_download(name, "onnx/model.onnx")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = dict(tokenizer(SENTENCES, padding=True, return_tensors="np"))
    return Case(path, inputs, onnxruntime.InferenceSession(path).run(None, inputs))


def resnet(name: str) -> Case:
    model = timm.create_model(f"hf_hub:{name}", pretrained=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    return from_pytorch(model, {"x": transform(Image.fromarray(skimage.data.chelsea()))[None]})


def vit(name: str) -> Case:
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    return from_pytorch(model, processor(skimage.data.chelsea(), return_tensors="pt"))


def bert(name: str) -> Case:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    return from_pytorch(model, tokenizer(SENTENCES, padding=True, return_tensors="pt"))


def gpt2(name: str) -> Case:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False)
    return from_pytorch(model, tokenizer(SENTENCES[0], return_tensors="pt"))


def whisper_encoder(name: str) -> Case:
    seconds = np.arange(5 * 16000) / 16000
    rising_tone = 0.3 * np.sin(2 * np.pi * (200 + 150 * seconds) * seconds)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    inputs = extractor(rising_tone, sampling_rate=16000, return_tensors="pt")
    return from_pytorch(transformers.AutoModel.from_pretrained(name).encoder, inputs)


MODELS: dict[str, Callable[[str], Case]] = {
    "Xenova/all-MiniLM-L6-v2": minilm,
    "timm/resnet50.a1_in1k": resnet,
    "google/vit-base-patch16-224": vit,
    "google-bert/bert-base-uncased": bert,
    "openai-community/gpt2": gpt2,
    "openai/whisper-tiny": whisper_encoder,
}


def measure_error(case: Case, precision: str) -> float:
    """The largest relative L2 error of any output; NaN if there is one."""
    module = pumice.compile(case.model, case.inputs, precision=precision)
    pairs = zip(module.run(case.inputs).values(), case.wanted, strict=True)
    errors = [np.linalg.norm(np.asarray(got) - want) / np.linalg.norm(want) for got, want in pairs]
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(MODELS), help="by default, all")
    agrees = True
    for name in parser.parse_args().names or MODELS:
        case = MODELS[name](name)
        for precision, tolerance in TOLERANCES.items():
            start = time.monotonic()
            error = measure_error(case, precision)
            agrees &= error < tolerance
            verdict = "ok" if error < tolerance else f"OVER {tolerance}"
            seconds = time.monotonic() - start
            print(
                f"{name:32}{precision}  error {error:.1e}  {verdict}  ({seconds:.0f} s)", flush=True
            )
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
