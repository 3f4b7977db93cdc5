"""Axes as users write them, where negative ones count from the end."""

from collections.abc import Sequence

from pumice._errors import ModelError


def wrap_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ModelError(f"axis {axis} is out of range for {rank} axes")
    return axis % rank


def wrap_axes(axes: Sequence[int], rank: int) -> list[int]:
    wrapped = [wrap_axis(axis, rank) for axis in axes]
    if len(set(wrapped)) < len(wrapped):
        raise ModelError(f"the axes {list(axes)} name an axis twice")
    return wrapped
