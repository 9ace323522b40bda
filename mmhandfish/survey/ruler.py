"""Tell from the seafloor how much smaller things look in a survey than they did in training.

A rare animal is in few frames, so a sample of a survey holds none. But sand, stones and common animals shrink with it.
A linear model learns to read the zoom from the backbone's deepest features, on crops of the run's own training
pictures at known zooms. Earlier features would read the camera's sharpness instead.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from platformdirs import user_cache_path

from mmhandfish.detections import Detector
from mmhandfish.detections.view import resize
from mmhandfish.utils.files import fingerprint, read_json, write_json

VERSION = 2  # of a stored ruler
CROP = 96  # px that a crop is reduced to
SIDE = 192  # px that a crop covers, at most, when things have their size in training
OCTAVES = 1.2  # zooms from 2^-OCTAVES to 2^OCTAVES are learnt
LEARNT_FROM, MEASURED_FROM = 12, 2  # crops of each picture
FOLDS = 4
MIN_EXPLAINED = 0.2  # share of the zoom's variance, on training pictures that the model has not seen
NEGLIGIBLE = 0.2  # octaves; a first reading below this is not refined
FARTHEST = 2  # octaves


@dataclass
class Ruler:
    """Measures in octaves: 1 means that things look half as large as in training, and -1 twice as large."""

    detector: Detector
    weights: list[float]  # of each feature
    offset: float

    @classmethod
    def of(cls, detector: Detector) -> Ruler | None:
        """The detector's ruler, or None if its samples cannot tell their own zoom. It is kept in the user's cache."""
        if len(detector.samples) < FOLDS:
            return None
        key = fingerprint([VERSION, detector.fingerprint, [sample.sum() for sample in detector.samples]])
        path = user_cache_path("mmhandfish") / "rulers" / f"{key}.json"
        if path.exists():
            learnt = read_json(path)
        else:
            learnt = _learn(detector)
            with suppress(OSError):  # a cluster's home folder may be read-only
                write_json(path, learnt)
        return learnt and cls(detector, **learnt)

    def measure(self, pictures: Sequence[np.ndarray]) -> float:
        """The octaves of BGR pictures that have been through the detector's view, up to FARTHEST either way.

        The model understates, so this is the zoom at which it reads 0, between two zooms that are an octave apart.
        """
        pictures = [picture for picture in pictures for _ in range(MEASURED_FROM)]
        zoom, reading = self._read(pictures, 0)
        if abs(reading) < NEGLIGIBLE:
            return reading
        for octaves in np.sign(reading) * np.arange(1, FARTHEST + 1):
            next_zoom, next_reading = self._read(pictures, octaves)
            if reading * next_reading <= 0:
                return zoom + (next_zoom - zoom) * reading / (reading - next_reading)
            zoom, reading = next_zoom, next_reading
        return zoom

    def _read(self, pictures: list[np.ndarray], octaves: float) -> tuple[float, float]:
        """The octaves by which the pictures could be enlarged, of those asked for, and the model's reading then."""
        crops, shrunk = _crops(self.detector, pictures, np.full(len(pictures), -octaves))
        return -float(shrunk.mean()), float(_described(self.detector, crops).mean(axis=0) @ self.weights + self.offset)


def _learn(detector: Detector) -> dict | None:
    """The fields of a `Ruler` for this detector, if one works."""
    from sklearn.linear_model import Ridge  # a second's import, which a stored ruler spares
    from sklearn.model_selection import GroupKFold, cross_val_predict

    random = np.random.default_rng(0)
    sources, steps = np.divmod(np.arange(len(detector.samples) * LEARNT_FROM), LEARNT_FROM)
    wanted = OCTAVES * (2 * (steps + random.random(len(steps))) / LEARNT_FROM - 1)
    crops, octaves = _crops(detector, [detector.samples[source] for source in sources], wanted)
    inputs = _described(detector, [_as_another_camera(crop, random) for crop in crops])
    if not inputs.size:
        return None
    spread = inputs.std(axis=0) + 1e-6
    model = Ridge(alpha=0.1 * inputs.shape[1])
    unseen = cross_val_predict(model, inputs / spread, octaves, groups=sources, cv=GroupKFold(FOLDS))
    errors = (unseen - octaves).reshape(-1, LEARNT_FROM)  # a picture's mean error is its own distance from the camera
    if errors.var(axis=1).mean() >= (1 - MIN_EXPLAINED) * octaves.reshape(-1, LEARNT_FROM).var(axis=1).mean():
        return None
    model.fit(inputs / spread, octaves)
    return {"weights": (model.coef_ / spread).tolist(), "offset": float(model.intercept_)}


def piece_of(picture: np.ndarray, side: int, random: np.random.Generator) -> np.ndarray:
    """A square of `side` px from anywhere in a picture, or as much of one as fits."""
    top, left = (random.integers(max(0, length - side) + 1) for length in picture.shape[:2])
    return picture[top : top + side, left : left + side]


def _crops(detector: Detector, pictures: list[np.ndarray], octaves: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """A grey (CROP, CROP) crop of each picture, shrunk by its `octaves` if it is large enough, and by how many."""
    usual = min(SIDE, np.median([min(sample.shape[:2]) for sample in detector.samples]) / 2)
    sides = np.clip((usual * 2.0**octaves).round(), 1, [min(picture.shape[:2]) for picture in pictures]).astype(int)
    random = np.random.default_rng(0)
    pieces = (piece_of(picture, side, random) for picture, side in zip(pictures, sides, strict=True))
    return [resize(piece, (CROP, CROP)).mean(axis=2) for piece in pieces], np.log2(sides / usual)


def _as_another_camera(crop: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The crop with another resolution, sharpness and noise."""
    crop = resize(resize(crop, (int(CROP * random.uniform(0.5, 1)),) * 2), (CROP, CROP))
    detail = crop - cv2.GaussianBlur(crop, (0, 0), random.uniform(0.5, 1.5))
    return crop + random.uniform(-1, 1.5) * detail + random.normal(0, random.uniform(0, 1.5), crop.shape)


def _described(detector: Detector, crops: list[np.ndarray]) -> np.ndarray:
    """(n, d) features of grey crops, whatever their brightness and contrast. d is 0 if the detector has none."""
    even = ((115 + 40 * (crop - crop.mean()) / (crop.std() + 2)).round().clip(0, 255) for crop in crops)
    features = detector.features([cv2.cvtColor(crop.astype(np.uint8), cv2.COLOR_GRAY2BGR) for crop in even])
    return np.empty((len(crops), 0)) if features is None else features.mean(axis=(1, 2), dtype=float)
