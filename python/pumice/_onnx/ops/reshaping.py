"""Operators that keep every element and change the shape."""

from functools import partial, reduce
from typing import Literal

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, sizes, views
from pumice._ir.axes import wrap_axes, wrap_axis
from pumice._ir.sizes import Shape, Size, describe
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator

_MAX_PLANNED_BITS = 22


@operator("Reshape", "allowzero")
def reshape(node: Node) -> Value:
    node.measure("shape", partial(_measure_shape, node))
    x, shape = node.inputs[0], node.sizes("shape") or []
    if not node.attribute("allowzero"):
        if 0 in shape[x.rank :]:
            raise ModelError(f"cannot reshape {x} to {describe(shape)}")
        shape = [x.shape[axis] if size == 0 else size for axis, size in enumerate(shape)]
    return views.reshape_inferring(x, shape)


def _measure_shape(node: Node, axis: int, _: Value) -> Size:
    """One size of a shape that comes from data, where it may turn out to be 0 or -1 too."""
    x, shape = node.inputs
    given = views.unstack(views.flatten(shape), 0)
    if not node.attribute("allowzero"):
        for i, own in enumerate(x.shape[: len(given)]):
            given[i] = ew.select(ew.equal(given[i], 0), indexing.size(own, shape.dtype), given[i])
    total, others = sizes.product(x.shape), abs(reduce(ew.multiply, given))
    rest = indexing.size(total, shape.dtype) / ew.maximum(others, 1)
    size = ew.select(ew.equal(given[axis], -1), rest, given[axis])
    unknown = sum(isinstance(n, Value) for n in node.measurer.resolve(shape))
    # Memory is planned for the product of the bounds, which must not be far beyond the total.
    most, share = sizes.bounds(total)[1], round(2 ** (_MAX_PLANNED_BITS / unknown))
    if most <= share or unknown == 1:
        return node.measure_count(size, most, checks=True)
    return node.measure_count(size, guess=range(1, share + 1))


@operator("Flatten")
def flatten(x: Value, *, axis: int) -> Value:
    return _to_matrix(x, axis if axis == x.rank else wrap_axis(axis, x.rank))


def _to_matrix(x: Value, axis: int) -> Value:
    return views.reshape(x, [sizes.product(x.shape[:axis]), sizes.product(x.shape[axis:])])


def as_rows(x: Value, axis: int, opset: int) -> tuple[Value, int]:
    """Before opset 13, the rows of a softmax run over `axis` and all later axes together."""
    axis = wrap_axis(axis, x.rank)
    return (x, axis) if opset >= 13 or axis == x.rank - 1 else (_to_matrix(x, axis), 1)


@operator("Squeeze", "axes", limits="The axes are known at import.")
def squeeze(node: Node, x: Value) -> Value:
    if given := node.integers("axes"):
        axes = wrap_axes(given, x.rank)
    else:
        axes = [axis for axis, size in enumerate(x.shape) if sizes.is_equal(size, 1)]
    for axis in axes:
        if x.shape[axis] != 1 and not sizes.is_measured(x.shape[axis]):
            kind = ModelError if isinstance(x.shape[axis], int) else UnsupportedError
            raise kind(f"cannot squeeze axis {axis} of {x}")
    return views.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@operator("Unsqueeze", "axes", limits="The axes are known at import.")
def unsqueeze(node: Node, x: Value) -> Value:
    axes, shape = node.integers("axes") or [], list(x.shape)
    for axis in sorted(wrap_axes(axes, x.rank + len(axes))):
        shape.insert(axis, 1)
    return views.reshape(x, shape)


@operator("Transpose")
def transpose(x: Value, *, perm: list[int] | None) -> Value:
    return views.transpose(x, range(x.rank)[::-1] if perm is None else perm)


@operator("Expand")
def expand(node: Node) -> Value:
    node.measure("shape")
    x, shape = node.inputs[0], tuple(node.sizes("shape") or ())
    return views.broadcast(x, views.broadcast_shapes([x.shape, shape]))


@operator("Concat")
def concat(*parts: Value, axis: int) -> Value:
    return views.concat(parts, wrap_axis(axis, parts[0].rank))


@operator("Tile")
def tile(node: Node, x: Value) -> Value:
    node.measure("repeats")
    if len(repeats := node.sizes("repeats") or []) != x.rank:
        raise ModelError(f"the repeats {describe(repeats)} do not fit {x}")
    return views.tile(x, repeats)


@operator("DepthToSpace")
def depth_to_space(x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"]) -> Value:
    batch, channels, height, width = _check_blocks(x, blocksize)
    depth, block = channels // blocksize**2, [blocksize, blocksize]
    split = views.split_axis(x, 1, [depth, *block] if mode == "CRD" else [*block, depth])
    moved = views.transpose(split, [0, 1, 4, 2, 5, 3] if mode == "CRD" else [0, 3, 4, 1, 5, 2])
    return views.reshape(moved, [batch, depth, height * blocksize, width * blocksize])


@operator("SpaceToDepth")
def space_to_depth(x: Value, *, blocksize: int, mode: Literal["DCR", "CRD"]) -> Value:
    batch, channels, height, width = _check_blocks(x, blocksize)
    rows, columns = height // blocksize, width // blocksize
    split = views.reshape(x, [batch, channels, rows, blocksize, columns, blocksize])
    moved = views.transpose(split, [0, 1, 3, 5, 2, 4] if mode == "CRD" else [0, 3, 5, 1, 2, 4])
    return views.merge_axes(moved, 1, 4)


def _check_blocks(x: Value, block: int) -> Shape:
    if x.rank != 4 or block < 1:
        raise ModelError(f"blocks of {block} do not fit {x}")
    return x.shape
