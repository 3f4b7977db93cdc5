"""Detectors' operators that read an image at places which the data chooses."""

from pumice._ir import regions
from pumice._ir.values import Value
from pumice._onnx.node import Node
from pumice._onnx.ops.windows import SPATIAL, read_kernel, read_plain_window
from pumice._onnx.registry import operator


@operator(
    "DeformConv",
    "dilations",
    "group",
    "kernel_shape",
    "offset_group",
    "pads",
    "strides",
    limits=SPATIAL,
)
def deform_conv(node: Node) -> Value:
    x, weights, offsets = node.inputs[:3]
    return regions.deformable_conv(
        x,
        weights,
        offsets,
        node.optional("mask"),
        node.optional("B"),
        read_plain_window(node, x, read_kernel(node, x, weights)),
        groups=node.attribute("group"),
        offset_groups=node.attribute("offset_group"),
    )


@operator(
    "RoiAlign",
    "coordinate_transformation_mode",
    "mode",
    "output_height",
    "output_width",
    "sampling_ratio",
    "spatial_scale",
    limits="A sampling_ratio of 0 takes a loop, with a trip for each sample of the largest bin.",
)
def roi_align(node: Node) -> Value:
    x, boxes, images = node.inputs
    # The first choice is the behaviour of opset 10, which lacks this attribute.
    transform = node.choice("coordinate_transformation_mode", ["output_half_pixel", "half_pixel"])
    return regions.roi_align(
        x,
        boxes,
        images,
        [node.attribute("output_height"), node.attribute("output_width")],
        scale=node.attribute("spatial_scale"),
        samples=node.attribute("sampling_ratio"),
        aligned=transform == "half_pixel",
        use_max=node.choice("mode", ["avg", "max"]) == "max",
    )
