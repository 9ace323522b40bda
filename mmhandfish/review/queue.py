"""A scan's detections as marks, and the order in which to show those that are left."""

import json
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from mmhandfish.counting import Ordering
from mmhandfish.labelling.outlines import box_ious
from mmhandfish.results.scan import Scan
from mmhandfish.review.frames import FrameIndex
from mmhandfish.review.marks import SAME_BOX, Mark, detection_item, same_animal
from mmhandfish.utils.files import fingerprint

OPEN, YES, NO, UNSURE = range(4)
JITTER = 0.5  # px
STATES = {None: YES, "yes": YES, "no": NO, "unsure": UNSURE}  # a file's annotation is an animal until it is rejected


class Queue:
    """n detections, each known by its rank. A track in a video is queued once, as its best box."""

    def __init__(self, scan: Scan, frames: FrameIndex) -> None:
        self.scan, self.frames = scan, frames
        numbers = frames.table.index.get_indexer(scan.frames.index)
        self.rows = scan.ranking[numbers[scan.frame[scan.ranking]] >= 0]  # each rank's row in the scan
        self.frame = numbers[scan.frame[self.rows]]
        self.boxes = scan.boxes[self.rows].astype(float).round(2)
        self.scores, self.labels = scan.scores[self.rows], scan.labels[self.rows]
        filmed = scan.frames["video"].notna().to_numpy()[scan.frame[self.rows]]
        tracks = np.where(filmed, scan.sighting[self.rows], 0)
        _, first, track = np.unique(tracks, return_index=True, return_inverse=True)
        self.head = np.where(tracks > 0, first[track], -1)  # the rank of its track's best box
        self.queued = (self.head < 0) | (self.head == np.arange(len(tracks)))
        self.states = np.full(len(tracks), OPEN, np.int8)
        self.searched = np.zeros(len(frames.names), bool)
        self._by_frame = np.argsort(self.frame, kind="stable")
        self._starts = np.searchsorted(self.frame[self._by_frame], np.arange(len(frames.names) + 1))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def ordering(self) -> Ordering:
        looks = self.scan.looks
        return Ordering(self.frame, self.boxes, self.scores, self.labels, None if looks is None else looks[self.rows])

    def look_again(self) -> None:
        """Take in descriptions that the scan has gained."""
        vars(self).pop("ordering", None)

    def mark(self, rank: int) -> Mark:
        """The detection as the scan gave it."""
        label, place, head = self.scan.classes[self.labels[rank]], tuple(self.boxes[rank].tolist()), self.head[rank]
        track = "" if head < 0 else fingerprint([self.frames.names[self.frame[head]], self.boxes[head].tolist()])
        name, score = self.frames.names[self.frame[rank]], float(self.scores[rank])
        return Mark(name, label, place, score, None, int(rank), detection_item(label, place), track=track)

    def in_frame(self, image: str) -> np.ndarray:
        """The ranks of a frame's detections, best first."""
        number = self.frames.number(image)
        return self._by_frame[self._starts[number] : self._starts[number + 1]]

    def ranks_of(self, image: str, item: str) -> list[int]:
        """The ranks of the detections that have this `Mark.item`: one, unless a file repeats a box.

        The box may differ a little, as when another processor has scanned the frame again.
        """
        label, *place = json.loads(item) if item.startswith("[") else [None]
        if label not in self.scan.classes or len(place) != 4:
            return []
        ranks = self.in_frame(image)
        ranks = ranks[self.labels[ranks] == self.scan.classes.index(label)]
        gaps = np.abs(self.boxes[ranks] - place).max(axis=1)
        return ranks[gaps == gaps.min(initial=JITTER)].tolist()

    def track(self, rank: int) -> np.ndarray:
        """The ranks of the boxes in this one's track."""
        return np.flatnonzero(self.head == self.head[rank]) if self.head[rank] >= 0 else np.array([rank])

    def ranks(self, label: str | None = None) -> np.ndarray:
        """The ranks of all detections, or of one class."""
        return np.flatnonzero(self._of_class(label))

    def _of_class(self, label: str | None) -> np.ndarray:
        return np.isin(self.labels, [number for number, name in enumerate(self.scan.classes) if label in (None, name)])

    def note(self, image: str, marks: Iterable[Mark], searched: bool) -> None:
        """Take in what is known of a frame.

        A mark that is not one of these detections, such as an earlier model's, also settles those that lie on it.
        """
        ranks, marks = self.in_frame(image), [mark for mark in marks if mark.verdict != "deleted"]
        self.states[ranks] = OPEN
        self.searched[self.frames.number(image)] = searched
        for mark in sorted(marks, key=lambda mark: mark.verdict != "no"):
            if mark.rank is None or mark.reshaped:
                self.states[self.under(mark)] = STATES[mark.verdict]
        for mark in marks:
            if mark.rank is not None:
                self.states[self.ranks_of(image, mark.item)] = STATES[mark.verdict]

    def under(self, mark: Mark) -> list[int]:
        """The ranks of the detections on the same animal as a mark, or on the same box as a rejected one."""
        ranks, corners = self.in_frame(mark.image), np.reshape(mark.place, (-1, 2))
        touching = ((self.boxes[ranks, :2] <= corners[-1]) & (self.boxes[ranks, 2:] >= corners[0])).all(axis=1)
        near = [self.mark(rank) for rank in ranks[touching]]
        if mark.verdict == "no":
            rejected = np.resize(mark.place, 4)
            near = [m for m in near if m.label == mark.label and box_ious(np.array(m.place), rejected) > SAME_BOX]
        return [found.rank for found in near if found.rank is not None and same_animal(mark, found)]

    def is_settled(self, mark: Mark) -> bool:
        """Whether it is a detection that has a verdict, or lies under a mark that has."""
        return mark.rank is not None and bool(self.states[mark.rank] != OPEN)

    def waiting(self, label: str | None = None, without: Sequence[int] = ()) -> np.ndarray:
        """(n,) whether each detection is still to be judged, is of this class, and has none of these ranks."""
        among = self.queued & (self.states == OPEN) & ~self.searched[self.frame]
        among[list(without)] = False
        return among & self._of_class(label) if label else among

    def _judged(self) -> tuple[np.ndarray, np.ndarray]:
        return np.flatnonzero(self.queued & (self.states == YES)), np.flatnonzero(self.queued & (self.states == NO))

    def upcoming(self, count: int, among: np.ndarray) -> np.ndarray:
        """The ranks of the likeliest detections, in the light of the verdicts so far."""
        return self.ordering.upcoming(*self._judged(), among, count) if among.any() and count > 0 else np.empty(0, int)

    def expected(self) -> np.ndarray:
        """(m,) the animals that each frame's undecided detections probably hold."""
        chances = self.ordering.chances(*self._judged()) * (self.states == OPEN) if len(self) else None
        return np.bincount(self.frame, chances, minlength=len(self.frames.names)).astype(float)
