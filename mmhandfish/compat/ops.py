"""The few operators of `mmcv._ext` that box detectors call, on torchvision, for any device.

The signatures are the extension's: most write their result into a tensor that the caller allocated.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torchvision
from torch import Tensor

__all__ = [
    "nms",
    "roi_align_backward",
    "roi_align_forward",
    "sigmoid_focal_loss_backward",
    "sigmoid_focal_loss_forward",
]


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    boxes = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(boxes, scores.float(), iou_threshold)


def _gradient(function: Callable[[Tensor], Tensor], at: Tensor, upstream: Tensor) -> Tensor:
    with torch.enable_grad():
        at = at.detach().float().requires_grad_()
        return torch.autograd.grad(function(at), at, upstream.float())[0]


def _roi_align(
    features: Tensor, rois: Tensor, aligned_height: int, aligned_width: int, pool_mode: int, **settings: Any
) -> Tensor:
    if pool_mode != 1:
        raise NotImplementedError("RoIAlign with pool_mode='max' needs MMCV's compiled operators; use 'avg'")
    return torchvision.ops.roi_align(features.float(), rois.float(), (aligned_height, aligned_width), **settings)


def roi_align_forward(features: Tensor, rois: Tensor, out: Tensor, _y: Tensor, _x: Tensor, **settings: Any) -> None:
    out.copy_(_roi_align(features, rois, **settings))


def roi_align_backward(upstream: Tensor, rois: Tensor, _y: Tensor, _x: Tensor, out: Tensor, **settings: Any) -> None:
    # The operator is linear in the features, so its gradient is the same at zero.
    out.copy_(_gradient(partial(_roi_align, rois=rois, **settings), out, upstream))


def _focal_loss(logits: Tensor, labels: Tensor, weight: Tensor, gamma: float, alpha: float) -> Tensor:
    """(n, classes) losses. The label `classes` is background; `weight` is empty or has one entry per class."""
    classes = logits.shape[1]
    targets = torch.nn.functional.one_hot(labels, classes + 1)[:, :classes].float()
    losses = torchvision.ops.sigmoid_focal_loss(logits.float(), targets, alpha, gamma)
    return losses * torch.cat([weight, weight.new_ones(1)])[labels, None] if len(weight) else losses


def sigmoid_focal_loss_forward(logits: Tensor, labels: Tensor, weight: Tensor, out: Tensor, **settings: float) -> None:
    out.copy_(_focal_loss(logits, labels, weight, **settings))


def sigmoid_focal_loss_backward(logits: Tensor, labels: Tensor, weight: Tensor, out: Tensor, **settings: float) -> None:
    out.copy_(_gradient(lambda x: _focal_loss(x, labels, weight, **settings), logits, torch.ones_like(out)))
