"""What a scan knows about a frame."""

from typing import NamedTuple

from mmhandfish.detections import Detections

Position = tuple[float, float]  # latitude and longitude in degrees


class Frame(NamedTuple):
    """One frame that was read and searched."""

    name: str  # POSIX path under the images folder
    width: int
    height: int
    position: Position | None
    found: Detections
