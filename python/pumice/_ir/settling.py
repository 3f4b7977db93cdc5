"""Turns a function's measured sizes into what the compiler knows.

The host reads a size if it has to check it, or if heavy work depends on it. That size becomes a
dimension of the module, and the ops after it become the body of a `pumice.measure`. Every other
size stays on the device (see `padding`), until an output's size is read at the end.
"""

import shlex
from collections import ChainMap
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pumice._errors import NeedsBoundsError, UnsupportedError
from pumice._ir import control, padding, prefixes, ragged, sizes, suppression
from pumice._ir.module import Function
from pumice._ir.sizes import MAX_DIMS, Dim, Size
from pumice._ir.text import Sizes
from pumice._ir.values import (
    Group,
    Measured,
    Member,
    Operation,
    Region,
    Trust,
    Value,
    as_data,
    find_operations,
    locate,
    next_serial,
    with_nested,
)

PREFIX = "measured:"
# Work on more elements than this takes longer than the host does to read a size.
_MAX_PADDED_ELEMENTS = 1 << 24
_LOOPS = ("pumice.for", "pumice.while")


def settle(function: Function, dims: list[Dim], pinned: Sequence[Measured] = ()) -> Function:
    """Adds to the module's `dims`. The host checks `pinned` even though no size uses them."""
    results = [*function.outputs.values(), *function.updates.values()]
    operations = find_operations([*results, *(dim.count for dim in pinned)])
    nested = list(with_nested(operations))
    measured = {dim.count: dim for dim in (*pinned, *(d for op in nested for d in op.measured))}
    if not measured:
        return function
    _check_bounds(measured.values())
    read = {dim for dim in measured.values() if dim.trust != Trust.HOLDS}
    read.update(dim for op in nested for dim in Measured.within(_find_needed_sizes(op)))
    wanted = {
        source: prefixes.count_wanted(dim, nested, results)
        for dim in measured.values()
        if (source := suppression.find_source(dim))
    }
    body = _Body(_Plan(dims, sorted(read, key=lambda dim: dim.count.serial), wanted), ChainMap())
    body.convert(operations)
    settled = iter(body.finish(body.trim(results)))
    outputs = {name: next(settled) for name in function.outputs}
    return replace(
        function, outputs=outputs, updates=dict(zip(function.updates, settled, strict=True))
    )


def _check_bounds(dims: Iterable[Measured]) -> None:
    if guessed := [dim for dim in dims if dim.trust == Trust.GUESSED]:
        flags = " ".join(f"--dim {shlex.quote(f'{x.name}={x.min}..MAX')}" for x in guessed)
        raise NeedsBoundsError(
            f"the model computes sizes from its data, and each needs bounds; give {flags}",
            {dim.name: (dim.min, dim.max) for dim in guessed},
        )


def _find_needed_sizes(op: Operation) -> Iterator[Size]:
    """The sizes that `op` cannot, or had better not, take padded."""
    if op.regions or isinstance(op, Member) or op.name in ("measure", suppression.NAME):
        yield from op.attribute_sizes
    elif not padding.has_rule(op):
        yield from (size for x in (op, *op.operands) for size in x.shape)
        yield from op.attribute_sizes
    elif op.measured and sizes.bounds(sizes.product(op.shape))[1] > _MAX_PADDED_ELEMENTS:
        yield from op.shape


class _Plan:
    """What the bodies of one function share."""

    def __init__(self, dims: list[Dim], read: Sequence[Measured], wanted: dict[Value, int]) -> None:
        self._dims = dims
        self._own: set[str] = set()
        self._reserved = {dim.name for dim in read}
        self.wanted = wanted
        """For each suppression, how many of its boxes the model looks at."""
        self.numbered: dict[Dim, tuple[int, Dim]] = {
            dim: self.declare(Dim(_name_of(dim), dim.min, dim.max, dim.step), bool(dim.name))
            for dim in read
        }
        self.indices = {dim.count: self.numbered[dim][0] for dim in read}

    def declare(self, dim: Dim, owns_name: bool = False) -> tuple[int, Dim]:
        """Entry points share a dimension if they measure it alike."""
        while (
            dim.name in self._own
            or (dim.name in self._reserved and not owns_name)
            or any(other.name == dim.name and other != dim for other in self._dims)
        ):
            dim = replace(dim, name=f"{dim.name}+")
        self._own.add(dim.name)
        self._dims += [] if dim in self._dims else [dim]
        if len(self._dims) > MAX_DIMS:
            raise UnsupportedError(
                f"the size {dim.name!r} takes the model past the limit of {MAX_DIMS} dimensions"
            )
        return self._dims.index(dim), dim


def _name_of(dim: Measured) -> str:
    return dim.name or PREFIX + (dim.count.location or "size")


class _Measurement(NamedTuple):
    value: Value
    dimension: int
    location: str | None
    serial: int


