"""The sizes of a whole survey's images. Pillow takes ten times as long per header as these few lines."""

import os
import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import MAX_PIXELS, image_size

BLOCK = 1024
FRAME_MARKERS = (0xFFC0, 0xFFC1, 0xFFC2)
_segment = struct.Struct(">HHxHH").unpack_from  # marker and length; in a frame header, height and width follow


def image_sizes(folder: Path, names: Sequence[str]) -> np.ndarray:
    """(n, 2): the `image_size` of each image under `folder`, or 0, 0 where it cannot be read."""
    prefix, flags = f"{folder}/", os.O_RDONLY | getattr(os, "O_BINARY", 0)
    sizes: list[int] = []
    for name in names:
        try:
            file = os.open(prefix + name, flags)
            try:
                size = _jpeg_or_png_size(file)
            finally:
                os.close(file)
            sizes.extend(size if 0 < size[0] * size[1] <= MAX_PIXELS else image_size(folder / name))
        except (OSError, InputError, struct.error):
            sizes.extend((0, 0))
    return np.reshape(sizes, (-1, 2))


def _jpeg_or_png_size(file: int) -> tuple[int, int]:
    """Width and height, or 0, 0 for anything unusual."""
    block = os.read(file, BLOCK)
    if block[:2] != b"\xff\xd8":
        return struct.unpack_from(">II", block, 16) if block[:4] == b"\x89PNG" else (0, 0)
    at = 2
    while True:
        if at + 9 > len(block):
            os.lseek(file, at - len(block), os.SEEK_CUR)
            block, at = os.read(file, BLOCK), 0
        marker, length, height, width = _segment(block, at)
        if marker in FRAME_MARKERS:
            return width, height
        if not 0xFFC4 <= marker < 0xFFFF or marker == 0xFFDA:
            return 0, 0
        at += length + 2
