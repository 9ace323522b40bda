"""RD: stretch each channel towards a Rayleigh distribution (Ghani and Isa, 2014)."""

import cv2
import numpy as np

from mmhandfish.enhancement.stretch import stretch

ALPHA = 0.4  # the distribution's mode, on [0, 1]
LEVELS = np.arange(256) / 255
STRIP = 32  # rows converted at a time, so that the intermediate copies stay in the CPU's cache


def rayleigh(image: np.ndarray) -> np.ndarray:
    """Enhance a (height, width, 3) uint8 BGR image."""
    counts = np.array([cv2.calcHist([image], [channel], None, [256], [0, 256]).ravel() for channel in range(3)], float)
    shares = counts / counts.sum(axis=1, keepdims=True)
    means = shares @ LEVELS
    gains = np.divide(np.median(means), means, out=np.ones(3), where=means > 0)
    tables = np.dstack([_table(*channel) for channel in zip(shares, gains, strict=True)]).astype(np.float32)
    planes, result = np.empty((3, *image.shape[:2]), np.float32), np.empty_like(image)
    strips = [slice(top, top + STRIP) for top in range(0, len(image), STRIP)]
    for rows in strips:
        planes[:, rows] = cv2.split(cv2.cvtColor(cv2.LUT(image[rows], tables), cv2.COLOR_BGR2HSV))
    for plane in planes[1:]:
        stretch(plane)
    for rows in strips:
        result[rows] = cv2.convertScaleAbs(cv2.cvtColor(cv2.merge(list(planes[:, rows])), cv2.COLOR_HSV2BGR), alpha=255)
    return result


def _table(share: np.ndarray, gain: float) -> np.ndarray:
    """What each of a channel's 256 levels becomes, on [0, 1], given the share of the pixels at each.

    The method's linear stretch to the full range keeps both the order of the levels and their side of the mean,
    which is all that the next step reads, so it is left out.
    """
    values = np.minimum(LEVELS * gain, 1)
    if np.ptp(values[share > 0]) == 0:
        return values
    # Levels that the gain has clipped to the same value share one rank.
    rank = np.cumsum(share)[np.searchsorted(values, values, side="right") - 1]
    upper = values > share @ values + 1e-12
    below = share[~upper].sum()
    cdf = np.where(upper, (rank - below) / (1 - below), rank / below).clip(0, 1)
    return (upper + np.sqrt(-2 * ALPHA**2 * np.log1p(cdf * np.expm1(-1 / (2 * ALPHA**2))))) / 2
