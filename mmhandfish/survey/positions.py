"""Where frames were taken."""

from bisect import bisect_left
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from mmhandfish.errors import InputError
from mmhandfish.progress import say
from mmhandfish.survey.frames import Frame, Position

EARTH_RADIUS = 6_371_000  # metres


def frame_placer(table: Path | None, names: list[str]) -> Callable[[Frame], Frame]:
    """A function that gives a frame its position from `table`, if it has one there. `names` are all frames, sorted."""
    if table is None:
        return lambda frame: frame
    from mmhandfish.annotations import read_positions

    positions = read_positions(table, names)[["lat", "lon"]].to_numpy(float)
    known = ~np.isnan(positions).any(axis=1)
    if not known.any():
        raise InputError(f"{table}: no position for any of the frames, such as {names[0]}")
    if not known.all():
        say(f"{table} has no position for {(~known).sum():,} of {len(names):,} frames, such as {names[known.argmin()]}")

    def place(frame: Frame) -> Frame:
        index = bisect_left(names, frame.name)
        return frame._replace(position=tuple(positions[index].tolist())) if known[index] else frame

    return place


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


def metres_from(origin: Position, positions: np.ndarray) -> np.ndarray:
    """(n, 2) metres east and north of `origin` for (n, 2) latitudes and longitudes, on a locally flat Earth."""
    north = positions[:, 0] - origin[0]
    east = ((positions[:, 1] - origin[1] + 180) % 360 - 180) * np.cos(np.radians(origin[0]))
    return np.radians(np.column_stack([east, north])) * EARTH_RADIUS
