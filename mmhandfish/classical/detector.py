"""Train the two classifiers, detect with them, and score the first. The model lives in memory only."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.classical.features import patch_features
from mmhandfish.classical.grid import cut_boxes, cut_tiles, join_tiles, tiles_inside
from mmhandfish.detections import Detections, Detector
from mmhandfish.enhancement import check_method, enhance
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint
from mmhandfish.utils.images import read_image
from mmhandfish.utils.progress import progress

FOLDS = 5


@dataclass(frozen=True)
class Settings:
    """The options of `mmhandfish classical`."""

    tile_model: str = "knn"  # or "bayes"
    box_model: str = "knn"  # or "bayes", or "statistical": drawn from the class frequencies
    pca: bool = False  # keep the components that hold 95% of the variance
    k: int = 15
    tile: int = 12  # px
    threshold: float | None = None  # on a tile's score; None takes the best F1 in cross-validation
    min_tiles: int = 4  # in a detection
    samples: int = 10_000  # training tiles, half of them inside boxes
    enhance: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.tile_model not in ("knn", "bayes"):
            raise InputError(f"unknown tile model {self.tile_model!r}: choose knn or bayes")
        if self.box_model not in ("knn", "bayes", "statistical"):
            raise InputError(f"unknown box model {self.box_model!r}: choose knn, bayes or statistical")
        if self.enhance:
            check_method(self.enhance)


class ClassicalDetector(Detector):
    """A detector of tiles and boxes, which is trained on construction from boxes and their images."""

    def __init__(self, annotations: Annotations, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        self.classes = list(annotations.classes)
        tiles, inside, weights, boxes, labels = _training_set(annotations, settings)
        if min(inside.sum(), (~inside).sum()) < FOLDS:
            raise InputError(
                f"{annotations.source}: training needs {FOLDS} tiles of {settings.tile} px inside boxes and "
                f"{FOLDS} outside, not {inside.sum()} and {(~inside).sum()}"
            )
        self.tile_model = _classifier(settings.tile_model, settings, len(tiles) // 2).fit(tiles, inside)
        self.threshold = settings.threshold or _best_threshold(self.tile_model, tiles, inside, weights)
        self.frequencies = np.bincount(labels, minlength=len(self.classes)) / len(labels)
        self.box_model = None
        if settings.box_model != "statistical" and self.frequencies.max() < 1:
            self.box_model = _classifier(settings.box_model, settings, len(boxes)).fit(boxes, labels)
        data = [hashlib.sha256(array.tobytes()).hexdigest() for array in (tiles, inside, boxes, labels)]
        self.fingerprint = fingerprint([asdict(settings), self.threshold, self.classes, data])

    def detect(self, pictures: Sequence[np.ndarray]) -> list[Detections]:
        return [self._detect(picture) for picture in pictures]

    def _detect(self, image: np.ndarray) -> Detections:
        """One image's detections. A score is the tiles' mean score times the probability of the class."""
        image = _prepare(image, self.settings)
        boxes, scores = join_tiles(self.tile_scores(image), self.threshold, self.settings.tile, self.settings.min_tiles)
        boxes = np.minimum(boxes, image.shape[1::-1] * 2)
        if self.box_model is None or not len(boxes):
            # Seeded by the image, so that a resumed scan draws the same labels.
            generator = np.random.default_rng([self.settings.seed, zlib.crc32(image.tobytes())])
            labels = generator.choice(len(self.classes), len(boxes), p=self.frequencies)
            return Detections(boxes, scores * self.frequencies[labels], labels)
        chances = self.box_model.predict_proba(patch_features(cut_boxes(image, boxes)))
        return Detections(boxes, scores * chances.max(axis=1), self.box_model.classes_[chances.argmax(axis=1)])

    def tile_scores(self, image: np.ndarray) -> np.ndarray:
        """(rows, columns) scores in [0, 1] of a uint8 BGR image that is already enhanced."""
        tiles = cut_tiles(image, self.settings.tile)
        features = patch_features(tiles.reshape(-1, *tiles.shape[2:]))
        return self.tile_model.predict_proba(features)[:, 1].reshape(tiles.shape[:2])


def score_tiles(detector: ClassicalDetector, truth: Annotations) -> dict[str, float]:
    """Accuracy, precision and recall of "inside a box" over `truth`'s finished frames, and the share inside."""
    counts = np.zeros(4, int)
    for image, boxes, _, finished in _frames(truth, detector.settings, "Scoring tiles"):
        if not finished:
            continue
        found = detector.tile_scores(image) >= detector.threshold
        counts += np.bincount((2 * tiles_inside(boxes, found.shape, detector.settings.tile) + found).ravel(), None, 4)
    rejected, false, missed, hit = counts.tolist()
    total = rejected + false + missed + hit
    return {
        "accuracy": (hit + rejected) / total,
        "precision": hit / max(hit + false, 1),
        "recall": hit / max(hit + missed, 1),
        "inside": (hit + missed) / total,
        "tiles": total,
        "threshold": detector.threshold,
    }


