"""An FCOS head for boxes that were made from points."""

from typing import Any, NamedTuple

import torch
from mmdet.models.dense_heads import FCOSHead
from mmdet.registry import MODELS
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence


class Animals(NamedTuple):
    """Those of n samples, padded to m each with boxes of no size, which hold no position."""

    boxes: Tensor  # (n, m, 4)
    labels: Tensor  # (n, m)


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
        animals = Animals(_padded(batch_gt_instances, "bboxes"), _padded(batch_gt_instances, "labels"))
        finished = [self.exhaustive and meta.get("finished", True) for meta in batch_img_metas]
        if not all(finished):
            grids = self.prior_generator.grid_priors([s.shape[2:] for s in cls_scores], device=cls_scores[0].device)
            for level, (scores, points) in enumerate(zip(cls_scores, grids, strict=True)):
                known = _near(points, animals.boxes) | points.new_tensor(finished, dtype=torch.bool)[:, None]
                # A logit this low has no loss and passes no gradient.
                cls_scores[level] = scores.masked_fill(~known.view_as(scores[:, :1]), -50.0)
        outputs = cls_scores, bbox_preds, centernesses
        losses = super().loss_by_feat(*outputs, animals, batch_img_metas, *args, **kwargs)
        if self.min_quality:
            is_good = _padded(batch_gt_instances, "quality") >= self.min_quality
            good = animals._replace(boxes=animals.boxes * is_good[..., None])
            losses["loss_bbox"] = super().loss_by_feat(*outputs, good, batch_img_metas, *args, **kwargs)["loss_bbox"]
        return losses

    def get_targets(self, points: list[Tensor], animals: Animals) -> tuple[list[Tensor], list[Tensor]]:
        """FCOS's labels and sides for each level, for all samples at once: a GPU would wait for a loop over them."""
        low, high = animals.boxes[:, None, :, :2], animals.boxes[:, None, :, 2:]
        labels, targets = [], []
        for level, stride, (least, most) in zip(points, self.strides, self.regress_ranges, strict=True):
            sides = torch.cat([level[:, None] - low, high - level[:, None]], dim=3)  # (n, positions, m, 4)
            holds = (sides.amin(dim=3) > 0) & (sides.amax(dim=3) >= least) & (sides.amax(dim=3) <= most)
            if self.center_sampling:
                holds &= (level[:, None] - (low + high) / 2).abs().amax(dim=3) < stride * self.center_sample_radius
            area, smallest = torch.where(holds, (high - low).prod(dim=3), torch.inf).min(dim=2)
            labels.append(torch.where(area.isinf(), self.num_classes, animals.labels.gather(1, smallest)).flatten())
            own = sides.take_along_dim(smallest[..., None, None], dim=2).reshape(-1, 4)
            targets.append(own / stride if self.norm_on_bbox else own)
        return labels, targets


def _padded(samples: list[InstanceData], field: str) -> Tensor:
    """A field of every sample, padded with zeros to one more than the most that a sample has."""
    values = pad_sequence([sample.get(field) for sample in samples], batch_first=True)
    return pad(values, [0, 0] * (values.ndim - 2) + [0, 1])


def _near(points: Tensor, boxes: Tensor) -> Tensor:
    """For each of n samples, which of the points lie in any of its (m, 4) boxes once those are doubled."""
    low, high = boxes[:, None, :, :2], boxes[:, None, :, 2:]
    return ((points[:, None] - (low + high) / 2).abs() <= high - low).all(dim=3).any(dim=2)
