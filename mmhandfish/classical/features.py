"""Colour, texture and shape features of many square patches at once."""

import cv2
import numpy as np
from scipy.special import entr

GREY_LEVELS = 16


def patch_features(patches: np.ndarray) -> np.ndarray:
    """(n, 22) float32 features of (n, side, side, 3) uint8 BGR patches: 9 of colour, 6 of texture, 7 of shape."""
    grey = cv2.cvtColor(patches.reshape(len(patches), -1, 3), cv2.COLOR_BGR2GRAY).reshape(patches.shape[:3])
    return np.hstack([colour_moments(patches), texture(grey), hu_moments(grey)], dtype=np.float32)


def colour_moments(patches: np.ndarray) -> np.ndarray:
    """(n, 9): the three channels' means, then their deviations, then the cube roots of their third moments."""
    pixels = patches.reshape(len(patches), -1, 3).swapaxes(1, 2).astype(np.float32, order="C")
    mean = pixels.mean(axis=2)
    pixels -= mean[..., None]
    squares = pixels * pixels
    return np.hstack([mean, np.sqrt(squares.mean(axis=2)), np.cbrt((squares * pixels).mean(axis=2))])


def texture(grey: np.ndarray) -> np.ndarray:
    """(n, 6) contrast, dissimilarity, homogeneity, energy, entropy and correlation of (n, side, side) uint8 patches.

    One symmetric co-occurrence matrix per patch pools the horizontal and the vertical neighbours.
    """
    count, cells = len(grey), GREY_LEVELS**2
    levels = grey // (256 // GREY_LEVELS)
    neighbours = (levels[:, :, :-1], levels[:, :, 1:]), (levels[:, :-1], levels[:, 1:])
    codes = np.hstack([(a * GREY_LEVELS + b).reshape(count, -1) for a, b in neighbours])
    pairs = np.bincount((codes + cells * np.arange(count)[:, None]).ravel(), minlength=count * cells)
    one_way = pairs.astype(np.int32).reshape(count, GREY_LEVELS, GREY_LEVELS)
    counts, total = (one_way + one_way.swapaxes(1, 2)).reshape(count, cells), 2 * codes.shape[1]
    shares = counts / total
    i, j = np.divmod(np.arange(cells), GREY_LEVELS)
    weights = np.stack([(i - j) ** 2, abs(i - j), 1 / (1 + (i - j) ** 2), i, i * i])
    contrast, dissimilarity, homogeneity, mean, square = weights @ shares.T
    variance = square - mean**2
    correlation = 1 - np.divide(contrast, 2 * variance, out=np.zeros(count), where=contrast > 0)
    energy = np.sqrt(np.einsum("nc,nc->n", shares, shares))
    entropy = entr(np.arange(total + 1) / total)[counts].sum(axis=1)
    return np.stack([contrast, dissimilarity, homogeneity, energy, entropy, correlation], axis=1)


def hu_moments(grey: np.ndarray) -> np.ndarray:
    """(n, 7) Hu invariants of (n, side, side) patches, each as the signed root that makes it linear in the moments.

    The mass is the grey level plus 1, over its mean: black patches have a shape, and brightness plays no part.
    """
    side = grey.shape[1]
    mass = grey.reshape(len(grey), -1) + 1.0
    y, x = np.divmod(np.arange(side * side), side)
    z = (x + 1j * y - (side - 1) / 2 * (1 + 1j)) / side
    # Hu's invariants are products of the complex moments E[z^p conj(z)^q] about the centroid.
    basis = np.stack([z, z * z.conj(), z**2, z**3, z**2 * z.conj()], axis=1)
    centre, r11, r20, r30, r21 = ((mass @ basis.view(float)).view(complex) / mass.sum(axis=1, keepdims=True)).T
    c11 = r11.real - abs(centre) ** 2
    c20 = r20 - centre**2
    c30 = r30 - 3 * centre * r20 + 2 * centre**3
    c21 = r21 - centre.conj() * r20 - 2 * centre * c11
    fourth, third = c30 * c21.conj() ** 3, c20 * c21.conj() ** 2
    hu = np.stack([c11, abs(c20) ** 2, abs(c30) ** 2, abs(c21) ** 2, fourth.real, third.real, fourth.imag], axis=1)
    return np.sign(hu) * np.abs(hu) ** (1 / np.array([1, 2, 2, 2, 4, 3, 4]))
