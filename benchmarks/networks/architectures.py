"""Makes the modules that suites name. A library is imported only by the process that needs it."""

import importlib
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import nn


class Wired(nn.Module):  # type: ignore[misc]
    """`wiring` takes the parts, then the inputs."""

    def __init__(self, wiring: Callable[..., Any], *parts: Any) -> None:
        super().__init__()
        self.wiring, self.parts = wiring, nn.ModuleList(parts)

    def forward(self, *inputs: Any) -> Any:
        return self.wiring(*self.parts, *inputs)


def add_input(*layers: Any, scale: float = 1) -> Any:
    return Wired(lambda body, x: x + body(x) * scale, nn.Sequential(*layers))


def append_to_input(*layers: Any) -> Any:
    return Wired(lambda body, x: torch.cat([x, body(x)], 1), nn.Sequential(*layers))


def library(maker: str, part: str = "", **options: Any) -> Any:
    """Calls a function or class, given with its module, and takes `part` of the result."""
    module, _, name = maker.rpartition(".")
    return getattr(importlib.import_module(module), name)(**options).get_submodule(part)


def transformers(model: str, part: str = "", **config: Any) -> Any:
    kind = getattr(importlib.import_module("transformers"), model)
    return kind(kind.config_class(**config)).get_submodule(part)


def esrgan(blocks: int, width: int = 64, growth: int = 32) -> Any:
    """Dense blocks, then two doublings of the image."""

    def convolve(inputs: int, outputs: int) -> list[Any]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1), nn.LeakyReLU(0.2)]

    def make_block() -> Any:
        grown = [append_to_input(*convolve(width + i * growth, growth)) for i in range(4)]
        return add_input(*grown, convolve(width + 4 * growth, width)[0], scale=0.2)

    return nn.Sequential(
        convolve(3, width)[0],
        add_input(*(make_block() for _ in range(blocks)), convolve(width, width)[0]),
        *(x for _ in range(2) for x in [nn.Upsample(scale_factor=2), *convolve(width, width)]),
        *convolve(width, width),
        convolve(width, 3)[0],
    )


def dcgan(widths: list[int]) -> Any:
    """Transposed convolutions, from a vector to an image."""
    layers = []
    for index, (inputs, outputs) in enumerate(itertools.pairwise(widths)):
        stride, padding = (2, 1) if index else (1, 0)
        layers += [nn.ConvTranspose2d(inputs, outputs, 4, stride, padding, bias=False)]
        layers += [nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-2], nn.Tanh())


def hifigan(bands: int, width: int, rates: list[int], windows: list[int]) -> Any:
    """A vocoder, in which transposed convolutions take turns with dilated ones."""

    def convolve(inputs: int, outputs: int, window: int, dilation: int = 1) -> list[Any]:
        padding = window // 2 * dilation
        return [nn.LeakyReLU(0.1), nn.Conv1d(inputs, outputs, window, 1, padding, dilation)]

    def make_branch(width: int, window: int) -> Any:
        pairs = [
            (convolve(width, width, window, d), convolve(width, width, window)) for d in (1, 3, 5)
        ]
        return nn.Sequential(*(add_input(*first, *second) for first, second in pairs))

    def average(*given: Any) -> Any:
        *branches, x = given
        first, *others = (branch(x) for branch in branches)
        return sum(others, first) / len(branches)

    layers = convolve(bands, width, 7)[1:]
    for rate in rates:
        layers += [
            nn.LeakyReLU(0.1),
            nn.ConvTranspose1d(width, width // 2, 2 * rate, rate, rate // 2),
        ]
        width //= 2
        layers.append(Wired(average, *(make_branch(width, window) for window in windows)))
    return nn.Sequential(*layers, *convolve(width, 1, 7), nn.Tanh())


def unet(widths: list[int]) -> Any:
    """With instance norm, as for medical images and style transfer."""

    def convolve(inputs: int, outputs: int) -> list[Any]:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        return [convolution, nn.InstanceNorm2d(outputs, affine=True), nn.LeakyReLU()]

    def make_level(inputs: int, width: int, *deeper: int) -> list[Any]:
        layers = [*convolve(inputs, width), *convolve(width, width)]
        if deeper:
            enlarge = nn.ConvTranspose2d(deeper[0], width, 2, 2)
            layers.append(append_to_input(nn.MaxPool2d(2), *make_level(width, *deeper), enlarge))
            layers += [*convolve(2 * width, width), *convolve(width, width)]
        return layers

    return nn.Sequential(*make_level(*widths), nn.Conv2d(widths[1], 2, 1))
