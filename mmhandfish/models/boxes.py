"""From a dense head's many boxes to one for each animal. Boxes are x1, y1, x2, y2.

No function branches on the values that it is given, so that each can be traced for ONNX.
"""

import torch
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor
from torch.nn.functional import pad
from torchvision.ops import box_area, box_iou, nms

SUPPORT = 9  # the positions that FCOS's centre sampling trains for one animal
SAME_ANIMAL = 0.3  # IoU between two looks
SAME_BOX = 0.6  # IoU from which two classes claim one box
INSIDE = 0.8  # share of the smaller of two boxes from which it is a part of the larger
DEMOTED = 0.3  # what is left of the score of the weaker of a part and its whole


def class_nms(boxes: Tensor, scores: Tensor, labels: Tensor, iou: float) -> Tensor:
    """Indices that suppression within each class keeps, best first."""
    return nms(boxes + labels[:, None] * 10_000, scores, iou)


def supported(boxes: Tensor, scores: Tensor, labels: Tensor, iou: float, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """The indices that suppression keeps, and their boxes and scores after those that they suppress have voted."""
    kept = class_nms(boxes, scores, labels, iou)[:most]
    votes = ((box_iou(boxes[kept], boxes) > iou) & (labels[kept, None] == labels)) * scores
    weights = votes**2 + 1e-12
    return kept, weights @ boxes / weights.sum(dim=1, keepdim=True), with_support(scores[kept], votes)


def best_match(wanted: Tensor, boxes: Tensor, scores: Tensor, iou: float) -> tuple[Tensor, Tensor]:
    """For each of (n, 4) `wanted`, the box and score that its (n, positions, 4) `boxes` on that animal vote for."""
    own, which = (scores * (ious_with(wanted, boxes) > SAME_ANIMAL)).max(dim=1)
    best = boxes.gather(1, which[:, None, None].repeat(1, 1, 4))[:, 0]
    votes = scores * (ious_with(best, boxes) > iou)
    weights = votes[..., None] ** 2 + 1e-12
    return (weights * boxes).sum(dim=1) / weights.sum(dim=1), with_support(own, votes)


def distinct(boxes: Tensor, scores: Tensor, labels: Tensor, iou: float) -> tuple[Tensor, Tensor]:
    """The indices and scores of one box for each animal, best first.

    A box belongs to one class only. Of an animal and a part of it, the weaker stays as a poor candidate.
    """
    kept = class_nms(boxes, scores, labels, iou)
    kept = kept[nms(boxes[kept], scores[kept], SAME_BOX)]
    boxes, scores, labels, areas = boxes[kept], scores[kept], labels[kept], box_area(boxes[kept])
    sides = torch.minimum(boxes[:, None, 2:], boxes[:, 2:]) - torch.maximum(boxes[:, None, :2], boxes[:, :2])
    nested = sides[..., 0].clamp(min=0) * sides[..., 1].clamp(min=0) > INSIDE * torch.minimum(areas[:, None], areas)
    beaten = (nested & (labels[:, None] == labels) & (scores[:, None] < scores)).sum(dim=1) > 0
    scores, order = torch.where(beaten, scores * DEMOTED, scores).sort(descending=True)
    return kept[order], scores


def ious_with(one: Tensor, many: Tensor) -> Tensor:
    """The (n, m) IoU of each of (n, 4) boxes with its own (n, m, 4) others."""
    return bbox_overlaps(one[:, None].expand_as(many), many, is_aligned=True)


def with_support(scores: Tensor, votes: Tensor) -> Tensor:
    """The geometric mean of (n,) scores and the mean of the best of their (n, m) votes."""
    return (scores * pad(votes, (0, SUPPORT)).topk(SUPPORT, dim=1).values.mean(dim=1)).sqrt()
