"""Decisions about a scan's detections."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from mmhandfish.labelling.outlines import box_ious
from mmhandfish.results.folder import DETECTIONS
from mmhandfish.review.decisions import Decisions
from mmhandfish.review.pictures import path_under
from mmhandfish.review.ranking import load_ranking
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import image_size

Verdict = Literal["yes", "no", "unsure"]
SAME_ANIMAL = 0.5  # IoU


class Mark(NamedTuple):
    """A detection, or an animal that the reviewer added."""

    image: str
    label: str
    place: tuple[float, ...]  # x1, y1, x2, y2 of a box, or x, y of a bare point
    score: float | None = None  # None for an added animal
    verdict: Verdict | None = None
    rank: int | None = None  # from 0, where it is known

    @property
    def key(self) -> str:
        """What a decision is stored under. A new scan changes ids and ranks, and leaves this as it was."""
        return json.dumps([self.image, self.label, *self.place])

    @property
    def point(self) -> tuple[float, float]:
        """x, y of the centre."""
        return round((self.place[0] + self.place[-2]) / 2, 2), round((self.place[1] + self.place[-1]) / 2, 2)


class ScanReview:
    """The review of a results folder, or of any COCO file with scores. It needs no server.

    Example:
        review = ScanReview(Path("results"))
        for mark in review.ranked(0, 200):
            review.decide([mark], "yes" if is_animal(mark.image, mark.place) else "no")
        review.add("dive1/0042.jpg", "handfish", (812, 430))
    """

    def __init__(self, scan: Path, images: Path | None = None) -> None:
        """`images` replaces the folder that the scan names, for a survey that has moved."""
        self.path = scan / DETECTIONS if scan.is_dir() else scan
        self.ranking = load_ranking(self.path)
        self.images = images or (Path(self.ranking.images) if self.ranking.images else None)
        self.classes, self.names = self.ranking.classes, self.ranking.names
        self.decisions = Decisions(self.beside("review.sqlite"))
        self._check_same_survey()

    def beside(self, name: str) -> Path:
        """Where a file of this review goes."""
        return self.path.with_name(name if self.path.name == DETECTIONS else f"{self.path.stem}.{name}")

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each frame's place in `names`."""
        return {name: number for number, name in enumerate(self.names)}

    def frame(self, image: str) -> dict[str, Any]:
        """`width`, `height`, `lat` and `lon`, which is None where unknown."""
        if image not in self.numbers:
            raise InputError(f"{self.path}: no frame {image}")
        width, height, lat, lon = self.ranking.frames[self.numbers[image]].tolist()
        if np.isnan(width + height):
            width, height = image_size(path_under(self.images, image))
        lat, lon = (None, None) if np.isnan(lat + lon) else (lat, lon)
        return {"width": int(width), "height": int(height), "lat": lat, "lon": lon}

    def ranks(self, label: str | None = None) -> Sequence[int] | np.ndarray:
        """Of all detections, or of one class."""
        if label is None:
            return range(len(self.ranking.scores))
        return np.flatnonzero(self.ranking.labels == self._class_number(label))

    def ranked(self, start: int, count: int, label: str | None = None) -> list[Mark]:
        """`count` detections, from the one at `start`. The best is at 0."""
        return self.at(self.ranks(label)[start : start + count])

    def at(self, ranks: Iterable[int]) -> list[Mark]:
        """The detections that have these ranks."""
        found, stored, marks = self.ranking, self.decisions.current(), []
        for rank in ranks:
            image, label = self.names[found.frame[rank]], self.classes[found.labels[rank]]
            mark = Mark(image, label, tuple(found.boxes[rank].tolist()), float(found.scores[rank]), None, int(rank))
            marks.append(mark._replace(verdict=stored.get(mark.key, {}).get("verdict")))
        return marks

    def first_open(self, label: str | None = None) -> int:
        """The place in `ranked` of the best detection without a verdict, or of the last one if all have one."""
        ranks, step = self.ranks(label), 256
        for start in range(0, len(ranks), step):
            for place, mark in enumerate(self.at(ranks[start : start + step]), start):
                if not mark.verdict:
                    return place
        return max(len(ranks) - 1, 0)

    def place_of(self, mark: Mark, label: str | None = None) -> int | None:
        """A detection's place in `ranked`; None if it is not there."""
        ranks = [found.rank for found in self.in_frame(mark.image) if found.key == mark.key]
        if not ranks or ranks[0] is None or label not in (None, mark.label):
            return None
        return bisect_left(self.ranks(label), ranks[0])

    def _stored(self) -> Iterable[dict[str, Any]]:
        """Decisions about frames that a later scan left out are kept, and count again when the frames return."""
        return (value for value in self.decisions.current().values() if value["image"] in self.numbers)

    def decided(self, verdict: Verdict | None = None) -> list[Mark]:
        """What has this verdict, or any: added animals first, then by falling score."""
        marks = [_mark(value) for value in self._stored() if verdict in (None, value["verdict"])]
        return sorted(marks, key=lambda mark: -np.inf if mark.score is None else -mark.score)

    def counts(self) -> Counter[str]:
        return Counter(value["verdict"] for value in self._stored())

    def in_frame(self, image: str) -> list[Mark]:
        """A frame's detections by falling score, then its added animals and those decided in earlier scans."""
        found = self.at(np.flatnonzero(self.ranking.frame == self.numbers[image]))
        keys = {mark.key for mark in found}
        stored = (_mark(value) for value in self._stored() if value["image"] == image)
        return found + [mark for mark in stored if mark.key not in keys]

    def animals(self) -> list[Mark]:
        """Those confirmed or added. Of several boxes on one animal, only the first counts."""
        frames: dict[tuple[str, str], list[tuple[float, ...]]] = {}
        animals = []
        for mark in self.decided("yes"):
            if len(mark.place) == 4:
                boxes = frames.setdefault((mark.image, mark.label), [])
                if boxes and box_ious(np.array(mark.place), np.array(boxes)).max() > SAME_ANIMAL:
                    continue
                boxes.append(mark.place)
            animals.append(mark)
        return animals

    def decide(self, marks: Iterable[Mark], verdict: Verdict, *, tab: str = "python", overrule: bool = True) -> int:
        """Store one verdict for all `marks`, as one step, and return how many got it.

        Without `overrule`, those that already have a verdict keep it.
        """
        if verdict not in ("yes", "no", "unsure"):
            raise InputError(f"unknown verdict {verdict!r}: choose yes, no or unsure")
        with self.decisions.lock:
            taken = {} if overrule else self.decisions.current()
            values = {
                mark.key: {**mark._asdict(), "verdict": verdict, "rank": None, "file": self._file(mark.image)}
                for mark in marks
                if mark.key not in taken
            }
            self.decisions.record(values, tab)
        return len(values)

    def add(self, image: str, label: str, place: Sequence[float], *, tab: str = "python") -> Mark:
        """Confirm an animal that the scan missed, at x, y or in the box x1, y1, x2, y2."""
        self._class_number(label)
        frame = self.frame(image)
        mark = Mark(image, label, checked_place(place, frame["width"], frame["height"]), None, "yes")
        self.decide([mark], "yes", tab=tab)
        return mark

    def undo(self, *, tab: str = "python") -> list[Mark]:
        """Take back the tab's last `decide` or `add`, and return its marks."""
        return [_mark(value) for value in self.decisions.undo(tab).values() if value["image"] in self.numbers]

    def find(self, reference: int | str) -> Mark:
        """A detection by its rank, or anything that has a verdict by its key."""
        if isinstance(reference, int) and reference in self.ranks():
            return self.at([reference])[0]
        if isinstance(reference, str) and (value := self.decisions.current().get(reference)):
            return _mark(value)
        raise InputError(f"{self.path}: no detection {reference}")

    def _class_number(self, label: str) -> int:
        if label not in self.classes:
            raise InputError(f"{self.path}: no class '{label}'. The classes are: {', '.join(self.classes)}")
        return self.classes.index(label)

    def _file(self, image: str) -> tuple[str, int | None]:
        """The scanned folder and the frame's size in bytes, which tell one survey's 0001.jpg from another's."""
        try:
            return self.ranking.images, path_under(self.images, image).stat().st_size
        except (InputError, OSError):
            return self.ranking.images, None

    def _check_same_survey(self) -> None:
        for value in self._stored():
            folder, size = value["file"]
            if folder != self.ranking.images and size and self._file(value["image"])[1] not in (size, None):
                raise InputError(
                    f"{self.decisions.path}: it is about the images in {folder}, and {value['image']} in "
                    f"{self.images} is another picture. Move the file away to review this scan"
                )


def _mark(value: dict[str, Any]) -> Mark:
    return Mark(value["image"], value["label"], tuple(value["place"]), value["score"], value["verdict"])


def checked_place(place: Sequence[float], width: int, height: int) -> tuple[float, ...]:
    """x, y inside the image, or x1, y1, x2, y2 of the part of a box that is inside it."""
    corners = np.array(place, float)
    if corners.shape in ((2,), (4,)) and np.isfinite(corners).all():
        corners = corners.reshape(-1, 2)
        inside = np.sort(corners.clip(0, (width, height)), axis=0)
        if (inside == corners).all() if len(corners) == 1 else (np.ptp(inside, axis=0) >= 1).all():
            return tuple(inside.round(2).ravel().tolist())
    raise InputError(f"{list(place)} is not a point or a box in an image of {width}×{height} px")
