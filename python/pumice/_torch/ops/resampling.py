"""Upsampling, and sampling at computed points."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, resampling, sizes, values, views
from pumice._ir.resampling import Filter, Line
from pumice._ir.sizes import Size
from pumice._ir.values import Value
from pumice._torch.registry import operator

_MAX_DENOMINATOR = 2**16


@dataclass(frozen=True)
class _Scaling:
    """An axis goes from `length` to `count` elements, and is stretched by `above / below`."""

    axis: int
    length: Size
    count: Size
    above: Size
    below: Size
    factor: float | None


def _read_scalings(
    x: Value, counts: Sequence[Size] | None, factors: Sequence[Any]
) -> list[_Scaling]:
    """The scaling of each axis that changes. `factors` is a list, or a number for each axis."""
    if len(factors) == 1 and not isinstance(factors[0], float):
        factors = factors[0] or [None] * (x.rank - 2)
    scalings = []
    for axis, (length, factor) in enumerate(zip(x.shape[2:], factors, strict=True), start=2):
        if isinstance(factor, Value):
            raise UnsupportedError("the scale is known only at run time")
        above: Size
        below: Size
        if factor:
            above, below = Fraction(factor).limit_denominator(_MAX_DENOMINATOR).as_integer_ratio()
            scaled = (
                math.floor(length * factor) if isinstance(length, int) else length * above // below
            )
            count = counts[axis - 2] if counts else scaled
        else:
            assert counts
            count = counts[axis - 2]
            whole = sizes.divide_exactly([count], [length])
            above, below = (whole, 1) if isinstance(whole, int) else (count, length)
        if count != length:
            scalings.append(_Scaling(axis, length, count, above, below, factor))
    return scalings


def _nearest(
    centred: bool, x: Value, counts: Sequence[Size] | None, *factors: Any, node: Any
) -> Value:
    for way in _read_scalings(x, counts, factors):
        if (indices := _rounded_differently(way, centred)) is not None:
            x = indexing.take(x, values.known(f"{node.name}.{way.axis}", indices), way.axis)
        else:
            line = Line(way.count, 2 * way.below, way.below * centred, 2 * way.above)
            x = resampling.resize_nearest(x, way.axis, line, "floor")
    return x


def _rounded_differently(way: _Scaling, centred: bool) -> Any:
    """The indices as PyTorch finds them in f32, if exact arithmetic would find others."""
    length, count, above, below = way.length, way.count, way.above, way.below
    if not (isinstance(length, int) and isinstance(count, int)):
        return None
    assert isinstance(above, int) and isinstance(below, int)
    step = np.float32(1 / way.factor) if way.factor else np.float32(length) / np.float32(count)
    places, last = np.arange(count), length - 1
    theirs = np.minimum(((places + centred / 2).astype(np.float32) * step).astype(np.int32), last)
    exact = np.minimum((2 * places + centred) * below // (2 * above), last)
    return None if np.array_equal(theirs, exact) else theirs


def _interpolating(cubic: float | None, *, smooths: bool = False) -> Callable[..., Value]:
    def convert(x: Value, counts: Sequence[Size] | None, aligned: bool, *factors: Any) -> Value:
        ways = {}
        for way in _read_scalings(x, counts, factors):
            above, below = (way.count - 1, way.length - 1) if aligned else (way.above, way.below)
            if smooths and sizes.bounds(above)[0] < 1:
                raise UnsupportedError("antialias and align_corners need two results on each axis")
            if aligned and not smooths:
                line = Line(way.count, below, 0, above)
            else:
                line = Line(way.count, 2 * below, below - above, 2 * above)
            ways[way.axis] = line, Filter(cubic, below, above) if smooths else Filter(cubic)
        return resampling.resize(x, ways, exclude_outside=smooths)

    return convert


def _both_forms(*names: str) -> str:
    return " ".join(f"{name} {name}.vec" for name in names)


operator(_both_forms(*(f"upsample_nearest{n}d" for n in (1, 2, 3))))(partial(_nearest, False))
operator(_both_forms(*(f"_upsample_nearest_exact{n}d" for n in (1, 2, 3))))(partial(_nearest, True))
operator(_both_forms("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"))(
    _interpolating(None)
)
operator(_both_forms("upsample_bicubic2d"))(_interpolating(-0.75))
operator(_both_forms("_upsample_bilinear2d_aa"))(_interpolating(None, smooths=True))
operator(_both_forms("_upsample_bicubic2d_aa"))(_interpolating(-0.5, smooths=True))


@operator("grid_sampler grid_sampler_2d grid_sampler_3d")
def grid_sample(x: Value, grid: Value, mode: int, padding: int, aligned: bool) -> Value:
    shape = [Filter(), None, Filter(-0.75)][mode]
    edges = ["zeros", "border", "reflection"][padding]
    return resampling.grid_sample(x, grid, shape, edges, aligned=aligned)


@operator("affine_grid_generator")
def affine_grid(matrices: Value, shape: Sequence[Size], aligned: bool) -> Value:
    """Each point's coordinates, from -1 to 1 with the last axis first, times its image's matrix."""
    image, wide = shape[2:], ew.widen(matrices)
    spread = views.reshape(wide, [shape[0], *[1] * len(image), *wide.shape[1:]])
    *columns, total = views.unstack(spread, spread.rank - 1)
    for axis, column in zip(range(len(image), 0, -1), columns, strict=True):
        length = indexing.size(image[axis - 1], wide.dtype)
        places = indexing.positions(image[axis - 1], axis, total.rank, wide.dtype)
        doubled = ew.fma(places, 2, 1) - length
        span = ew.maximum(length - 1, 1) if aligned else length
        total = ew.fma(doubled / span, column, total)
    return total
