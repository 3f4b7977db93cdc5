"""torchvision's detectors, with their own heads and post-processing on a tiny backbone."""

import torch
from torch import nn
from torchvision.models import detection
from torchvision.models.detection import faster_rcnn, keypoint_rcnn, mask_rcnn, ssd
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.ops import MultiScaleRoIAlign

WIDTH, CLASSES = 32, 4
SIZES = {"min_size": 64, "max_size": 96}
KEPT = {"topk_candidates": 40, "detections_per_img": 20}


class Backbone(nn.Module):
    out_channels = WIDTH

    def __init__(self):
        super().__init__()
        self.fine, self.coarse = nn.Conv2d(3, WIDTH, 8, 8), nn.Conv2d(WIDTH, WIDTH, 2, 2)

    def forward(self, x):
        return {"0": (fine := self.fine(x)), "1": self.coarse(fine.relu())}


def anchors(*ratios):
    return AnchorGenerator(((16,), (32,)), (ratios, ratios))


def pool(side):
    return MultiScaleRoIAlign(["0", "1"], side, 2, canonical_scale=24)


def two_stage(kind, **heads):
    return kind(
        Backbone(),
        rpn_anchor_generator=anchors(0.5, 1, 2),
        rpn_post_nms_top_n_test=50,
        box_roi_pool=pool(3),
        box_head=faster_rcnn.TwoMLPHead(WIDTH * 9, WIDTH),
        box_predictor=faster_rcnn.FastRCNNPredictor(WIDTH, CLASSES),
        box_detections_per_img=12,
        **heads | SIZES,
    )


DETECTORS = {
    "ssd": lambda: ssd.SSD(
        Backbone(),
        DefaultBoxGenerator([[2], [2]]),
        (64, 64),
        12,
        head=ssd.SSDHead([WIDTH] * 2, [4, 4], 12),
        score_thresh=0.1,
        **KEPT,
    ),
    "retinanet": lambda: detection.RetinaNet(
        Backbone(), CLASSES, anchor_generator=anchors(0.5, 1, 2), score_thresh=0.02, **KEPT | SIZES
    ),
    "fcos": lambda: detection.FCOS(
        Backbone(), CLASSES, anchor_generator=anchors(1), score_thresh=0.1, **KEPT | SIZES
    ),
    "faster_rcnn": lambda: two_stage(detection.FasterRCNN),
    "mask_rcnn": lambda: two_stage(
        detection.MaskRCNN,
        mask_roi_pool=pool(4),
        mask_head=mask_rcnn.MaskRCNNHeads(WIDTH, (8,), 1),
        mask_predictor=mask_rcnn.MaskRCNNPredictor(8, 8, CLASSES),
    ),
    "keypoint_rcnn": lambda: two_stage(
        detection.KeypointRCNN,
        keypoint_roi_pool=pool(4),
        keypoint_head=keypoint_rcnn.KeypointRCNNHeads(WIDTH, (8,)),
        keypoint_predictor=keypoint_rcnn.KeypointRCNNPredictor(8, 3),
    ),
}


def make_detector(name):
    torch.manual_seed(0)
    model = DETECTORS[name]()
    # The heads' own initial weights are so small that all scores would tie.
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.normal_(layer.weight, std=1.2 * layer.weight[0].numel() ** -0.5)
    return model.eval()
