"""The frames of a review, as JPEGs for the browser."""

import base64
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from mmhandfish.enhancement import enhance
from mmhandfish.review.editing import Review
from mmhandfish.review.marks import Mark
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import read_image
from mmhandfish.utils.names import locate, split_frame
from mmhandfish.utils.video import open_video

KEPT_FRAMES = 8
CLIP_FRAMES, CLIP_SIDE, CLIP_STEP, CLIP_MARGIN = 80, 800, 0.1, 0.5  # at most; px; s at least; s before and after


class Pictures:
    """All work is done at the size that is shown, so that it costs no more for a large frame than for a small one."""

    def __init__(self, review: Review) -> None:
        self.review = review
        self.read = lru_cache(KEPT_FRAMES)(self._read)
        self._decoding = threading.Semaphore(4)  # bounds the memory that a page of large frames takes

    def _read(self, image: str, reduction: int = 1) -> np.ndarray:
        """A BGR frame, perhaps smaller by this factor."""
        frames = self.review.frames
        frames.check(image)
        width, height = frames.size(image)
        return read_image(frames.path(image), (max(width // reduction, 1), max(height // reduction, 1)))

    def jpeg(self, image: str, window: Sequence[int], size: int, method: str = "") -> bytes:
        """The x, y, width, height `window` of a frame, shrunk if a side is over `size` px, and then enhanced.

        Even a whole JPEG is encoded again: a browser would rotate it by its EXIF, away from the boxes.
        """
        with self._decoding:
            frame = self.read(
                image, max(factor for factor in (1, 2, 4, 8) if factor == 1 or factor * size <= max(window[2:]))
            )
            scale = np.divide(frame.shape[1::-1], self.review.frames.size(image))
            (x1, y1), (x2, y2) = np.rint(np.reshape(window, (2, 2)).cumsum(axis=0) * scale).astype(int)
            picture = frame[y1:y2, x1:x2]
            if not picture.size:
                raise InputError(f"{image}: the window lies outside the image")
            picture = _at_most(picture, size)
            return _encoded(enhance(picture, method) if method else picture)

    def clip(self, track: Sequence[Mark]) -> list[dict[str, Any]]:
        """The video around a track, to play: each frame's `seconds`, its `picture` as a data: URL, and the `box`."""
        boxed = [(split_frame(mark.image)[1], mark.box) for mark in track if mark.box]
        if not boxed or boxed[0][0] is None:
            raise InputError("only a box in a video can be played")
        self.review.frames.check(track[0].image)
        video = open_video(locate(self.review.frames.path(track[0].image))[0])
        known, boxes = np.array([seconds for seconds, _ in boxed]), np.array([box for _, box in boxed])
        start, end = max(known[0] - CLIP_MARGIN, video.times()[0]), min(known[-1] + CLIP_MARGIN, video.times()[-1])
        times = np.linspace(start, end, min(int((end - start) / CLIP_STEP) + 1, CLIP_FRAMES)).tolist()
        frames = []
        with self._decoding:
            for seconds, picture in zip(times, video.read(times), strict=True):
                if isinstance(picture, np.ndarray):
                    box = [float(np.interp(seconds, known, edge)) for edge in boxes.T]
                    shown = known[0] - CLIP_STEP <= seconds <= known[-1] + CLIP_STEP
                    url = "data:image/jpeg;base64," + base64.b64encode(_encoded(_at_most(picture, CLIP_SIDE))).decode()
                    frames.append({"seconds": seconds, "picture": url, "box": box if shown else None})
        return frames


def _at_most(picture: np.ndarray, size: int) -> np.ndarray:
    scale = size / max(picture.shape[:2])
    shape = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, shape, interpolation=cv2.INTER_AREA) if scale < 1 else picture


def _encoded(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 93])[1].tobytes()
