"""A detector that looks again at what it finds. One that learnt from a few animals errs differently in a mirror."""

from typing import Any

import torch
from mmdet.models import SingleStageDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox_overlaps
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.functional import pad
from torchvision.ops import box_iou, nms

SUPPORT = 9  # the positions that FCOS's centre sampling trains for one animal
SAME_ANIMAL = 0.3  # IoU between two looks
SHIFTS = (19, 5), (-19, 21)  # px, of the mirrored and the plain crop, so that each cuts the animal into other patches


@MODELS.register_module()
class MirroredDetector(SingleStageDetector):
    """FCOS, trained as usual. Each promising box is averaged with the boxes in a mirrored and a plain crop around it.

    Nearly all of a survey is empty seafloor, which is looked at once. A box counts for more if its neighbours agree.

    Args:
        crop: Side of those crops in px: that of the training crops.
        promising: The score from which a box is looked at again; None never looks again.
        min_score: Lesser boxes are dropped. They are nine in ten, and would swamp a large survey's results.
    """

    def __init__(
        self, *args: Any, crop: int = 168, promising: float | None = 0.07, min_score: float = 0.02, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.crop, self.promising, self.min_score = crop, promising, min_score

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        metas = [{"img_shape": tuple(map(int, batch_inputs.shape[2:]))}] * len(batch_inputs)
        iou, most = self.test_cfg.nms.iou_threshold, self.test_cfg.max_per_img
        outputs = self.bbox_head(self.extract_feat(batch_inputs))
        candidates = self.bbox_head.predict_by_feat(*outputs, batch_img_metas=metas, with_nms=False)
        for picture, some, sample in zip(batch_inputs, candidates, batch_data_samples, strict=True):
            boxes, scores, labels = supported(some, iou, most)
            chosen = torch.nonzero(scores >= (self.promising or 0))[:, 0]
            if self.promising is not None and (torch.jit.is_tracing() or len(chosen)):
                seen, belief = self._look_again(picture, boxes[chosen], labels[chosen])
                seen, belief = torch.cat([boxes[None, chosen], seen]), torch.cat([scores[None, chosen], belief])
                boxes = boxes.index_put((chosen,), (seen * belief[..., None]).sum(dim=0) / belief.sum(dim=0)[:, None])
                scores = scores.index_put((chosen,), belief.mean(dim=0))
            kept = class_nms(boxes, scores, labels, iou)  # averaging can draw two boxes onto one animal
            kept = kept[scores[kept] >= self.min_score]
            scale = boxes.new_tensor(sample.scale_factor if rescale else (1, 1)).repeat(2)
            sample.pred_instances = InstanceData(bboxes=boxes[kept] / scale, scores=scores[kept], labels=labels[kept])
        return batch_data_samples

    def _look_again(self, picture: Tensor, boxes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The (2, n, 4) boxes and (2, n) scores that the two crops around each of n `boxes` give to that animal."""
        count = boxes.shape[0]
        if torch.jit.is_tracing():  # an ONNX file has no branch for no boxes, and cannot compute an empty batch
            boxes, labels = torch.cat([boxes, boxes.new_zeros(1, 4)]), torch.cat([labels, labels.new_zeros(1)])
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        (first, at_first), (second, at_second) = (
            cut(picture, centres + boxes.new_tensor(s), self.crop) for s in SHIFTS
        )
        seen, scores = self._decode(torch.cat([first.flip(3), second]), labels.repeat(2))
        mirrored, plain = seen.clamp(0, self.crop).split([boxes.shape[0]] * 2)
        mirrored = (mirrored * boxes.new_tensor([-1, 1, -1, 1]) + boxes.new_tensor([self.crop, 0] * 2))[
            ..., [2, 1, 0, 3]
        ]
        seen = torch.cat([mirrored, plain]) + torch.cat([at_first, at_second]).repeat(1, 2)[:, None]
        seen, scores = best_match(boxes.repeat(2, 1), seen, scores, self.test_cfg.nms.iou_threshold)
        return seen.reshape(2, -1, 4)[:, :count], scores.reshape(2, -1)[:, :count]

    def _decode(self, crops: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """(n, positions, 4) boxes, and their (n, positions) scores for each crop's label."""
        head = self.bbox_head
        outputs = head(self.extract_feat(crops))
        points = torch.cat(head.prior_generator.grid_priors([o.shape[2:] for o in outputs[0]], device=crops.device))
        classes, sides, centres = (torch.cat([level.flatten(2) for level in o], dim=2).transpose(1, 2) for o in outputs)
        own = labels[:, None, None] == torch.arange(head.num_classes, device=crops.device)
        scores = (classes.sigmoid() * centres.sigmoid() * own).sum(dim=2)
        return torch.cat([points - sides[..., :2], points + sides[..., 2:]], dim=2), scores


def cut(picture: Tensor, centres: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """(n, 3, side, side) crops of a (3, height, width) picture, moved to fit it, and their (n, 2) top left corners."""
    height, width = (max(side, int(length)) for length in picture.shape[1:])
    picture = pad(picture, (0, width - int(picture.shape[2]), 0, height - int(picture.shape[1])))
    corners = torch.minimum(centres - side / 2, centres.new_tensor([width - side, height - side])).clamp(min=0).round()
    x, y = (corners.long()[:, :, None] + torch.arange(side, device=picture.device)).unbind(1)
    return picture.flatten(1)[:, y[:, :, None] * width + x[:, None]].transpose(0, 1), corners


def best_match(wanted: Tensor, boxes: Tensor, scores: Tensor, iou: float) -> tuple[Tensor, Tensor]:
    """For each of (n, 4) `wanted`, the best of its (n, positions, 4) `boxes` on that animal, and its score."""
    own, which = (scores * (_ious(wanted, boxes) > SAME_ANIMAL)).max(dim=1)
    best = boxes.gather(1, which[:, None, None].repeat(1, 1, 4))[:, 0]
    return best, _with_support(own, scores * (_ious(best, boxes) > iou))


def _ious(one: Tensor, many: Tensor) -> Tensor:
    """(n, 4) and (n, m, 4) boxes to (n, m)."""
    return bbox_overlaps(one[:, None].expand_as(many), many, is_aligned=True)


def _with_support(scores: Tensor, votes: Tensor) -> Tensor:
    """The geometric mean of (n,) scores and the mean of the best of their (n, m) votes."""
    return (scores * pad(votes, (0, SUPPORT)).topk(SUPPORT, dim=1).values.mean(dim=1)).sqrt()


def supported(candidates: InstanceData, iou: float, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """The boxes, scores and labels that suppression keeps. The boxes that one suppresses vote for it."""
    kept = class_nms(candidates.bboxes, candidates.scores, candidates.labels, iou)[:most]
    boxes, labels = candidates.bboxes[kept], candidates.labels[kept]
    same = (box_iou(boxes, candidates.bboxes) > iou) & (labels[:, None] == candidates.labels)
    return boxes, _with_support(candidates.scores[kept], same * candidates.scores), labels


def class_nms(boxes: Tensor, scores: Tensor, labels: Tensor, iou: float) -> Tensor:
    """Indices that suppression within each class keeps, best first. It has no branch, so that it can be traced."""
    return nms(boxes + labels[:, None] * 10_000, scores, iou)
