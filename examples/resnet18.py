"""Classifies a photograph with a pretrained ResNet-18, in f32 and f16.

PyTorch exports the model, `pumice compile` compiles it, `pumice-run` runs it, and ONNX Runtime
checks it. On a GPU it is also timed beside PyTorch.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skimage.data
import timm
import timm.data
import torch
from PIL import Image, ImageOps

import harness

MODEL = "resnet18.a1_in1k"
SHAPE = (1, 3, 224, 224)


def export(path: Path) -> None:
    model = timm.create_model(f"hf_hub:timm/{MODEL}", pretrained=True).eval()
    names = {"input_names": ["image"], "output_names": ["logits"]}
    torch.onnx.export(
        model, (torch.zeros(SHAPE),), path, external_data=False, verbose=False, **names
    )


def load_photograph(path: Path | None) -> harness.Array:
    """Resized, cropped and normalized as the model was trained."""
    image = Image.open(path) if path else Image.fromarray(skimage.data.chelsea())
    config = timm.data.resolve_data_config(timm.get_pretrained_cfg(MODEL).to_dict())
    transform = timm.data.create_transform(**config)
    return np.asarray(transform(ImageOps.exif_transpose(image).convert("RGB")))[None]


def print_classes(logits: harness.Array) -> None:
    labels = timm.data.ImageNetInfo()
    odds = np.exp(logits[0] - logits.max())
    best = [
        f"{labels.index_to_description(i)} ({odds[i] / odds.sum():.0%})"
        for i in (-odds).argsort()[:3]
    ]
    print(f"  sees        {'; '.join(best)}")


def median_us(work: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(count):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6)
    return statistics.median(times)


def time_pytorch(precision: str) -> tuple[float, float]:
    """Microseconds a run, eager and as a graph replay, in the faster memory layout for each."""
    torch.backends.cudnn.benchmark = True
    # Otherwise PyTorch's f32 convolutions round their operands to 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    dtype = {"f32": torch.float32, "f16": torch.float16}[precision]
    runs_per_replay = 16
    eager, replay = [], []
    for layout in (torch.contiguous_format, torch.channels_last):
        # The weights' values do not affect the time, so nothing is downloaded.
        model = timm.create_model(MODEL).eval().to("cuda", dtype, memory_format=layout)
        x = torch.randn(SHAPE).to("cuda", dtype, memory_format=layout)
        with torch.inference_mode():
            eager.append(median_us(functools.partial(model, x), 200))
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                for _ in range(runs_per_replay):
                    model(x)
            replay.append(median_us(graph.replay, 100) / runs_per_replay)
    return min(eager), min(replay)


def print_times(report: harness.Report, precision: str) -> None:
    times = report["runs"][0]["benchmark"]
    device, host = times["device_us"], times["host_us"]
    print(f"  Pumice      {device:.0f} us on the device, {host:.0f} us host to host")
    if not torch.cuda.is_available():
        print("  PyTorch     not timed: it has no CUDA device")
        return
    eager, replay = time_pytorch(precision)
    name = torch.cuda.get_device_name()
    print(f"  PyTorch     {replay:.0f} us as a graph replay, {eager:.0f} us eager, on {name}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path, help="by default, scikit-image's cat")
    parser.add_argument(
        "--onnx", type=Path, help="an earlier export, for a machine with no network"
    )
    parser.add_argument(
        "--folder", type=Path, default="build/resnet18", help="for the files it makes"
    )
    arguments = parser.parse_args()
    folder = arguments.folder
    model = arguments.onnx or folder / "resnet18.onnx"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        image = load_photograph(arguments.image)
        if not arguments.onnx:
            export(model)
    except OSError as error:
        parser.error(str(error))

    agrees = True
    for precision in harness.TOLERANCES:
        logits, report = harness.run_pumice(model, image, precision, folder)
        if report["device"]["software"]:
            harness.print_plan(report)
        else:
            output = f"--output=@{folder / precision}.npy"
            report = harness.run_module(precision, folder, "--benchmark", output)
            harness.print_plan(report)
            print_times(report, precision)
        print_classes(logits)
        agrees &= harness.check(logits, harness.run_onnx_runtime(model, image), precision)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
