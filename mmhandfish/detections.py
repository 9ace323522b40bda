"""What every detector gives, whichever library runs it."""

from typing import NamedTuple, Protocol

import numpy as np


class Detections(NamedTuple):
    """The detections in one image."""

    boxes: np.ndarray  # (n, 4) float: x1, y1, x2, y2 in that image's pixels
    scores: np.ndarray  # (n,) float in [0, 1]
    labels: np.ndarray  # (n,) int, indexing the detector's `classes`


class Detector(Protocol):
    """Anything that can scan a survey."""

    classes: list[str]
    fingerprint: str  # changes whenever the weights or a setting could change a result

    def __call__(self, image: np.ndarray) -> Detections:
        """Detect in one (height, width, 3) uint8 BGR image."""
