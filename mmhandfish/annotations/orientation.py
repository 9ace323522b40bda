"""Between the pixels as a file stores them and the upright picture that its EXIF orientation describes.

A `size` is the stored width and height. Sizes and orientations are one for all, or one for each point or box.
"""

import numpy as np
from numpy.typing import ArrayLike

# For orientations 1 to 8, whether the stored x and y are mirrored. From 5 on, the axes then change places.
MIRRORED = np.array([(0, 0), (0, 0), (1, 0), (1, 1), (0, 1), (0, 0), (0, 1), (1, 1), (1, 0)], bool)
FIRST_SIDEWAYS = 5


def upright_size(size: ArrayLike, orientation: ArrayLike) -> np.ndarray:
    """(…, 2) width and height of the upright picture."""
    return _swapped(size, orientation)


def to_upright(points: ArrayLike, size: ArrayLike, orientation: ArrayLike) -> np.ndarray:
    """(…, 2) x, y in the upright picture. With orientation 6, (100, 60) of 640×480 stored pixels is (420, 100)."""
    return _swapped(_mirrored(points, size, orientation), orientation)


def to_stored(points: ArrayLike, size: ArrayLike, orientation: ArrayLike) -> np.ndarray:
    """(…, 2) x, y in the stored pixels, of points in the upright picture."""
    return _mirrored(_swapped(points, orientation), size, orientation)


def upright_boxes(boxes: ArrayLike, size: ArrayLike, orientation: ArrayLike) -> np.ndarray:
    """(n, 4) x1, y1, x2, y2 in the upright picture."""
    first, second = (to_upright(corner, size, orientation) for corner in np.hsplit(np.reshape(boxes, (-1, 4)), 2))
    return np.hstack([np.minimum(first, second), np.maximum(first, second)])


def stored_mask(mask: np.ndarray, orientation: int) -> np.ndarray:
    """A (height, width) mask of the upright picture, in the stored pixels."""
    mask = mask.T if orientation >= FIRST_SIDEWAYS else mask
    return np.flip(mask, tuple(np.flatnonzero(MIRRORED[orientation, ::-1])))


def _swapped(points: ArrayLike, orientation: ArrayLike) -> np.ndarray:
    return np.where(np.asarray(orientation)[..., None] >= FIRST_SIDEWAYS, np.flip(points, -1), points)


def _mirrored(points: ArrayLike, size: ArrayLike, orientation: ArrayLike) -> np.ndarray:
    return np.where(MIRRORED[np.asarray(orientation)], np.subtract(size, points), points)
