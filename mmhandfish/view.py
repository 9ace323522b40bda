"""The one rule, shared by training and scanning, for how a frame is shown to a detector."""

from dataclasses import dataclass

import cv2
import numpy as np

from mmhandfish.enhancement import enhance


@dataclass(frozen=True)
class View:
    """A frame is resized, then enhanced, then cut into tiles if it is larger than one.

    With `short_side=1000`, a 4000×3000 frame becomes 1333×1000. The scale follows the frame's size rather than its
    pixel count, because cameras flown at one altitude differ in resolution far more than in the seafloor they cover.
    """

    short_side: int | None = None  # px after resizing; None keeps the frame's own pixels
    enhancement: str | None = None  # "rd" or "fusion"
    tile: int = 2048  # px; the largest picture that the network gets at once
    overlap: int = 256  # px that neighbouring tiles share; an animal this large is whole in some tile

    def size(self, width: int, height: int) -> tuple[int, int]:
        """Width and height of a frame after resizing."""
        scale = self.short_side / min(width, height) if self.short_side else 1.0
        return round(width * scale), round(height * scale)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        image = resize(image, self.size(image.shape[1], image.shape[0]))
        return enhance(image, self.enhancement) if self.enhancement else image


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (width, height) without aliasing. Halving is several times faster than a general area filter."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    return image if image.shape[1::-1] == size else cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def tile_starts(length: int, tile: int, overlap: int) -> list[int]:
    """The fewest evenly spread offsets whose tiles cover `length` and share at least `overlap`.

    >>> tile_starts(1000, 400, 50)
    [0, 300, 600]
    """
    if length <= tile:
        return [0]
    count = -(-(length - overlap) // (tile - overlap))
    return [index * (length - tile) // (count - 1) for index in range(count)]
