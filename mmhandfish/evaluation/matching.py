"""Which detection finds which animal, among those of one class in one frame.

Detections come from the highest score down. Boxes are (n, 4) x1, y1, x2, y2, and a bare point's box is NaN.
"""

import numpy as np
from pycocotools import mask as masks

IOUS = np.linspace(0.5, 0.95, 10)
MAX_DETECTIONS = 100  # per frame and class, as in COCO
FALSE_ALARM, IGNORED = -1, -2  # in place of the animal that a detection finds


def xywh(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def match_overlaps(boxes: np.ndarray, true_boxes: np.ndarray, points: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    """(detections, len(IOUS)) animals, by COCO's rule: each detection takes the free one that it overlaps most.

    A bare point overlaps fully with any box that holds it.
    """
    overlaps = masks.iou(xywh(boxes), np.nan_to_num(xywh(true_boxes)), crowds.astype(np.uint8))
    bare = np.isnan(true_boxes[:, 0])
    overlaps[:, bare] = _holds(boxes, points[bare])
    matches, free = np.full((len(boxes), len(IOUS)), FALSE_ALARM), np.tile(~crowds, (len(IOUS), 1))
    levels = np.arange(len(IOUS))
    for index in np.flatnonzero(overlaps.max(axis=1) >= IOUS[0]):
        available = overlaps[index] * free
        best = len(crowds) - 1 - available[:, ::-1].argmax(axis=1)  # COCO gives a tie to the later animal
        hit = available[levels, best] >= IOUS
        free[levels[hit], best[hit]] = False
        in_crowd = overlaps[index, crowds].max(initial=0) >= IOUS
        matches[index] = np.where(hit, best, np.where(in_crowd, IGNORED, FALSE_ALARM))
    return matches


def match_centres(boxes: np.ndarray, true_boxes: np.ndarray, points: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    """(detections,) animals: each detection takes the smallest free one whose box holds its centre.

    Of bare points, it takes the one nearest its centre that its own box holds.
    """
    centres, bare = (boxes[:, :2] + boxes[:, 2:]) / 2, np.isnan(true_boxes[:, 0])
    fits = np.where(bare, _holds(boxes, points), _holds(true_boxes, centres).T)
    costs = np.where(bare, ((centres[:, None] - points) ** 2).sum(axis=2), xywh(true_boxes)[:, 2:].prod(axis=1))
    matches, free = np.where(fits[:, crowds].any(axis=1), IGNORED, FALSE_ALARM), ~crowds
    for index in np.flatnonzero(fits.any(axis=1)):
        if len(candidates := np.flatnonzero(fits[index] & free)):
            matches[index] = candidates[costs[index, candidates].argmin()]
            free[matches[index]] = False
    return matches


def _holds(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(boxes, points) bool."""
    return np.all((boxes[:, None, :2] <= points) & (points <= boxes[:, None, 2:]), axis=2)
