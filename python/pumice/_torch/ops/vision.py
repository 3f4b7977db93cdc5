"""torchvision's operators."""

from pumice._ir import elementwise as ew
from pumice._ir import regions, views
from pumice._ir.layers import Window
from pumice._ir.suppression import suppress_alike
from pumice._ir.text import I32
from pumice._ir.values import Value
from pumice._torch.context import Context
from pumice._torch.ops.arguments import static
from pumice._torch.registry import operator_named


@operator_named("torchvision.roi_align")
def roi_align(
    x: Value, boxes: Value, scale: float, height: int, width: int, samples: int, aligned: bool
) -> Value:
    """A box starts with the number of its image."""
    images, corners = views.unstack(boxes, 1)[0], views.slice_axes(boxes, {1: (1, 1, 4)})
    shape = [static(size, "the size of a region") for size in (height, width)]
    return regions.roi_align(x, corners, ew.cast(images, I32), shape, scale, samples, aligned)


@operator_named("torchvision.deform_conv2d")
def deform_conv(
    x: Value, weights: Value, offsets: Value, mask: Value, bias: Value, *settings: int
) -> Value:
    strides, padding, dilations = settings[0:2], settings[2:4], settings[4:6]
    groups, offset_groups, has_mask = settings[6:]
    kernel = [static(size, "the kernel's size") for size in weights.shape[2:]]
    window = Window(kernel, strides, dilations, padding, padding)
    return regions.deformable_conv(
        x, weights, offsets, mask if has_mask else None, bias, window, groups, offset_groups
    )


@operator_named("torchvision.nms")
def nms(boxes: Value, scores: Value, overlap: float, *, context: Context) -> Value:
    context.require_measurer()
    return suppress_alike(boxes, scores, overlap)
