"""ONNX Runtime's table of few-bit codes. Only the rows that are looked up are decoded."""

import numpy as np

from pumice._errors import ModelError
from pumice._ir import elementwise as ew
from pumice._ir import indexing, quantized, text, views
from pumice._ir.axes import wrap_axis
from pumice._ir.sizes import Shape, describe
from pumice._ir.text import F32, I32
from pumice._ir.values import Operation, Value, Weight
from pumice._onnx.node import Node, static
from pumice._onnx.registry import contrib_operator
from pumice._onnx.tensors import Nibbles, element_name


@contrib_operator(
    "GatherBlockQuantized",
    "data indices scales zero_points?",
    "output",
    limits="Integer codes. An index out of range fails the run.",
    bits=4,
    block_size=128,
    gather_axis=0,
    quantize_axis=1,
)
def gather_block_quantized(node: Node, data: Value, indices: Value, scales: Value) -> Value:
    zeros = node.optional("zero_points")
    gathered, blocked = (
        wrap_axis(node.attribute(name), data.rank) for name in ("gather_axis", "quantize_axis")
    )
    bits = 4 if isinstance(data, Nibbles) else node.choice("bits", [4, 8, 2])
    shape, block = _check_table(node, bits, gathered, blocked)

    rows = blocks = views.along(indices, 0, 1)
    if gathered == blocked:
        blocks = indexing.from_start(rows, indexing.size(shape[blocked], rows.dtype)) / block

    def spread(parameter: Value) -> Value:
        if gathered == blocked:
            return parameter
        copies = views.repeat_each(parameter, blocked, block)
        return indexing.truncate(copies, blocked, shape[blocked])

    codes = _take_codes(_as_tied_codes(data), rows, gathered, bits, shape)
    if zeros:
        codes = codes - spread(_take_codes(zeros, blocks, gathered, bits, scales.shape))
    elif not isinstance(data, Nibbles):
        codes = codes - (1 << bits - 1)
    factors = spread(ew.cast(indexing.take(scales, blocks, gathered), F32))
    y = ew.cast(ew.cast(codes, F32) * factors, scales.dtype)
    return views.split_axis(y, gathered, indices.shape)


def _check_table(node: Node, bits: int, gathered: int, blocked: int) -> tuple[Shape, int]:
    """Gives its shape in codes, and the size of a block."""
    data, _, scales = node.inputs[:3]
    zeros, block = node.optional("zero_points"), node.attribute("block_size")
    if element_name(data) not in ("int4", "uint4", "uint8"):
        raise ModelError(f"expected data of int4, uint4 or uint8, found {data.dtype}")
    each, last = 1 if isinstance(data, Nibbles) else 8 // bits, data.rank - 1
    if each > 1 and gathered == last:
        raise ModelError("cannot gather along the axis on which the codes are packed")
    if not 0 < block < 2**31:
        raise ModelError(f"expected a block_size from 1 to 2^31 - 1, found {block}")
    shape = views.resized(data.shape, last, data.shape[last] * each)
    blocks = views.resized(shape, blocked, (shape[blocked] + block - 1) // block)
    if scales.shape != blocks or not text.is_float(scales.dtype):
        found = f"{scales.dtype} {scales}"
        raise ModelError(f"expected scales of floats {describe(blocks)}, found {found}")
    packed = views.resized(blocks, last, (blocks[last] + each - 1) // each)
    if zeros and (element_name(zeros), zeros.shape) != (element_name(data), packed):
        raise ModelError(
            f"expected zero points of {element_name(data)} {describe(packed)}, "
            f"found {element_name(zeros)} {zeros}"
        )
    return shape, block


def _take_codes(table: Value, rows: Value, axis: int, bits: int, shape: Shape) -> Value:
    """The codes of `rows`, as int32. `shape` counts codes, which are encoded on the last axis."""
    last, is_signed = table.rank - 1, table.dtype.kind == "i"
    if axis == last or bits == 8:
        return ew.cast(indexing.take(table, rows, axis), I32)
    if isinstance(table, Nibbles):
        table = Weight(table.name, quantized.encode(table.array.view(np.uint8) & 15, 4))
    taken = ew.cast(indexing.take(table, rows, axis), I32)
    shifts = indexing.positions(8 // bits) * bits
    codes = (views.add_axis(taken, last + 1) >> shifts) & (2**bits - 1)
    if is_signed:
        codes = (codes ^ 8) - 8
    return indexing.truncate(views.merge_axes(codes, last, last + 2), last, shape[last])


def _as_tied_codes(data: Value) -> Value:
    """A MatMulNBits shares its codes through a Reshape. Under one name, they are stored once."""
    match data:
        case Operation(name="pumice.reshape", operands=[Weight() as source]):
            shape = [static(size, "the table's shape") for size in data.shape]
            return Weight(f"{source.name}.codes", source.array.reshape(shape))
    return data
