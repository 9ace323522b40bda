"""What can be done to marks, in a scan, a conversion and an annotation file alike."""

import getpass
import json
import secrets
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from mmhandfish.review.decisions import Decisions, Entry, Moved, Subject
from mmhandfish.review.frames import FrameIndex
from mmhandfish.review.marks import Mark, Original, Place, Polygons, Verdict, checked_outline, checked_place, repeated
from mmhandfish.review.queue import Queue
from mmhandfish.utils.errors import InputError

PYTHON = "python"  # the tab of calls that name none
FINISHED, DRAW, CLASS = "finished", "draw ", "class "  # how the items start that are not marks


class Step(NamedTuple):
    """What an undo or a redo changed."""

    marks: list[Mark]  # as they are now; an added animal that was taken back is "deleted"
    frames: list[str]  # that were finished or opened again
    changed: int  # subjects of any kind
    standing: int  # subjects that were left, since another tab has decided on them since


class Review(ABC):
    """The marks of a source, under the decisions of a log. Other processes' decisions show at each call.

    Each changing method is one step, which is on disk when it returns, and which its `tab` can undo.
    """

    path: Path
    frames: FrameIndex
    queue: Queue | None = None

    def __init__(self, decisions: Decisions, reviewer: str | None) -> None:
        self.decisions, self.lock, self.reviewer = decisions, decisions.lock, reviewer or _user()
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
        return replace(mark, rank=given.rank, track=given.track, quality=given.quality)

    def _given(self, image: str, item: str) -> Mark | None:
        if self.queue and (ranks := self.queue.ranks_of(image, item)):
            return self.queue.mark(ranks[0])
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
            given = map(self.queue.mark, ranks) if self.queue else ()
            return [self._decided.get(mark.image, {}).get(mark.item, mark) for mark in given]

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
            if self.queue and mark.rank is not None:
                members = self.at(self.queue.track(mark.rank))
            else:
                members = [other for other in self.decided() if other.track == mark.track]
            return sorted(members, key=lambda member: self.frames.number(member.image))

    def _judged_with(self, mark: Mark) -> list[Mark]:
        """The mark, and the boxes of its track that nobody has parted from it."""
        mark = self.latest(mark)
        others = self.track(mark) if mark.track else []
        alike = [other for other in others if (other.verdict, other.sighting) == (mark.verdict, mark.sighting)]
        return [mark, *(other for other in alike if other.key != mark.key)]

    # Deciding

    def _subject(self, image: str, item: str) -> Subject:
        return Subject(*self.frames.picture(image), item)

    def _value(self, mark: Mark) -> dict[str, Any]:
        """What to store for a mark that has just been decided on."""
        before = self.latest(mark)
        return replace(
            mark,
            original=mark.original or Original(before.label, before.place, before.outline),
            after_draws=before.after_draws if before.verdict == "yes" else len(self._facts[DRAW]),
            reviewer=self.reviewer,
            decided=mark.decided or _now(),
        ).to_value()

    def _record(self, marks: Iterable[Mark], tab: str, facts: Mapping[Subject, Any] | None = None) -> list[Mark]:
        marks = list({mark.key: mark for mark in marks}.values())
        values = {self._subject(mark.image, mark.item): self._value(mark) for mark in marks}
        self.decisions.record({**values, **(facts or {})}, tab)
        self.sync()
        return [self.latest(mark) for mark in marks]

    def decide(self, marks: Iterable[Mark], verdict: Verdict, *, tab: str = PYTHON, overrule: bool = True) -> int:
        """Give all `marks` one verdict, and return how many got it. A box of a track stands for the track.

        Without `overrule`, those that already have a verdict keep it.
        """
        if verdict not in ("yes", "no", "unsure"):
            raise InputError(f"unknown verdict {verdict!r}: choose yes, no or unsure")
        with self.current():
            chosen = [mark for mark in marks if overrule or not self.latest(mark).verdict]
            self._record([replace(each, verdict=verdict) for mark in chosen for each in self._judged_with(mark)], tab)
            return len(chosen)

    def add(self, image: str, label: str, place: Sequence[float], *, tab: str = PYTHON) -> Mark:
        """Confirm an animal that has no mark, at x, y or in the box x1, y1, x2, y2."""
        with self.current():
            self._check_class(label)
            place = checked_place(place, *self.frames.size(image))
            prompt = {"positive": [place], "negative": [], "box": None} if len(place) == 2 else None
            mark = Mark(image, label, place, None, "yes", item=f"added {secrets.token_hex(6)}", prompt=prompt)
            return self._record([mark], tab)[0]

    def complete(self, mark: Mark, box: Place, outline: Polygons) -> Mark:
        """Give a decided mark the outline that a model has made for it since, as part of the same step."""

        def completed(value: dict[str, Any]) -> dict[str, Any]:
            if not value["verdict"] or tuple(value["place"]) != mark.place or value["outline"]:
                return value
            label, place, _ = value["original"]
            as_given = mark.item.startswith("added") and tuple(place) == mark.place
            return (
                value | {"place": box, "outline": outline} | ({"original": [label, box, outline]} if as_given else {})
            )

        with self.current():
            self.decisions.amend(self._subject(mark.image, mark.item), completed)
            self.sync()
            return self.latest(mark)

    def reshape(
        self,
        mark: Mark,
        place: Sequence[float],
        outline: Iterable[Sequence[float]] = (),
        *,
        prompt: dict[str, Any] | None = None,
        tab: str = PYTHON,
    ) -> Mark:
        """Confirm a mark with another box or point, and polygons of x, y, x, y, …. `prompt` is kept for the page."""
        with self.current():
            place, outline = checked_place(place, *self.frames.size(mark.image)), checked_outline(outline)
            mark, *others = self._judged_with(mark)
            changed = replace(mark, place=place, outline=outline, prompt=prompt, verdict="yes")
            return self._record([changed, *(replace(m, verdict="yes") for m in others if m.verdict != "yes")], tab)[0]

    def restore(self, mark: Mark, *, tab: str = PYTHON) -> Mark:
        """Give a mark its original box and outline again."""
        with self.current():
            mark = self.latest(mark)
            if not mark.original or not mark.reshaped:
                return mark
            original = replace(mark, place=mark.original.place, outline=mark.original.outline, prompt=None)
            return self._record([original], tab)[0]

    def relabel(self, mark: Mark, label: str, *, tab: str = PYTHON) -> Mark:
        """Confirm a mark, or its track, as this class."""
        with self.current():
            self._check_class(label)
            return self._record([replace(each, label=label, verdict="yes") for each in self._judged_with(mark)], tab)[0]

    def delete(self, mark: Mark, *, tab: str = PYTHON) -> Mark:
        """Remove a mark that is on no animal. A detection is rejected instead, and without the rest of its track."""
        with self.current():
            mark = self.latest(mark)
            return self._record([replace(mark, verdict="deleted" if mark.score is None else "no")], tab)[0]

    def finish(self, image: str, finished: bool = True, *, tab: str = PYTHON) -> None:
        """Say that every animal in the frame is now marked, or take that back."""
        with self.current():
            self.frames.number(image)
            if finished != self.is_finished(image):
                value = {"finished": finished, "reviewer": self.reviewer}
                self._record([], tab, {self._subject(image, FINISHED): value})

    def add_class(self, name: str, *, tab: str = PYTHON) -> str:
        """Add a class, and return its name. One that differs only in case or spaces is the same class."""
        with self.current():
            name = _class_name(name)
            known = next((other for other in self.classes if other.casefold() == name.casefold()), None)
            if known is None:
                self._record([], tab, {Subject("", "", CLASS + name): True})
            return known or name

    def rename_class(self, old: str, new: str, *, tab: str = PYTHON) -> str:
        """Give every confirmed or unsure animal of a class another, which may be new, and return its name."""
        with self.current():
            self._check_class(old)
            new = _class_name(new)
            if any(mark.label == old for mark in self.unchecked()) or self._detects(old):
                raise InputError(f"'{old}' has marks that nobody has judged, so it cannot be renamed")
            marks = [replace(mark, label=new) for mark in self.decided() if mark.label == old]
            self._record(marks, tab, {Subject("", "", CLASS + old): False, Subject("", "", CLASS + new): True})
            return new

    def _detects(self, label: str) -> bool:
        return False

    def unchecked(self) -> list[Mark]:
        """The source's annotations that have no verdict, worst first."""
        return []

    def _check_class(self, label: str) -> None:
        if label not in self.classes:
            raise InputError(f"{self.path}: no class '{label}'. The classes are: {', '.join(self.classes)}")

    def undo(self, *, tab: str = PYTHON) -> list[Mark]:
        """Take back the tab's last step, and return its marks as they are now."""
        return self.step(tab).marks

    def redo(self, *, tab: str = PYTHON) -> list[Mark]:
        """Bring back the step that the tab undid last, and return its marks."""
        return self.step(tab, forward=True).marks

    def step(self, tab: str, forward: bool = False) -> Step:
        """Undo, or redo. What another tab has decided since stands."""
        with self.current():
            moved: Moved = self.decisions.redo(tab) if forward else self.decisions.undo(tab)
            here = [(self.frames.frame_of(s[:2]), s.item) for s in moved.subjects if s.image]
            before = {(image, item): self._decided[image].get(item) for image, item in here if image}
            self.sync()
            marks = [mark or self._decided[image].get(item) for (image, item), mark in before.items()]
            frames = [image for image, item in before if item == FINISHED]
            return Step([self.latest(mark) for mark in marks if mark], frames, len(moved.subjects), len(moved.standing))


def _group(mark: Mark) -> tuple[str, str]:
    """What the boxes of a track share, and no other marks."""
    return (mark.track, mark.sighting) if mark.track else (mark.image, mark.item)


def _class_name(name: str) -> str:
    if not name.split():
        raise InputError("a class needs a name")
    return " ".join(name.split())


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # an account without a name, as in some containers
        return ""
