"""Two-way copy-paste between images of the novel and of the base classes (Doig et al., section III-C)."""

from typing import NamedTuple

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import DATASETS, TRANSFORMS
from mmdet.structures.mask import PolygonMasks, polygon_to_bitmap

from mmhandfish.datasets.instances import boxes_of, with_instances
from mmhandfish.labelling.quality import POOR_QUALITY
from mmhandfish.utils.errors import InputError

PLACES_TRIED = 30


class Cutout(NamedTuple):
    instance: int  # its number in the source sample
    pixels: np.ndarray  # (height, width, 3)
    mask: np.ndarray  # (height, width) bool


@TRANSFORMS.register_module()
class TwoWayCopyPaste(BaseTransform):
    """Paste base animals onto the novel image, or the novel animals onto a base image, without blending.

    One of the two images is first cropped and enlarged, which varies the scale. The result is labelled with the
    novel animals only, each one whole: no crop cuts one and no paste covers one. Poor outlines are never pasted.

    Required keys: img, gt_bboxes, gt_bboxes_labels. Optional: gt_masks, gt_quality, gt_ignore_flags.

    Modified keys: img, img_shape, gt_bboxes and the other per-instance keys. Removed key: gt_masks.

    Args:
        base: Config of the base dataset. Its pipeline ends once it has the same keys, at the same scale.
        novel_mask: What is pasted of a novel animal: None, "box" or "outline".
        base_mask: What is pasted of a base animal: None or "outline".
        prob: Chance of pasting. Each enabled direction is equally likely.
        min_crop: The crop keeps between this share of each side and all of it.
        max_pasted: The most base animals that are pasted onto one image.
    """

    def __init__(
        self,
        base: dict | None = None,
        novel_mask: str | None = None,
        base_mask: str | None = "outline",
        prob: float = 0.5,
        min_crop: float = 0.5,
        max_pasted: int = 20,
    ) -> None:
        if novel_mask not in (None, "box", "outline") or base_mask not in (None, "outline"):
            raise InputError(
                "TwoWayCopyPaste: novel_mask is None, 'box' or 'outline', and base_mask None or 'outline', "
                f"not {novel_mask!r} and {base_mask!r}"
            )
        self.novel_mask, self.prob, self.min_crop, self.max_pasted = novel_mask, prob, min_crop, max_pasted
        self.directions = [
            way for way, mask in ((self._paste_novel, novel_mask), (self._paste_base, base_mask)) if mask
        ]
        if not self.directions:
            return
        if base is None:
            raise InputError("TwoWayCopyPaste: `base` must be the config of a dataset")
        self.base = DATASETS.build(base)
        self.sources = [
            index
            for index in range(len(self.base))
            if any(
                instance.get("mask") and instance.get("quality", 1) >= POOR_QUALITY
                for instance in self.base.get_data_info(index)["instances"]
            )
        ]
        if base_mask and not self.sources:
            raise InputError(f"{self.base.ann_file}: no good outline to paste: `mmhandfish convert` makes outlines")

    def transform(self, results: dict) -> dict:
        if self.directions and np.random.rand() < self.prob:
            return self.directions[np.random.randint(len(self.directions))](results)
        return _unchanged(results)

    def _paste_base(self, novel: dict) -> dict:
        base = self.base[np.random.choice(self.sources)]
        cutouts = cut_out(base, "outline", self.max_pasted)
        image, boxes, zoom = self._crop_one(novel["img"], boxes_of(novel))
        paste(image, cutouts, zoom, avoid=boxes)
        return with_instances(novel, image, boxes, np.arange(len(boxes)))

    def _paste_novel(self, novel: dict) -> dict:
        cutouts = cut_out(novel, self.novel_mask, self.max_pasted)
        if not cutouts:
            return _unchanged(novel)
        base = self.base[np.random.randint(len(self.base))]
        image, nothing, zoom = self._crop_one(base["img"], np.empty((0, 4)))
        pasted = paste(image, cutouts, zoom, avoid=nothing)
        return with_instances(novel, image, np.array(list(pasted.values())), list(pasted))

    def _crop_one(self, target: np.ndarray, keep: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """A copy of the target, its boxes, and the zoom of the source. Cropping a source only enlarges its animals."""
        shares = np.random.uniform(self.min_crop, 1, 2)
        if np.random.rand() < 0.5:
            return target.copy(), keep, 1 / shares.max()
        size = np.array(target.shape[1::-1])
        x1, y1, x2, y2 = random_window(size, shares, keep)
        zoomed = np.rint(np.array([x2 - x1, y2 - y1]) * (size / (x2 - x1, y2 - y1)).min()).astype(int)
        boxes = (keep - (x1, y1, x1, y1)) * np.tile(zoomed / (x2 - x1, y2 - y1), 2)
        return cv2.resize(target[y1:y2, x1:x2], zoomed.tolist()), boxes, 1.0


def _unchanged(sample: dict) -> dict:
    return {key: value for key, value in sample.items() if key != "gt_masks"}


def random_window(size: np.ndarray, shares: np.ndarray, keep: np.ndarray) -> tuple[int, ...]:
    """x1, y1, x2, y2 of a window with at least `shares` of an image's (width, height) that holds all boxes `keep`."""
    first = np.floor(np.min([size, *keep[:, :2]], axis=0)).clip(0).astype(int)
    last = np.ceil(np.max([(0, 0), *keep[:, 2:]], axis=0)).clip(0, size).astype(int)
    sides = np.maximum(np.ceil(size * shares).astype(int), last - first)
    corner = np.random.randint(np.maximum(last - sides, 0), np.minimum(first, size - sides) + 1)
    return *corner.tolist(), *(corner + sides).tolist()


def cut_out(sample: dict, kind: str | None, most: int) -> list[Cutout]:
    """Up to `most` of a sample's good instances, in random order, each as its "box" or its "outline"."""
    image, boxes, masks = sample["img"], boxes_of(sample), sample.get("gt_masks")
    if kind == "outline" and masks is None:
        raise InputError("TwoWayCopyPaste: pasting outlines needs `gt_masks`: load annotations with with_mask=True")
    good = np.ones(len(boxes), bool) & (sample.get("gt_quality", 1) >= POOR_QUALITY)
    good &= np.logical_not(sample.get("gt_ignore_flags", False))
    cutouts = []
    for index in np.random.permutation(np.flatnonzero(good))[:most].tolist():
        x1, y1, x2, y2 = np.rint(boxes[index]).clip(0, image.shape[1::-1] * 2).astype(int)
        if x2 <= x1 or y2 <= y1:
            continue
        if kind == "box" or masks is None:
            mask = np.ones((y2 - y1, x2 - x1), bool)
        elif isinstance(masks, PolygonMasks):
            polygons = [(polygon.reshape(-1, 2) - (x1, y1)).ravel() for polygon in masks.masks[index]]
            mask = polygon_to_bitmap(polygons, y2 - y1, x2 - x1)
        else:
            mask = masks.masks[index, y1:y2, x1:x2] > 0
        if mask.any():
            cutouts.append(Cutout(index, image[y1:y2, x1:x2], mask))
    return cutouts


def paste(image: np.ndarray, cutouts: list[Cutout], zoom: float, avoid: np.ndarray) -> dict[int, np.ndarray]:
    """Paste in place, clear of the (n, 4) boxes `avoid` and of each other. Returns each pasted instance's box."""
    room = np.array(image.shape[1::-1])
    pasted = {}
    for instance, pixels, mask in cutouts:
        size = np.array(mask.shape[::-1])
        size = np.rint(size * min(zoom, *(room / size))).clip(1).astype(int)
        corners = np.random.randint(0, room - size + 1, (PLACES_TRIED, 1, 2))
        clear = ((corners >= avoid[:, 2:]) | (corners + size <= avoid[:, :2])).any(axis=2).all(axis=1)
        if clear.any():
            corner = corners[clear.argmax(), 0]
            x1, y1, x2, y2 = pasted[instance] = np.concatenate([corner, corner + size])
            mask = cv2.resize(mask.astype(np.uint8), size.tolist(), interpolation=cv2.INTER_NEAREST_EXACT) > 0
            np.copyto(image[y1:y2, x1:x2], cv2.resize(pixels, size.tolist()), where=mask[..., None])
            avoid = np.vstack([avoid, pasted[instance]])
    return pasted
