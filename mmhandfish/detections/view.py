"""The one rule, shared by training and scanning, for how a frame is shown to a detector."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mmhandfish.enhancement import enhance
from mmhandfish.utils.images import image_size, read_image

STEPS = 4  # scales per doubling of the altitude: few, so that frames can share a batch
MAX_ASPECT = 3  # a frame is never enlarged to a length of more than this many short sides


@dataclass(frozen=True)
class FrameView:
    """A frame is resized, then enhanced, then cut into tiles if it is larger than one.

    With `short_side=1000`, a 4000×3000 frame becomes 1333×1000. The scale follows the frame's size rather than its
    pixel count, because cameras flown at one altitude differ in resolution far more than in the seafloor they cover.
    """

    short_side: int | None = None  # px after resizing; None keeps the frame's own pixels
    enhancement: str | None = None  # "rd" or "fusion"
    tile: int = 2048  # px; the largest picture that the network gets at once
    overlap: int = 256  # px that neighbouring tiles share; an animal this large is whole in some tile
    altitude: float | None = None  # m at which that scale holds; None ignores altitudes

    def zoom(self, altitude: float | None) -> float:
        """The enlargement for a frame taken from `altitude` metres: animals look smaller from higher up."""
        if not (self.altitude and altitude and 0 < altitude < math.inf):
            return 1.0
        octaves = min(1, max(-1, math.log2(altitude / self.altitude)))  # altimeters err, so at most 2 either way
        return 2 ** (round(STEPS * octaves) / STEPS)

    def size(self, width: int, height: int, altitude: float | None = None, zoom: float = 1.0) -> tuple[int, int]:
        """Width and height of a frame after resizing, with a further enlargement by `zoom`."""
        scale = 1.0
        if self.short_side:  # a strip is part of a frame, and its short side says nothing about its scale
            scale = min(self.short_side / min(width, height), max(1, MAX_ASPECT * self.short_side / max(width, height)))
        scale *= self.zoom(altitude) * zoom
        return max(1, round(width * scale)), max(1, round(height * scale))

    def __call__(self, image: np.ndarray, altitude: float | None = None) -> np.ndarray:
        return self.show(image, self.size(image.shape[1], image.shape[0], altitude))

    def read(self, path: str | Path, altitude: float | None = None) -> np.ndarray:
        """The picture of the frame at `path`, of which only as many pixels as needed are decoded."""
        size = self.size(*image_size(path), altitude)
        return self.show(read_image(path, at_least=size), size)

    def show(self, image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """A BGR image resized to this width and height, and enhanced."""
        image = resize(image, size)
        return enhance(image, self.enhancement) if self.enhancement else image

    def tiles(self, width: int, height: int) -> list[tuple[int, int, int, int]]:
        """x1, y1, x2, y2 of the tiles of a resized frame."""
        return [
            (left, top, min(width, left + self.tile), min(height, top + self.tile))
            for top in tile_starts(height, self.tile, self.overlap)
            for left in tile_starts(width, self.tile, self.overlap)
        ]

    def overview(self, image: np.ndarray) -> np.ndarray:
        """A resized frame shrunk to one tile, for the animals that no tile holds whole."""
        shrink = self.tile / max(image.shape[:2])
        return resize(image, (max(1, round(image.shape[1] * shrink)), max(1, round(image.shape[0] * shrink))))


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
