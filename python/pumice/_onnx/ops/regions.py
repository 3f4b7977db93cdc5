"""Detectors' operators that read an image at places which the data chooses."""

from typing import Literal

from pumice._ir import regions
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.ops.windows import SPATIAL, read_kernel, read_plain_window
from pumice._onnx.registry import operator


@operator("DeformConv", "dilations", "kernel_shape", "pads", "strides", limits=SPATIAL)
def deform_conv(
    node: Node, x: Value, weights: Value, offsets: Value, *, group: int, offset_group: int
) -> Value:
    mask, bias = node.optional("mask"), node.optional("B")
    window = read_plain_window(node, x, read_kernel(node, x, weights))
    return regions.deformable_conv(x, weights, offsets, mask, bias, window, group, offset_group)


@operator(
    "RoiAlign",
    limits="A sampling_ratio of 0 takes a loop, with a trip for each sample of the largest bin.",
)
def roi_align(
    x: Value,
    boxes: Value,
    images: Value,
    *,
    # The first choice is the behaviour of opset 10, which lacks this attribute.
    coordinate_transformation_mode: Literal["output_half_pixel", "half_pixel"],
    mode: Literal["avg", "max"],
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
) -> Value:
    shape, aligned = [output_height, output_width], coordinate_transformation_mode == "half_pixel"
    return regions.roi_align(
        x, boxes, images, shape, spatial_scale, sampling_ratio, aligned, use_max=mode == "max"
    )
