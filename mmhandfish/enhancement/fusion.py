"""Fusion: blend a gamma-corrected and a sharpened copy of the white-balanced image (Ancuti et al., 2018).

Between `fusion`'s first and last lines, images are (height, width, 3) float32 BGR on [0, 1].
"""

import cv2
import numpy as np

from mmhandfish.enhancement.stretch import stretch

SIGMA = 20  # px, of the blur that sharpening subtracts
COARSEST = 16  # px: pyramids stop when the short side is no longer than this
REGULARISER = 0.1


def fusion(image: np.ndarray) -> np.ndarray:
    """Enhance a (height, width, 3) uint8 BGR image."""
    dark = _white_balance(image)
    sharp = _sharpen(dark)
    dark *= dark  # gamma 2
    weight = _weight(dark) + REGULARISER
    weight /= weight + _weight(sharp) + REGULARISER
    # The two weights sum to 1 and pyramids are linear, so one pyramid of the difference does the work of two.
    dark -= sharp
    sharp += _weigh_pyramid(dark, weight)
    return cv2.convertScaleAbs(sharp.clip(0, 1, out=sharp), alpha=255)


def _white_balance(image: np.ndarray) -> np.ndarray:
    """Restore red from green, then give the channels the same mean."""
    planes = _, green, red = [plane * np.float32(1 / 255) for plane in cv2.split(image)]
    red += (green.mean() - red.mean()) * (1 - red) * green
    red.clip(0, 1, out=red)
    means = [plane.mean() for plane in planes]
    for plane, mean in zip(planes, means, strict=True):
        plane *= sum(means) / 3 / mean if mean else 1
        plane.clip(0, 1, out=plane)
    return cv2.merge(planes)


def _sharpen(image: np.ndarray) -> np.ndarray:
    """The mean of the image and its detail. One stretch serves all channels, so that it adds no colour cast."""
    detail = cv2.GaussianBlur(image, (6 * SIGMA + 1,) * 2, SIGMA)
    np.subtract(image, detail, out=detail)
    return cv2.addWeighted(image, 0.5, detail, 0.5, 0, dst=detail) if stretch(detail) else image.copy()


def _weight(image: np.ndarray) -> np.ndarray:
    """(height, width): Laplacian contrast, plus saturation, plus saliency in units of Lab's lightness range."""
    luminance = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    weight = np.abs(cv2.Laplacian(luminance, cv2.CV_32F))
    weight += _length(image - cv2.merge([luminance] * 3), 3**-0.5)
    lab = cv2.cvtColor(image, cv2.COLOR_BGR2Lab)
    mean = np.array(cv2.mean(lab))
    weight += _length(cv2.subtract(cv2.GaussianBlur(lab, (5, 5), 0, dst=lab), mean, dst=lab), 0.01)
    return weight


def _length(vectors: np.ndarray, scale: float) -> np.ndarray:
    """The scaled length of each pixel of `vectors`, which is overwritten."""
    vectors *= vectors
    return np.sqrt(cv2.transform(vectors, np.full((1, 3), scale**2)))


def _weigh_pyramid(image: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Multiply `image`'s Laplacian pyramid by `weight`'s Gaussian pyramid and collapse it, in place."""
    if min(weight.shape) <= COARSEST:
        return image * weight[..., None]
    size, smaller = weight.shape[::-1], cv2.pyrDown(image)
    image -= cv2.pyrUp(smaller, dstsize=size)
    image *= cv2.merge([weight] * 3)
    image += cv2.pyrUp(_weigh_pyramid(smaller, cv2.pyrDown(weight)), dstsize=size)
    return image
