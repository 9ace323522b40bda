"""Detect in a picture that is larger than the network takes, with one box for an animal on a seam."""

from collections.abc import Callable

import numpy as np
import torch
from torchvision.ops import batched_nms

from mmhandfish.detections import Detections
from mmhandfish.view import View, resize, tile_starts

EDGE = 4  # px from a seam within which a box counts as cut
MERGE_IOU = 0.5


def detect_tiled(detect: Callable[[np.ndarray], Detections], image: np.ndarray, view: View) -> Detections:
    """Run `detect` on overlapping tiles, and on the whole picture shrunk to one tile.

    An animal smaller than the overlap is whole in some tile, so boxes that a seam cuts are dropped.
    The pass over the whole picture supplies the larger animals.
    """
    height, width = image.shape[:2]
    if max(height, width) <= view.tile:
        return detect(image)
    parts = []
    for top in tile_starts(height, view.tile, view.overlap):
        for left in tile_starts(width, view.tile, view.overlap):
            found = detect(image[top : top + view.tile, left : left + view.tile])
            boxes = found.boxes + np.array([left, top, left, top])
            tile = np.array([left, top, left + view.tile, top + view.tile])
            seams = [left > 0, top > 0, tile[2] < width, tile[3] < height]
            parts.append(_only(found._replace(boxes=boxes), ~((np.abs(boxes - tile) < EDGE) & seams).any(axis=1)))

    shrink = view.tile / max(height, width)
    small = resize(image, (max(1, round(width * shrink)), max(1, round(height * shrink))))
    found = rescaled(detect(small), small, image)
    parts.append(_only(found, (found.boxes[:, 2:] - found.boxes[:, :2]).max(axis=1) > view.overlap - 2 * EDGE))

    found = Detections(*map(np.concatenate, zip(*parts, strict=True)))
    boxes, scores, labels = map(torch.from_numpy, found)
    return _only(found, batched_nms(boxes.double(), scores.double(), labels, MERGE_IOU).numpy())


def rescaled(found: Detections, seen: np.ndarray, original: np.ndarray) -> Detections:
    """Detections in the image `seen`, in the pixels of the image that it was resized from."""
    return found._replace(boxes=found.boxes * np.tile(np.divide(original.shape[1::-1], seen.shape[1::-1]), 2))


def _only(found: Detections, which: np.ndarray) -> Detections:
    return Detections(*(column[which] for column in found))
