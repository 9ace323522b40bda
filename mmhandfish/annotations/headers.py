"""The sizes and EXIF orientations of a whole survey's images.

Pillow takes ten times as long per header as the few lines here, which is 5 s more for 100,000 images.
"""

import os
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import MAX_PIXELS, image_size
from mmhandfish.utils.names import is_video, locate

BLOCK = 1024
FRAME_MARKERS, EXIF_MARKER = (0xFFC0, 0xFFC1, 0xFFC2), 0xFFE1
ORIENTATION_TAG = re.compile(rb"\x12\x01\x03\0\x01\0\0\0([\x01-\x08])\0|\x01\x12\0\x03\0\0\0\x01\0([\x01-\x08])")
_segment = struct.Struct(">HHxHH").unpack_from  # marker and length; in a frame header, height and width follow


def exif_orientation(path: Path) -> int:
    """From 1 to 8: how viewers turn this frame. A video's frames are read upright, and so have 1."""
    file = locate(path)[0]
    return 1 if is_video(file) else orientation_in(file)


def orientation_in(file: Path | BinaryIO) -> int:
    """The `exif_orientation` of a still."""
    with Image.open(file) as image:
        # Asked for EXIF that its header lacks, a PNG decodes itself to look for it after the pixels.
        exif = Image.Image.getexif(image) if image.format == "PNG" else image.getexif()
        orientation = exif.get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def image_headers(folder: Path, names: Sequence[str]) -> np.ndarray:
    """(n, 3): the stored width and height and the `exif_orientation` of each file; 0, 0, 1 if it cannot be read."""
    prefix, values = f"{folder}/", []
    for name in names:
        try:
            header = _plain_header(prefix + name)
            if not header or not 0 < header[0] * header[1] <= MAX_PIXELS:
                header = *image_size(folder / name), exif_orientation(folder / name)
        except OSError, InputError, SyntaxError:
            header = 0, 0, 1
        values.append(header)
    return np.array(values, int).reshape(-1, 3)


def _plain_header(path: str) -> tuple[int, int, int] | None:
    """Width, height and 1 for a JPEG or PNG that is plainly not turned; None for any other file."""
    try:
        file = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            block = os.read(file, BLOCK)
            if block[:4] == b"\x89PNG" and b"eXIf" not in block and b"IDAT" in block:
                width, height = struct.unpack_from(">II", block, 16)
                return width, height, 1
            return _jpeg_header(file, block) if block[:2] == b"\xff\xd8" else None
        finally:
            os.close(file)
    except OSError, struct.error:
        return None


def _jpeg_header(file: int, block: bytes) -> tuple[int, int, int] | None:
    at = 2
    while True:
        if at + BLOCK // 4 > len(block) == BLOCK:
            os.lseek(file, at - BLOCK, os.SEEK_CUR)
            block, at = os.read(file, BLOCK), 0
        marker, length, height, width = _segment(block, at)
        if marker in FRAME_MARKERS:
            return width, height, 1
        if marker == EXIF_MARKER and block[at + 4 : at + 8] == b"Exif":
            tag = ORIENTATION_TAG.search(block, at, at + length)
            if not tag or b"\x01" not in tag.groups():
                return None
        if not 0xFFC4 <= marker < 0xFFFF or marker == 0xFFDA:
            return None
        at += length + 2
