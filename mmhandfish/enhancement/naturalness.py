"""BRISQUE and NIQE (Mittal et al., 2012): how far local contrast is from that of undistorted photographs.

Lower is better. An image without texture has no score and gives NaN. models/NOTICE credits the trained models.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy.special import gamma

from mmhandfish.utils.errors import InputError

PATCH = 96  # px
SHARP = 0.75  # a pristine patch has at least this share of its image's highest local contrast
SHAPES = np.arange(0.2, 10.001, 0.001)
MOMENT_RATIOS = gamma(2 / SHAPES) ** 2 / (gamma(1 / SHAPES) * gamma(3 / SHAPES))


class Pristine(NamedTuple):
    """NIQE's model of good images: a Gaussian over patch features."""

    mean: np.ndarray  # (36,)
    covariance: np.ndarray  # (36, 36)


def brisque(image: np.ndarray) -> float:
    """The score of a (height, width, 3) uint8 BGR image, roughly from 0 to 100."""
    if min(image.shape[:2]) < 16 or not np.ptp(image, axis=(0, 1)).any():
        return np.nan
    grey = image @ np.array([0.0721, 0.7154, 0.2125])
    features = []
    for scaled in grey, cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_CUBIC):
        m = _normalise(scaled, cv2.BORDER_CONSTANT)[0]
        shape, _, left, right = _fit(m)
        features += [shape, (left**2 + right**2) / 2]
        for a, b in (m[:, :-1], m[:, 1:]), (m[:-1], m[1:]), (m[:-1, :-1], m[1:, 1:]), (m[1:, :-1], m[:-1, 1:]):
            shape, mean, left, right = _fit(a * b)
            features += [shape, mean, left**2, right**2]
    model = _model("brisque")
    point = 2 * (np.array(features) - model["low"]) / (model["high"] - model["low"]) - 1
    kernel = np.exp(-model["gamma"] * np.square(model["vectors"] - point).sum(axis=1))
    return float(kernel @ model["weights"] + model["intercept"])


def niqe(image: np.ndarray, pristine: Pristine | None = None) -> float:
    """The distance of a uint8 BGR image from `pristine`, by default the published model. Needs two 96 px patches."""
    features = _patch_features(image)[0]
    if len(features) < 2:
        return np.nan
    mean, covariance = pristine or Pristine(**_model("niqe"))
    difference = mean - features.mean(axis=0)
    return float(np.sqrt(difference @ np.linalg.pinv((covariance + np.cov(features.T)) / 2) @ difference))


def fit_pristine(images: Iterable[np.ndarray]) -> Pristine:
    """Model the sharpest patches of some good uint8 BGR images."""
    patches = (_patch_features(image) for image in images)
    features = np.vstack([rows[contrast > SHARP * contrast.max(initial=0)] for rows, contrast in patches])
    if len(features) <= features.shape[1]:
        raise InputError(f"the pristine images hold {len(features)} sharp {PATCH} px patches; NIQE needs at least 37")
    return Pristine(features.mean(axis=0), np.cov(features.T))


@cache
def _model(name: str) -> dict[str, np.ndarray]:
    with np.load(Path(__file__).parent / "models" / f"{name}.npz", allow_pickle=False) as arrays:
        return dict(arrays)


def _patch_features(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 36) features and (n,) mean local contrast of the patches that have texture."""
    rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
    if not rows * columns:
        return np.empty((0, 36)), np.empty(0)
    grey = cv2.cvtColor(image[: rows * PATCH, : columns * PATCH], cv2.COLOR_BGR2GRAY).astype(np.float32)
    half = Image.fromarray(grey).resize((columns * PATCH // 2, rows * PATCH // 2), Image.Resampling.BICUBIC)
    features, contrasts = [], []
    for scaled, side in (grey, PATCH), (half, PATCH // 2):
        m, contrast = (
            plane.reshape(rows, side, columns, side).swapaxes(1, 2).reshape(-1, side, side)
            for plane in _normalise(np.asarray(scaled, float), cv2.BORDER_REPLICATE)
        )
        contrasts.append(contrast.mean(axis=(1, 2)))
        shape, _, left, right = _fit(m)
        features += [shape, (left + right) / 2 * _scale(shape)]
        for shift in (0, 1), (1, 0), (1, 1), (1, -1):
            shape, mean, left, right = _fit(m * np.roll(m, shift, axis=(1, 2)))
            features += [shape, mean, left * _scale(shape), right * _scale(shape)]
    table = np.stack(features, axis=1)
    textured = np.isfinite(table).all(axis=1)
    return table[textured], contrasts[0][textured]


def _normalise(grey: np.ndarray, border: int) -> tuple[np.ndarray, np.ndarray]:
    """Mean-subtracted, contrast-normalised coefficients of levels from 0 to 255, and the local contrast."""
    mean, square = (cv2.GaussianBlur(plane, (7, 7), 7 / 6, borderType=border) for plane in (grey, grey * grey))
    contrast = np.sqrt(np.abs(square - mean * mean))
    # Rounding keeps a flat area at exactly zero, where floating-point noise would give it an arbitrary sign.
    return np.round(grey - mean, 9) / (contrast + 1), contrast


def _fit(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Shape, mean, left and right deviation of an asymmetric generalised Gaussian, over the last two axes."""
    axes = -2, -1
    with np.errstate(divide="ignore", invalid="ignore"):
        sides = np.minimum(values, 0), np.maximum(values, 0)
        squares = [np.einsum("...ij,...ij->...", side, side) for side in sides]
        left, right = (np.sqrt(total / (side != 0).sum(axes)) for total, side in zip(squares, sides, strict=True))
        skew = left / right
        ratio = np.abs(values).sum(axes) ** 2 / (sum(squares) * values.shape[-2] * values.shape[-1])
        shape = np.interp(ratio * (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2, MOMENT_RATIOS, SHAPES)
    return shape, (right - left) * _scale(shape) * gamma(2 / shape) / gamma(1 / shape), left, right


def _scale(shape: np.ndarray) -> np.ndarray:
    """A generalised Gaussian's scale parameter per unit of standard deviation."""
    return np.sqrt(gamma(1 / shape) / gamma(3 / shape))
