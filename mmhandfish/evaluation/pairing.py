"""Line detections up with the truth: frames by path, classes by name, and then boxes."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.annotations.matching import match_images
from mmhandfish.evaluation.matching import FALSE_ALARM, IGNORED, IOUS, MAX_DETECTIONS, match_centres, match_overlaps
from mmhandfish.results.scan import Scan
from mmhandfish.utils.errors import InputError


@dataclass
class Pairing:
    """`frame` columns hold positions in `frames`, and `label` columns positions in `classes`.

    A match is the index in `animals` of the animal that a detection finds, or FALSE_ALARM or IGNORED.
    """

    classes: list[str]
    frames: pd.DataFrame  # the truth's, with a column `scanned`
    animals: pd.DataFrame  # frame, label, x, y, x1, y1, x2, y2 (NaN for a bare point)
    found: pd.DataFrame  # frame, label, score, x1, y1, x2, y2, from the highest score down, indexed as in the scan
    matches: np.ndarray  # (len(found), len(IOUS))
    centre_matches: np.ndarray  # (len(found),)

    def of_class(self, label: int) -> Pairing:
        return self._only(self.animals["label"].to_numpy() == label, self.found["label"].to_numpy() == label)

    def in_frames(self, which: np.ndarray) -> Pairing:
        """As if only the frames that a boolean mask picks had been annotated and scanned."""
        part = self._only(which[self.animals["frame"]], which[self.found["frame"]])
        return replace(part, frames=self.frames.assign(scanned=self.frames["scanned"] & which))

    def _only(self, animals: np.ndarray, found: np.ndarray) -> Pairing:
        matches = self.matches[found], self.centre_matches[found]
        return Pairing(self.classes, self.frames, self.animals[animals], self.found[found], *matches)

    def per_frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The number of animals in each frame, and its best score, which is 0 without a detection.

        An animal in a frame that was not scanned is a miss. An empty frame that was not scanned is left out.
        """
        best = np.zeros(len(self.frames))
        np.maximum.at(best, self.found["frame"].to_numpy(), self.found["score"].to_numpy())
        animals = np.bincount(self.animals["frame"], minlength=len(best))
        counted = self.frames["scanned"].to_numpy() | (animals > 0)
        return animals[counted], best[counted]


def pair(truth: Annotations, scan: Scan) -> Pairing:
    """Detections in frames or of classes that the truth does not list are left out."""
    crowds = np.array([bool(extra and extra.get("iscrowd")) for extra in truth.rows["extra"]], bool)
    if crowds.all():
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
    found = found.iloc[np.lexsort((found["frame"], -found["score"]))]
    animals = truth.rows[["x", "y", *BOX]].assign(
        frame=truth.frames.index.get_indexer(truth.rows["image"]), label=classes.get_indexer(truth.rows["label"])
    )
    frames = truth.frames.assign(scanned=scanned_as >= 0)
    return Pairing(
        truth.classes, frames, animals.reset_index(drop=True)[~crowds], found, *_match(animals, crowds, found)
    )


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


def _match(animals: pd.DataFrame, crowds: np.ndarray, found: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """`Pairing.matches` and `Pairing.centre_matches`."""
    groups = found.groupby(["frame", "label"])
    matches, centre_matches = np.full((len(found), len(IOUS)), FALSE_ALARM), np.full(len(found), FALSE_ALARM)
    matches[groups.cumcount() >= MAX_DETECTIONS] = IGNORED
    boxes, true_boxes, points = found[BOX].to_numpy(), animals[BOX].to_numpy(), animals[["x", "y"]].to_numpy()
    for key, theirs in animals.groupby(["frame", "label"]).indices.items():
        if key in groups.indices:
            ours, truth = groups.indices[key], (true_boxes[theirs], points[theirs], crowds[theirs])
            numbers = np.append(theirs, [IGNORED, FALSE_ALARM])  # so that these two, as indices, stay as they are
            matches[ours[:MAX_DETECTIONS]] = numbers[match_overlaps(boxes[ours[:MAX_DETECTIONS]], *truth)]
            centre_matches[ours] = numbers[match_centres(boxes[ours], *truth)]
    return matches, centre_matches
