"""Outlines as polygons in the pixels of the whole image."""

from typing import NamedTuple

import cv2
import numpy as np

PADDING = 0.05  # of the width and height, on each side: people draw boxes a little outside the animal
ARMS = 0.25  # padding for each share of its convex hull that an outline leaves empty: the model loses the tips of arms


class Outline(NamedTuple):
    """One answer to a prompt."""

    polygon: np.ndarray  # (n, 2) float: x, y
    score: float  # the IoU that the model expects of it
    spills: bool = False  # it runs out of the view or around it, so it is a piece of something larger

    @property
    def box(self) -> np.ndarray:
        """x1, y1, x2, y2, without padding."""
        return np.concatenate([self.polygon.min(0), self.polygon.max(0)])

    @property
    def solidity(self) -> float:
        """The share of its convex hull that it fills: 1 for a ball, and about 0.4 for a starfish."""
        corners = self.polygon.astype(np.float32)
        return (cv2.contourArea(corners) + 1e-6) / (cv2.contourArea(cv2.convexHull(corners)) + 1e-6)


def trace(mask: np.ndarray, click: np.ndarray | None) -> np.ndarray | None:
    """The (n, 2) x, y border of the piece of a bool mask under `click`, else of the largest; None if it has no area.

    The border runs through the centres of the piece's outermost pixels.
    """
    pieces = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    if not pieces:
        return None
    clicked = [] if click is None else [p for p in pieces if cv2.pointPolygonTest(p, (click // 1).tolist(), False) >= 0]
    corners = cv2.approxPolyDP(max(clicked or pieces, key=cv2.contourArea), 0.8, closed=True)[:, 0]
    return corners + 0.5 if cv2.contourArea(corners) else None


def rectangle(box: np.ndarray) -> np.ndarray:
    """The (4, 2) polygon of x1, y1, x2, y2."""
    return box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)


def box_ious(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """IoU of x1, y1, x2, y2 boxes along the last axis. The other axes broadcast."""
    low, high = np.maximum(boxes[..., :2], others[..., :2]), np.minimum(boxes[..., 2:], others[..., 2:])
    shared = (high - low).clip(0).prod(-1)
    return shared / (sum((b[..., 2:] - b[..., :2]).prod(-1) for b in (boxes, others)) - shared).clip(1e-9)


def padded(boxes: np.ndarray, solidity: np.ndarray | float) -> np.ndarray:
    """The x1, y1, x2, y2 boxes that a person would draw around outlines with these boxes and solidities."""
    padding = np.maximum(PADDING, ARMS * (1 - np.asarray(solidity)))[..., None] * (boxes[..., 2:] - boxes[..., :2])
    return np.concatenate([boxes[..., :2] - padding, boxes[..., 2:] + padding], axis=-1)


def coco_box(box: np.ndarray, width: int, height: int) -> list[float]:
    """x, y, width, height of the part of x1, y1, x2, y2 that lies in the image."""
    low, high = box.reshape(2, 2).clip(0, (width, height)).round(1)
    return [*low.tolist(), *(high - low).round(1).tolist()]


def coco_fields(outline: Outline, width: int, height: int) -> dict[str, object]:
    """`bbox`, padded and kept inside the image, `segmentation` and `area`."""
    polygon = outline.polygon.clip(0, (width, height)).round(1)
    return {
        "bbox": coco_box(padded(outline.box, outline.solidity), width, height),
        "segmentation": [polygon.ravel().tolist()],
        "area": round(cv2.contourArea(polygon.astype(np.float32)), 2),
    }
