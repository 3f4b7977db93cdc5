"""torchvision's SSDlite with random weights, from an image to the boxes that survive its NMS."""

import copy
import warnings
from functools import partial
from typing import Any

import numpy as np
import torch
import torchvision

from cases import Detection
from job import Job, Measurement, Runner
from networks.compiled import compile_model, describe_module
from peers.pytorch import load_torch
from tensors import DTYPES, Array

# A detection counts as found if one of its class has about its box and its score.
LEAST_OVERLAP, SCORE_TOLERANCE = 0.8, 0.1


def build_model(work: Detection) -> Any:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights=None, weights_backbone=None, num_classes=work.classes
    )
    # With their initial statistics, the batch norms would leave every score the same.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            # Activations that mostly pass keep the layers from amplifying rounding errors.
            layer.bias.fill_(1.0)
    images, _ = model.eval().transform(list(torch.rand(work.fitted, 3, work.side, work.side)))
    model.train().head(list(model.backbone(images.tensors).values()))
    return model.eval()


def as_table(boxes: Array, scores: Array, labels: Array) -> Array:
    return np.column_stack([boxes, scores, labels]).astype(np.float32)


class DetectionRunner(Runner[Detection]):
    """Its result has a row for each detection: the box, the score and the class."""

    tolerance = 0.1

    def __init__(self, job: Job[Detection]) -> None:
        super().__init__(job)
        self.model = build_model(self.work)
        self.image = np.random.default_rng(0).random(
            (3, self.work.side, self.work.side), np.float32
        )

    def detect(self, model: Any, place: str) -> Array:
        [found] = model([torch.from_numpy(self.image).to(place)])
        return as_table(*(found[key].cpu().numpy() for key in ("boxes", "scores", "labels")))

    def find_error(self, output: Array) -> float | None:
        """The share that is missing, of the best third of the detections in f32.

        Rounding reorders the others, among which some are cut off.
        """
        if self.options.no_check:
            return None
        expected = self.detect(self.model, "cpu")
        if output.shape != expected.shape:
            return np.inf
        want, got = torch.from_numpy(expected[: len(expected) // 3]), torch.from_numpy(output)
        matches = torchvision.ops.box_iou(want[:, :4], got[:, :4]) > LEAST_OVERLAP
        matches |= (want[:, None, :4] - got[:, :4]).abs().amax(2) < 1
        matches &= (got[:, 4] / want[:, 4, None] - 1).abs() < SCORE_TOLERANCE
        return 1 - float((matches & (want[:, 5, None] == got[:, 5])).any(1).float().mean())


class Pumice(DetectionRunner):
    def __init__(self, job: Job[Detection]) -> None:
        super().__init__(job)
        with warnings.catch_warnings(action="ignore"):
            example = ([torch.from_numpy(self.image)],)
            torch.onnx.export(self.model, example, job.onnx, dynamo=False, opset_version=17)
        self.module, self.details = compile_model(job, job.onnx, precision=self.options.precision)
        self.module(self.image)

    def measure(self) -> dict[str, Measurement]:
        found, host_us = self.time_on_host(lambda: as_table(*self.module(self.image)))
        times = self.module.benchmark([self.image], warmup=0, limit=self.options.warmup or None)
        details = self.details | describe_module(self.job, self.module, [self.image], "main")
        return {"pumice": Measurement(found, times.device_seconds * 1e6, host_us, details)}


class PyTorch(DetectionRunner):
    """The faster of f32 and autocast. A model in 16 bits throughout gets its NMS wrong."""

    def __init__(self, job: Job[Detection]) -> None:
        super().__init__(job)
        # The processor stands in for a software device.
        self.place = "cpu" if job.device.software else "cuda"
        if self.place == "cuda":
            load_torch()
        self.placed = copy.deepcopy(self.model).to(self.place)
        self.precisions = ["f32"] if self.place == "cpu" else ["f32", self.options.precision]
        for precision in self.precisions:
            self.detect_in(precision)

    def detect_in(self, precision: str) -> Array:
        dtype = getattr(torch, DTYPES[precision])
        with torch.autocast(self.place, dtype, enabled=precision != "f32"):
            return self.detect(self.placed, self.place)

    def measure(self) -> dict[str, Measurement]:
        runs = {x: self.time_on_host(partial(self.detect_in, x)) for x in self.precisions}
        precision = min(runs, key=lambda x: runs[x][1])
        found, host_us = runs[precision]
        version = f"{torch.__version__}, torchvision {torchvision.__version__}"
        return {
            "eager": Measurement(found, None, host_us, {"version": version, "precision": precision})
        }
