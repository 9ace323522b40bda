"""Measures of how well boxes, pixels and the presence of classes are found. All are in percent."""

from dataclasses import dataclass

import numpy as np
from pycocotools import mask as masks

from mmhandfish.evaluation.pairing import BOX, HIT, IGNORED, Pairing, xywh

RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class OperatingPoint:
    """What keeping the detections that score at least `threshold` gives, at IoU 0.5."""

    threshold: float
    detections: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Scores:
    """One class, or the mean over the classes that have animals. The last five depend on the threshold."""

    name: str
    animals: int
    ap50: float
    ap: float  # COCO's: the mean over IoU 0.5 to 0.95
    presence_ap: float  # of frames ranked by their best score, wherever the box lies
    precision: float
    recall: float
    presence_precision: float
    presence_recall: float
    pixel_accuracy: float | None  # intersection over union of painted boxes; None if the truth has bare points


def percent(part: float, whole: float) -> float:
    return float(100 * part / whole) if whole else 0.0


def precision_curve(outcomes: np.ndarray, animals: int) -> np.ndarray:
    """COCO's interpolated precision at each of RECALLS, from the outcomes of detections in rank order."""
    hits = np.cumsum(outcomes[outcomes != IGNORED] == HIT)
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
    return 100 * np.maximum.accumulate(precision[::-1])[::-1][np.searchsorted(hits / animals, RECALLS)]


def operating_points(pairing: Pairing, thresholds: np.ndarray) -> list[OperatingPoint]:
    kept, hits = _kept_and_hits(pairing, thresholds)
    animals = len(pairing.animals)
    return [
        OperatingPoint(threshold, n, percent(hit, n), percent(hit, animals), percent(2 * hit, n + animals))
        for threshold, n, hit in zip(thresholds.tolist(), kept.tolist(), hits.tolist(), strict=True)
    ]


def best_threshold(pairing: Pairing) -> float | None:
    """The highest threshold that gives the best F1, or None if no detection is right."""
    thresholds = pairing.found["score"].to_numpy()[pairing.outcomes[:, 0] == HIT]
    kept, hits = _kept_and_hits(pairing, thresholds)
    return float(thresholds[np.argmax(hits / (kept + len(pairing.animals)))]) if len(thresholds) else None


def _kept_and_hits(pairing: Pairing, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ends = np.searchsorted(-pairing.found["score"].to_numpy(), -thresholds, "right")
    outcomes = pairing.outcomes[:, 0]
    return np.append(0, np.cumsum(outcomes != IGNORED))[ends], np.append(0, np.cumsum(outcomes == HIT))[ends]


def class_scores(pairing: Pairing, threshold: float) -> list[Scores]:
    """The scores of each class that has animals."""
    return [
        _one_class(pairing.subset(label=label), pairing.classes[label], threshold)
        for label in np.unique(pairing.animals["label"])
    ]


def mean_scores(name: str, classes: list[Scores]) -> Scores:
    _, animals, *measures = zip(*(vars(scores).values() for scores in classes), strict=True)
    means: list = [None if None in values else float(np.mean(values)) for values in measures]
    return Scores(name, sum(animals), *means)


def _one_class(pairing: Pairing, name: str, threshold: float) -> Scores:
    animals = len(pairing.animals)
    aps = [float(precision_curve(outcomes, animals).mean()) for outcomes in pairing.outcomes.T]
    (point,) = operating_points(pairing, np.array([threshold]))
    counts, best = pairing.per_frame()
    present, flagged = counts > 0, (best >= threshold) & (best > 0)
    ranking = np.lexsort((present, -best))[: np.count_nonzero(best)]  # among equal scores, the empty frames first
    return Scores(
        name,
        animals,
        aps[0],
        float(np.mean(aps)),
        float(precision_curve(present[ranking].astype(int), present.sum()).mean()),
        point.precision,
        point.recall,
        percent((present & flagged).sum(), flagged.sum()),
        percent((present & flagged).sum(), present.sum()),
        _pixel_accuracy(pairing, threshold),
    )


def _pixel_accuracy(pairing: Pairing, threshold: float) -> float | None:
    """Pixels painted by both sides over pixels painted by either, summed over the frames."""
    if pairing.animals["x1"].isna().any():
        return None
    sides = [
        (table[BOX].to_numpy().round().clip(0), table.groupby("frame").indices)
        for table in (pairing.animals, pairing.found[pairing.found["score"] >= threshold])
    ]
    sizes = pairing.frames[["width", "height"]].to_numpy(float, na_value=np.nan)
    both = either = 0
    for frame in sides[0][1].keys() | sides[1][1].keys():
        present = [boxes[rows[frame]] for boxes, rows in sides if frame in rows]
        width, height = np.fmin(sizes[frame], np.vstack(present)[:, 2:].max(axis=0) + 1).astype(int).tolist()
        painted = [masks.merge(masks.frPyObjects(xywh(boxes), height, width)) for boxes in present]
        either += int(masks.area(masks.merge(painted)))
        both += int(masks.area(masks.merge(painted, intersect=True))) if len(painted) == 2 else 0
    return percent(both, either)
