"""Outlines as polygons in the pixels of the whole image."""

from typing import NamedTuple

import cv2
import numpy as np

PADDING = 0.05  # of the width and height, on each side: people draw boxes a little outside the animal


class Outline(NamedTuple):
    """One answer to a prompt."""

    polygon: np.ndarray  # (n, 2) float: x, y
    score: float  # the IoU that the model expects of it
    spills: bool = False  # it runs out of the view or around it, so it is a piece of something larger

    @property
    def box(self) -> np.ndarray:
        """x1, y1, x2, y2, without padding."""
        return np.concatenate([self.polygon.min(0), self.polygon.max(0)])


def trace(mask: np.ndarray, click: np.ndarray | None) -> np.ndarray | None:
    """The (n, 2) x, y border of the piece of a bool mask under `click`, else of the largest; None if it has no area."""
    # Doubling the mask puts the traced pixel centres a quarter of a pixel from the true edge.
    doubled = cv2.resize(mask.astype(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    pieces = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    clicked = [] if click is None else [p for p in pieces if cv2.pointPolygonTest(p, (2 * click).tolist(), False) >= 0]
    if not pieces:
        return None
    corners = cv2.approxPolyDP(max(clicked or pieces, key=cv2.contourArea), 1.5, closed=True)[:, 0]
    return (corners + 0.5) / 2 if cv2.contourArea(corners) else None


def rectangle(box: np.ndarray) -> np.ndarray:
    """The (4, 2) polygon of x1, y1, x2, y2."""
    return box[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)


def box_ious(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """IoU of x1, y1, x2, y2 boxes along the last axis. The other axes broadcast."""
    low, high = np.maximum(boxes[..., :2], others[..., :2]), np.minimum(boxes[..., 2:], others[..., 2:])
    shared = (high - low).clip(0).prod(-1)
    return shared / (sum((b[..., 2:] - b[..., :2]).prod(-1) for b in (boxes, others)) - shared).clip(1e-9)


def coco_fields(outline: Outline, width: int, height: int) -> dict[str, object]:
    """`bbox`, padded and kept inside the image, `segmentation` and `area`."""
    polygon = outline.polygon.clip(0, (width, height)).round(1)
    padding = np.ptp(polygon, axis=0) * PADDING
    low, high = np.clip([polygon.min(0) - padding, polygon.max(0) + padding], 0, (width, height)).round(1)
    return {
        "bbox": [*low.tolist(), *(high - low).round(1).tolist()],
        "segmentation": [polygon.ravel().tolist()],
        "area": round(cv2.contourArea(polygon.astype(np.float32)), 2),
    }
