"""RD and Fusion written step by step from their formulas, in double precision and without OpenCV."""

import colorsys
import math

import numpy as np
from scipy import ndimage
from skimage.color import rgb2lab

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


def stretch(values):
    low, high = np.percentile(values, [1, 99], method="nearest")
    return np.clip((values - low) / (high - low), 0, 1)


def rd(image):
    pixels = image.reshape(-1, 3) / 255
    means = pixels.mean(axis=0)
    pixels = np.minimum(pixels * np.median(means) / means, 1)
    pixels = (pixels - pixels.min(axis=0)) / (pixels.max(axis=0) - pixels.min(axis=0))
    for channel in pixels.T:
        upper = channel > channel.mean()
        for half, start in ((~upper, 0), (upper, 0.5)):
            cdf = np.searchsorted(np.sort(channel[half]), channel[half], side="right") / half.sum()
            channel[half] = [
                start + 0.5 * math.sqrt(-2 * 0.4**2 * math.log(1 - f * (1 - math.exp(-1 / (2 * 0.4**2))))) for f in cdf
            ]
    h, s, v = np.array([colorsys.rgb_to_hsv(r, g, b) for b, g, r in pixels]).T
    rgb = np.array([colorsys.hsv_to_rgb(*pixel) for pixel in zip(h, stretch(s), stretch(v), strict=True)])
    return 255 * rgb[:, ::-1].reshape(image.shape)


def smooth(image):
    for axis in (0, 1):
        image = ndimage.correlate1d(image, BINOMIAL, axis=axis, mode="mirror")
    return image


def expand(image, shape):
    spread = np.zeros((2 * image.shape[0], 2 * image.shape[1], image.shape[2]))
    spread[::2, ::2] = 4 * image
    return smooth(spread)[: shape[0], : shape[1]]


def gaussian_pyramid(image):
    levels = [image]
    while min(levels[-1].shape[:2]) > 16:
        levels.append(smooth(levels[-1])[::2, ::2])
    return levels


def laplacian_pyramid(image):
    levels = gaussian_pyramid(image)
    return [levels[n] - expand(levels[n + 1], levels[n].shape) for n in range(len(levels) - 1)] + levels[-1:]


def weight(rgb):
    luminance = rgb @ [0.299, 0.587, 0.114]
    lab = rgb2lab(rgb)
    contrast = np.abs(ndimage.laplace(luminance, mode="mirror"))
    saliency = np.linalg.norm(smooth(lab) - lab.mean(axis=(0, 1)), axis=2) / 100
    saturation = np.sqrt(((rgb - luminance[..., None]) ** 2).mean(axis=2))
    return (contrast + saliency + saturation)[..., None]


def fusion(image):
    b, g, r = np.moveaxis(image / 255, 2, 0)
    rgb = np.dstack([np.clip(r + (g.mean() - r.mean()) * (1 - r) * g, 0, 1), g, b])
    rgb = np.clip(rgb * rgb.mean() / rgb.mean(axis=(0, 1)), 0, 1)
    inputs = rgb**2, (rgb + stretch(rgb - ndimage.gaussian_filter(rgb, (20, 20, 0), mode="mirror", truncate=3))) / 2
    weights = [weight(one) for one in inputs]
    w1, w2 = (gaussian_pyramid((one + 0.1) / (sum(weights) + 0.2)) for one in weights)
    l1, l2 = (laplacian_pyramid(one) for one in inputs)
    levels = [w1[n] * l1[n] + w2[n] * l2[n] for n in range(len(l1))]
    result = levels.pop()
    while levels:
        result = expand(result, levels[-1].shape) + levels.pop()
    return 255 * result.clip(0, 1)[..., ::-1]
