"""The review of a scan: its ranking, its sightings, and the frames drawn for a count."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from secrets import token_hex

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX
from mmhandfish.counting import Draw, Tally, draw_frames
from mmhandfish.results.findings import Findings
from mmhandfish.results.folder import store_looks
from mmhandfish.results.reading import load_scan
from mmhandfish.results.sightings import group_sightings
from mmhandfish.review import migration
from mmhandfish.review.decisions import NOBODY, Decisions
from mmhandfish.review.editing import PYTHON, Review
from mmhandfish.review.frames import FrameIndex
from mmhandfish.review.marks import Mark, distinct
from mmhandfish.review.queue import Queue
from mmhandfish.review.state import DRAW
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint, stamp
from mmhandfish.utils.names import frame_order
from mmhandfish.utils.progress import say
from mmhandfish.utils.sensor import demosaicing


class ScanReview(Review):
    """The review of a results folder, or of any COCO file with scores. It needs no server.

    Example:
        review = ScanReview("results")
        for mark in review.upcoming(24):
            review.decide([mark], "yes" if is_animal(mark.image, mark.place) else "no")
        [image] = review.sample(1)
        review.add(image, "handfish", (812, 430))
        review.finish(image)
    """

    queue: Queue

    def __init__(self, scan: str | Path, images: str | Path | None = None, *, reviewer: str | None = None) -> None:
        """`images` replaces the folder that the scan names, for a survey that has moved."""
        self.path, self._images = Path(scan), Path(images) if images else None
        self.describes = True  # whether `upcoming` waits for the descriptions that an older scan lacks
        self._load()
        super().__init__(Decisions(self.scan.beside("review.sqlite"), migration.scan_upgrade()), reviewer)
        self._catch_up()

    def _load(self) -> None:
        self.scan = load_scan(self.path, cache=True)
        self.path, self.scan.images = self.scan.source, self._images or self.scan.images
        self.stamp = stamp(self.path)
        self.frames = FrameIndex(
            self.scan.images, self.scan.frames.loc[sorted(self.scan.frames.index, key=frame_order)]
        )
        self.queue = Queue(self.scan, self.frames)

    def _catch_up(self) -> None:
        self.sync()
        if recognised := migration.recognise_by_size(self.set_aside, self.frames, self.queue):
            self.decisions.rename(recognised)
            self._forget()
            self.sync()

    def outdated(self) -> bool:
        return self.stamp != stamp(self.path)

    def reload(self) -> None:
        with self.lock:
            self._load()
            self._forget()
            self._catch_up()

    def _given_classes(self) -> Sequence[str]:
        return self.scan.classes

    def _detects(self, label: str) -> bool:
        return label in self.scan.classes

    def ranked(self, start: int, count: int, label: str | None = None) -> list[Mark]:
        """`count` detections by falling score, from the one at `start`. The best is at 0."""
        if label is not None:
            self._check_class(label)
        return self.at(self.queue.ranks(label)[start : start + count])

    def upcoming(self, count: int, label: str | None = None, without: Sequence[int] = ()) -> list[Mark]:
        if self.describes and self.counts():
            self.describes = False
            try:
                self.describe()
            except InputError as error:
                say(f"{self.path}: the detections are ordered without their looks: {error}")
        return super().upcoming(count, label, without)

    def describe(self, device: str | None = None) -> None:
        """Describe the look of the best detections, if the scan has not. The order learns most from that."""
        if self.scan.looks is None and len(self.queue):
            self.frames.check(self.queue.mark(0).image)  # or a drive that is unplugged would leave them blank for ever
            from mmhandfish.runtimes.looks import MOST, describe

            rows, names = self.queue.rows[self.queue.queued][:MOST], self.scan.frames.index.tolist()
            with demosaicing(self.scan.info.get("bayer")):
                described = describe(self.images or "", names, self.scan.frame[rows], self.scan.boxes[rows], device)
            looks = np.full((len(self.scan.scores), described.shape[1]), np.nan, np.float16)
            looks[rows] = described
            store_looks(self.scan, looks)
        self.queue.look_again()

    def animals(self) -> list[Mark]:
        """One mark for each confirmed or added animal in each frame, in the order of `decided`."""
        return _each_once(self.decided("yes"))

    def unsure(self) -> list[Mark]:
        """As `animals`, for the verdict "unsure"."""
        return _each_once(self.decided("unsure"))

    def sightings(self, marks: Sequence[Mark] | None = None) -> list[list[Mark]]:
        """The marks, by default `animals`, grouped by individual: by tracks, by the pictures and by the reviewer.

        This reads frames, so it is never done while the review is locked.
        """
        marks = self.animals() if marks is None else marks
        together = pd.factorize(pd.array([mark.track or None for mark in marks], object))[0] + 1
        seen = group_sightings(self.scan, _table(marks).assign(sighting=together)).tolist() if marks else []
        # A mark that the reviewer has not placed goes with the first of its group that they have.
        placed = {number: mark.sighting for mark, number in zip(marks[::-1], seen[::-1], strict=True) if mark.sighting}
        groups = defaultdict(list)
        for mark, number in zip(marks, seen, strict=True):
            groups[mark.sighting or placed.get(number, number), mark.label].append(mark)
        return list(groups.values())

    def _sighting_of(self, mark: Mark, sightings: Sequence[list[Mark]]) -> list[Mark]:
        for group in sightings:
            if any(member.key == mark.key for member in group):
                return sorted(group, key=lambda member: self.frames.number(member.image))
        raise InputError("only confirmed animals can be joined or split")

    def join(self, one: Mark, other: Mark, *, tab: str = PYTHON) -> None:
        """Make one sighting of the two that these confirmed marks are in."""
        sightings = self.sightings()
        first, second = self._sighting_of(one, sightings), self._sighting_of(other, sightings)
        if first[0].label != second[0].label:
            raise InputError(f"one is {first[0].label} and the other {second[0].label}; give them one class first")
        if first != second and {mark.image for mark in first} & {mark.image for mark in second}:
            raise InputError("both show in one frame, so they are two animals. If not, delete one of the marks")
        self._group([first + second], tab)

    def split(self, mark: Mark, *, tab: str = PYTHON) -> None:
        """Take a confirmed mark out of its sighting. Of a track, the boxes that follow it go with it."""
        members = self._sighting_of(mark, self.sightings())
        if len(members) == 1:
            raise InputError("this sighting has only one frame")
        later = members[[member.key for member in members].index(mark.key) :]
        parted = [later[0], *(member for member in later[1:] if mark.track and member.track == mark.track)]
        parted = parted[:1] if len(parted) == len(members) else parted
        self._group([parted, [member for member in members if member not in parted]], tab)

    def _group(self, sightings: Sequence[Sequence[Mark]], tab: str) -> None:
        with self.current():
            named = [(token_hex(6), marks) for marks in sightings]
            self._record([replace(self.latest(m), sighting=name) for name, marks in named for m in marks], tab)

    def draws(self) -> list[Draw]:
        """`drawn`, with each frame's chance."""
        with self.current():
            return [Draw(**self._facts[DRAW][image].value | {"image": image}) for image in self.drawn()]

    def sample(self, count: int = 1) -> list[str]:
        """The names of the next frames to search in full, drawn at random. A frame is offered until it is finished."""
        with self.current():
            drawn = self.drawn()
            waiting = [image for image in drawn if not self.is_finished(image)]
            if len(waiting) < count:
                closed = self.queue.searched.copy()
                closed[[self.frames.number(image) for image in drawn]] = True
                numbers = np.array([self.frames.number(mark.image) for mark in self.animals()], int)
                found = np.bincount(numbers, minlength=len(self.names))
                new = draw_frames(self.names, self.queue.expected(), found, closed, count - len(waiting))
                self._record([], NOBODY, {self._subject(draw.image, DRAW): draw._asdict() for draw in new})
                waiting += [draw.image for draw in new]
            return waiting[: max(count, 0)]

    def tally(self) -> Tally:
        """What `count_animals` needs."""
        with self.current():
            animals, unsure, draws, classes = self.animals(), self.unsure(), self.draws(), self.classes
            frames = self.frames.table.assign(searched=self.queue.searched.copy())
        doubts = [mark for mark in unsure if not mark.track] + [mark for mark in self.listed("unsure") if mark.track]
        found = _numbered(self.sightings(animals))
        return Tally(list(dict.fromkeys([*classes, *found["label"]])), frames, found, _table(doubts), draws)

    def findings(self) -> Findings:
        """All that was decided, for the exports and the report."""
        with self.current():
            animals, unsure, searched = self.animals(), self.unsure(), self.finished()
            rejected = [mark for mark in self.decided("no") if mark.score is not None]
        sightings = [*self.sightings(animals), *self.sightings(unsure)]
        marks = [mark for group in sightings for mark in group] + rejected
        table = _numbered(sightings, rejected).assign(
            id=np.array([0 if mark.rank is None else self.queue.rows[mark.rank] + 1 for mark in marks], int),
            key=[fingerprint([*self.frames.picture(mark.image), mark.item]) for mark in marks],
        )
        return Findings(self.scan, table, searched)


