"""Interpolates images of any element type."""

from pumice._errors import UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import functions, indexing, resampling, text, views
from pumice._ir.resampling import Filter
from pumice._ir.values import Value


def grid_sample(
    x: Value, grid: Value, shape: Filter | None, padding: str, *, aligned: bool
) -> Value:
    """Reads `[N, C, ...]` at points `[N, ..., axes]`, whose coordinates run from -1 to 1.

    No filter means nearest. `padding` is zeros, border or reflection. With `aligned`, -1 and 1
    are the centres of the outer elements, and not their edges.
    """
    if padding == "reflection":
        padding = "reflect" if aligned else "symmetric"

    data = to_floats(x) if shape else x
    grid = ew.cast(grid, data.dtype) if shape else ew.widen(grid)
    points = views.merge_axes(grid, 1, grid.rank - 1)
    coordinates = []
    for length, point in zip(x.shape[2:], reversed(views.unstack(points, 2)), strict=True):
        doubled = (point + 1) * indexing.size(length - aligned, point.dtype)
        coordinates.append((doubled if aligned else doubled - 1) * 0.5)
    y = ew.cast(resampling.sample(data, coordinates, shape, padding), x.dtype)
    return views.split_axis(y, 2, grid.shape[1:-1])


def to_floats(x: Value) -> Value:
    if x.dtype == text.BOOL:
        raise UnsupportedError("booleans cannot be interpolated")
    return ew.widen(x) if text.is_float(x.dtype) else ew.cast(x, text.F32)


def from_floats(y: Value, like: Value) -> Value:
    return (ew.cast if text.is_float(like.dtype) else functions.round_into)(y, like.dtype)
