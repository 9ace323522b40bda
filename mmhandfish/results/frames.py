"""What a scan stores about a frame."""

from typing import NamedTuple

import numpy as np

from mmhandfish.detections import Detections

Position = tuple[float, float]  # latitude and longitude in degrees


class Frame(NamedTuple):
    """One frame that was read and searched. What is not known is None or NaN."""

    name: str  # POSIX path under the images folder; in a video, such as dive/clip.mp4#t=12.480
    width: int
    height: int
    position: Position | None
    found: Detections
    content: str | None = None  # the picture's `content_id`
    depth: float | None = None  # metres
    altitude: float | None = None  # metres above the seafloor
    time: str | None = None  # ISO 8601
    deployment: str | None = None
    motion: np.ndarray | None = None  # in a video, the `motion` from the frame before; None if it was not measured
