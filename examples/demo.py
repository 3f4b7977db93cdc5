"""Builds a small ONNX CNN, compiles it, runs it, and checks it against ONNX Runtime."""

import argparse
import math
import sys
from pathlib import Path

import numpy as np
import onnx

import harness

NETWORK = """
<ir_version: 9, opset_import: ["" : 17]>
cnn (float[1, 3, 32, 32] image) => (float[1, 10] probabilities) {
    stem = Conv <pads = [1, 1, 1, 1]> (image, stem_weights, stem_bias)
    active = Relu (stem)
    pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (active)
    block = Conv <pads = [1, 1, 1, 1]> (pooled, block_weights, block_bias)
    residual = Add (block, pooled)
    features = Relu (residual)
    means = GlobalAveragePool (features)
    flat = Flatten (means)
    logits = Gemm <transB = 1> (flat, head_weights, head_bias)
    probabilities = Softmax (logits)
}
"""
LAYERS = {"stem": (32, 3, 3, 3), "block": (32, 32, 3, 3), "head": (10, 32)}


def build_model(rng: np.random.Generator) -> onnx.ModelProto:
    model = onnx.parser.parse_model(NETWORK)
    for name, shape in LAYERS.items():
        weights = rng.normal(0, math.prod(shape[1:]) ** -0.5, shape).astype(np.float32)
        bias = rng.normal(0, 0.1, shape[0]).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"{name}_weights"))
        model.graph.initializer.append(onnx.numpy_helper.from_array(bias, f"{name}_bias"))
    return model


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default="build/demo", help="for the files it makes")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(0)
    model = folder / "cnn.onnx"
    onnx.save(build_model(rng), model)
    image = rng.normal(size=(1, 3, 32, 32)).astype(np.float32)
    want = harness.run_onnx_runtime(model, image)

    agrees = True
    for precision in harness.TOLERANCES:
        got, report = harness.run_pumice(model, image, precision, folder)
        harness.print_plan(report)
        agrees &= harness.check(got, want, precision)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
