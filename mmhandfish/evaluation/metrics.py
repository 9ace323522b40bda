"""How well boxes, pixels and the presence of classes are found: in percent, or None if undefined."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from pycocotools import mask as masks

from mmhandfish.annotations import BOX
from mmhandfish.evaluation.matching import FALSE_ALARM, IGNORED, xywh
from mmhandfish.evaluation.pairing import Pairing

RECALLS = np.linspace(0, 1, 101)
SIZES = (0, 25, 50, 100, 200)  # pixels at which each band of sizes starts


@dataclass(frozen=True)
class OperatingPoint:
    """What keeping the detections that score at least `threshold` gives, at IoU 0.5."""

    threshold: float
    detections: int
    precision: float | None  # None without detections
    recall: float
    f1: float


@dataclass(frozen=True)
class Scores:
    """One class, or the mean over the classes that have animals. The last five depend on the threshold."""

    name: str
    animals: int
    ap50: float
    ap: float | None  # COCO's: the mean over IoU 0.5 to 0.95; None if the truth has bare points
    centre_ap: float
    presence_ap: float | None  # of frames ranked by their best score; None if every frame holds the class
    precision: float | None
    recall: float
    presence_precision: float | None
    presence_recall: float
    pixel_accuracy: float | None  # intersection over union of painted boxes; None if the truth has bare points


@dataclass(frozen=True)
class SizeRecall:
    """The animals over `over` and up to `up_to` pixels in size, which is the square root of a box's area."""

    over: int
    up_to: int | None
    animals: int
    recall: float  # at the threshold
    boxed: float  # found at IoU 0.5 by a detection of any score
    centred: float  # found by the centre of a detection of any score


def percent(part: float, whole: float) -> float:
    return float(100 * part / whole)


def precision_curve(matches: np.ndarray, animals: int) -> np.ndarray:
    """COCO's interpolated precision at each of RECALLS, from the matches of detections in rank order."""
    hits = np.cumsum(matches[matches != IGNORED] >= 0)
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
    return 100 * np.maximum.accumulate(precision[::-1])[::-1][np.searchsorted(hits / animals, RECALLS)]


def centre_ap(pairing: Pairing) -> float:
    """The precision at each detection whose centre finds an animal, summed and divided by the number of animals."""
    matches = pairing.centre_matches[np.lexsort((pairing.found.index, -pairing.found["score"]))]
    ranks = np.flatnonzero(matches[matches != IGNORED] >= 0) + 1
    return percent((np.arange(1, len(ranks) + 1) / ranks).sum(), len(pairing.animals))


def share_found(animals: pd.DataFrame, matches: np.ndarray) -> float:
    """The share of `animals` that are among `matches`."""
    return percent(animals.index.isin(matches).sum(), len(animals))


def recall_by_size(pairing: Pairing, threshold: float) -> list[SizeRecall]:
    """A row for each band of SIZES that has animals. Bare points have no size."""
    sizes = np.sqrt(xywh(pairing.animals[BOX].to_numpy())[:, 2:].prod(axis=1))
    boxed = pairing.matches[:, 0]
    ways = boxed[pairing.found["score"] >= threshold], boxed, pairing.centre_matches
    rows = []
    for over, up_to in pairwise([*SIZES, None]):
        animals = pairing.animals[(sizes > over) & (sizes <= (up_to or np.inf))]
        if len(animals):
            rows.append(SizeRecall(over or 0, up_to, len(animals), *(share_found(animals, way) for way in ways)))
    return rows


def operating_points(pairing: Pairing, thresholds: np.ndarray) -> list[OperatingPoint]:
    kept, hits = _kept_and_hits(pairing, thresholds)
    animals = len(pairing.animals)
    return [
        OperatingPoint(
            threshold, n, percent(hit, n) if n else None, percent(hit, animals), percent(2 * hit, n + animals)
        )
        for threshold, n, hit in zip(thresholds.tolist(), kept.tolist(), hits.tolist(), strict=True)
    ]


def best_threshold(pairing: Pairing) -> float | None:
    """The highest threshold that gives the best F1, or None if no detection is right."""
    thresholds = pairing.found["score"].to_numpy()[pairing.matches[:, 0] >= 0]
    kept, hits = _kept_and_hits(pairing, thresholds)
    return float(thresholds[np.argmax(hits / (kept + len(pairing.animals)))]) if len(thresholds) else None


def _kept_and_hits(pairing: Pairing, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ends = np.searchsorted(-pairing.found["score"].to_numpy(), -thresholds, "right")
    matches = pairing.matches[:, 0]
    return np.append(0, np.cumsum(matches != IGNORED))[ends], np.append(0, np.cumsum(matches >= 0))[ends]


def class_scores(pairing: Pairing, threshold: float) -> list[Scores]:
    """The scores of each class that has animals."""
    return [
        _one_class(pairing.of_class(label), pairing.classes[label], threshold)
        for label in np.unique(pairing.animals["label"])
    ]


def mean_scores(name: str, classes: list[Scores]) -> Scores:
    _, animals, *measures = zip(*(vars(scores).values() for scores in classes), strict=True)
    means: list = [None if None in values else float(np.mean(values)) for values in measures]
    return Scores(name, sum(animals), *means)


def _one_class(pairing: Pairing, name: str, threshold: float) -> Scores:
    animals = len(pairing.animals)
    aps = [float(precision_curve(matches, animals).mean()) for matches in pairing.matches.T]
    (point,) = operating_points(pairing, np.array([threshold]))
    counts, best = pairing.per_frame()
    present, flagged = counts > 0, (best >= threshold) & (best > 0)
    occupied, raised, found = (int(frames.sum()) for frames in (present, flagged, present & flagged))
    ranking = np.lexsort((present, -best))[: np.count_nonzero(best)]  # among equal scores, the empty frames first
    presence = precision_curve(np.where(present[ranking], 0, FALSE_ALARM), occupied)
    has_boxes, has_empty = pairing.animals["x1"].notna().all(), not present.all()
    return Scores(
        name=name,
        animals=animals,
        ap50=aps[0],
        ap=float(np.mean(aps)) if has_boxes else None,
        centre_ap=centre_ap(pairing),
        presence_ap=float(presence.mean()) if has_empty else None,
        precision=point.precision,
        recall=point.recall,
        presence_precision=percent(found, raised) if has_empty and raised else None,
        presence_recall=percent(found, occupied),
        pixel_accuracy=_pixel_accuracy(pairing, threshold) if has_boxes else None,
    )


def _pixel_accuracy(pairing: Pairing, threshold: float) -> float | None:
    """Pixels painted by both sides over pixels painted by either, summed over the frames."""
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
    return percent(both, either) if either else None
