"""Random blocks in GGUF's formats. The `gguf` package says what they decode to."""

import gguf
import numpy as np

from pumice._ir import encoded
from pumice._ir.text import F16, F32, F64
from pumice._ir.values import Weight

# Where a block's f16 factors start. Any bytes are valid elsewhere.
_HALVES = {"Q4_1": [0, 2], "Q5_1": [0, 2], "Q4_K": [0, 2], "Q5_K": [0, 2]}
_HALVES |= {"Q2_K": [80, 82], "Q3_K": [108], "Q6_K": [208], "MXFP4": []}


def dequantize(name, rows):
    return gguf.dequantize(rows, gguf.GGMLQuantizationType[name])


def random_rows(rng, name, shape, spread=None):
    """Bytes for weights of `shape`, whose deviation is near `spread`, or else 1 / sqrt(K)."""
    elements, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]
    blocks = rng.integers(0, 256, (np.prod(shape) // elements, size), np.uint8)
    spread = spread or shape[-1] ** -0.5

    def set_factors(unit):
        for start in _HALVES.get(name, [0]):
            halves = unit * rng.uniform(0.5, 1.5, len(blocks)) * rng.choice([-1, 1], len(blocks))
            blocks[:, start : start + 2] = halves.astype(F16)[:, None].view(np.uint8)
        if name == "MXFP4":
            blocks[:, 0] = 128 + round(np.log2(unit)) + rng.integers(-1, 2, len(blocks))

    set_factors(1)
    set_factors(spread / dequantize(name, blocks[:64]).std())
    return blocks.reshape(*shape[:-1], -1)


def add_weights(model, name, shape, dtype=F32):
    """A tensor of `model`, with its exact elements."""
    rows = random_rows(model.rng, name, shape)
    return encoded.decode(Weight("w", rows), name, dtype), dequantize(name, rows).astype(F64)
