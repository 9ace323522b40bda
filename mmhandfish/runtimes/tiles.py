"""Detect in pictures that are larger than the network takes, with one box for an animal on a seam."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torchvision.ops import batched_nms

from mmhandfish.detections import Detections
from mmhandfish.detections.view import FrameView

EDGE = 4  # px from a seam within which a box counts as cut
MERGE_IOU = 0.5


def detect_tiled(
    detect: Callable[[Sequence[np.ndarray]], list[Detections]], pictures: Sequence[np.ndarray], view: FrameView
) -> list[Detections]:
    """Run `detect` on each picture's overlapping tiles, and on the whole picture shrunk to one tile.

    An animal smaller than the overlap is whole in some tile, so boxes that a seam cuts are dropped.
    The pass over the whole picture supplies the larger animals.
    """
    pieces = [_cut(picture, view) for picture in pictures]
    found = iter(detect([piece for some in pieces for piece in some]))
    return [
        _merge(list(islice(found, len(some))), some[-1], picture.shape[1::-1], view) if some[1:] else next(found)
        for picture, some in zip(pictures, pieces, strict=True)
    ]


def _cut(picture: np.ndarray, view: FrameView) -> list[np.ndarray]:
    tiles = [picture[y1:y2, x1:x2] for x1, y1, x2, y2 in view.tiles(*picture.shape[1::-1])]
    return [*tiles, view.overview(picture)] if tiles[1:] else tiles


def _merge(found: list[Detections], overview: np.ndarray, size: tuple[int, ...], view: FrameView) -> Detections:
    parts = []
    for tile, part in zip(np.array(view.tiles(*size)), found[:-1], strict=True):
        boxes = part.boxes + np.tile(tile[:2], 2)
        cut = (np.abs(boxes - tile) < EDGE) & (tile != (0, 0, *size))
        parts.append(replace(part, boxes=boxes).only(~cut.any(axis=1)))
    whole = found[-1].rescaled(overview, size)
    parts.append(whole.only((whole.boxes[:, 2:] - whole.boxes[:, :2]).max(axis=1) > view.overlap - 2 * EDGE))

    joined = Detections.joined(parts)
    boxes, scores, labels = map(torch.from_numpy, joined)
    return joined.only(batched_nms(boxes.double(), scores.double(), labels, MERGE_IOU).numpy())
