"""Models in ONNX's text form, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime

from support.compare import find_mismatch

RNG = np.random.default_rng(0)


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}')


def random(*shape):
    return RNG.uniform(-1, 1, shape).astype(np.float32)


def agree(module, proto, *inputs, tolerance=None):
    reference = onnxruntime.InferenceSession(proto.SerializeToString())
    feeds = {info.name: np.asarray(x) for info, x in zip(proto.graph.input, inputs, strict=True)}
    for (name, got), want in zip(
        module.run(feeds).items(), reference.run(None, feeds), strict=True
    ):
        assert (got.dtype, find_mismatch(got, want, tolerance)) == (want.dtype, None), name