def _each_once(marks: Sequence[Mark]) -> list[Mark]:
    frames = defaultdict(list)
    for mark in marks:
        frames[mark.image].append(mark)
    kept = {(mark.image, mark.item): mark for some in frames.values() for mark in distinct(some)}
    return [kept[mark.image, mark.item] for mark in marks if (mark.image, mark.item) in kept]


def _table(marks: Sequence[Mark]) -> pd.DataFrame:
    """A row for each mark. The box of a bare point, and the score of an added animal, are NaN."""
    fields, numbers = ["image", "label", "verdict", "after_draws", "decided", "reviewer"], ["score", "x", "y", *BOX]
    rows = [
        (*(getattr(mark, name) for name in fields), mark.score, *mark.point, *(mark.box or [None] * 4))
        for mark in marks
    ]
    return pd.DataFrame(rows, columns=[*fields, *numbers]).astype(dict.fromkeys(numbers, float))


def _numbered(sightings: Sequence[Sequence[Mark]], others: Sequence[Mark] = ()) -> pd.DataFrame:
    """`_table` with `sighting`, which counts from 1, and is 0 for the `others`."""
    numbers = [number for number, group in enumerate(sightings, 1) for _ in group] + [0] * len(others)
    return _table([*(mark for group in sightings for mark in group), *others]).assign(sighting=np.array(numbers, int))
