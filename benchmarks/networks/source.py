"""Builds a case's network in PyTorch, with seeded random weights, exports it and runs it."""

from typing import Any

import numpy as np
import torch

from cases import Network
from job import Job
from networks import architectures
from networks.base import CHECKED_SAMPLES, make_inputs
from pumice._support.files import replacing
from tensors import DTYPES

PLACE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH_NORMS = torch.nn.BatchNorm1d, torch.nn.BatchNorm2d, torch.nn.BatchNorm3d
CALIBRATION_SAMPLES = 4


class FirstResult(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Any) -> Any:
        result = self.model(*inputs)
        if isinstance(result, dict):
            return next(iter(result.values()))
        return result[0] if isinstance(result, tuple) else result


def randomize(model: Any, network: Network) -> None:
    for parameter in model.parameters():
        if parameter.ndim == 1 or not parameter.any():
            # Zeros and unit scales would hide mistakes, and could be optimised away.
            parameter.add_(torch.randn_like(parameter), alpha=0.1)
    norms = [module for module in model.modules() if isinstance(module, BATCH_NORMS)]
    for norm in norms:
        # Most activations stay positive, or the depth would amplify rounding errors.
        norm.weight.uniform_(0.4, 0.6)
        norm.bias.uniform_(0.5, 1.0)
        norm.train().momentum = 1.0
    if norms:
        # Statistics of real activations keep the signal from dying out.
        samples = torch.randn(CALIBRATION_SAMPLES, *network.inputs[0].shape[1:])
        model.to(PLACE)(samples.to(PLACE))
    for norm in norms:
        # The means of whole random images hardly differ, and dividing by that amplifies rounding.
        norm.running_var.clamp_(min=(norm.running_mean / 4) ** 2)


def build_model(job: Job[Network]) -> Any:
    """On the processor, in the job's precision."""
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    # Otherwise f32 operands are rounded to 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    network = job.case.work
    model = FirstResult(getattr(architectures, network.builder)(**network.options)).eval()
    randomize(model, network)
    return model.eval().to("cpu", getattr(torch, DTYPES[job.options.precision]))


class Source:
    def __init__(self, job: Job[Network]) -> None:
        self.job, self.model = job, build_model(job)
        self.inputs = {name: torch.from_numpy(x) for name, x in make_inputs(job).items()}

    def export(self) -> None:
        job, bound = self.job, self.job.case.work.max_tokens
        varying = (({1: torch.export.Dim("sequence", max=bound)},),) if bound else None
        program = torch.onnx.export(
            *(self.model, tuple(self.inputs.values())),
            input_names=list(self.inputs),
            output_names=["y"],
            opset_version=job.options.opset,
            dynamic_shapes=varying,
        )
        # The name comes last, since later runs take it to mean that the export is whole.
        draft = job.folder / "draft.onnx"
        program.save(draft, external_data=True)
        draft.replace(job.onnx)

    def write_reference(self) -> None:
        samples = [x[CHECKED_SAMPLES].to(PLACE) for x in self.inputs.values()]
        wide = [x.float() if x.is_floating_point() else x for x in samples]
        with replacing(self.job.reference) as draft:
            np.save(draft, self.model.to(PLACE, torch.float32)(*wide).cpu().numpy())
