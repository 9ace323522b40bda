"""A detector that looks again at what it finds. One that learnt from a few animals errs differently in a mirror."""

from typing import Any

import torch
from mmdet.models import SingleStageDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.functional import pad
from torchvision.ops import box_iou

from mmhandfish.models.boxes import SAME_ANIMAL, class_nms, ious_with, with_support

SMALL = 8  # crops' worth of pixels up to which a picture is mirrored whole, which gives better boxes than crops do
CROPS = (True, (19, 5)), (False, (-19, 21))  # whether mirrored, and a shift in px, for other patch borders


@MODELS.register_module()
class MirroredDetector(SingleStageDetector):
    """FCOS, trained as usual. Each promising box is averaged with what a second look finds in its place.

    That is the picture's mirror image or, in a large picture, a mirrored and a plain crop around the box. So empty
    seafloor is looked at once. In each look, a box counts for more if its neighbours agree.

    Args:
        crop: Side of those crops in px; by default that of the backbone's windows, or else 168.
        promising: The score from which a box is looked at again; None never looks again.
        min_score: Lesser boxes are dropped. They are nine in ten, and would swamp a large survey's results.
    """

    def __init__(
        self,
        *args: Any,
        crop: int | None = None,
        promising: float | None = 0.07,
        min_score: float = 0.02,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.crop: int = crop or getattr(self.backbone, "side", 168)
        self.promising, self.min_score = promising, min_score

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        metas = [{"img_shape": tuple(map(int, batch_inputs.shape[2:]))}] * len(batch_inputs)
        iou, most = self.test_cfg.nms.iou_threshold, self.test_cfg.max_per_img
        outputs = self.bbox_head(self.extract_feat(batch_inputs))
        candidates = self.bbox_head.predict_by_feat(*outputs, batch_img_metas=metas, with_nms=False)
        found = [supported(some, iou, most) for some in candidates]
        boxes, scores, labels = map(torch.cat, zip(*found, strict=True))
        owners = torch.cat([torch.full_like(some[2], number) for number, some in enumerate(found)])
        if self.promising is not None:
            boxes, scores = self._averaged(batch_inputs, boxes, scores, labels, owners, scores >= self.promising)
        for number, sample in enumerate(batch_data_samples):
            own = torch.nonzero((owners == number) & (scores >= self.min_score))[:, 0]
            kept = own[class_nms(boxes[own], scores[own], labels[own], iou)]  # averaging can join two boxes
            scale = boxes.new_tensor(sample.scale_factor if rescale else (1, 1)).repeat(2)
            sample.pred_instances = InstanceData(bboxes=boxes[kept] / scale, scores=scores[kept], labels=labels[kept])
        return batch_data_samples

    def _averaged(
        self, pictures: Tensor, boxes: Tensor, scores: Tensor, labels: Tensor, owners: Tensor, promising: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The boxes and scores of a whole batch after looking again. `owners` is the number of each box's picture."""
        if whole := int(pictures.shape[2]) * int(pictures.shape[3]) <= SMALL * self.crop**2:
            promising = ((owners[:, None] == owners) & promising).sum(dim=1) > 0  # its mirror shows the others too
        chosen = torch.nonzero(promising)[:, 0]
        asked = [boxes[chosen], labels[chosen], owners[chosen]]
        if torch.jit.is_tracing():  # an ONNX file has no branch for no boxes, and cannot compute an empty batch
            asked = [torch.cat([values, values.new_zeros(1, *values.shape[1:])]) for values in asked]
        elif not len(chosen):
            return boxes, scores
        wanted, classes, places = asked
        if whole:
            looks = [self._mirrors(pictures, classes, places)]
        else:
            looks = [self._crops(pictures, wanted, classes, places, *look) for look in CROPS]
        matches = [best_match(wanted, *look, self.test_cfg.nms.iou_threshold) for look in looks]
        seen, belief = (torch.stack(parts)[:, : chosen.shape[0]] for parts in zip(*matches, strict=True))
        seen, belief = torch.cat([boxes[None, chosen], seen]), torch.cat([scores[None, chosen], belief])
        means = (seen * belief[..., None]).sum(dim=0) / belief.sum(dim=0)[:, None]
        return boxes.index_put((chosen,), means), scores.index_put((chosen,), belief.mean(dim=0))

    def _mirrors(self, pictures: Tensor, labels: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        """For n boxes, the (n, positions, 4) boxes and (n, positions) scores in their pictures' mirror images."""
        needed, which = torch.unique(owners, return_inverse=True)
        seen, scores = self._decode(pictures[needed].flip(3))
        return _mirror(seen, int(pictures.shape[3]))[which], _of_class(scores[which], labels)

    def _crops(
        self, pictures: Tensor, boxes: Tensor, labels: Tensor, owners: Tensor, mirrored: bool, shift: tuple[int, int]
    ) -> tuple[Tensor, Tensor]:
        """As `_mirrors`, for a crop around each box, in its picture's pixels."""
        crops, corners = cut(pictures, owners, (boxes[:, :2] + boxes[:, 2:]) / 2 + boxes.new_tensor(shift), self.crop)
        seen, scores = self._decode(crops.flip(3) if mirrored else crops)
        seen = _mirror(seen, self.crop) if mirrored else seen
        return seen + corners.repeat(1, 2)[:, None], _of_class(scores, labels)

    def _decode(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The (n, positions, 4) boxes and (n, positions, classes) scores in n pictures."""
        head, device = self.bbox_head, pictures.device
        outputs = head(self.extract_feat(pictures))
        points = torch.cat(head.prior_generator.grid_priors([o.shape[2:] for o in outputs[0]], device=device))
        classes, sides, centres = (torch.cat([level.flatten(2) for level in o], dim=2).transpose(1, 2) for o in outputs)
        boxes = torch.cat([points - sides[..., :2], points + sides[..., 2:]], dim=2).clamp(min=0)
        size = boxes.new_tensor([int(side) for side in pictures.shape[:1:-1]] * 2)
        return torch.minimum(boxes, size), classes.sigmoid() * centres.sigmoid()


def _of_class(scores: Tensor, labels: Tensor) -> Tensor:
    """(n, positions, classes) scores and n labels to (n, positions)."""
    return scores.gather(2, labels[:, None, None].expand_as(scores[..., :1]))[..., 0]


def _mirror(boxes: Tensor, width: int) -> Tensor:
    x1, y1, x2, y2 = boxes.unbind(2)
    return torch.stack([width - x2, y1, width - x1, y2], dim=2)


def cut(pictures: Tensor, owners: Tensor, centres: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """(n, 3, side, side) crops of the pictures that `owners` name, moved to fit, and their (n, 2) top left corners."""
    height, width = map(int, pictures.shape[2:])
    if min(height, width) < side:
        pictures = pad(pictures, (0, max(0, side - width), 0, max(0, side - height)))
    corners = torch.minimum(centres - side / 2, centres.new_tensor([width - side, height - side])).clamp(min=0).round()
    x, y = (corners.long()[:, :, None] + torch.arange(side, device=pictures.device)).unbind(1)
    return pictures[owners[:, None, None], :, y[:, :, None], x[:, None]].permute(0, 3, 1, 2), corners


def best_match(wanted: Tensor, boxes: Tensor, scores: Tensor, iou: float) -> tuple[Tensor, Tensor]:
    """For each of (n, 4) `wanted`, the best of its (n, positions, 4) `boxes` on that animal, and its score."""
    own, which = (scores * (ious_with(wanted, boxes) > SAME_ANIMAL)).max(dim=1)
    best = boxes.gather(1, which[:, None, None].repeat(1, 1, 4))[:, 0]
    return best, with_support(own, scores * (ious_with(best, boxes) > iou))


def supported(candidates: InstanceData, iou: float, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """The boxes, scores and labels that suppression keeps. The boxes that one suppresses vote for it."""
    kept = class_nms(candidates.bboxes, candidates.scores, candidates.labels, iou)[:most]
    boxes, labels = candidates.bboxes[kept], candidates.labels[kept]
    same = (box_iou(boxes, candidates.bboxes) > iou) & (labels[:, None] == candidates.labels)
    return boxes, with_support(candidates.scores[kept], same * candidates.scores), labels
