"""UIQM (Panetta et al., 2016) and UCIQE (Yang and Sowmya, 2015), of uint8 BGR images. Higher is better.

The papers leave scales and block sizes open and implementations differ, so compare only scores from one program.
"""

import cv2
import numpy as np
from scipy.special import entr
from scipy.stats import trim_mean

BLOCK = 10  # px


def uiqm(image: np.ndarray) -> float:
    """A weighted sum of colourfulness, sharpness and contrast. NaN for an image smaller than one block."""
    if min(image.shape[:2]) < BLOCK:
        return np.nan
    levels = image.astype(np.float32)
    return float(0.0282 * _colourfulness(levels) + 0.2953 * _sharpness(levels) + 3.5753 * _contrast(levels))


def uciqe(image: np.ndarray) -> float:
    """A weighted sum of chroma's deviation, lightness's range and mean saturation, in Lab units over 100."""
    lightness, a, b = cv2.split(cv2.cvtColor(image * np.float32(1 / 255), cv2.COLOR_BGR2Lab) / 100)
    chroma = np.hypot(a, b)
    saturation = chroma / np.maximum(np.hypot(chroma, lightness), 1e-6)
    low, high = np.percentile(lightness, [1, 99])
    return float(0.4680 * chroma.std() + 0.2745 * (high - low) + 0.2576 * saturation.mean())


def _colourfulness(levels: np.ndarray) -> float:
    """UICM: the spread of the two opponent colours counts for an image, and their trimmed mean against it."""
    blue, green, red = levels.reshape(-1, 3).T
    opponents = np.stack([red - green, (red + green) / 2 - blue])
    means = trim_mean(opponents, 0.1, axis=1)
    return -0.0268 * np.hypot(*means) + 0.1586 * np.sqrt(np.square(opponents - means[:, None]).mean(axis=1).sum())


def _sharpness(levels: np.ndarray) -> float:
    """UISM: the log range, in each block, of each channel times its Sobel magnitude. A block with a zero adds 0."""
    edges = np.hypot(cv2.Sobel(levels, cv2.CV_32F, 1, 0), cv2.Sobel(levels, cv2.CV_32F, 0, 1))
    low, high = _block_range(edges * levels)
    ratios = np.divide(high, low, out=np.ones_like(low), where=low > 0)
    return 2 * np.log(ratios).mean(axis=0) @ [0.114, 0.587, 0.299]


def _contrast(levels: np.ndarray) -> float:
    """UIConM: the mean entropy of each block's Michelson contrast."""
    low, high = _block_range(levels)
    low, high = low.min(axis=1), high.max(axis=1)
    return entr((high - low) / np.maximum(high + low, 1)).mean()


def _block_range(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(blocks, 3) minima and maxima of the whole blocks."""
    rows, columns = levels.shape[0] // BLOCK, levels.shape[1] // BLOCK
    blocks = levels[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, -1, BLOCK, 3)
    return blocks.min(axis=1).min(axis=2).reshape(-1, 3), blocks.max(axis=1).max(axis=2).reshape(-1, 3)
