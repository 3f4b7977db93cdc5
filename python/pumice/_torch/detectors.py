"""Lets `torch.export` through the parts of torchvision that branch on a number of boxes."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch


@contextlib.contextmanager
def tracing_detectors() -> Iterator[None]:
    with contextlib.ExitStack() as patches:
        if (torchvision := sys.modules.get("torchvision")) is not None:
            # Replacing its code reaches the modules that have imported the function by name too.
            batched = torchvision.ops.batched_nms
            patches.callback(setattr, batched, "__code__", batched.__code__)
            batched.__code__ = _batched_nms.__code__
            # `len` must give a plain number, and a count that depends on data is not one.
            patches.enter_context(
                mock.patch.object(torchvision.ops.poolers, "len", _length, create=True)
            )
        yield


def _batched_nms(boxes: Any, scores: Any, idxs: Any, iou_threshold: float) -> Any:
    """Moves each class's boxes clear of the others', however many or few there are.

    It runs with torchvision's globals, of which it may use only `torch`.
    """
    edges = torch.cat([boxes.flatten(), boxes.new_zeros(1)]).float()
    shifts = idxs.float()[:, None] * (edges.max() - edges.min() + 1)
    return torch.ops.torchvision.nms(boxes.float() + shifts, scores.float(), iou_threshold)


def _length(items: Any) -> Any:
    return items.shape[0] if torch.is_tensor(items) else len(items)
