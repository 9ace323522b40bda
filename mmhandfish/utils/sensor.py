"""Turn a camera's raw values into a picture: 10 to 16 bits into 8, and a Bayer mosaic into colour."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np

from mmhandfish.utils.errors import InputError

DEPTHS = (8, 10, 12, 14, 16)  # bits that cameras fill in a 16-bit file
VARIABLE = "MMHANDFISH_BAYER"  # an environment variable, so that the data loaders' processes have it too
PATTERNS = {
    "rggb": cv2.COLOR_BayerRGGB2BGR,
    "bggr": cv2.COLOR_BayerBGGR2BGR,
    "grbg": cv2.COLOR_BayerGRBG2BGR,
    "gbrg": cv2.COLOR_BayerGBRG2BGR,
}


def bits_used(image: np.ndarray) -> int:
    """The smallest of DEPTHS that holds the values of a uint16 image."""
    brightest = int(image[-len(image) + 1 :].max())  # machine-vision cameras put their clock in the first row
    if brightest and not (image[::8, ::8] % 257).any() and brightest % 257 == 0:  # as editors stretch 8 bits to 16
        return 16
    return next(bits for bits in DEPTHS if brightest < 2**bits)


def to_8_bits(image: np.ndarray, bits: int) -> np.ndarray:
    """A uint16 image whose white is 2^bits - 1, as uint8."""
    return cv2.convertScaleAbs(image, alpha=255 / (2**bits - 1))


def bayer_pattern() -> str | None:
    """The colours of the top left 2×2 pixels of single-channel stills, if the user has stated them."""
    pattern = os.environ.get(VARIABLE, "").lower()
    if pattern and pattern not in PATTERNS:
        raise InputError(f"no Bayer pattern {pattern!r}: choose from {', '.join(PATTERNS)}")
    return pattern or None


@contextmanager
def demosaicing(pattern: str | None) -> Iterator[None]:
    """Within the block, single-channel stills are read as Bayer mosaics of this pattern. None changes nothing."""
    before = os.environ.get(VARIABLE, "")
    os.environ[VARIABLE] = pattern or before
    try:
        bayer_pattern()
        yield
    finally:
        os.environ[VARIABLE] = before
        if not before:
            del os.environ[VARIABLE]


def is_mosaic(grey: np.ndarray) -> bool:
    """Whether a (height, width) image repeats a pattern of 2×2 pixels, as it does behind a Bayer filter."""
    height, width = (side // 2 * 2 for side in grey.shape)
    if min(height, width) < 32:
        return False
    step = 2 * max(1, min(height, width) // 256)  # a sample of the 2×2 cells is enough
    a, b, c, d = (grey[y:height:step, x:width:step].astype(np.float32) for y in (0, 1) for x in (0, 1))

    def steady(difference: np.ndarray) -> bool:
        return bool(abs(difference.mean()) > max(0.25 * difference.std(), 0.02 * (a + b + c + d).mean() / 4, 1))

    # A sensor's odd and even columns may differ in a grey camera too, but then its rows do not.
    return steady(a - b - c + d) or (steady(a - b + c - d) and steady(a + b - c - d))


def in_colour(image: np.ndarray) -> np.ndarray | None:
    """A uint8 image of one channel or three as BGR, or None if it is a mosaic whose pattern has not been stated."""
    if image.ndim == 3:
        if any((part[..., 1:] != part[..., :1]).any() for part in (image[::64, ::64], image)):  # the sample is quick
            return image
        image = image[..., 0]  # one channel that was saved as three
    if pattern := bayer_pattern():
        return cv2.cvtColor(image, PATTERNS[pattern])
    return None if is_mosaic(image) else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
