"""Operators that draw random numbers."""

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import randomness
from pumice._ir.sizes import Shape
from pumice._ir.text import F32, DType
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator
from pumice._onnx.tensors import element_type

_LIMITS = "The numbers are not ONNX Runtime's."


def _read_key(node: Node) -> randomness.Key:
    seed = np.float32(node.attribute("seed", 0)).view(np.uint32)
    return randomness.Key(int(seed), next(node.scope.context.draws))


def _read_type(node: Node) -> tuple[Shape, DType]:
    code = node.attribute("dtype")
    shape = node.inputs[0].shape if node.inputs else tuple(node.attribute("shape"))
    return shape, node.inputs[0].dtype if code is None else element_type(code)


@operator("RandomUniform", "dtype", "seed", "shape", limits=_LIMITS)
@operator("RandomUniformLike", "dtype", "seed", limits=_LIMITS)
def random_uniform(node: Node, *, low: float, high: float) -> Value:
    shape, dtype = _read_type(node)
    return ew.cast(randomness.uniform(_read_key(node), shape) * (high - low) + low, dtype)


@operator("RandomNormal", "dtype", "seed", "shape", limits=_LIMITS)
@operator("RandomNormalLike", "dtype", "seed", limits=_LIMITS)
def random_normal(node: Node, *, mean: float, scale: float) -> Value:
    shape, dtype = _read_type(node)
    return ew.cast(randomness.normal(_read_key(node), shape) * scale + mean, dtype)


@operator("Bernoulli", "dtype", "seed", limits=_LIMITS)
def bernoulli(node: Node) -> Value:
    shape, dtype = _read_type(node)
    chances = ew.cast(node.inputs[0], F32)
    return ew.cast(ew.less(randomness.uniform(_read_key(node), shape), chances), dtype)


@operator("Multinomial", "dtype", "seed", limits=_LIMITS)
def multinomial(node: Node, logits: Value, *, sample_size: int) -> Value:
    if logits.rank != 2:
        raise ModelError(f"expected an input of [batch, classes], found {logits}")
    classes = randomness.categorical(_read_key(node), logits, sample_size)
    return ew.cast(classes, _read_type(node)[1])
