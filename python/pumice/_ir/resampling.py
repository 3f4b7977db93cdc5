"""Reads a tensor between its elements: nearest, linear or cubic."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import functions, indexing, layers, sizes, text, views
from pumice._ir.sizes import Size
from pumice._ir.text import BOOL, I32, I64
from pumice._ir.values import Constant, Value

# Up to this many taps are spelled out as a sum, which fuses with its neighbours.
_MAX_UNROLLED_TAPS = 16
MAX_SAMPLED_TAPS = 64
# Each mode rounds `n / d` as `(2 * n + a * d + b) // (2 * d)`, with these values of (a, b).
ROUNDINGS = {
    "round_prefer_floor": (1, -1),
    "round_prefer_ceil": (1, 0),
    "floor": (0, 0),
    "ceil": (2, -1),
}


# Indices and weights, with the taps along the last axis.
type _Taps = tuple[Value, Value]


@dataclass(frozen=True)
class Filter:
    """Linear, or cubic with Keys' coefficient. A `stretch` above 1 widens it, against aliasing."""

    cubic: float | None = None
    stretch: Size = 1
    stretch_divisor: Size = 1

    @property
    def reach(self) -> int:
        """The number of taps on each side."""
        radius = 1 if self.cubic is None else 2
        widest = sizes.bounds(self.stretch)[1] / max(sizes.bounds(self.stretch_divisor)[0], 1)
        return math.ceil(radius * max(widest, 1))

    def taps(self, floor: Value, fraction: Value) -> _Taps:
        rank = floor.rank
        offsets = indexing.positions(2 * self.reach) - (self.reach - 1)
        distance = abs(ew.cast(offsets, fraction.dtype) - views.add_axis(fraction, rank))
        if self.stretch != self.stretch_divisor:
            scale = ew.divide(
                *(indexing.size(n, fraction.dtype) for n in (self.stretch_divisor, self.stretch))
            )
            distance = distance * ew.minimum(scale, 1)
        return views.add_axis(floor, rank) + offsets, self._weigh(distance)

    def _weigh(self, distance: Value) -> Value:
        if (a := self.cubic) is None:
            return ew.maximum(1 - distance, 0)
        near = functions.horner(distance, [a + 2, -a - 3, 0, 1])
        # Written as a product, so that the weight is exactly 0 at distances 1 and 2.
        rest = ew.minimum(distance, 2) - 2
        far = (distance - 1) * a * (rest * rest)
        return ew.select(ew.less(distance, 1), near, far)


@dataclass(frozen=True)
class Line:
    """Output i of `count` reads the input at `(slope * i + offset) / divisor`.

    Integers keep ties exact, and no choice of precision rounds them. A divisor of 0 counts as 1,
    and with `lone_at_zero` an only output reads the first input.
    """

    count: Size
    slope: Size
    offset: Size
    divisor: Size
    lone_at_zero: bool = False

    def coordinates(self) -> tuple[Value, Value]:
        """The numerators, and their divisor."""
        slope, offset, divisor = (
            max(map(abs, sizes.bounds(n))) for n in (self.slope, self.offset, self.divisor)
        )
        largest = 2 * (slope * sizes.bounds(self.count)[1] + offset + divisor)
        if largest >= 2**63:
            raise UnsupportedError("the coordinates do not fit in 64 bits")
        dtype = I32 if largest < 2**31 else I64
        number = functools.partial(indexing.size, dtype=dtype)
        steps = indexing.positions(self.count, dtype=dtype) * number(self.slope)
        numerators = steps + number(self.offset)
        if self.lone_at_zero:
            numerators = ew.select(ew.equal(number(self.count), 1), 0, numerators)
        return numerators, ew.maximum(number(self.divisor), 1)

    def is_inside(self, length: Size) -> Value:
        numerators, divisor = self.coordinates()
        last = indexing.size(length - 1, I64) * ew.cast(divisor, I64)
        return ew.greater_equal(numerators, 0) & ew.less_equal(ew.cast(numerators, I64), last)


def resize_nearest(x: Value, axis: int, line: Line, rounding: str) -> Value:
    wholes, nudge = ROUNDINGS[rounding]
    length = x.shape[axis]
    factor = sizes.divide_exactly([line.count], [length])
    if isinstance(factor, int) and factor > 0 and line.slope * factor == line.divisor:
        first = 2 * line.offset + wholes * line.divisor + nudge
        slack = 2 * line.slope - 1 - first
        if min(sizes.bounds(first)[0], sizes.bounds(slack)[0]) >= 0:
            return views.repeat_each(x, axis, factor)
    numerators, divisor = line.coordinates()
    doubled = numerators * 2 + (divisor * wholes + nudge)
    indices = ew.cast(doubled / (divisor * 2), I32)
    return indexing.take(x, _clamp(indices, length), axis)


def resize(x: Value, axes: dict[int, tuple[Line, Filter]], *, exclude_outside: bool) -> Value:
    """Taps beyond an edge read the edge or, with `exclude_outside`, do not count."""
    y = _to_floats(x)
    taps = {axis: _find_taps(y, axis, *way, exclude_outside) for axis, way in axes.items()}
    if math.prod(2 * shape.reach for _, shape in axes.values()) <= _MAX_UNROLLED_TAPS:
        y = _blend(y, list(taps.items()))
    else:
        for axis, (indices, weights) in taps.items():
            spread = views.reshape(weights, [*weights.shape, *[1] * (x.rank - axis - 1)])
            y = layers.reduce("sum", indexing.take(y, indices, axis) * spread, [axis + 1])
    return (ew.cast if text.is_float(x.dtype) else functions.round_into)(y, x.dtype)


