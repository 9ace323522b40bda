"""A detector that searches at every size, and looks again at what it finds.

One that learnt from a few animals knows a narrow range of sizes, and errs differently in a mirror.
"""

from typing import Any

import torch
from mmdet.models import SingleStageDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.functional import avg_pool2d
from torchvision.ops import box_area, roi_align

from mmhandfish.detections.pyramid import MAX_ZOOM, STEP
from mmhandfish.models.boxes import best_match, distinct, ious_with, supported
from mmhandfish.models.look_space import LookSpace

SMALLEST = 1 / 6  # of the crop's side: a lesser box, or a picture of twice that, is left to the level below
# Of a look: the animal's size as a share of the crop's side, how the crop is turned, and its multiple of `promising`.
LOOKS = (0.4, "mirrored", 1.0), (0.5, "transposed", 1.8), (0.3, "plain", 2.4)
USUAL_IOU = 0.75  # of two looks at an animal: a look that agrees less counts less
LONGEST = 0.7  # of the crop's side: the most that a box's longer side takes up in a look


@MODELS.register_module()
class PyramidDetector(SingleStageDetector):
    """One-level FCOS, trained as usual, that searches a picture at full size, a third, a ninth and so on.

    Each promising box is then averaged with what is found in a mirrored crop around it, in which the animal has the
    size that the network knows best. While its score stays high it gets a nearer crop, and then a wider one.
    So empty seafloor is looked at once.

    Args:
        promising: The score from which a box is looked at again; None never looks again.
        min_score: Lesser boxes are dropped. They would swamp a large survey's results.
        crop: Side of those crops in px, which is that of the training crops.
        look_space: Arguments of a `LookSpace` on a `WindowedViT`'s last block. Each box then has `looks`.
    """

    def __init__(
        self,
        *args: Any,
        promising: float | None,
        min_score: float,
        crop: int = 140,
        look_space: dict | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.crop = min(crop, getattr(self.backbone, "side", crop))
        self.promising, self.min_score = promising, min_score
        self.look_space = LookSpace(self.backbone.embed_dim, **look_space) if look_space else None

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        features = self.backbone(batch_inputs)
        levels = self.neck(features) if self.with_neck else features
        if self.look_space:
            with torch.no_grad():
                best = self.bbox_head(levels)[0][0].amax(dim=1).flatten().topk(4 * len(batch_inputs)).indices
            self.look_space.learn(_by_position(features[-1]).flatten(0, 1)[best])
        return self.bbox_head.loss(levels, batch_data_samples)

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        found = [self._proposals(*searched) for searched in zip(*self._search(batch_inputs), strict=True)]
        boxes, scores, labels, looks = map(torch.cat, zip(*found, strict=True))
        owners = torch.cat([torch.full_like(some[2], number) for number, some in enumerate(found)])
        if self.promising is not None:
            boxes, scores = self._averaged(batch_inputs, boxes, scores, labels, owners, self.promising)
        for number, sample in enumerate(batch_data_samples):
            own = torch.nonzero((owners == number) & (scores >= self.min_score))[:, 0]
            kept, final = distinct(boxes[own], scores[own], labels[own], self.test_cfg.nms.iou_threshold)
            kept, final = own[kept[final >= self.min_score]], final[final >= self.min_score]
            scale = boxes.new_tensor(sample.scale_factor if rescale else (1, 1)).repeat(2)
            sample.pred_instances = InstanceData(bboxes=boxes[kept] / scale, scores=final, labels=labels[kept])
            if self.look_space:
                sample.pred_instances.looks = looks[kept].half()
        return batch_data_samples

    def _search(self, pictures: Tensor) -> list[Tensor]:
        """What `_decode` gives, for the positions of every level, in the pixels of `pictures`."""
        levels, shrunk = [self._decode(pictures)], 1
        size = pictures.new_tensor([int(side) for side in pictures.shape[:1:-1]] * 2)
        while min(map(int, pictures.shape[2:])) >= STEP * 2 * SMALLEST * self.crop:
            pictures, shrunk = avg_pool2d(pictures, STEP), shrunk * STEP
            boxes, scores, looks = self._decode(pictures)
            large = (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]) > (SMALLEST * self.crop) ** 2
            levels.append((boxes * shrunk, scores * large[..., None], looks))
        boxes, scores, looks = (torch.cat(parts, dim=1) for parts in zip(*levels, strict=True))
        return [torch.minimum(boxes.clamp(min=0), size), scores, looks]

    def _proposals(self, boxes: Tensor, scores: Tensor, looks: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The boxes, scores, labels and looks that suppression leaves of one picture's positions."""
        settings = self.test_cfg
        scores, labels = scores.max(dim=1)
        best = scores.topk(min(settings.nms_pre, int(scores.shape[0]))).indices
        best = best[(scores[best] > settings.score_thr) & (box_area(boxes[best]) > 0)]
        kept, boxes, scores = supported(
            boxes[best], scores[best], labels[best], settings.nms.iou_threshold, settings.max_per_img
        )
        return boxes, scores, labels[best[kept]], looks[best[kept]]

    def _averaged(
        self, pictures: Tensor, boxes: Tensor, scores: Tensor, labels: Tensor, owners: Tensor, promising: float
    ) -> tuple[Tensor, Tensor]:
        """The boxes and scores of a whole batch after looking again. `owners` is the number of each box's picture."""
        totals = scores
        for count, (share, turn, multiple) in enumerate(LOOKS, 2):
            chosen = torch.nonzero(scores >= multiple * promising)[:, 0]
            asked = [boxes[chosen], labels[chosen], owners[chosen]]
            if torch.jit.is_tracing():  # an ONNX file has no branch for no boxes, and cannot compute an empty batch
                asked = [torch.cat([values, values.new_zeros(1, *values.shape[1:])]) for values in asked]
            elif not len(chosen):
                break
            looked = self._look(pictures, asked, share, turn)
            seen, belief = (part[: chosen.shape[0]] for part in looked)
            total = totals[chosen] + belief
            boxes = boxes.index_put((chosen,), torch.lerp(boxes[chosen], seen, (belief / total)[:, None]))
            totals, scores = totals.index_put((chosen,), total), scores.index_put((chosen,), total / count)
        return boxes, scores

    def _look(self, pictures: Tensor, asked: list[Tensor], share: float, turn: str) -> tuple[Tensor, Tensor]:
        """The (n, 4) boxes and (n,) scores in a crop around each of n boxes, which takes up `share` of its side.

        `asked` holds the boxes, their labels and the numbers of their pictures.
        """
        boxes, labels, owners = asked
        sides = boxes[:, 2:] - boxes[:, :2]
        side = torch.maximum(box_area(boxes).sqrt() / share, sides.amax(dim=1) / LONGEST)
        side = side.clamp(min=self.crop / MAX_ZOOM)[:, None]
        corners = (boxes[:, :2] + boxes[:, 2:] - side) / 2
        regions = torch.cat([owners[:, None].to(boxes), corners, corners + side], dim=1)
        crops = roi_align(pictures, regions, self.crop, aligned=True)
        seen, scores = self._decode_turned(crops, turn)
        size = boxes.new_tensor([int(length) for length in pictures.shape[:1:-1]] * 2)
        seen = torch.minimum((seen * side[..., None] / self.crop + corners.repeat(1, 2)[:, None]).clamp(min=0), size)
        own = scores.gather(2, labels[:, None, None].expand_as(scores[..., :1]))[..., 0]
        seen, belief = best_match(boxes, seen, own, self.test_cfg.nms.iou_threshold)
        return seen, (belief * ious_with(boxes, seen[:, None])[:, 0] / USUAL_IOU).clamp(max=1)

    def _decode_turned(self, crops: Tensor, turn: str) -> tuple[Tensor, Tensor]:
        """The boxes and scores of `_decode` in crops that are seen "mirrored", "transposed" or "plain"."""
        if turn == "mirrored":
            boxes, scores, _ = self._decode(crops.flip(3))
            x1, y1, x2, y2 = boxes.unbind(2)
            return torch.stack([self.crop - x2, y1, self.crop - x1, y2], dim=2), scores
        if turn == "transposed":
            boxes, scores, _ = self._decode(crops.transpose(2, 3))
            return boxes[..., [1, 0, 3, 2]], scores
        return self._decode(crops)[:2]

    def _decode(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The (n, positions, 4) boxes, (n, positions, classes) scores and (n, positions, any) looks in n pictures."""
        if self.look_space:
            features = self.backbone(pictures)
            outputs = self.bbox_head(self.neck(features) if self.with_neck else features)
        else:
            outputs = self.bbox_head(self.extract_feat(pictures))
        grids = self.bbox_head.prior_generator.grid_priors([o.shape[2:] for o in outputs[0]], device=pictures.device)
        points = torch.cat(grids)
        classes, sides, centres = (torch.cat([_by_position(level) for level in o], dim=1) for o in outputs)
        boxes = torch.cat([points - sides[..., :2], points + sides[..., 2:]], dim=2)
        looks = self.look_space(_by_position(features[-1])) if self.look_space else centres
        return boxes, classes.sigmoid() * centres.sigmoid(), looks


def _by_position(maps: Tensor) -> Tensor:
    """(n, channels, height, width) to (n, height × width, channels)."""
    return maps.flatten(2).transpose(1, 2)
