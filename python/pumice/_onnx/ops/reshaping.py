"""Operators that keep every element and change the shape."""

from pumice._errors import ModelError, UnsupportedError
from pumice._ir import sizes, views
from pumice._ir.axes import wrap_axes, wrap_axis
from pumice._ir.sizes import Size, describe
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.registry import operator


@operator("Reshape", "allowzero", limits="The shape is known at import, or holds measured sizes.")
def reshape(node: Node) -> Value:
    # Nothing would show that a size which is measured only now fits the input.
    node.measure("shape", lambda *_: None)
    x, shape = node.inputs[0], node.sizes("shape") or []
    if not node.attribute("allowzero"):
        if 0 in shape[x.rank :]:
            raise ModelError(f"cannot reshape {describe(x.shape)} to {describe(shape)}")
        shape = [x.shape[axis] if size == 0 else size for axis, size in enumerate(shape)]
    return views.reshape_inferring(x, shape)


@operator("Flatten", "axis")
def flatten(node: Node) -> Value:
    x, axis = node.inputs[0], node.attribute("axis")
    return to_matrix(x, axis if axis == x.rank else wrap_axis(axis, x.rank))


def to_matrix(x: Value, axis: int) -> Value:
    return views.reshape(x, [sizes.product(x.shape[:axis]), sizes.product(x.shape[axis:])])


@operator("Squeeze", "axes", limits="The axes are known at import.")
def squeeze(node: Node) -> Value:
    x = node.inputs[0]
    if given := node.integers("axes"):
        axes = wrap_axes(given, x.rank)
    else:
        axes = [axis for axis, size in enumerate(x.shape) if sizes.is_equal(size, 1)]
    for axis in axes:
        if x.shape[axis] != 1:
            kind = ModelError if isinstance(x.shape[axis], int) else UnsupportedError
            raise kind(f"cannot squeeze axis {axis} of {describe(x.shape)}")
    return views.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@operator("Unsqueeze", "axes", limits="The axes are known at import.")
def unsqueeze(node: Node) -> Value:
    x, axes = node.inputs[0], node.integers("axes") or []
    shape: list[Size] = list(x.shape)
    for axis in sorted(wrap_axes(axes, x.rank + len(axes))):
        shape.insert(axis, 1)
    return views.reshape(x, shape)


@operator("Transpose", "perm")
def transpose(node: Node) -> Value:
    x = node.inputs[0]
    return views.transpose(x, node.attribute("perm", range(x.rank)[::-1]))


@operator("Expand")
def expand(node: Node) -> Value:
    node.measure("shape")
    x, shape = node.inputs[0], tuple(node.sizes("shape") or ())
    return views.broadcast(x, views.broadcast_shapes([x.shape, shape]))


@operator("Concat", "axis")
def concat(node: Node) -> Value:
    return views.concat(node.inputs, wrap_axis(node.attribute("axis"), node.inputs[0].rank))


@operator("Tile")
def tile(node: Node) -> Value:
    node.measure("repeats")
    x, repeats = node.inputs[0], node.sizes("repeats") or []
    if len(repeats) != x.rank:
        raise ModelError(f"the repeats {describe(repeats)} do not fit {describe(x.shape)}")
    for axis, times in enumerate(repeats):
        if times != 1:
            spread = views.add_axis(x, axis)
            copies = views.broadcast(spread, views.resized(spread.shape, axis, times))
            x = views.merge_axes(copies, axis, axis + 2)
    return x


@operator("DepthToSpace", "blocksize", "mode")
def depth_to_space(node: Node) -> Value:
    x, block, channels_first = _read_blocks(node)
    batch, channels, height, width = x.shape
    depth = channels // block**2
    split = views.split_axis(
        x, 1, [depth, block, block] if channels_first else [block, block, depth]
    )
    moved = views.transpose(split, [0, 1, 4, 2, 5, 3] if channels_first else [0, 3, 4, 1, 5, 2])
    return views.reshape(moved, [batch, depth, height * block, width * block])


@operator("SpaceToDepth", "blocksize", "mode")
def space_to_depth(node: Node) -> Value:
    x, block, channels_first = _read_blocks(node)
    batch, channels, height, width = x.shape
    split = views.reshape(x, [batch, channels, height // block, block, width // block, block])
    moved = views.transpose(split, [0, 1, 3, 5, 2, 4] if channels_first else [0, 3, 5, 1, 2, 4])
    return views.merge_axes(moved, 1, 4)


def _read_blocks(node: Node) -> tuple[Value, int, bool]:
    x, block = node.inputs[0], node.attribute("blocksize")
    if x.rank != 4 or block < 1:
        raise ModelError(f"blocks of {block} do not fit {describe(x.shape)}")
    return x, block, node.choice("mode", ["DCR", "CRD"]) == "CRD"
