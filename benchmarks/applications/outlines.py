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


def make_outline(voice: Voice) -> onnx.ModelProto:
    model = download(voice)
    for tensor in model.graph.initializer:
        weight = numpy_helper.to_array(tensor)
        if weight.dtype == np.float32 and weight.size > MAX_KEPT_ELEMENTS:
            tensor.ClearField("raw_data")
            tensor.ClearField("float_data")
            tensor.doc_string = f"{weight.mean()} {weight.std()}"
    return model


def load_voice(voice: Voice) -> onnx.ModelProto:
    """With random weights if it has an outline or gains, and otherwise as published."""
    if not voice.outlines and not voice.gains:
        return download(voice)
    folder, random = voice.outlines, np.random.default_rng(0)
    model = onnx.load(find_outline(voice, folder)) if folder else make_outline(voice)
    gains = {
        name: gain
        for nodes, gain in voice.gains
        for node in model.graph.node
        if fnmatch(node.name, nodes)
        for name in node.input
    }
    for tensor in model.graph.initializer:
        if tensor.doc_string and not tensor.raw_data:
            mean, deviation = map(float, tensor.doc_string.split())
            noise = random.standard_normal(tuple(tensor.dims), np.float32)
            tensor.raw_data = (mean + deviation * noise).tobytes()
        # Biases too, or a silenced layer gives a constant, whose norm is all rounding.
        if tensor.name in gains:
            weight = gains[tensor.name] * numpy_helper.to_array(tensor)
            tensor.CopyFrom(numpy_helper.from_array(weight, tensor.name))
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    (folder := parser.parse_args().folder).mkdir(parents=True, exist_ok=True)
    for voice in PIPER, KOKORO:
        onnx.save(make_outline(voice), find_outline(voice, folder))
