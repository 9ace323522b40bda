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
SMALL = 8  # crops' worth of pixels up to which a picture is mirrored whole, which gives better boxes than crops do
CROPS = (True, (19, 5)), (False, (-19, 21))  # whether mirrored, and a shift in px, for other patch borders


@MODELS.register_module()
class MirroredDetector(SingleStageDetector):
    """FCOS, trained as usual. Each promising box is averaged with what a second look finds in its place.

    That is the picture's mirror image or, in a large picture, a mirrored and a plain crop around the box. So empty
    seafloor is looked at once. In each look, a box counts for more if its neighbours agree.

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
        height, width = map(int, batch_inputs.shape[2:])
        metas, whole = [{"img_shape": (height, width)}] * len(batch_inputs), height * width <= SMALL * self.crop**2
        iou, most = self.test_cfg.nms.iou_threshold, self.test_cfg.max_per_img
        outputs = self.bbox_head(self.extract_feat(batch_inputs))
        candidates = self.bbox_head.predict_by_feat(*outputs, batch_img_metas=metas, with_nms=False)
        for picture, some, sample in zip(batch_inputs, candidates, batch_data_samples, strict=True):
            boxes, scores, labels = supported(some, iou, most)
            promising = scores >= (self.promising or 0)
            chosen = torch.nonzero(promising | (promising.sum() > 0) if whole else promising)[:, 0]
            if self.promising is not None and (torch.jit.is_tracing() or len(chosen)):
                seen, belief = self._look_again(picture, boxes[chosen], labels[chosen], whole)
                seen, belief = torch.cat([boxes[None, chosen], seen]), torch.cat([scores[None, chosen], belief])
                boxes = boxes.index_put((chosen,), (seen * belief[..., None]).sum(dim=0) / belief.sum(dim=0)[:, None])
                scores = scores.index_put((chosen,), belief.mean(dim=0))
            kept = class_nms(boxes, scores, labels, iou)  # averaging can draw two boxes onto one animal
            kept = kept[scores[kept] >= self.min_score]
            scale = boxes.new_tensor(sample.scale_factor if rescale else (1, 1)).repeat(2)
            sample.pred_instances = InstanceData(bboxes=boxes[kept] / scale, scores=scores[kept], labels=labels[kept])
        return batch_data_samples

    def _look_again(self, picture: Tensor, boxes: Tensor, labels: Tensor, whole: bool) -> tuple[Tensor, Tensor]:
        """The (looks, n, 4) boxes and (looks, n) scores that further looks give to the animals in n `boxes`."""
        count = boxes.shape[0]
        if torch.jit.is_tracing():  # an ONNX file has no branch for no boxes, and cannot compute an empty batch
            boxes, labels = torch.cat([boxes, boxes.new_zeros(1, 4)]), torch.cat([labels, labels.new_zeros(1)])
        if whole:
            seen, scores = self._decode(picture.flip(2)[None], labels)
            looks = [(_mirror(seen, int(picture.shape[2])).expand(boxes.shape[0], -1, -1), scores)]
        else:
            looks = [self._crops(picture, boxes, labels, *look) for look in CROPS]
        matches = [best_match(boxes, *look, self.test_cfg.nms.iou_threshold) for look in looks]
        seen, scores = (torch.stack(parts)[:, :count] for parts in zip(*matches, strict=True))
        return seen, scores

    def _crops(
        self, picture: Tensor, boxes: Tensor, labels: Tensor, mirrored: bool, shift: tuple[int, int]
    ) -> tuple[Tensor, Tensor]:
        """As `_decode`, for a crop around each box, in the picture's pixels."""
        crops, corners = cut(picture, (boxes[:, :2] + boxes[:, 2:]) / 2 + boxes.new_tensor(shift), self.crop)
        seen, scores = self._decode(crops.flip(3) if mirrored else crops, labels)
        return (_mirror(seen, self.crop) if mirrored else seen) + corners.repeat(1, 2)[:, None], scores

    def _decode(self, pictures: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The (n or 1, positions, 4) boxes in as many pictures, and their (n, positions) scores for n labels."""
        head, device = self.bbox_head, pictures.device
        outputs = head(self.extract_feat(pictures))
        points = torch.cat(head.prior_generator.grid_priors([o.shape[2:] for o in outputs[0]], device=device))
        classes, sides, centres = (torch.cat([level.flatten(2) for level in o], dim=2).transpose(1, 2) for o in outputs)
        own = labels[:, None, None] == torch.arange(head.num_classes, device=device)
        boxes = torch.cat([points - sides[..., :2], points + sides[..., 2:]], dim=2).clamp(min=0)
        size = boxes.new_tensor([int(side) for side in pictures.shape[:1:-1]] * 2)
        return torch.minimum(boxes, size), (classes.sigmoid() * centres.sigmoid() * own).sum(dim=2)


def _mirror(boxes: Tensor, width: int) -> Tensor:
    x1, y1, x2, y2 = boxes.unbind(2)
    return torch.stack([width - x2, y1, width - x1, y2], dim=2)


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
