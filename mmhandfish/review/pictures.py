"""The frames of one job, as JPEGs for the browser."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from mmhandfish.enhancement import enhance
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image

KEPT_FRAMES = 8


def path_under(images: Path | None, name: str) -> Path:
    """A frame's file. A name never leads out of the folder, whatever an annotation file says."""
    if images is None:
        raise InputError(f"{name}: the folder of images is not known; give it with --images")
    if Path(name).anchor or ".." in Path(name).parts or "\0" in name:
        raise InputError(f"{name}: not a path under {images}")
    return images / name


class Pictures:
    """Frames are asked for by number, so no request names a file."""

    def __init__(self, images: Path | None, names: Sequence[str]) -> None:
        self.images, self.names = images, names
        self.read = lru_cache(KEPT_FRAMES)(self._read)
        self._decoding = threading.Semaphore(4)  # bounds the memory that a page of large frames takes

    def _read(self, frame: int, method: str) -> np.ndarray:
        if frame not in range(len(self.names)):
            raise InputError(f"no frame {frame}")
        if method:
            return enhance(self.read(frame, ""), method)
        return read_image(path_under(self.images, self.names[frame]))

    def jpeg(self, frame: int, window: Sequence[int], size: int, method: str = "") -> bytes:
        """The x, y, width, height `window` of a frame, shrunk if a side is over `size` px.

        Even a whole JPEG is encoded again: a browser would rotate it by its EXIF, away from the boxes.
        """
        with self._decoding:
            x, y, width, height = window
            picture = self.read(frame, method)[y : y + height, x : x + width]
            if not picture.size:
                raise InputError(f"{self.names[frame]}: the window lies outside the image")
            if (scale := size / max(picture.shape[:2])) < 1:
                shape = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
                picture = cv2.resize(picture, shape, interpolation=cv2.INTER_AREA)
            return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 93])[1].tobytes()
