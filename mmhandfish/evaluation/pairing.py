"""Line detections up with the truth: frames by path, classes by name, and boxes by COCO's rule."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pycocotools import mask as masks

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.matching import match_images
from mmhandfish.results.reading import Scan
from mmhandfish.utils.errors import InputError

IOUS = np.linspace(0.5, 0.95, 10)
MAX_DETECTIONS = 100  # per frame and class, as in COCO
HIT, FALSE_ALARM, IGNORED = 1, 0, -1
BOX = ["x1", "y1", "x2", "y2"]


@dataclass
class Pairing:
    """`frame` columns hold positions in `frames`, and `label` columns positions in `classes`."""

    classes: list[str]
    frames: pd.DataFrame  # the truth's, with a column `scanned`
    animals: pd.DataFrame  # frame, label, x, y, x1, y1, x2, y2 (NaN for a bare point)
    found: pd.DataFrame  # frame, label, score, x1, y1, x2, y2, from the highest score down
    outcomes: np.ndarray  # (len(found), len(IOUS)) of HIT, FALSE_ALARM or IGNORED

    def subset(self, *, frames: np.ndarray | None = None, label: int | None = None) -> "Pairing":
        """Only the animals and detections in the frames that a boolean mask picks, or only those of one class."""
        animals, found = (
            (table["label"] == label).to_numpy() if frames is None else frames[table["frame"]]
            for table in (self.animals, self.found)
        )
        return replace(self, animals=self.animals[animals], found=self.found[found], outcomes=self.outcomes[found])

    def per_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's number of animals, and its best score, which is 0 without a detection."""
        best = np.zeros(len(self.frames))
        np.maximum.at(best, self.found["frame"].to_numpy(), self.found["score"].to_numpy())
        return np.bincount(self.animals["frame"], minlength=len(best)), best


def pair(truth: Annotations, scan: Scan) -> Pairing:
    """Detections in frames or of classes that the truth does not list are left out."""
    if truth.rows.empty:
        raise InputError(f"{truth.source}: no annotations to score against")
    if not set(truth.classes) & set(scan.classes) and scan.classes:
        raise InputError(
            f"{scan.source} has the classes {', '.join(scan.classes)}, but {truth.source} has "
            f"{', '.join(truth.classes)}. Rename a class with --labels 'NEW=OLD'"
        )
    scanned_as = _match_frames(truth, scan)
    frame_of = np.full(len(scan.frames), -1)
    frame_of[scanned_as[scanned_as >= 0]] = np.flatnonzero(scanned_as >= 0)
    classes = pd.Index(truth.classes)

    found = pd.DataFrame(scan.boxes, columns=BOX).assign(
        frame=frame_of[scan.frame], label=classes.get_indexer(scan.classes)[scan.labels], score=scan.scores
    )
    found = found[(found["frame"] >= 0) & (found["label"] >= 0)]
    found = found.iloc[np.lexsort((found["frame"], -found["score"]))].reset_index(drop=True)
    animals = truth.rows[["x", "y", *BOX]].assign(
        frame=truth.frames.index.get_indexer(truth.rows["image"]), label=classes.get_indexer(truth.rows["label"])
    )
    crowds = np.array([bool(extra and extra.get("iscrowd")) for extra in truth.rows["extra"]])
    frames = truth.frames.assign(scanned=scanned_as >= 0)
    return Pairing(truth.classes, frames, animals[~crowds], found, _match_boxes(animals, crowds, found))


def _match_frames(truth: Annotations, scan: Scan) -> np.ndarray:
    """Each truth frame's row in the scan's frames, or -1."""
    names = truth.frames.index
    rows = scan.frames.index.get_indexer(names)
    # Once a path with a folder agrees, both sides start from the same place, and any other path is another frame.
    if (rows < 0).any() and not any("/" in name for name in names[rows >= 0]):
        references = pd.DataFrame(
            {"image": names, "url": "", "deployment": truth.frames["deployment"].fillna("").to_numpy()}
        ).assign(row=range(1, len(names) + 1))
        loose = scan.frames.index.get_indexer(
            match_images(references, [*scan.frames.index, *scan.failed], truth.source)
        )
        rows = np.where((rows >= 0) | np.isin(loose, rows), rows, loose)
    if (rows < 0).all():
        raise InputError(f"{scan.source}: none of the frames of {truth.source}, such as {names[0]}, was scanned")
    return rows


def xywh(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def _match_boxes(animals: pd.DataFrame, crowds: np.ndarray, found: pd.DataFrame) -> np.ndarray:
    """From the highest score down, each detection takes the free animal that it overlaps most."""
    groups = found.groupby(["frame", "label"])
    outcomes = np.full((len(found), len(IOUS)), FALSE_ALARM, np.int8)
    outcomes[groups.cumcount() >= MAX_DETECTIONS] = IGNORED
    boxes, true_boxes, points = found[BOX].to_numpy(), animals[BOX].to_numpy(), animals[["x", "y"]].to_numpy()
    levels = np.arange(len(IOUS))
    for key, theirs in animals.groupby(["frame", "label"]).indices.items():
        if key not in groups.indices:
            continue
        # Reversed, because COCO gives a tie to the later animal.
        ours, theirs = groups.indices[key][:MAX_DETECTIONS], theirs[::-1]
        overlaps, crowd = _overlaps(boxes[ours], true_boxes[theirs], points[theirs], crowds[theirs]), crowds[theirs]
        free = np.tile(~crowd, (len(IOUS), 1))
        for index in np.flatnonzero(overlaps.max(axis=1) >= IOUS[0]):
            available = overlaps[index] * free
            best = available.argmax(axis=1)
            hit = available[levels, best] >= IOUS
            free[levels[hit], best[hit]] = False
            in_crowd = overlaps[index, crowd].max(initial=0) >= IOUS
            outcomes[ours[index]] = np.where(hit, HIT, np.where(in_crowd, IGNORED, FALSE_ALARM))
    return outcomes


def _overlaps(boxes: np.ndarray, true_boxes: np.ndarray, points: np.ndarray, crowds: np.ndarray) -> np.ndarray:
    """(detections, animals) IoU. A bare point counts as a full overlap with any box that holds it."""
    overlaps = masks.iou(xywh(boxes), np.nan_to_num(xywh(true_boxes)), crowds.astype(np.uint8))
    if (bare := np.isnan(true_boxes[:, 0])).any():
        overlaps[:, bare] = ((boxes[:, None, :2] <= points[bare]) & (points[bare] <= boxes[:, None, 2:])).all(axis=2)
    return overlaps
