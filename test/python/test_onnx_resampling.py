"""Resizing, grid sampling and transposed convolution, against ONNX Runtime."""

import itertools

import numpy as np

from support.compare import relative_l2
from support.onnx_model import OnnxModel

TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def some(model, large, count, *choices):
    """Every combination with --large, and otherwise a seeded sample."""
    combinations = list(itertools.product(*choices))
    return (
        combinations
        if large
        else [combinations[i] for i in model.rng.permutation(len(combinations))[:count]]
    )


def resize(model, x, *, scales=None, sizes=None, roi=None, transform="half_pixel", **options):
    scales = scales and np.float32([1, 1, *scales])
    model.case("Resize", x, roi, scales, sizes, coordinate_transformation_mode=transform, **options)


def test_resize(tools, device, large):
    model = OnnxModel()
    x = model.input(1, 2, 5, 8)
    targets = [{"scales": [2, 4]}, {"scales": [1.5, 0.625]}, {"sizes": [1, 2, 1, 11]}]
    for target, transform, rounding in some(model, large, 6, targets, TRANSFORMS, ROUNDINGS):
        resize(model, x, **target, transform=transform, nearest_mode=rounding)
    for target, transform, mode in some(model, large, 4, targets, TRANSFORMS, ["linear", "cubic"]):
        resize(model, x, **target, transform=transform, mode=mode)
    resize(model, x, sizes=[1, 2, 2, 3], mode="linear", antialias=1, exclude_outside=1)
    resize(model, x, sizes=[7, 9], axes=[3, 2], keep_aspect_ratio_policy="not_larger")
    crop = {"roi": np.float32([0, 0, -0.25, 0.5, 1, 1, 0.75, 1.25]), "extrapolation_value": 7.0}
    resize(model, x, sizes=[1, 2, 4, 6], mode="linear", transform="tf_crop_and_resize", **crop)
    model.check(tools, device)


def test_whole_factors_of_nearest_are_views(tmp_path):
    model = OnnxModel()
    x = model.input(1, 2, "height", 8)
    resize(model, x, scales=[2, 3], transform="asymmetric", nearest_mode="floor")
    resize(model, x, scales=[2, 3])
    operations = model.to_module(tmp_path, dims=["height=1..9"]).functions[0].operations()
    assert {operation.name for operation in operations} == {"pumice.reshape", "pumice.broadcast"}


def test_dynamic_height_and_width(tools, device):
    model = OnnxModel()
    x = model.input(1, 2, "height", "width")
    swapped = model.node("Gather", model.node("Shape", x), [0, 1, 3, 2])
    resize(model, x, scales=[2, 2], transform="asymmetric", nearest_mode="floor")
    resize(model, x, scales=[2, 2], mode="linear", transform="align_corners")
    resize(model, x, scales=[0.5, 1.5], mode="linear", transform="pytorch_half_pixel")
    resize(model, x, sizes=swapped, mode="cubic")
    resize(model, x, sizes=[1, 2, 4, 4], transform="asymmetric", nearest_mode="floor")
    model.case("ConvTranspose", x, model.weight(2, 3, 3, 4), strides=[2, 2], pads=[1] * 4)
    module = model.compile(tools, device, dims=["height=2..20", "width=2..20"])
    for height, width in [(2, 2), (7, 4), (20, 19)]:
        model.feed(x, 1, 2, height, width)
        model.check_run(tools, module)


def test_grid_sample(tools, device, large):
    model = OnnxModel()
    x, grid = model.input(2, 3, 5, 4), model.input(2, 3, 7, 2, low=-1.6, high=1.6)
    modes, paddings = ["linear", "nearest", "cubic"], ["zeros", "border", "reflection"]
    for mode, padding, aligned in some(model, large, 4, modes, paddings, [0, 1]):
        model.case("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=aligned)
    model.case("GridSample", model.input(1, 2, 3, 4, 5), model.input(1, 2, 2, 3, 3, low=-1, high=1))
    model.check(tools, device)


def test_a_lower_precision_leaves_coordinates_exact(tools, device):
    model = OnnxModel()
    x = model.input(1, 1, 3001)
    model.case("Resize", x, None, np.float32([1, 1, 1.5]), mode="linear")
    model.case(
        "GridSample", model.node("Unsqueeze", x, [2]), model.input(1, 1, 9, 2, low=-1, high=1)
    )
    outputs = model.run(tools, model.compile(tools, device, "--precision=f16")).outputs
    assert max(map(relative_l2, outputs, model.run_reference())) < 2e-3


def test_transposed_conv(tools, device, large):
    model = OnnxModel()
    line = model.input(2, 3, 6)
    pads = [[0, 0], [1, 2], [4, 0]]
    for kernel, stride, dilation, pad in some(model, large, 3, [1, 2, 5], [1, 2, 3], [1, 2], pads):
        options = {"strides": [stride], "dilations": [dilation], "output_padding": [stride - 1]}
        model.case("ConvTranspose", line, model.weight(3, 2, kernel), pads=pad, **options)
    image = model.input(1, 4, 5, 3)
    model.case(
        "ConvTranspose", image, model.weight(4, 3, 3, 2), model.weight(6), group=2, strides=[2, 3]
    )
    model.case(
        "ConvTranspose", image, model.weight(4, 1, 4, 4), group=4, strides=[2, 2], pads=[1] * 4
    )
    model.case(
        "ConvTranspose", image, model.weight(4, 2, 3, 3), strides=[2, 2], auto_pad="SAME_LOWER"
    )
    model.case(
        "ConvTranspose", model.input(1, 2, 2, 3, 2), model.weight(2, 3, 2, 3, 1), strides=[2, 1, 2]
    )
    model.case("Col2Im", model.input(1, 12, 9), [6, 6], [2, 3], strides=[2, 2], pads=[0, 1, 1, 1])
    model.check(tools, device)
