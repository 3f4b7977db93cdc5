"""Builds a case's network in PyTorch, with seeded random weights, and exports it."""

from typing import Any

import numpy as np
import torch

from networks.cases import Classifier, Encoder
from networks.job import Job
from pumice._support.files import replacing

CALIBRATION_SHAPE = (4, 3, 96, 96)


def build_classifier(network: Classifier) -> Any:
    import timm

    model = timm.create_model(network.name)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            # Most activations stay positive, or the depth would amplify rounding errors.
            norm.weight.uniform_(0.4, 0.6)
            norm.bias.uniform_(0.5, 1.0)
            norm.momentum = 1.0
    # Statistics of real activations keep the signal from dying out.
    model.train()(torch.randn(CALIBRATION_SHAPE))
    return model


class Layers(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, network: Encoder) -> None:
        import transformers

        super().__init__()
        config = transformers.BertConfig(
            vocab_size=1,
            hidden_size=network.width,
            num_hidden_layers=network.layers,
            num_attention_heads=network.heads,
            intermediate_size=4 * network.width,
        )
        self.encoder = transformers.BertModel(config).encoder
        for parameter in self.parameters():
            if parameter.ndim == 1:
                # Zero biases and unit scales would hide mistakes, and could be optimised away.
                parameter.add_(torch.randn_like(parameter), alpha=0.1)

    def forward(self, x: Any) -> Any:
        return self.encoder(x)[0]


def build_model(job: Job) -> Any:
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    network = job.case.network
    model = build_classifier(network) if isinstance(network, Classifier) else Layers(network)
    return model.eval().to(getattr(torch, job.dtype))


def export(job: Job) -> None:
    model, x = build_model(job), torch.from_numpy(job.make_input())
    bound = job.case.max_tokens
    torch.onnx.export(
        *(model, (x,), job.onnx),
        input_names=["x"],
        output_names=["y"],
        opset_version=job.settings.opset,
        dynamic_shapes=({1: torch.export.Dim("sequence", max=bound)},) if bound else None,
    )
    with replacing(job.reference) as draft:
        np.save(draft, model.float()(x[job.checked_samples].float()).numpy())