def _prepare(image: np.ndarray, settings: Settings) -> np.ndarray:
    return enhance(image, settings.enhance) if settings.enhance else image


def _frames(
    annotations: Annotations, settings: Settings, description: str
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, bool]]:
    """Each frame's enhanced image, (n, 4) boxes and (n,) class indices, and whether all its animals are marked."""
    source, rows = annotations.source, annotations.rows
    if annotations.images is None:
        raise InputError(f"{source}: the classical baseline needs the images; give --images DIR")
    annotations.require_rows()
    if rows["x1"].isna().any():
        raise InputError(f"{source}: every annotation needs a box; `mmhandfish convert` makes them from points")
    if annotations.sampled or not annotations.frames["finished"].any():
        raise InputError(f"{source}: with sample points or no finished frame, no tile is known to be background")
    boxes = rows[BOX].to_numpy(float)
    labels = rows["label"].map({name: index for index, name in enumerate(annotations.classes)}).to_numpy(int)
    groups = rows.groupby("image").indices
    with progress(description, len(annotations.frames)) as advance:
        for name, finished in annotations.frames["finished"].items():
            own = groups.get(name, [])
            yield _prepare(read_image(annotations.images / name), settings), boxes[own], labels[own], finished
            advance()


def _training_set(annotations: Annotations, settings: Settings) -> list[np.ndarray]:
    """The training data: five arrays, about a sample of tiles and about the boxes.

    They are the tiles' (n, 22) features, whether each is inside a box and how many tiles it stands for, and the boxes'
    (m, 22) features and class indices. Every image gives an equal share, so that seafloor does not swamp rare animals.
    """
    generator = np.random.default_rng(settings.seed)
    sources = {True: annotations.rows["image"].nunique(), False: annotations.frames["finished"].sum()}
    tile_parts, box_parts = [], []
    for image, boxes, labels, finished in _frames(annotations, settings, "Training"):
        tiles = cut_tiles(image, settings.tile)
        inside = tiles_inside(boxes, tiles.shape, settings.tile)
        for kind, images in sources.items():
            if (kind or finished) and len(cells := np.argwhere(inside == kind)):
                rows, columns = generator.permutation(cells)[: -(-settings.samples // (2 * images))].T
                weights = np.full(len(rows), len(cells) / len(rows))
                tile_parts.append((patch_features(tiles[rows, columns]), inside[rows, columns], weights))
        if len(boxes):
            box_parts.append((patch_features(cut_boxes(image, boxes)), labels))
    return [np.concatenate(column) for parts in (tile_parts, box_parts) for column in zip(*parts, strict=True)]


def _classifier(name: str, settings: Settings, most_neighbours: int) -> Pipeline:
    neighbours = KNeighborsClassifier(min(settings.k, most_neighbours), algorithm="brute")
    reduce = PCA(0.95, svd_solver="full") if settings.pca else "passthrough"
    return make_pipeline(StandardScaler(), reduce, neighbours if name == "knn" else GaussianNB())


def _best_threshold(model: Pipeline, features: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> float:
    """The threshold with the best F1 on held-out tiles. Folds are runs of images, as the tiles are in image order."""
    scores = cross_val_predict(model, features, inside, cv=FOLDS, method="predict_proba")[:, 1]
    precision, recall, thresholds = precision_recall_curve(inside, scores, sample_weight=weights)
    return float(thresholds[np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])])
