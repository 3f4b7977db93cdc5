"""Which cases are timed, and the ratios that Pumice is held to."""

import fnmatch
import math
from dataclasses import dataclass, replace
from typing import Literal

from operations import Convolution, Copy, MultiplyAdd, Operation, Polynomial, Product, Quantized
from tensors import Tensor, fingerprint

# Four times an H100's L2 cache, so that next to no weight is still there when its turn comes.
ROTATION_BYTES = 200 << 20

SWEEP_ROWS = [1, 2, 3, 4, 7, 8, 13, 16, 17, 32, 33, 48, 64, 65, 100, 128, 129, 256, 383, 512]
# Image size, input channels, output channels, window and stride.
RESNET50_LAYERS = [
    (224, 3, 64, 7, 2),
    *[(56, 64, 64, 1, 1), (56, 64, 64, 3, 1), (56, 64, 256, 1, 1), (56, 256, 64, 1, 1)],
    *(
        layer
        for size, width in [(28, 128), (14, 256), (7, 512)]
        for layer in [
            (2 * size, 2 * width, width, 1, 1),
            (2 * size, width, width, 3, 2),
            (2 * size, 2 * width, 4 * width, 1, 2),
            (size, width, 4 * width, 1, 1),
            (size, 4 * width, width, 1, 1),
            (size, width, width, 3, 1),
        ]
    ),
]


@dataclass(frozen=True)
class Target:
    """Pumice's speed over that of `peer`, on `case` or else on the same one."""

    label: str
    floor: float
    goal: float
    peer: str = "pytorch"
    case: str | None = None
    per: Literal["calls", "flops", "bytes"] = "calls"


@dataclass(frozen=True)
class Case:
    name: str
    operation: Operation
    target: Target | None = None
    # Sets of weights that take turns, so that they come from memory and not from the cache.
    copies: int = 1
    # In a sweep, the curve that the case lies on, and where.
    series: str | None = None
    point: str | None = None

    @property
    def stem(self) -> str:
        """Names files, so that a binary prepared for another shape is never used."""
        return f"{self.name}-{fingerprint((self.operation, self.copies)):08x}"

    @property
    def layers(self) -> list[list[Tensor]]:
        """The operands of each copy. They share the first."""
        x, *weights = self.operation.operands
        return [
            [x, *(replace(weight, name=f"{weight.name}{copy}") for weight in weights)]
            for copy in range(self.copies)
        ]

    @property
    def tensors(self) -> list[Tensor]:
        return list(dict.fromkeys(tensor for layer in self.layers for tensor in layer))


def rotate(case: Case, small: bool) -> Case:
    weight_bytes = sum(tensor.bytes for tensor in case.operation.operands[1:])
    return replace(case, copies=2 if small else math.ceil(ROTATION_BYTES / weight_bytes))


def list_main(small: bool) -> list[Case]:
    side, points, rows = (64, 1 << 14, 64) if small else (4096, 1 << 26, 512)
    n, k = (256, 128) if small else (14336, 4096)
    layer = (32, 96, 48) if small else (1024, 3072, 768)
    batch, size, channels = (2, 6, 16) if small else (32, 28, 128)

    def of_copy(floor: float, goal: float) -> Target:
        return Target("copy bandwidth", floor, goal, "ceiling", "copy", "bytes")

    memory_bound = [
        Case("q4-m1", Quantized(1, n, k), Target("PyTorch int4", 1.05, 1.4)),
        Case("q4-m1-large", Quantized(1, 2 * n, 2 * k), of_copy(0.75, 0.92)),
        Case("q4-m16", Quantized(16, n, k), Target("own M=1", 0.65, 0.9, "pumice", "q4-m1")),
    ]
    return [
        Case("dense-f16", Product(side, side, side), Target("cuBLAS", 0.5, 0.65)),
        Case("matmul-f16", Product(side, side, side, constant=False), Target("cuBLAS", 0.42, 0.6)),
        Case("dense-gelu", Product(*layer, bias_gelu=True), Target("PyTorch", 0.68, 1.0)),
        Case(
            "dense-odd",
            Product(side - 1, side + 1, side - 3),
            Target("own aligned rate", 0.75, 0.95, "pumice", "dense-f16", "flops"),
        ),
        Case(
            "matmul-f32",
            Product(side, side, side, "f32", constant=False),
            Target("cuBLAS f32", 0.85, 1.0),
        ),
        Case(
            "conv-b32", Convolution(batch, size, channels, channels, 3), Target("cuDNN", 0.45, 0.75)
        ),
        Case("conv-b1", Convolution(1, size, channels, channels, 3), Target("cuDNN", 0.7, 1.0)),
        *(rotate(case, small) for case in memory_bound),
        Case(
            "q4-m512",
            Quantized(rows, n, k),
            Target("own f16 dense", 0.8, 1.0, "pumice", "dense-m512"),
        ),
        Case("polyval-f32", Polynomial(points), of_copy(0.95, 0.99)),
        Case("polyval-f64", Polynomial(points, "f64"), of_copy(0.95, 0.99)),
        Case("dense-m512", Product(rows, n, k)),
        Case("copy", Copy(points)),
        # 1,056 workgroups are eight full waves of an H100.
        Case("multiply-add", MultiplyAdd(32, 4) if small else MultiplyAdd(32 * 1056, 4096)),
    ]


def list_sweep(small: bool) -> list[Case]:
    n, k = (256, 128) if small else (14336, 4096)
    cases = []
    for name, title, kind in [("dense", "f16 dense", Product), ("q4", "4-bit", Quantized)]:
        for m in [1, 17] if small else SWEEP_ROWS:
            series = f"{title}, N={n} K={k}, by M"
            cases.append(
                rotate(Case(f"{name}-m{m}", kind(m, n, k), series=series, point=str(m)), small)
            )
    for batch in [2] if small else [1, 32]:
        for layer in [(12, 3, 16, 7, 2), (6, 16, 32, 1, 2)] if small else RESNET50_LAYERS:
            size, inputs, outputs, window, stride = layer
            point = f"{window}x{window}s{stride}-{size}px-{inputs}to{outputs}"
            series = f"ResNet-50's convolutions, batch {batch}"
            operation = Convolution(batch, *layer)
            cases.append(Case(f"conv-b{batch}-{point}", operation, series=series, point=point))
    return cases


SUITES = {"main": list_main, "sweep": list_sweep}


def select(cases: list[Case], patterns: list[str]) -> list[Case]:
    """The cases that match, and those that their ratios need."""
    matched = [case for case in cases if any(fnmatch.fnmatch(case.name, p) for p in patterns)]
    needed = {case.target.case for case in matched if case.target}
    return [case for case in cases if case in matched or case.name in needed]
