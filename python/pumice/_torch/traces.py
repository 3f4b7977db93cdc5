"""Finds a trace of a model that holds at given sizes."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.utils._sympy.printers import PythonPrinter

from pumice._errors import ArgumentError, UnsupportedError
from pumice._ir import sizes
from pumice._ir.sizes import Size
from pumice._support.progress import step
from pumice._torch import guards, symbols
from pumice._torch.comparison import is_faithful
from pumice._torch.export import Flat, trace
from pumice._torch.inputs import axes_of
from pumice._torch.program import Program
from pumice._torch.user_operators import UserOperators

type Axes = Mapping[str, Size]
"""A size for each axis of the inputs, which is spelled INPUT:INDEX."""

_MAX_TRACES = 8


def bind_symbols(program: Program, axes: Axes) -> dict[Any, Size]:
    """PyTorch's symbols as sizes. One that is no axis by itself is a part of one, as in `2 * n`."""
    bound: dict[Any, Size] = {}
    for key, expression in sorted(program.axes.items(), key=lambda item: not item[1].is_Symbol):
        if len(unknown := expression.free_symbols - bound.keys()) == 1:
            symbol = unknown.pop()
            rest, factor = expression.subs(symbol, 0), expression.coeff(symbol)
            if not factor.is_Integer or (factor * symbol + rest - expression).expand() != 0:
                raise UnsupportedError(f"cannot tell {symbol} from {key!r}, which is {expression}")
            bound[symbol] = (axes[key] - symbols.translate(rest, bound)) // int(factor)
    return bound


def _range_of(size: Size) -> range:
    (low, high), dims = sizes.bounds(size), sizes.dims_of([size])
    is_dim = len(dims) == 1 and (dims[0].min, dims[0].max) == (low, high)
    return range(max(low, 0), high + 1, dims[0].step if is_dim else 1)


def _check_shapes(program: Program, axes: Axes, bound: Mapping[Any, Size]) -> None:
    for key, expression in program.axes.items():
        if expression.is_Integer and axes[key] != expression:
            raise ArgumentError(
                f"dims: PyTorch found that {key!r} cannot differ from {expression}; "
                "if other axes must change with it, name them too"
            )
        if (expected := symbols.translate(expression, bound)) != axes[key]:
            raise _refusal(f"{key!r} is {expected}, but it is {axes[key]}")


@dataclass(frozen=True)
class _Exception:
    """Sizes within the bounds for which a trace was not made."""

    point: guards.Point
    condition: str
    is_corner: bool
    """Whether the condition sets only these sizes apart, and not a whole range or class of them."""


def _find_exceptions(program: Program, bound: Mapping[Any, Size]) -> Iterator[_Exception]:
    names = {size: repr(key) for key, size in reversed(program.axes.items())}
    labels = {
        symbol: sympy.Symbol(names.get(symbol, str(symbol)), integer=True) for symbol in bound
    }
    ranges = {symbol: _range_of(size) for symbol, size in bound.items()}
    # Symbols that have one size always have one value.
    owners: dict[Size, Any] = {}
    alike = {symbol: owners.setdefault(size, symbol) for symbol, size in bound.items()}

    def spread(point: guards.Point) -> guards.Point:
        return {symbol: point[owner] for symbol, owner in alike.items() if owner in point}

    for symbol, allowed in program.ranges.items():
        reach = ranges[symbol]
        condition = f"{labels[symbol]} is from {allowed.start} to {allowed.stop - 1}"
        # `n != 512` makes the range end at 511, if it ended at 512.
        for size in (size for size in (*reach[:2], reach[-1]) if size not in allowed):
            is_corner = size < 2 or size in (allowed.start - 1, allowed.stop)
            yield _Exception(spread({alike[symbol]: size}), condition, is_corner)
    for guard in program.guards:
        merged = guard.xreplace(alike)
        if (first := guards.find_violation(merged, ranges)) is None:
            continue
        is_corner, points = guards.is_corner_case(merged, ranges), [first]
        if is_corner and len(first) == 1:
            ends = ({s: size} for s in first for size in (*ranges[s][:2], ranges[s][-1]))
            points += (end for end in ends if not symbols.as_function(merged)(end))
        for point in map(spread, points):
            where = " and ".join(f"{labels[symbol]} is {size}" for symbol, size in point.items())
            condition = PythonPrinter().doprint(guard.xreplace(labels))
            yield _Exception(
                point,
                f"{condition}, which fails if {where}" if point else condition,
                is_corner and bool(point),
            )


