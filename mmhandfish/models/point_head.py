"""An FCOS head for boxes that were made from points."""

from typing import Any

import torch
from mmdet.models.dense_heads import FCOSHead
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor


@MODELS.register_module()
class PointFCOSHead(FCOSHead):
    """FCOS, with the same weights and outputs, that can learn from images in which most animals are unmarked.

    Args:
        exhaustive: If False, only the ground around a marked animal, out to twice its box, counts as background.
            That always holds in a sample that is not `finished`.
        min_quality: An animal whose outline is worse teaches its class, but not its box. Needs `PackSurveyInputs`.
    """

    def __init__(self, *args: Any, exhaustive: bool = True, min_quality: float = 0.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.exhaustive, self.min_quality = exhaustive, min_quality

    def loss_by_feat(
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        centernesses: list[Tensor],
        batch_gt_instances: list[InstanceData],
        batch_img_metas: list[dict],
        *args: Any,
        **kwargs: Any,
    ) -> dict[str, Tensor]:
        cls_scores = [scores.float() for scores in cls_scores]
        finished = [self.exhaustive and meta.get("finished", True) for meta in batch_img_metas]
        if not all(finished):
            grids = self.prior_generator.grid_priors([s.shape[2:] for s in cls_scores], device=cls_scores[0].device)
            for level, (scores, points) in enumerate(zip(cls_scores, grids, strict=True)):
                samples = zip(batch_gt_instances, finished, strict=True)
                known = torch.stack([_near(points, instances.bboxes) | whole for instances, whole in samples])
                # A logit this low has no loss and passes no gradient.
                cls_scores[level] = scores.masked_fill(~known.view_as(scores[:, :1]), -50.0)
        outputs = cls_scores, bbox_preds, centernesses
        losses = super().loss_by_feat(*outputs, batch_gt_instances, batch_img_metas, *args, **kwargs)
        if self.min_quality:
            good = [instances[instances.quality >= self.min_quality] for instances in batch_gt_instances]
            losses["loss_bbox"] = super().loss_by_feat(*outputs, good, batch_img_metas, *args, **kwargs)["loss_bbox"]
        return losses


def _near(points: Tensor, boxes: Tensor) -> Tensor:
    """Which of (n, 2) points lie in any of (m, 4) boxes once those are doubled about their centres."""
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
    return ((points[:, None] - centres).abs() <= sizes).all(dim=2).any(dim=1)
