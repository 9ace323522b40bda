"""What every detector gives, whichever library runs it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mmhandfish.detections.view import FrameView


@dataclass(frozen=True)
class Detections:
    """The detections in one image. It unpacks as `boxes, scores, labels`."""

    boxes: np.ndarray  # (n, 4) float: x1, y1, x2, y2 in that image's pixels
    scores: np.ndarray  # (n,) float in [0, 1]
    labels: np.ndarray  # (n,) int, indexing the detector's `classes`
    looks: np.ndarray | None = None  # (n, d) float16: alike for boxes that look alike; None if the detector has none

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.boxes, self.scores, self.labels))

    @classmethod
    def joined(cls, parts: Sequence[Detections]) -> Detections:
        """All detections of one or more `parts`, with looks if each part has them."""
        boxes, scores, labels = map(np.concatenate, zip(*parts, strict=True))
        looks = [part.looks for part in parts if part.looks is not None]
        return cls(boxes, scores, labels, np.concatenate(looks) if len(looks) == len(parts) else None)

    def only(self, which: np.ndarray) -> Detections:
        """Those that a boolean mask or an array of indices picks."""
        looks = None if self.looks is None else self.looks[which]
        return Detections(self.boxes[which], self.scores[which], self.labels[which], looks)

    def rescaled(self, picture: np.ndarray, size: Sequence[int]) -> Detections:
        """From the pixels of `picture` to those of the image, of this width and height, that it was resized from."""
        return replace(self, boxes=self.boxes * np.tile(np.divide(size, picture.shape[1::-1]), 2))


class Detector(ABC):
    """Anything that can scan a survey. A subclass sets `classes` and `fingerprint`, and defines `detect`."""

    classes: list[str]
    fingerprint: str  # changes whenever the weights or a setting could change a result
    view = FrameView()  # how it wants to see a frame; a scan applies it while decoding, in other threads
    batch = 1  # pictures that it takes at once
    source: Path | None = None  # the run that it was loaded from
    samples: Sequence[np.ndarray] = ()  # some of its training pictures, as it saw them

    @abstractmethod
    def detect(self, pictures: Sequence[np.ndarray]) -> list[Detections]:
        """Detect in (height, width, 3) uint8 BGR frames that have been through `view`."""

    def __call__(self, image: np.ndarray, altitude: float | None = None) -> Detections:
        """Detect in one frame as it was taken, from `altitude` metres if that is known."""
        picture = self.view(image, altitude)
        return self.detect([picture])[0].rescaled(picture, image.shape[1::-1])

    def features(self, pictures: Sequence[np.ndarray]) -> np.ndarray | None:
        """(n, rows, columns, channels): the deepest features of small, square BGR pictures, if it has any.

        With them and `samples`, a scan measures a survey's scale.
        """
        return None

    def remark(self, width: int, height: int) -> str | None:
        """What a user should know about scanning frames of this size."""
        return None
