"""Colour and contrast correction for underwater images, and measures of image quality. Nothing here needs torch."""

from collections.abc import Callable

import numpy as np

from mmhandfish.enhancement.fusion import fusion
from mmhandfish.enhancement.rayleigh import rayleigh
from mmhandfish.utils.errors import InputError

METHODS: dict[str, Callable[[np.ndarray], np.ndarray]] = {"rd": rayleigh, "fusion": fusion}


def check_method(method: str) -> str:
    """The name of `method` as a key of `METHODS`."""
    if method.lower() not in METHODS:
        raise InputError(f"unknown enhancement {method!r}: choose {' or '.join(METHODS)}")
    return method.lower()


def enhance(image: np.ndarray, method: str) -> np.ndarray:
    """An enhanced copy of a (height, width, 3) uint8 BGR image. `method` is "rd" or "fusion".

    Both use statistics of the whole image, so enhance before cropping or tiling.
    """
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise InputError(f"enhancement needs a (height, width, 3) uint8 image, not {image.shape} {image.dtype}")
    return METHODS[check_method(method)](np.ascontiguousarray(image))
