"""What the camera says of a frame: where and when it was taken, from EXIF, a video's container or the file's name."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from mmhandfish.results.frames import Position
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.names import locate, split_frame
from mmhandfish.utils.video import open_video

FIELDS = {"%Y": r"\d{4}", "%j": r"\d{3}", "%f": r"\d{1,6}", "%b": "[A-Za-z]{3}", "%z": r"Z|[+-]\d\d:?\d\d"}
FIELDS |= dict.fromkeys(("%y", "%m", "%d", "%H", "%M", "%S"), r"\d\d")
UNUSABLE = (KeyError, TypeError, ValueError, AttributeError, SyntaxError, ZeroDivisionError)  # from damaged metadata


class Metadata(NamedTuple):
    position: Position | None = None
    time: str | None = None  # ISO 8601 by the camera's clock, with a zone only if the file states one


def read_metadata(path: Path) -> Metadata:
    """What the file of the frame at `path` says. A file that cannot be read says nothing."""
    file, seconds = locate(path)
    with suppress(OSError, Image.DecompressionBombError, *UNUSABLE):
        if seconds is not None:
            # A container claims UTC, but most cameras put their own clock there.
            return Metadata(time=_iso(datetime.fromisoformat(open_video(file).created.removesuffix("Z")), seconds))
        with Image.open(file) as image:
            # Asked for EXIF that its header lacks, a PNG decodes itself to look for it after the pixels.
            exif = Image.Image.getexif(image)
            return Metadata(_exif_position(exif), _exif_time(exif))
    return Metadata()


def _exif_position(exif: Image.Exif) -> Position | None:
    """Cameras without a fix write no position, a void one, or zeros."""
    tags = ExifTags.GPS
    try:
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        lat, lon = (
            sum(float(part) / 60**order for order, part in enumerate(gps[tag])) * signs[gps[reference].upper()[:1]]
            for tag, reference, signs in (
                (tags.GPSLatitude, tags.GPSLatitudeRef, {"N": 1, "S": -1}),
                (tags.GPSLongitude, tags.GPSLongitudeRef, {"E": 1, "W": -1}),
            )
        )
    except UNUSABLE:
        return None
    valid = abs(lat) <= 90 and abs(lon) <= 180 and (lat, lon) != (0, 0) and gps.get(tags.GPSStatus) != "V"
    return (round(lat, 8), round(lon, 8)) if valid else None


def _exif_time(exif: Image.Exif) -> str | None:
    tags = ExifTags.Base
    try:
        values = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        taken = datetime.strptime(
            (values.get(tags.DateTimeOriginal) or values[tags.DateTime])[:19], "%Y:%m:%d %H:%M:%S"
        )
    except UNUSABLE:
        return None
    if zone := re.match(r"[+-][01]\d:[0-5]\d", str(values.get(tags.OffsetTimeOriginal))):
        taken = taken.replace(tzinfo=datetime.strptime(zone[0], "%z").tzinfo)
    fraction = re.match(r"\d+", str(values.get(tags.SubsecTimeOriginal)))
    return _iso(taken, float(f"0.{fraction[0]}") if fraction else 0)


def _iso(start: datetime, seconds: float) -> str:
    return (start + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")


class TimePattern:
    """Reads times from names, by strftime's codes. `*` stands for anything, and the pattern may match anywhere.

    >>> TimePattern("%Y%m%d_%H%M%S_%f").time("dive/PR_20090613_110109_969_LC16.jpg")
    '2009-06-13T11:01:09.969'
    """

    def __init__(self, pattern: str) -> None:
        parts = re.findall("%.|.", pattern)
        self.codes = [part for part in parts if part.startswith("%")]
        codes = set(self.codes)
        dated = codes & {"%Y", "%y"} and ("%j" in codes or ("%d" in codes and codes & {"%m", "%b"}))
        if not (dated and {"%H", "%M"} <= codes <= set(FIELDS) and len(codes) == len(self.codes)):
            raise InputError(
                f"--time-pattern {pattern}: it needs a date and a time, as in %Y%m%d_%H%M%S, with each of these codes "
                f"once at most: {' '.join(FIELDS)}"
            )
        pieces = {code: f"({digits})" for code, digits in FIELDS.items()} | {"*": ".*?"}
        self.expression = re.compile("".join(pieces.get(part, re.escape(part)) for part in parts), re.IGNORECASE)

    def time(self, name: str) -> str | None:
        """The ISO time of the frame with this name. A video's name gives its start. The last valid match counts."""
        file, seconds = split_frame(name)
        for match in reversed(list(self.expression.finditer(file))):
            with suppress(ValueError):
                return _iso(datetime.strptime(" ".join(match.groups()), " ".join(self.codes)), seconds or 0)
        return None
