"""Frames' names: the POSIX path of a still, or of a video with a presentation time, as in `dive/clip.mp4#t=12.480`.

A name is always valid text. Bytes of a file's name that are not UTF-8 are written as in a URL: `r%E9cif.jpg`.
"""

import os
import re
from pathlib import Path

VIDEO_SUFFIXES = (
    ".mp4",
    ".mov",
    ".mkv",
    ".mts",
    ".m2ts",
    ".ts",
    ".m4v",
    ".avi",
    ".mpg",
    ".mpeg",
    ".mxf",
    ".wmv",
    ".webm",
)
SURROGATES = 0xDC00  # Python holds a byte that it cannot decode as this code point plus the byte


def is_video(name: str | Path) -> bool:
    """Whether this names a whole video file."""
    return str(name).lower().endswith(VIDEO_SUFFIXES)


def frame_name(video: str, seconds: float) -> str:
    """The name of the frame of `video` that is presented at `seconds`."""
    return f"{video}#t={seconds:.3f}"


def split_frame(name: str) -> tuple[str, float | None]:
    """A frame's file, and its time in seconds if it is a video's.

    >>> split_frame("dive/clip.mp4#t=12.480"), split_frame("dive/1.jpg")
    (('dive/clip.mp4', 12.48), ('dive/1.jpg', None))
    """
    file, _, seconds = name.rpartition("#t=")
    return (file, float(seconds)) if is_video(file) and re.fullmatch(r"\d+(\.\d*)?", seconds) else (name, None)


def natural(name: str) -> str:
    """The key that sorts names as a person and DIVE do: f2 before f10."""
    return re.sub(r"\d+", lambda digits: "\0" + digits[0].zfill(24), name)


def frame_order(name: str) -> tuple[str, str, float]:
    """The key that sorts frames by file, in `natural` order, and a video's by time."""
    file, seconds = split_frame(name)
    return natural(file), file, seconds or 0.0


def as_name(path: str) -> str:
    """A path from the file system as valid text."""
    return path if path.isascii() else re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) - SURROGATES:X}", path)


def locate(path: str | Path) -> tuple[Path, float | None]:
    """The file on disk that holds the frame at `path`, and the frame's time in seconds if that file is a video."""
    file, seconds = split_frame(str(path))
    if "%" in file and not os.path.lexists(file):
        raw = re.sub("%([89A-F][0-9A-F])", lambda byte: chr(SURROGATES + int(byte[1], 16)), file)
        file = raw if os.path.lexists(raw) else file
    return Path(file), seconds
