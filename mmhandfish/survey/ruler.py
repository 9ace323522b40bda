"""Tell from the seafloor how much smaller things look in a survey than they did in training.

A rare animal is in few frames, so a sample of a survey holds none. But sand, stones and common animals shrink with it.
A linear model learns to read the zoom from the backbone's deepest features, on crops of the run's own training
pictures at known zooms. Earlier features would read the camera's sharpness instead.
"""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mmhandfish.detections.view import resize

CROP = 112  # px of a crop as the backbone sees it; four make one picture
SIDE = 192  # px that a crop covers, at most, when things have their size in training
OCTAVES = 1.2  # zooms from 2^-OCTAVES to 2^OCTAVES are learnt
ZOOMS = 4  # for each training picture
FOLDS = 4
MIN_EXPLAINED = 0.4  # share of the zoom's variance, on training pictures that the model has not seen
SETTLED = 0.2  # octaves
ROUNDS = 3

Features = Callable[[Sequence[np.ndarray]], np.ndarray | None]  # as `Detector.features`


class Ruler:
    """Measures in octaves: 1 means that things look half as large as in training, and -1 twice as large."""

    def __init__(self, features: Features, side: float) -> None:
        self.features, self.side = features, side
        self.model = make_pipeline(StandardScaler(), Ridge())

    @classmethod
    def learn(cls, features: Features, samples: Sequence[np.ndarray]) -> "Ruler | None":
        """A ruler from BGR training pictures, or None if they are too few or too plain to tell their own zoom."""
        if len(samples) < 2 * FOLDS:
            return None
        ruler, random = (
            cls(features, min(SIDE, np.median([min(s.shape[:2]) for s in samples]) / 2)),
            np.random.default_rng(0),
        )
        pictures = [sample for sample in samples for _ in range(ZOOMS)]
        steps = np.arange(len(pictures)) % ZOOMS + random.random(len(pictures))
        described = ruler._describe(pictures, (2 * steps / ZOOMS - 1) * OCTAVES, random, vary=True)
        if described is None:
            return None
        inputs, octaves = described
        ruler.model.set_params(ridge__alpha=0.1 * inputs.shape[1])
        sources = np.arange(len(inputs)) // (4 * ZOOMS)
        explained = cross_val_score(ruler.model, inputs, octaves, groups=sources, cv=GroupKFold(FOLDS)).mean()
        ruler.model.fit(inputs, octaves)
        return ruler if explained >= MIN_EXPLAINED else None

    def measure(self, pictures: Sequence[np.ndarray]) -> float:
        """The octaves of BGR pictures at the training's view.

        The model understates large differences, so it is asked again at the zoom that its last answer suggests.
        """
        estimate = 0.0
        for _ in range(ROUNDS):
            described = self._describe(pictures, np.full(len(pictures), -estimate), np.random.default_rng(0))
            assert described is not None
            before, estimate = estimate, float(np.median(self.model.predict(described[0]) - described[1]))
            if abs(estimate - before) < SETTLED:
                break
        return estimate

    def _describe(
        self, pictures: Sequence[np.ndarray], octaves: np.ndarray, random: np.random.Generator, vary: bool = False
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """(4n, d) features and (4n,) octaves of four crops a picture, shrunk by `octaves` if it is large enough."""
        sides = np.clip((self.side * 2**octaves).round(), 1, [min(picture.shape[:2]) for picture in pictures])
        squares = []
        for picture, side in zip(pictures, sides.astype(int), strict=True):
            a, b, c, d = (_crop(picture, side, random, vary) for _ in range(4))
            squares.append(cv2.cvtColor(np.block([[a, b], [c, d]]), cv2.COLOR_GRAY2BGR))
        maps = self.features(squares)
        if maps is None:
            return None
        quarters = [quarter for half in np.array_split(maps, 2, axis=1) for quarter in np.array_split(half, 2, axis=2)]
        pooled = np.stack([quarter.mean(axis=(1, 2)) for quarter in quarters], axis=1)
        return pooled.reshape(4 * len(pictures), -1).astype(float), np.log2(sides / self.side).repeat(4)


def piece_of(picture: np.ndarray, side: int, random: np.random.Generator) -> np.ndarray:
    """A square of `side` px from anywhere in a picture, or as much of one as fits."""
    top, left = (random.integers(max(0, length - side) + 1) for length in picture.shape[:2])
    return picture[top : top + side, left : left + side]


def _crop(picture: np.ndarray, side: int, random: np.random.Generator, vary: bool) -> np.ndarray:
    """A (CROP, CROP) uint8 crop without colour, brightness or contrast. `vary` changes its sharpness and noise too."""
    grey = resize(piece_of(picture, side, random), (CROP, CROP)).mean(axis=2)
    if vary:
        grey += random.uniform(-1, 1) * (grey - cv2.GaussianBlur(grey, (0, 0), random.uniform(0.5, 1.5)))
        grey += random.normal(0, random.uniform(0, 1.5), grey.shape)
    return (115 + 40 * (grey - grey.mean()) / (grey.std() + 2)).round().clip(0, 255).astype(np.uint8)
