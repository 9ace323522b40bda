"""What can be done to marks, in a scan, a conversion and an annotation file alike."""

import getpass
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from mmhandfish.review.decisions import Decisions, Subject
from mmhandfish.review.marks import Mark, Original, Place, Polygons, Verdict, checked_outline, checked_place
from mmhandfish.review.state import CLASS, DRAW, FINISHED, ReviewState
from mmhandfish.utils.errors import InputError

PYTHON = "python"  # the tab of calls that name none


class Step(NamedTuple):
    """What an undo or a redo changed."""

    marks: list[Mark]  # as they are now; an added animal that was taken back is "deleted"
    frames: list[str]  # that were finished or opened again
    changed: int  # subjects of any kind
    standing: int  # subjects that were left, since another tab has decided on them since


class Review(ReviewState):
    """Each changing method is one step, which is on disk when it returns, and which its `tab` can undo."""

    def __init__(self, decisions: Decisions, reviewer: str | None) -> None:
        super().__init__(decisions)
        self.reviewer = reviewer or _user()

    def _judged_with(self, mark: Mark) -> list[Mark]:
        """The mark, and the boxes of its track that nobody has parted from it."""
        mark = self.latest(mark)
        others = self.track(mark) if mark.track else []
        alike = [other for other in others if (other.verdict, other.sighting) == (mark.verdict, mark.sighting)]
        return [mark, *(other for other in alike if other.key != mark.key)]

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
            moved = self.decisions.redo(tab) if forward else self.decisions.undo(tab)
            here = [(self.frames.frame_of(s[:2]), s.item) for s in moved.subjects if s.image]
            before = {(image, item): self._decided[image].get(item) for image, item in here if image}
            self.sync()
            marks = [mark or self._decided[image].get(item) for (image, item), mark in before.items()]
            frames = [image for image, item in before if item == FINISHED]
            return Step([self.latest(mark) for mark in marks if mark], frames, len(moved.subjects), len(moved.standing))


def _class_name(name: str) -> str:
    if not name.split():
        raise InputError("a class needs a name")
    return " ".join(name.split())


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:  # an account without a name, as in some containers
        return ""
