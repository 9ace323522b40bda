"""Where frames were taken."""

from bisect import bisect_left
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from mmhandfish.results.frames import Frame, Position
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

if TYPE_CHECKING:
    from mmhandfish.annotations import Annotations


class Navigation:
    """What `table` says of the sorted frames `names`. Without one, annotations that list them may give altitudes."""

    def __init__(self, table: Path | None, names: list[str], listed: "Annotations | None") -> None:
        self.table, self.names = table, names
        self.rows = np.broadcast_to(np.nan, (len(names), 3))
        if table:
            from mmhandfish.annotations import read_positions

            self.rows = read_positions(table, names)[["lat", "lon", "altitude"]].to_numpy(float)
        elif listed:
            self.rows = np.column_stack([self.rows[:, :2], listed.frames.loc[names, "altitude"].to_numpy(float)])
        self.placed = ~np.isnan(self.rows[:, :2]).any(axis=1)
        if table and not (self.placed | (self.rows[:, 2] > 0)).any():
            raise InputError(f"{table}: no position for any of the frames, such as {names[0]}")

    def report_gaps(self, altitudes: bool) -> None:
        """Say which frames lack a position and, if the detector uses `altitudes`, an altitude."""
        if self.table and not self.placed.all():
            say(f"{self.table} has no position for {self._those_without(self.placed)}")
        if altitudes and not (known := self.rows[:, 2] > 0).all():
            say(
                f"The run scales frames by their altitude, but --positions gives none for {self._those_without(known)}."
                " They are taken to be at the training frames' usual altitude"
            )

    def _those_without(self, known: np.ndarray) -> str:
        return f"{(~known).sum():,} of {len(known):,} frames, such as {self.names[known.argmin()]}"

    def altitude(self, name: str) -> float:
        """In metres; NaN if unknown."""
        return float(self.rows[bisect_left(self.names, name), 2])

    def place(self, frame: Frame) -> Frame:
        index = bisect_left(self.names, frame.name)
        return frame._replace(position=tuple(self.rows[index, :2].tolist())) if self.placed[index] else frame


def exif_position(path: Path) -> Position | None:
    """The position in an image's EXIF block. Cameras without a fix write none, a void one, or zeros."""
    tags = ExifTags.GPS
    try:
        with Image.open(path) as image:
            # Asked for EXIF that its header lacks, a PNG decodes itself to look for it after the pixels.
            gps = Image.Image.getexif(image).get_ifd(ExifTags.IFD.GPSInfo)
        lat, lon = (
            sum(float(part) / 60**order for order, part in enumerate(gps[tag])) * signs[gps[reference].upper()[:1]]
            for tag, reference, signs in (
                (tags.GPSLatitude, tags.GPSLatitudeRef, {"N": 1, "S": -1}),
                (tags.GPSLongitude, tags.GPSLongitudeRef, {"E": 1, "W": -1}),
            )
        )
    except (KeyError, TypeError, ValueError, AttributeError, SyntaxError, ZeroDivisionError):
        return None
    valid = abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0) and gps.get(tags.GPSStatus) != "V"
    return (round(lat, 8), round(lon, 8)) if valid else None
