"""The one way to find, measure, read and write an image.

Coordinates everywhere refer to the pixels as the file stores them. EXIF orientation is never applied.
"""

import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mmhandfish.errors import InputError
from mmhandfish.files import atomic

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
MAX_PIXELS = 80_000_000


def list_images(folder: Path) -> list[str]:
    """Sorted POSIX paths, relative to `folder`, of the images below it. Hidden files and folders are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        found += [prefix + name for name in names if name.lower().endswith(SUFFIXES) and not name.startswith(".")]
    return sorted(found)


def image_size(path: Path) -> tuple[int, int]:
    """Width and height from the header, without decoding."""
    try:
        with Image.open(path) as image:
            width, height = image.size
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image: {getattr(error, 'strerror', None) or error}") from None
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width}×{height} px is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return width, height


def read_image(path: Path) -> np.ndarray:
    """(height, width, 3) uint8 in BGR order, from colour or grey, with or without alpha, in 8 or 16 bits."""
    image_size(path)
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if image is None:
        raise InputError(f"{path}: the image is truncated or damaged")
    return image


def write_image(path: Path, image: np.ndarray) -> None:
    """Write a BGR image atomically, in the format that the suffix names."""
    with atomic(path) as temporary:
        temporary.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