def _find_taps(x: Value, axis: int, line: Line, shape: Filter, exclude_outside: bool) -> _Taps:
    numerators, divisor = line.coordinates()
    # Coordinates inside the image are above -1, and division rounds toward zero.
    floor = (numerators + divisor) / divisor - 1
    rest = numerators - floor * divisor
    fraction = ew.cast(rest, x.dtype) / ew.cast(divisor, x.dtype)
    indices, weights = shape.taps(ew.cast(floor, I32), fraction)
    inside = _clamp(indices, x.shape[axis])
    if exclude_outside:
        weights = ew.select(ew.equal(inside, indices), weights, 0)
    if exclude_outside or shape.stretch != shape.stretch_divisor:
        weights = weights / layers.reduce("sum", weights, [1], keep_axes=True)
    return inside, weights


def _blend(x: Value, axes: Sequence[tuple[int, _Taps]]) -> Value:
    """Every tap reads `x` itself, so that nothing needs storing between the axes."""
    if not axes:
        return x
    (axis, (indices, weights)), *others = axes
    terms = (
        _blend(indexing.take(x, at, axis), others) * views.along(weight, axis, x.rank)
        for at, weight in zip(views.unstack(indices, 1), views.unstack(weights, 1), strict=True)
    )
    return functools.reduce(ew.add, terms)


def sample(x: Value, coordinates: Sequence[Value], shape: Filter | None, padding: str) -> Value:
    """`[N, C, ...]` at points `[N, P]`, with a tensor for each spatial axis, gives `[N, C, P]`.

    No filter means nearest. `padding` is zeros, border, reflect (about the outer elements'
    centres) or symmetric (about their edges).
    """
    image = x.shape[2:]
    if shape and (count := (2 * shape.reach) ** len(image)) > MAX_SAMPLED_TAPS:
        raise UnsupportedError(f"each point has {count} taps; the limit is {MAX_SAMPLED_TAPS}")
    flat: Value = Constant([[[0]]], I32)
    weights: Value = Constant([[[1]]], coordinates[0].dtype)
    counts: Value = Constant([[[True]]], BOOL)
    for length, coordinate in zip(image, coordinates, strict=True):
        coordinate = ew.clamp(coordinate, -(2**30), 2**30)
        if shape:
            # Use fixed point, because `precision` could narrow a float coordinate that is stored.
            fixed = ew.cast(coordinate * 2**32, I64)
            fraction = ew.cast(fixed & (2**32 - 1), coordinate.dtype)
            floor = ew.cast(fixed >> 32, I32)
            indices, factors = shape.taps(floor, fraction * 2**-32)
            weights = _pair(ew.multiply, weights, factors)
        else:
            indices = views.add_axis(ew.cast(ew.round_even(coordinate), I32), 2)
        if padding in ("zeros", "border"):
            inside = _clamp(indices, length)
        else:
            inside = indexing.mirror(indices, length, repeat_edge=padding == "symmetric")
        counts = _pair(ew.bitwise_and, counts, ew.equal(inside, indices))
        flat = _pair(ew.add, flat * indexing.size(length), inside)
    terms = []
    for tap in zip(*(views.unstack(t, 2) for t in (flat, counts, weights)), strict=True):
        at, is_inside, weight = (views.add_axis(part, 1) for part in tap)
        read = indexing.gather(views.merge_axes(x, 2, x.rank), at, 2)
        read = ew.select(is_inside, read, 0) if padding == "zeros" else read
        terms.append(read * weight if shape else read)
    return functools.reduce(ew.add, terms)


def grid_sample(
    x: Value, grid: Value, shape: Filter | None, padding: str, *, aligned: bool
) -> Value:
    """Reads `[N, C, ...]` at points `[N, ..., axes]`, whose coordinates run from -1 to 1.

    No filter means nearest. `padding` is zeros, border or reflection. With `aligned`, -1 and 1
    are the centres of the outer elements, and not their edges.
    """
    if padding == "reflection":
        padding = "reflect" if aligned else "symmetric"

    data = _to_floats(x) if shape else x
    grid = ew.cast(grid, data.dtype) if shape else ew.widen(grid)
    points = views.merge_axes(grid, 1, grid.rank - 1)
    coordinates = []
    for length, point in zip(x.shape[2:], reversed(views.unstack(points, 2)), strict=True):
        doubled = (point + 1) * indexing.size(length - aligned, point.dtype)
        coordinates.append((doubled if aligned else doubled - 1) * 0.5)
    y = ew.cast(sample(data, coordinates, shape, padding), x.dtype)
    return views.split_axis(y, 2, grid.shape[1:-1])


def _to_floats(x: Value) -> Value:
    if x.dtype == BOOL:
        raise UnsupportedError("booleans cannot be interpolated")
    return ew.widen(x) if text.is_float(x.dtype) else ew.cast(x, text.F32)


def _pair(combine: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    """Each tap of `a` with each of `b`."""
    return views.merge_axes(combine(views.add_axis(a, 3), views.add_axis(b, 2)), 2, 4)


def _clamp(indices: Value, length: Size) -> Value:
    return ew.clamp(indices, 0, indexing.size(length - 1))
