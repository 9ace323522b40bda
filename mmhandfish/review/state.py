"""What a review holds at this moment."""

import json
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmhandfish.review.decisions import Decisions, Entry, Subject
from mmhandfish.review.frames import FrameIndex
from mmhandfish.review.marks import Mark, Verdict, repeated
from mmhandfish.review.queue import Queue
from mmhandfish.utils.errors import InputError

FINISHED, DRAW, CLASS = "finished", "draw ", "class "  # how the items start that are not marks


class ReviewState(ABC):
    """The marks of a source, under the decisions of a log. Other processes' decisions show at each call."""

    path: Path
    frames: FrameIndex
    queue: Queue | None = None

    def __init__(self, decisions: Decisions) -> None:
        self.decisions, self.lock = decisions, decisions.lock
        self._held = False
        self._forget()

    @property
    def images(self) -> Path | None:
        return self.frames.images

    @property
    def names(self) -> list[str]:
        return self.frames.names

    # What the source gives

    @abstractmethod
    def _given_classes(self) -> Sequence[str]: ...

    @abstractmethod
    def outdated(self) -> bool:
        """Whether a scan has written other detections than those in the queue."""

    @abstractmethod
    def reload(self) -> None:
        """Take those detections. Every decision stays."""

    def _given_marks(self, image: str) -> Mapping[str, Mark]:
        """A frame's marks other than detections, by item, as they are without decisions."""
        return {}

    def _given_finished(self, image: str) -> bool:
        return False

    # Following the log

    def _forget(self) -> None:
        """Start again from the top of the log, since the source has changed."""
        self.revision = 0
        self._decided: dict[str, dict[str, Mark]] = defaultdict(dict)  # by frame and item
        self._facts: dict[str, dict[str, Entry]] = defaultdict(dict)  # by FINISHED, DRAW or CLASS, and frame or item
        self._undone: set[str] = set()  # the items of facts that were taken back
        self._counted: dict[str | None, Counter[tuple[str, str]]] = defaultdict(Counter)
        self.set_aside: dict[Subject, Any] = {}  # decisions about pictures that are not among the frames

    def sync(self) -> set[str]:
        """Take in the log's changes, and return the frames that they are about."""
        with self.lock:
            self.revision, changes = self.decisions.changes(self.revision)
            self.frames.bind(subject[:2] for subject in changes)
            touched = set()
            for subject, entry in changes.items():
                image = self.frames.frame_of(subject[:2]) if subject.image else ""
                if image is not None:
                    self._take(image, subject.item, entry)
                    touched.add(image)
                elif entry:
                    self.set_aside[subject] = entry.value
            self._note(touched - {""})
            return touched

    def _take(self, image: str, item: str, entry: Entry | None) -> None:
        kind = next((kind for kind in (FINISHED, DRAW, CLASS) if item.startswith(kind)), None)
        if kind:
            self._facts[kind].pop(image or item, None)
            if entry:
                self._facts[kind][image or item] = entry
            else:
                self._undone.add(item)
            return
        if before := self._decided[image].pop(item, None):
            counted, group = self._counted[before.verdict], _group(before)
            counted[group] -= 1
            if not counted[group]:
                del counted[group]
        if entry and entry.value["verdict"] and (mark := self._overlaid(image, item, entry)):
            self._decided[image][item] = mark
            self._counted[mark.verdict][_group(mark)] += 1

    def _overlaid(self, image: str, item: str, entry: Entry) -> Mark | None:
        """A stored mark, with what the source says of it now. None if it no longer counts."""
        mark, given = Mark.from_value(image, item, entry.value, entry.version), self._given(image, item)
        if given is None or mark.original is None:
            return mark
        if mark.original.label != given.label:  # the source has relabelled it since
            mark = replace(mark, label=given.label, original=mark.original._replace(label=given.label))
        return replace(mark, rank=given.rank, quality=given.quality)

    def _given(self, image: str, item: str) -> Mark | None:
        if self.queue and (ranks := self.queue.ranks_of(image, item)):
            return replace(self.queue.mark(ranks[0]), item=item)
        return self._given_marks(image).get(item)

    def _note(self, images: Iterable[str]) -> None:
        if self.queue is not None:
            for image in images:
                self.queue.note(image, self.marked(image), self.is_finished(image))

    @contextmanager
    def current(self) -> Iterator[None]:
        """Bring the review up to date, and keep other threads from changing it meanwhile."""
        with self.lock:
            nested, self._held = self._held, True
            try:
                if not nested:
                    self.sync()
                yield
            finally:
                self._held = nested

    # Reading. The first four do not look for new decisions, so that they are quick to call for many frames.

    def marked(self, image: str) -> list[Mark]:
        """A frame's marks, without the detections that have no verdict."""
        marks = {**self._given_marks(image), **self._decided.get(image, {})}
        return [mark for mark in marks.values() if mark.verdict != "deleted"]

    def repeats(self, image: str) -> set[str]:
        """The items of a frame's confirmed marks that do not count, since another is on their animal."""
        return repeated(self.marked(image))

    def is_finished(self, image: str) -> bool:
        entry = self._facts[FINISHED].get(image)
        return entry.value["finished"] if entry else self._given_finished(image)

    def latest(self, mark: Mark) -> Mark:
        """The mark as it is now."""
        known = self._decided.get(mark.image, {}).get(mark.item) or self._given(mark.image, mark.item)
        return known or replace(mark, verdict="deleted", version=0)

    @property
    def classes(self) -> list[str]:
        """The source's classes, and those that the reviewer added."""
        with self.current():
            names = dict.fromkeys(self._given_classes(), True)
            names |= {item.removeprefix(CLASS): entry.value for item, entry in self._facts[CLASS].items()}
            return [name for name, exists in names.items() if exists]

    def finished(self) -> list[str]:
        """The frames in which every animal is marked."""
        with self.current():
            return [image for image in self._facts[FINISHED] if self.is_finished(image)]

    def drawn(self) -> list[str]:
        """The frames that were drawn at random for a count, in order."""
        with self.current():
            return sorted(self._facts[DRAW], key=lambda image: self._facts[DRAW][image].version)

    def unchecked(self) -> list[Mark]:
        """The source's annotations that have no verdict, worst first."""
        return []

    def find(self, key: str) -> Mark:
        """The mark that has this `Mark.key`; "deleted" if there is none."""
        match json.loads(key):
            case [str(image), str(item)] if image in self.frames.numbers:
                with self.lock:
                    return self.latest(Mark(image, "", (0, 0), item=item))
        raise InputError(f"{self.path}: no mark {key}")

    def at(self, ranks: Iterable[int]) -> list[Mark]:
        """The detections that have these ranks."""
        with self.current():
            return [self._as_decided(self.queue.mark(rank)) for rank in ranks] if self.queue else []

    def _as_decided(self, found: Mark) -> Mark:
        decided = self._decided.get(found.image, {})
        return decided.get(found.item) or next((mark for mark in decided.values() if mark.rank == found.rank), found)

    def in_frame(self, image: str) -> list[Mark]:
        """A frame's detections by falling score, then its other marks."""
        with self.current():
            found = self.at(self.queue.in_frame(image)) if self.queue else []
            return found + [mark for mark in self.marked(image) if mark.rank is None]

    def decided(self, verdict: Verdict | None = None) -> list[Mark]:
        """What has this verdict, or any: added animals first, then by falling score."""
        with self.current():
            marks = [mark for marks in self._decided.values() for mark in marks.values()]
        wanted = [mark for mark in marks if (mark.verdict == verdict if verdict else mark.verdict != "deleted")]
        return sorted(wanted, key=lambda mark: (-(mark.score or 2), mark.decided, mark.image, mark.place))

    def listed(self, verdict: Verdict) -> list[Mark]:
        """As `decided`, but with only the best box of each track."""
        best: dict[tuple[str, str], Mark] = {}
        for mark in self.decided(verdict):
            best.setdefault(_group(mark), mark)
        return list(best.values())

    def counts(self) -> Counter[str]:
        """How many marks have each verdict. A track counts once."""
        with self.current():
            return +Counter({verdict: len(self._counted[verdict]) for verdict in ("yes", "no", "unsure")})

    def upcoming(self, count: int, label: str | None = None, without: Sequence[int] = ()) -> list[Mark]:
        """The undecided detections that the page would show next, in the light of the verdicts so far.

        `without` are the ranks of detections to pass over.
        """
        with self.current():
            return self.at(self.queue.upcoming(count, self.queue.waiting(label, without))) if self.queue else []

    def alike(self, mark: Mark, count: int, without: Sequence[int] = ()) -> list[Mark]:
        """The undecided detections that look most like this mark."""
        with self.current():
            if not self.queue:
                return []
            ranks = self.queue.under(mark) if mark.rank is None else [mark.rank]
            among = self.queue.waiting(without=without)
            return self.at(self.queue.ordering.alike(ranks[0], among, count)) if ranks else []

    def track(self, mark: Mark) -> list[Mark]:
        """The boxes of the mark's track in order of time, or the mark alone."""
        with self.current():
            if not mark.track:
                return [self.latest(mark)]
            found = self.at(self.queue.track(mark.rank)) if self.queue and mark.rank is not None else []
            decided = (other for marks in self._decided.values() for other in marks.values())
            members = [other for other in found if not other.verdict]
            members += [other for other in decided if other.track == mark.track]
            return sorted(members, key=lambda member: self.frames.number(member.image))


def _group(mark: Mark) -> tuple[str, str]:
    """What the boxes of a track share, and no other marks."""
    return (mark.track, mark.sighting) if mark.track else (mark.image, mark.item)
