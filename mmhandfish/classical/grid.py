"""From images and boxes to a grid of tiles, and back. Boxes are (n, 4) x1, y1, x2, y2 in px."""

import cv2
import numpy as np

BOX_PATCH = 32  # px: a box's features are taken at this size


def cut_tiles(image: np.ndarray, tile: int) -> np.ndarray:
    """(rows, columns, tile, tile, 3) tiles that cover the image. The last row and column are filled by mirroring."""
    height, width = image.shape[:2]
    padded = cv2.copyMakeBorder(image, 0, -height % tile, 0, -width % tile, cv2.BORDER_REFLECT)
    return padded.reshape(len(padded) // tile, tile, -1, tile, 3).swapaxes(1, 2)


def cut_boxes(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(n, 32, 32, 3) resized crops, each at least one pixel of the image."""
    size = np.array(image.shape[1::-1])
    starts = np.floor(boxes[:, :2]).clip(0, size - 1).astype(int)
    stops = np.ceil(boxes[:, 2:]).clip(starts + 1, size).astype(int)
    crops = (image[y1:y2, x1:x2] for x1, y1, x2, y2 in np.hstack([starts, stops]))
    return np.stack([cv2.resize(crop, (BOX_PATCH, BOX_PATCH), interpolation=cv2.INTER_AREA) for crop in crops])


def tiles_inside(boxes: np.ndarray, shape: tuple[int, ...], tile: int) -> np.ndarray:
    """(rows, columns) bool: the tiles whose centre is in a box."""
    inside = np.zeros(shape[:2], bool)
    for x1, y1, x2, y2 in np.ceil(boxes / tile - 0.5).clip(0).astype(int):
        inside[y1:y2, x1:x2] = True
    return inside


def join_tiles(scores: np.ndarray, threshold: float, tile: int, min_tiles: int) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and mean scores of the groups of at least `min_tiles` tiles that reach `threshold` and share a side."""
    _, groups, stats, _ = cv2.connectedComponentsWithStats((scores >= threshold).astype(np.uint8), connectivity=4)
    totals = np.bincount(groups.ravel().astype(int), scores.ravel())[1:]
    corners, sizes, areas = stats[1:, :2], stats[1:, 2:4], stats[1:, 4]
    kept = areas >= min_tiles
    return np.hstack([corners, corners + sizes])[kept] * float(tile), (totals / areas)[kept]