class _Body:
    """Makes new ops for those of the function itself, or of one region."""

    def __init__(self, plan: _Plan, outer: ChainMap[Value, Value]) -> None:
        self._plan = plan
        self.values: ChainMap[Value, Value] = outer.new_child()
        self._members: MutableMapping[Value, list[Value]] = {}
        self._measurements: list[_Measurement] = []
        self._padder = padding.Padder(lambda dim: self.get(dim.count), plan.numbered, next_serial())

    def get(self, x: Value) -> Value:
        return self.values.get(x, x)

    def convert(self, operations: Iterable[Operation]) -> None:
        for op in operations:
            operands = list(map(self.get, op.operands))
            if isinstance(op, Member):
                self.values[op] = self._members[op.operands[0]][op.index]
            elif isinstance(op, Group):
                self._members[op] = locate(self._convert_group(op, operands), op.location)
            else:
                (self.values[op],) = locate([self._convert_one(op, operands)], op.location)
            if op in self._plan.indices:
                self._record(self.values[op], self._plan.indices[op], op.location)

    def _convert_one(self, op: Operation, operands: list[Value]) -> Value:
        if op.name == "measure":
            return operands[0]
        involved = [*op.attribute_sizes, *(size for x in (op, *op.operands) for size in x.shape)]
        is_ours = op.name in ("conform", "total") or (op.name == "pumice.concat" and op.measured)
        if is_ours or any(map(self._padder.is_padded, involved)):
            return as_data(self._padder.apply(op, operands))
        return self._copy(op, operands)

    def _copy[T: Operation](self, op: T, operands: list[Value]) -> T:
        other = op.with_operands(operands)
        other.shape, other.attributes, other.measured = self._like(op).shape, self._resize(op), ()
        return other

    def _like(self, x: Value) -> Value:
        return Value(map(self._padder.room, x.shape), x.dtype)

    def _resize(self, op: Operation) -> dict[str, Any]:
        return {
            key: Sizes(tuple(map(self._padder.room, x.items))) if isinstance(x, Sizes) else x
            for key, x in op.attributes.items()
        }

    def _convert_group(self, op: Group, operands: list[Value]) -> list[Value]:
        if op.name == suppression.NAME:
            is_real = self._padder.find_real(op.operands[0].shape)
            return suppression.expand(op, operands, is_real, self._plan.wanted[op])
        if op.name in _LOOPS:
            return self._convert_loop(op, operands)
        if op.regions:
            start = next_serial()
            bodies = [_Body(self._plan, self.values)._convert_region(x) for x in op.regions]
            return control.wrap(op.name, as_data(operands[0]), bodies, start)
        other = self._copy(op, operands)
        other.types = list(map(self._like, op.types))
        return other.results()

    def _convert_loop(self, op: Group, operands: list[Value]) -> list[Value]:
        (region,) = op.regions
        loop, body = control.Loop(operands[: len(op.types)]), _Body(self._plan, self.values)
        trips = {x: control.trip_number() for x in region.arguments[len(operands) :]}
        body.values.update(zip(region.arguments, loop.carried, strict=False))
        body.values.update(trips)
        results = body._convert_region(region)
        return loop.close(op.name, results, list(trips.values()), self._resize(op))

    def _convert_region(self, region: Region) -> list[Value]:
        self.convert(region.operations())
        return self.finish([self.get(x) for x in region.results])

    def _record(self, count: Value, dimension: int, location: str | None) -> None:
        (count,) = locate([as_data(count)], location)
        self._measurements.append(_Measurement(count, dimension, location, next_serial()))

    def trim(self, results: Sequence[Value]) -> list[Value]:
        """The function's results without their padding, for which the host reads their sizes."""
        shapes = (size for x in results for size in x.shape)
        padded = {
            size: self._padder.length(size) for size in shapes if self._padder.is_padded(size)
        }
        real: dict[Size, Size] = {}
        for size, length in padded.items():
            last = max(Measured.within([size]), key=lambda dim: dim.count.serial)
            low, high = (max(n, 0) for n in sizes.bounds(size))
            index, dim = self._plan.declare(Dim(_name_of(last), low, high))
            self._record(length, index, last.count.location)
            real[size] = dim.as_size(index)
        trimmed = []
        for x in results:
            y = ragged.refit(self.get(x), {i: real[n] for i, n in enumerate(x.shape) if n in real})
            trimmed += locate([y], x.location if isinstance(x, Operation) else None)
        return trimmed

    def finish(self, results: list[Value]) -> list[Value]:
        """The results, with the ops after each measurement in its body."""
        for count, index, location, serial in reversed(self._measurements):
            later = (x for x in results if isinstance(x, Operation) and x.serial > serial)
            if inner := list[Value](dict.fromkeys(later)):
                made = control.wrap("pumice.measure", count, [inner], serial, {"dimension": index})
                outer = dict(zip(inner, locate(made, location), strict=True))
                results = [outer.get(x, x) for x in results]
        return results
