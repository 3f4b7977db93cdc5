"""Writes the voices' outlines into a folder, for a machine that cannot download their files.

An outline is an ONNX file in which each large weight is only its mean and its deviation.
"""

import argparse
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import numpy_helper

from applications.suites import KOKORO, PIPER
from cases import Voice

MAX_KEPT_ELEMENTS = 1024


def download(voice: Voice) -> onnx.ModelProto:
    return onnx.load(hf_hub_download(voice.repository, voice.file))


def find_outline(voice: Voice, folder: Path) -> Path:
    return folder / f"{voice.repository.partition('/')[2]}-{Path(voice.file).name}"


def write_outline(voice: Voice, folder: Path) -> None:
    model = download(voice)
    for tensor in model.graph.initializer:
        weight = numpy_helper.to_array(tensor)
        if weight.dtype == np.float32 and weight.size > MAX_KEPT_ELEMENTS:
            tensor.ClearField("raw_data")
            tensor.ClearField("float_data")
            tensor.doc_string = f"{weight.mean()} {weight.std()}"
    onnx.save(model, find_outline(voice, folder))


def fill_outline(voice: Voice, folder: Path) -> onnx.ModelProto:
    model, random = onnx.load(find_outline(voice, folder)), np.random.default_rng(0)
    # Random weights predict no pitch, and the phases of a flat signal are nothing but rounding.
    readers = (node for node in model.graph.node if fnmatch(node.name, voice.phase_readers))
    deaf = {name for node in readers for name in node.input}
    for tensor in model.graph.initializer:
        if tensor.doc_string and not tensor.raw_data:
            mean, deviation = (
                (0, 0) if tensor.name in deaf else map(float, tensor.doc_string.split())
            )
            noise = random.standard_normal(tuple(tensor.dims), np.float32)
            tensor.raw_data = (mean + deviation * noise).tobytes()
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    (folder := parser.parse_args().folder).mkdir(parents=True, exist_ok=True)
    for voice in PIPER, KOKORO:
        write_outline(voice, folder)