def _refusal(condition: str) -> ArgumentError:
    return ArgumentError(f"dims: PyTorch's trace of the model holds only while {condition}")


class Traces:
    """The traces of a model. An exported program has only one."""

    def __init__(self, first: Program) -> None:
        self.first = first

    def find(self, axes: Axes) -> Program:
        self._check(self.first, axes)
        return self.first

    def _check(self, program: Program, axes: Axes) -> None:
        """Fails unless the trace holds wherever the sizes' bounds reach."""
        bound = bind_symbols(program, axes)
        _check_shapes(program, axes, bound)
        for found in sorted(_find_exceptions(program, bound), key=lambda x: x.is_corner):
            if not found.is_corner or not self._holds_anyway(program, found.point, bound):
                raise _refusal(found.condition)

    def _holds_anyway(
        self, program: Program, point: guards.Point, bound: Mapping[Any, Size]
    ) -> bool:
        """PyTorch lets a program take the sizes 0 and 1 below its range, if no guard objects."""
        is_small = all(size < 2 and program.ranges[s].start <= 2 for s, size in point.items())
        tested = (guard for guard in program.guards if guard.free_symbols <= point.keys())
        return is_small and all(symbols.as_function(guard)(point) for guard in tested)


class ModelTraces(Traces):
    """A model is traced again for sizes at which it takes another path."""

    def __init__(
        self, flat: Flat, varying: Collection[str], operators: UserOperators, progress: bool | None
    ) -> None:
        self._flat = flat
        self._varying = varying
        self._operators = operators
        self._progress = progress
        self._example = axes_of(flat.example.tensors)
        self._programs: dict[tuple[int, ...], Program] = {}
        self._verdicts: dict[object, bool] = {}
        super().__init__(self._trace(self._example))

    def find(self, axes: Axes) -> Program:
        errors = []
        for program in reversed(self._programs.values()):
            try:
                self._check(program, axes)
                return program
            except ArgumentError as error:
                errors.append(error)
        ranges = {key: _range_of(size) for key, size in axes.items()}
        # At a size of 1, a model often takes a path of its own.
        nearest = {key: _nearest(ranges[key], max(n, 2)) for key, n in self._example.items()}
        if tuple(nearest.values()) in self._programs:
            raise errors[-1]
        try:
            program = self._trace(nearest)
        except UnsupportedError as error:
            raise ArgumentError(f"{errors[-1]}\nAt other sizes, {error}") from error
        self._check(program, axes)
        return program

    def _trace(self, axes: Mapping[str, int]) -> Program:
        with step("exporting from PyTorch", self._progress):
            program = trace(self._flat, self._resize(axes), self._varying, self._operators)
        if len(self._programs) == _MAX_TRACES:
            del self._programs[list(self._programs)[1]]
        self._programs[tuple(axes.values())] = program
        return program

    def _resize(self, axes: Mapping[str, int]) -> list[Any]:
        """The example's tensors, cut or repeated to these sizes."""
        tensors = []
        for name, tensor in self._flat.example.tensors.items():
            shape = [axes[f"{name}:{index}"] for index in range(tensor.dim())]
            if tensor.numel():
                counts = [math.ceil(a / b) for a, b in zip(shape, tensor.shape, strict=True)]
                tensor = tensor.repeat(counts)[tuple(map(slice, shape))]
            tensors.append(tensor.contiguous() if tensor.numel() else tensor.new_zeros(shape))
        return tensors

    def _holds_anyway(
        self, program: Program, point: guards.Point, bound: Mapping[Any, Size]
    ) -> bool:
        """Runs the trace and the model in PyTorch, at the sizes that a guard sets apart."""
        example = bind_symbols(program, self._example)
        values = {s: _nearest(_range_of(bound[s]), sizes.bounds(n)[0]) for s, n in example.items()}
        values |= point
        axes = {key: symbols.as_function(size)(values) for key, size in program.axes.items()}
        key = id(program), *axes.values()
        if key not in self._verdicts:
            with step("comparing the trace with the model", self._progress), torch.no_grad():
                self._verdicts[key] = is_faithful(program, self._flat, self._resize(axes))
        return self._verdicts[key]


def _nearest(allowed: range, size: int) -> int:
    return allowed[min(max(-(-(size - allowed.start) // allowed.step), 0), len(allowed) - 1)]
