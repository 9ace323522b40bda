"""The one way to find, measure, read and write an image.

Coordinates everywhere refer to the pixels as the file stores them. EXIF orientation is never applied.
"""

import os
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import atomic, check_size

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
MAX_PIXELS = 80_000_000
MAX_BYTES = 10**9
REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}
TIFF_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # orientation: the flip that, before any transposing, undoes it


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
    return _header(path)[:2]


def _header(path: Path) -> tuple[int, int, int, str | None]:
    """Stored width and height, the orientation that decoders apply whatever they are told (a TIFF's), and format."""
    try:
        with Image.open(path) as image:
            tags = getattr(image, "tag_v2", {})
            width, height = tags.get(Base.ImageWidth, image.width), tags.get(Base.ImageLength, image.height)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image: {getattr(error, 'strerror', None) or error}") from None
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: {width}×{height} px is over the limit of {MAX_PIXELS // 10**6} megapixels")
    return width, height, tags.get(Base.Orientation, 1), image.format


def read_image(path: Path, at_least: tuple[int, int] | None = None) -> np.ndarray:
    """(height, width, 3) uint8 in BGR order, from colour or grey, with or without alpha, in 8 or 16 bits.

    Given the width and height that are needed `at_least`, a JPEG may come at a half, quarter or eighth of its size.
    """
    width, height, orientation, kind = _header(path)
    spare = min(width / at_least[0], height / at_least[1]) if at_least and kind in ("JPEG", "MPO") else 1
    mode = next((mode for factor, mode in REDUCED.items() if spare >= factor), cv2.IMREAD_COLOR)
    image = cv2.imdecode(np.fromfile(check_size(path, limit=MAX_BYTES), np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    if image is None:
        raise InputError(f"{path}: the image is truncated or damaged")
    if orientation in TIFF_FLIPS:
        image = cv2.flip(image, TIFF_FLIPS[orientation])
    return cv2.transpose(image) if 5 <= orientation <= 8 else image


def write_image(path: Path, image: np.ndarray) -> None:
    """Write a BGR image atomically, in the format that the suffix names."""
    with atomic(path) as temporary:
        temporary.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
