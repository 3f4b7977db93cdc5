"""Resizing, and sampling at computed points."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import ratios, resampling, sizes, views
from pumice._ir.axes import wrap_axes
from pumice._ir.ratios import intended_fraction
from pumice._ir.resampling import Filter, Line
from pumice._ir.sizes import Size, describe
from pumice._ir.text import F32
from pumice._ir.values import Value
from pumice._onnx.node import Node, static
from pumice._onnx.registry import operator

_CROP = "tf_crop_and_resize"
_TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    _CROP,
]

# The result's size, and the scale as a numerator and a denominator.
type _Scaling = tuple[Size, Size, Size]


@operator(
    "Resize",
    *("axes", "coordinate_transformation_mode", "cubic_coeff_a", "extrapolation_value"),
    *("keep_aspect_ratio_policy", "mode", "nearest_mode"),
    limits="The scales and roi are known at import; the sizes may be dynamic or come from data.",
)
def resize(node: Node, x: Value, *, antialias: bool, exclude_outside: bool) -> Value:
    y, axes = x, wrap_axes(node.attribute("axes") or range(x.rank), x.rank)
    transform = node.choice("coordinate_transformation_mode", _TRANSFORMS)
    lengths = [x.shape[axis] for axis in axes]
    regions = _read_fractions(node, "roi", 2 * len(axes)) if transform == _CROP else []
    if transform == _CROP and not regions:
        raise ModelError(f"{_CROP} needs a roi")
    lines, factors = {}, {}
    for i, (axis, scaling) in enumerate(zip(axes, _read_scalings(node, lengths), strict=True)):
        length, (count, above, below) = lengths[i], scaling
        start, end = regions[i :: len(axes)] or (Fraction(0), Fraction(1))
        if count != length or above != below or start != 0 or end != 1:
            lines[axis] = (
                _crop(length, count, start, end) if regions else _line(transform, length, scaling)
            )
            factors[axis] = above, below

    if (mode := node.choice("mode", ["nearest", "linear", "cubic"])) == "nearest":
        rounding = node.choice("nearest_mode", [*resampling.ROUNDINGS, ""])
        for axis, line in lines.items():
            # With no mode, as before opset 11, ONNX Runtime rounds up where an axis shrinks.
            own = rounding or ("ceil" if sizes.is_less(*factors[axis]) else "floor")
            y = resampling.resize_nearest(y, axis, line, own)
    else:
        cubic = node.attribute("cubic_coeff_a") if mode == "cubic" else None
        stretches = {axis: pair[::-1] if antialias else (1, 1) for axis, pair in factors.items()}
        ways = {axis: (line, Filter(cubic, *stretches[axis])) for axis, line in lines.items()}
        y = resampling.resize(x, ways, exclude_outside=exclude_outside)
    for axis, line in lines.items() if regions else []:
        is_inside = views.along(line.is_inside(x.shape[axis]), axis, x.rank)
        y = ew.select(is_inside, y, node.attribute("extrapolation_value"))
    return y


def _read_fractions(node: Node, name: str, count: int) -> list[Fraction]:
    """Exporters write an empty tensor for an input that they leave out."""
    given = node.optional(name)
    if given is None or given.shape == (0,):
        return []
    numbers = node.numbers(name)
    if len(numbers) != count or not all(isinstance(n, float) and math.isfinite(n) for n in numbers):
        raise ModelError(f"{name}: expected {count} finite numbers, found {describe(numbers)}")
    return list(map(intended_fraction, numbers))


def _read_scalings(node: Node, lengths: Sequence[Size]) -> list[_Scaling]:
    node.measure("sizes", lambda _, count: node.measure_count(count, guess=range(1, 2**31)))
    scales, counts = _read_fractions(node, "scales", len(lengths)), node.sizes("sizes") or []
    if len(scales) + len(counts) != len(lengths) or min(scales, default=1) <= 0:
        raise ModelError(f"expected either {len(lengths)} positive scales or as many sizes")
    policy = node.choice("keep_aspect_ratio_policy", ["stretch", "not_larger", "not_smaller"])
    if scales:
        return [(_scale(n, s), *s.as_integer_ratio()) for n, s in zip(lengths, scales, strict=True)]
    if 0 in lengths and list(lengths) != counts:
        raise ModelError(f"cannot resize {describe(lengths)} to {describe(counts)}")
    if policy == "stretch":
        return list(map(_stretch, lengths, counts))
    # All axes take the least or the greatest of `count / length`, which is `above / below`.
    wanted = [static(count, f"with {policy}, each size") for count in counts]
    if min(wanted) < 1:
        raise ModelError(f"cannot keep the aspect of {describe(lengths)} in {describe(wanted)}")
    pairs, above = list(zip(wanted, lengths, strict=True)), math.lcm(*wanted)
    pick, pick_below = sizes.minimum, sizes.maximum
    if policy == "not_smaller":
        pick, pick_below = pick_below, pick
    below = functools.reduce(pick_below, (n * (above // count) for count, n in pairs))
    if isinstance(below, int):
        above, below = Fraction(above, below or 1).as_integer_ratio()

    def scale(length: Size) -> Size:
        rounded = (
            a if length == b else sizes.floor_divide(2 * a * length + b, 2 * b) for a, b in pairs
        )
        return functools.reduce(pick, rounded)

    return [(scale(length), above, below) for length in lengths]


def _scale(length: Size, scale: Fraction) -> Size:
    """ONNX Runtime multiplies in f32, which can round a product just below a whole number."""
    if scale.denominator == 1:
        return length * scale.numerator
    product = ratios.to_real(length, F32) * float(F32.type(scale))
    return ratios.to_size(ratios.to_real(product, F32) if isinstance(product, float) else product)


def _stretch(length: Size, count: Size) -> _Scaling:
    if isinstance(factor := sizes.divide_exactly([count], [length]), int):
        return count, factor, 1
    return count, count, length


def _line(transform: str, length: Size, scaling: _Scaling) -> Line:
    count, above, below = scaling
    if transform == "align_corners":
        return Line(count, length - 1, 0, count - 1)
    offset = {
        "asymmetric": 0,
        "tf_half_pixel_for_nn": below,
        "half_pixel_symmetric": below - above + length * above - count * below,
    }.get(transform, below - above)
    return Line(count, 2 * below, offset, 2 * above, transform == "pytorch_half_pixel")


def _crop(length: Size, count: Size, start: Fraction, end: Fraction) -> Line:
    if sizes.is_equal(count, 1):
        start = end = (start + end) / 2
    steps = 1 if count == 1 else count - 1
    divisor = math.lcm(start.denominator, end.denominator)
    slope, offset = int((end - start) * divisor), int(start * divisor)
    return Line(count, slope * (length - 1), offset * (length - 1) * steps, divisor * steps)


@operator("GridSample", "mode", "padding_mode")
def grid_sample(node: Node, x: Value, grid: Value, *, align_corners: bool) -> Value:
    if x.rank < 3 or grid.shape != (x.shape[0], *grid.shape[1 : x.rank - 1], x.rank - 2):
        raise ModelError(f"the grid {grid} does not fit {x}")
    prefix = "bi" if node.version < 20 else ""
    filters = {f"{prefix}linear": Filter(), f"{prefix}cubic": Filter(-0.75), "nearest": None}
    shape = filters[node.choice("mode", list(filters))]
    padding = node.choice("padding_mode", ["zeros", "border", "reflection"])
    return resampling.grid_sample(x, grid, shape, padding, aligned=align_corners)
