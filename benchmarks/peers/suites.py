"""Which kernels are timed, and the ratios that Pumice is held to."""

import math
from dataclasses import replace

from cases import Case, Target
from operations import (
    Attention,
    Convolution,
    Copy,
    IntegerProduct,
    MultiplyAdd,
    Operation,
    Polynomial,
    Product,
    Quantized,
)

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


def rotate(case: Case[Operation], small: bool) -> Case[Operation]:
    weight_bytes = sum(tensor.bytes for tensor in case.work.operands[1:])
    return replace(case, copies=2 if small else math.ceil(ROTATION_BYTES / weight_bytes))


def list_main(small: bool) -> list[Case[Operation]]:
    side, points, rows = (64, 1 << 14, 64) if small else (4096, 1 << 26, 512)
    n, k = (256, 128) if small else (14336, 4096)
    layer = (32, 96, 48) if small else (1024, 3072, 768)
    batch, size, channels = (2, 6, 16) if small else (32, 28, 128)

    def of_copy(floor: float, goal: float) -> Target:
        return Target("copy bandwidth", floor, goal, "ceiling", "copy", "bytes")

    memory_bound: list[Case[Operation]] = [
        Case("q4-m1", Quantized(1, n, k), Target("PyTorch int4", 1.05, 1.4)),
        Case("q4-m1-large", Quantized(1, 2 * n, 2 * k), of_copy(0.75, 0.92)),
        Case("q4-m16", Quantized(16, n, k), Target("own M=1", 0.65, 0.9, "pumice", "q4-m1")),
    ]
    return [
        Case("dense-f16", Product(side, side, side), Target("cuBLAS", 0.5, 0.65)),
        Case("matmul-f16", Product(side, side, side, constant=False), Target("cuBLAS", 0.42, 0.6)),
        Case("dense-gelu", Product(*layer, bias_gelu=True), Target("PyTorch", 0.68, 1.0)),
        Case(
            "dense-int8",
            IntegerProduct(side, side, side),
            Target("cuBLAS f16", 0.95, 1.25, "pytorch", "dense-f16"),
        ),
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


def list_sweep(small: bool) -> list[Case[Operation]]:
    n, k = (256, 128) if small else (14336, 4096)
    cases: list[Case[Operation]] = []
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


def list_attention(small: bool) -> list[Case[Operation]]:
    def row(*shape: int, causal: bool = False, floor: float | None = None) -> Case[Operation]:
        name = f"attention-{'x'.join(map(str, shape))}{'-causal' * causal}"
        heads, tokens, depth = (2, 19, shape[2] // 4) if small else shape
        target = Target("FlashAttention-2", floor, 1.1) if floor else None
        return Case(name, Attention(heads, tokens, depth, causal), target)

    return [
        row(32, 4096, 64, floor=0.9),
        row(16, 4096, 128, floor=0.8),
        row(12, 1500, 64, floor=0.85),
        row(16, 4096, 128, causal=True, floor=0.7),
        row(96, 512, 64),
        # Stable Diffusion's UNet, DiT, and Stable Diffusion's decoder.
        *(row(16, 4096, 40), row(16, 1024, 80), row(16, 256, 160)),
        row(32, 1024, 72),
        row(1, 4096, 512),
    ]
