"""The work that is timed: each operation's operands, its cost, and its result in NumPy and f64."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from tensors import Array, Tensor

erf = np.vectorize(math.erf, otypes=[np.float64])


def widen(array: Array) -> Array:
    return np.asarray(array, np.float64)


class Operation(ABC):
    @property
    @abstractmethod
    def operands(self) -> list[Tensor]:
        """The first is always an input; the others may be constant."""

    @property
    @abstractmethod
    def result(self) -> Tensor: ...

    @property
    @abstractmethod
    def flops(self) -> int: ...

    @abstractmethod
    def compute(self, operands: list[Array], rows: Array, columns: Array) -> Array:
        """Some rows and columns of the result, seen as a matrix that is `width` wide."""

    @property
    def width(self) -> int:
        return self.result.shape[-1]

    @property
    def bytes(self) -> int:
        """The least traffic: every operand read once, and the result written."""
        return sum(tensor.bytes for tensor in [*self.operands, self.result])


@dataclass(frozen=True)
class Contraction(Operation):
    m: int
    n: int
    k: int

    @property
    def result(self) -> Tensor:
        return Tensor("y", (self.m, self.n), "f16")

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k


@dataclass(frozen=True)
class Product(Contraction):
    type: str = "f16"
    constant: bool = True
    bias_gelu: bool = False

    @property
    def operands(self) -> list[Tensor]:
        x = Tensor("x", (self.m, self.k), self.type)
        w = Tensor("w", (self.k, self.n), self.type, deviation=self.k**-0.5)
        return [x, w, Tensor("bias", (self.n,), self.type)] if self.bias_gelu else [x, w]

    @property
    def result(self) -> Tensor:
        return Tensor("y", (self.m, self.n), self.type)

    def compute(self, operands: list[Array], rows: Array, columns: Array) -> Array:
        y = widen(operands[0][rows]) @ widen(operands[1].take(columns, axis=1))
        if not self.bias_gelu:
            return y
        y += operands[2][columns]
        return widen(y * (1 + erf(y / math.sqrt(2))) / 2)


@dataclass(frozen=True)
class Quantized(Contraction):
    """4-bit weights, laid out as `pumice.quantized_linear` takes them."""

    group: int = 128

    @property
    def operands(self) -> list[Tensor]:
        # With scales of both signs and of this size, a chain of layers neither grows nor fades.
        deviation = (self.k * float(np.mean(np.arange(-8, 8) ** 2))) ** -0.5
        return [
            Tensor("x", (self.m, self.k), "f16"),
            Tensor("codes", (self.n, self.k // 2), "i8"),
            Tensor("scales", (self.k // self.group, self.n), "f16", deviation),
        ]

    def compute(self, operands: list[Array], rows: Array, columns: Array) -> Array:
        x, packed, scales = operands
        pairs = packed[columns]
        codes = np.stack([pairs & 15, pairs >> 4 & 15], -1).reshape(len(columns), -1, self.group)
        weights = (codes - 8) * widen(scales[:, columns]).T[..., None]
        return widen(widen(x[rows]) @ weights.reshape(len(columns), self.k).T)


@dataclass(frozen=True)
class IntegerProduct(Contraction):
    """Of bytes, summed exactly, with a scale for each output."""

    @property
    def operands(self) -> list[Tensor]:
        return [
            Tensor("x", (self.m, self.k), "i8"),
            Tensor("w", (self.n, self.k), "i8"),
            Tensor("scales", (self.n,), "f32", deviation=self.k**-0.5 / 64**2),
        ]

    def compute(self, operands: list[Array], rows: Array, columns: Array) -> Array:
        x, w, scales = operands
        return widen(widen(x[rows]) @ widen(w[columns]).T * scales[columns])


@dataclass(frozen=True)
class Convolution(Operation):
    """Of square f16 images, channels last, padded by half the window."""

    batch: int
    size: int
    inputs: int
    outputs: int
    window: int
    stride: int = 1

    @property
    def padding(self) -> int:
        return self.window // 2

    @property
    def operands(self) -> list[Tensor]:
        filters = (self.window, self.window, self.inputs, self.outputs)
        return [
            Tensor("x", (self.batch, self.size, self.size, self.inputs), "f16"),
            Tensor("w", filters, "f16", deviation=self.inputs**-0.5 / self.window),
        ]

    @property
    def result(self) -> Tensor:
        size = (self.size - 1) // self.stride + 1
        return Tensor("y", (self.batch, size, size, self.outputs), "f16")

    @property
    def flops(self) -> int:
        return 2 * self.result.count * self.inputs * self.window**2

    def compute(self, operands: list[Array], rows: Array, columns: Array) -> Array:
        x, w = operands
        image, top, left = np.unravel_index(rows, self.result.shape[:3])
        y = np.zeros((len(rows), len(columns)))
        for i, j in np.ndindex(self.window, self.window):
            place = np.stack([top * self.stride + i, left * self.stride + j]) - self.padding
            inside = ((place >= 0) & (place < self.size)).all(axis=0)
            y[inside] += widen(x[image[inside], *place[:, inside]]) @ widen(w[i, j][:, columns])
        return y


@dataclass(frozen=True)
class Attention(Operation):
    heads: int
    tokens: int
    depth: int
    causal: bool = False

    @property
    def operands(self) -> list[Tensor]:
        return [replace(self.result, name=name) for name in "qkv"]

    @property
    def result(self) -> Tensor:
        return Tensor("y", (1, self.heads, self.tokens, self.depth), "f16")

    @property
    def flops(self) -> int:
        return (2 if self.causal else 4) * self.result.count * self.tokens

    def compute(self, operands: list[Array], rows: Array, columns: Array) -> Array:
        (q, k, v), results = (x[0] for x in operands), []
        for head, token in zip(*np.divmod(rows, self.tokens), strict=True):
            seen = token + 1 if self.causal else self.tokens
            weights = np.exp(widen(k[head, :seen]) @ widen(q[head, token]) * self.depth**-0.5)
            results.append(weights @ widen(v[head, :seen]) / weights.sum())
        return np.array(results)[:, columns]


@dataclass(frozen=True)
class Stream(Operation):
    count: int
    type: str = "f32"

    @property
    def result(self) -> Tensor:
        return Tensor("y", (self.count,), self.type)

    @property
    def width(self) -> int:
        return 256


@dataclass(frozen=True)
class Polynomial(Stream):
    degree: int = 8

    @property
    def operands(self) -> list[Tensor]:
        x = Tensor("x", (self.count,), self.type, deviation=0.5)
        return [x, Tensor("coefficients", (self.degree + 1,), self.type)]

    @property
    def flops(self) -> int:
        return 2 * self.degree * self.count

    def compute(self, operands: list[Array], rows: Array, columns: Array) -> Array:
        x = operands[0].reshape(-1, self.width)[np.ix_(rows, columns)]
        return widen(np.polyval(widen(operands[1]), widen(x)))


@dataclass(frozen=True)
class Copy(Stream):
    """The ceiling on bandwidth."""

    @property
    def operands(self) -> list[Tensor]:
        return [Tensor("x", (self.count,), self.type, deviation=0.5)]

    @property
    def flops(self) -> int:
        return 0

    def compute(self, operands: list[Array], rows: Array, columns: Array) -> Array:
        return widen(operands[0].reshape(-1, self.width)[np.ix_(rows, columns)])


@dataclass(frozen=True)
class MultiplyAdd(Operation):
    """The ceiling on arithmetic: one thin product, summed again and again from registers."""

    m: int
    repeats: int
    n: ClassVar[int] = 512
    k: ClassVar[int] = 16

    @property
    def operands(self) -> list[Tensor]:
        return [Tensor("x", (self.m, self.k), "f16"), Tensor("w", (self.k, self.n), "f16")]

    @property
    def result(self) -> Tensor:
        return Tensor("y", (self.m, self.n), "f32")

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k * self.repeats

    def compute(self, operands: list[Array], rows: Array, columns: Array) -> Array:
        return widen(widen(operands[0][rows]) @ widen(operands[1][:, columns]) * self.repeats)
