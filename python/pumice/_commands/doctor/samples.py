"""The small models that `pumice doctor` checks, and the larger ones that it times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pumice import graph as g

_MULTIPLY_ADDS = g.custom(
    """
    void main() {
        uint i = gl_GlobalInvocationID.x;
        vec4 a = vec4(input0[i]) + vec4(0, 1, 2, 3), b = a + 4, c = a + 8, d = a + 12;
        vec4 x = vec4(input0[0] / 16);
        for (int trip = 0; trip < 64; ++trip) {
            #define STEP a = fma(a, x, x); b = fma(b, x, x); c = fma(c, x, x); d = fma(d, x, x);
            STEP STEP STEP STEP STEP STEP STEP STEP
        }
        output0[i] = dot(a + b, c + d);
    }""",
    invocations=128,
)
_FLOPS_OF_AN_INVOCATION = 64 * 8 * 16 * 2


@dataclass(frozen=True)
class KnownAnswer:
    schedule: str
    label: str
    graph: g.Graph
    inputs: list[Any]
    answer: Any


@dataclass(frozen=True)
class Workload:
    label: str
    graph: g.Graph
    unit: str
    amount: float
    """Billions of bytes or of operations in a run."""


def list_known_answers(has_matrices: bool) -> Iterator[KnownAnswer]:
    """One for each kind of schedule, at sizes that leave tiles partly empty."""
    rng = np.random.default_rng(0)

    def normal(dtype: str, *shape: int) -> Any:
        return rng.standard_normal(shape).astype(dtype)

    def case(
        schedule: str, label: str, layer: Callable[..., g.Tensor], answer: Any, *inputs: Any
    ) -> KnownAnswer:
        graph = _build(layer, *((x.shape, x.dtype) for x in inputs))
        return KnownAnswer(schedule, label, graph, list(inputs), answer)

    def product(schedule: str, dtype: str, rows: int, bits: int | None = None) -> KnownAnswer:
        x, matrix = normal(dtype, rows, 96), normal(dtype, 40, 96)
        stored = g.quantize(matrix, bits, 32) if bits else matrix
        exact = stored.dequantize() if isinstance(stored, g.Quantized) else matrix
        answer = x.astype(float) @ exact.astype(float).T
        label = f"{dtype} by {bits} bits" if bits else dtype
        return case(schedule, label, lambda graph, x: _linear(graph, x, stored), answer, x)

    def attention(schedule: str) -> KnownAnswer:
        q, k, v = (normal("float16", 1, 2, count, 32) for count in (19, 37, 37))
        answer = _softmax(q.astype(float) @ k.astype(float).swapaxes(2, 3) / np.sqrt(32)) @ v
        return case(schedule, "float16", lambda _, *qkv: g.attention(*qkv), answer, q, k, v)

    x = normal("float32", 3, 333)
    yield case("map", "sin", lambda _, x: g.sin(100 * x), np.sin(100 * x), x)
    halves = x.astype("float16")
    yield case("map", "rounding", lambda _, x: x.astype("float16").astype("float32") - x,
               halves - x, x)  # fmt: skip
    yield case("row_reduce", "softmax", lambda _, x: g.softmax(x), _softmax(x), x)
    a, b = normal("float32", 50, 3, 4), normal("float32", 50, 4, 2)
    yield case("small_batch", "float32", lambda _, a, b: a @ b, a @ b, a, b)
    yield product("gemv", "float32", 1)
    yield product("gemv", "float16", 1, bits=4)
    yield product("register_tile", "float32", 37)
    yield attention("team_attention")
    if has_matrices:
        yield product("staged_matrix", "float16", 37)
        yield product("packed_matrix", "float16", 37)
        yield product("packed_matrix", "float16", 37, bits=4)
        yield attention("matrix_attention")


def list_workloads(side: int) -> Iterator[Workload]:
    """The first of each unit is a ceiling. Matrices of this `side` should not fit a cache."""

    def moving(label: str, layer: Callable[..., g.Tensor]) -> Workload:
        graph = _build(layer, ((side // 2, side), "float32"))
        return Workload(label, graph, "GB/s", 4e-9 * side**2)

    def product(dtype: str, rows: int, size: int) -> g.Graph:
        matrix = np.resize(np.linspace(-1, 1, 1021, dtype=dtype), (size, size))
        return _build(lambda graph, x: _linear(graph, x, matrix), ((rows, size), dtype))

    yield moving("copy", lambda _, x: -x)
    yield moving("softmax", lambda _, x: g.softmax(x))
    yield Workload("row by matrix, float16", product("float16", 1, side), "GB/s", 2e-9 * side**2)
    count = side**2 // 64
    graph = _build(lambda _, x: _MULTIPLY_ADDS(x), ((count,), "float32"))
    yield Workload(
        "multiply-adds, float32", graph, "GFLOP/s", 1e-9 * count * _FLOPS_OF_AN_INVOCATION
    )
    size = side // 4
    for dtype in ("float32", "float16"):
        yield Workload(f"product, {dtype}", product(dtype, size, size), "GFLOP/s", 2e-9 * size**3)


def _build(layer: Callable[..., g.Tensor], *types: tuple[tuple[int, ...], Any]) -> g.Graph:
    graph = g.Graph()
    inputs = [graph.input(f"x{i}", shape, dtype) for i, (shape, dtype) in enumerate(types)]
    graph.entry("main", inputs, {"y": layer(graph, *inputs)})
    return graph


def _linear(graph: g.Graph, x: g.Tensor, matrix: Any) -> g.Tensor:
    return g.linear(x, graph.weight("matrix", matrix))


def _softmax(x: Any) -> Any:
    powers = np.exp(x.astype(float))
    return powers / powers.sum(-1, keepdims=True)
