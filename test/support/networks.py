"""Small versions of popular networks, with random weights, as PyTorch exports them."""

import warnings
from dataclasses import dataclass, field

import timm
import torch
import transformers
from torch import nn

from support.image_networks import Detector, UNet, Upscaler
from support.samples import normal, pixels, tokens


class Named(nn.Module):
    """Passes positional inputs on by name, and keeps the results that are tensors."""

    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        results = self.model(**dict(zip(self.names, inputs, strict=True)))
        return tuple(result for result in results.values() if torch.is_tensor(result))


@dataclass
class Network:
    """`axes` names the input axes that may change."""

    model: nn.Module
    inputs: dict
    axes: dict = field(default_factory=dict)

    def export(self, path, opset):
        """Below opset 18 this is the TorchScript exporter, which made most published files."""
        model = self.model.eval()
        if isinstance(model, transformers.PreTrainedModel):
            model = Named(model, list(self.inputs)).eval()
        axes = dict.fromkeys(self.inputs, self.axes)
        if opset < 18:
            options = {"dynamo": False, "dynamic_axes": axes}
        else:
            shapes = tuple(axes.values())
            options = {"dynamic_shapes": (shapes,) if isinstance(model, Named) else shapes}
        options |= {"opset_version": opset, "input_names": list(self.inputs), "verbose": False}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                model, tuple(map(torch.from_numpy, self.inputs.values())), path, **options
            )


TEXT_AXES = {0: "batch", 1: "sequence"}
IMAGE_AXES = {2: "height", 3: "width"}
ENCODER = {
    "hidden_size": 128,
    "num_attention_heads": 2,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
}


def bert(attention="sdpa", **changes):
    config = transformers.BertConfig(
        vocab_size=100, attn_implementation=attention, **ENCODER | changes
    )
    return Network(transformers.BertModel(config), tokens([9, 5]), TEXT_AXES)


def gpt2():
    config = transformers.GPT2Config(
        vocab_size=101,
        n_embd=128,
        n_head=2,
        n_layer=2,
        use_cache=False,
        bos_token_id=0,
        eos_token_id=0,
    )
    return Network(transformers.GPT2LMHeadModel(config), tokens([9, 5]), TEXT_AXES)


def vit():
    config = transformers.ViTConfig(image_size=64, num_labels=10, **ENCODER)
    model = transformers.ViTForImageClassification(config)
    return Network(model, {"pixel_values": normal(2, 3, 64, 64)}, {0: "batch"})


def whisper_encoder():
    config = transformers.WhisperConfig(
        d_model=128,
        encoder_attention_heads=2,
        encoder_ffn_dim=256,
        encoder_layers=2,
        max_source_positions=50,
    )
    model = transformers.models.whisper.modeling_whisper.WhisperEncoder(config)
    return Network(model, {"input_features": normal(2, 80, 100)}, {0: "batch"})


def resnet():
    model = timm.models.ResNet(
        timm.models.resnet.Bottleneck, (1, 1, 1, 1), channels=(16, 16, 32, 32), num_classes=10
    )
    return Network(model, {"image": normal(2, 3, 64, 64)}, {0: "batch"})


def mobilenet_v2():
    model = timm.create_model("mobilenetv2_035", num_classes=10)
    # Untrained, each layer that clips half its units amplifies rounding, in any runtime.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d) and isinstance(module.act, nn.ReLU6):
            nn.init.constant_(module.bias, 1.5)
    return Network(model, {"image": normal(2, 3, 64, 64)}, {0: "batch"})


def unet():
    return Network(UNet(), {"image": normal(1, 3, 32, 48)}, IMAGE_AXES)


def upscaler():
    return Network(Upscaler(), {"image": pixels(1, 13, 18, 3)}, {1: "height", 2: "width"})


def detector():
    return Network(Detector(), {"image": normal(1, 3, 64, 96)}, IMAGE_AXES)


def build(make, **options):
    """Fresh networks start with zero biases and unit scales, which would hide mistakes."""
    torch.manual_seed(0)
    network = make(**options)
    with torch.no_grad():
        for parameter in network.model.parameters():
            if parameter.ndim == 1:
                parameter.add_(torch.randn_like(parameter), alpha=0.1)
            elif isinstance(network.model, transformers.PreTrainedModel):
                parameter.normal_(std=parameter[0].numel() ** -0.5)
        norms = [m for m in network.model.modules() if isinstance(m, nn.BatchNorm2d)]
        for norm in norms:
            norm.momentum = 1.0
        if norms:
            # Statistics of real activations keep a deep network's signal from dying out.
            network.model.train()(*map(torch.from_numpy, network.inputs.values()))
    return network
