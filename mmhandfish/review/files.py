"""The review of a COCO file: a conversion, or annotations in the making.

Each decision goes into the log first, and then into the file itself.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mmhandfish.annotations.coco import COCO_VERSION
from mmhandfish.labelling.reviewed import writing
from mmhandfish.results.reading import load_scan
from mmhandfish.results.scan import DETECTIONS
from mmhandfish.review import coco_records, migration
from mmhandfish.review.coco_records import ROW, Record, mark_of
from mmhandfish.review.decisions import NOBODY, Decisions, Entry, Subject
from mmhandfish.review.editing import PYTHON, Review
from mmhandfish.review.frames import FrameIndex
from mmhandfish.review.marks import Mark, Original, checked_place, repeated, same_animal
from mmhandfish.review.queue import Queue
from mmhandfish.review.state import CLASS, FINISHED
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, stamp, write_json
from mmhandfish.utils.images import frame_exists


def log_path(path: Path) -> Path:
    """The log of a COCO file's review."""
    return path.with_suffix(".review.sqlite")


class FileReview(Review):
    """It needs no server, and follows the file when another program writes it.

    Args:
        names: The frames to offer, under `images`, besides those that the file lists.
    """

    def __init__(
        self,
        path: str | Path,
        images: str | Path | None = None,
        names: Sequence[str] = (),
        *,
        reviewer: str | None = None,
    ) -> None:
        self.path, self.whole_folder = Path(path), bool(names)
        self.find_more_folder = self.path.with_suffix(".find-more")
        self.suggestions = self.find_more_folder / "scan" / DETECTIONS
        self._suggested: tuple[int, int] | None = None
        self.frames = FrameIndex(Path(images) if images else None, pd.DataFrame(index=pd.Index(names, object)))
        self._old_items: dict[str, str] = {}  # by their keys in version 1
        self._stamp: tuple[int, ...] = ()
        upgrade = migration.file_upgrade(self._old_items, lambda: self.frames)
        super().__init__(Decisions(log_path(self.path), upgrade), reviewer)
        self.sync()

    def outdated(self) -> bool:
        return self.suggestions.exists() and stamp(self.suggestions) != self._suggested

    def reload(self) -> None:
        """Queue the detections of the last Find more. Those that are confirmed join the file."""
        self._suggested, found = stamp(self.suggestions), load_scan(self.suggestions, cache=True)
        with self.lock:
            self.queue, self._stamp = Queue(found, self.frames), ()
            self.sync()

    def _given_classes(self) -> Sequence[str]:
        return list(self._categories)

    def _given_marks(self, image: str) -> Mapping[str, Mark]:
        return self._marks.get(image, {})

    def _given_finished(self, image: str) -> bool:
        return image in self._entries and bool(self._entries[image].get("finished", self.info.get("exhaustive", True)))

    def _overlaid(self, image: str, item: str, entry: Entry) -> Mark | None:
        gone = item.startswith(ROW) and item not in self._given_marks(image)
        return None if gone else super()._overlaid(image, item, entry)

    def _judged_with(self, mark: Mark) -> list[Mark]:
        """Only a box that a person has seen becomes an annotation, and not the rest of its track."""
        return [self.latest(mark)]

    def repeats(self, image: str) -> set[str]:
        """The file's own annotations all count."""
        return repeated(mark for mark in self.marked(image) if not mark.item.startswith(ROW))

    def add(self, image: str, label: str, place: Sequence[float], *, tab: str = PYTHON) -> Mark:
        """As for any review. A box on one of the file's own annotations corrects that instead."""
        with self.current():
            self._check_class(label)
            new = Mark(image, label, checked_place(place, *self.frames.size(image)))
            own = (mark for mark in self.marked(image) if mark.item.startswith(ROW) and mark.box and new.box)
            if old := next((mark for mark in own if same_animal(mark, new)), None):
                corrected = replace(old, label=label, place=new.place, outline=[], prompt=None, verdict="yes")
                return self._record([corrected], tab)[0]
            return super().add(image, label, place, tab=tab)

    def finished(self) -> list[str]:
        with self.current():
            return [image for image in {**self._entries, **self._facts[FINISHED]} if self.is_finished(image)]

    def _record(self, marks: Iterable[Mark], tab: str, facts: Mapping[Subject, Any] | None = None) -> list[Mark]:
        """Before the file's word on a finished frame changes, the log gets it, for an undo to go back to."""
        marks = list(marks)
        images = {mark.image for mark in marks if mark.verdict == "unsure"}
        images |= {self.frames.frame_of(subject[:2]) or "" for subject in facts or () if subject.item == FINISHED}
        new = images - self._facts[FINISHED].keys()
        self.decisions.record(
            {self._subject(name, FINISHED): {"finished": self.is_finished(name)} for name in new}, NOBODY
        )
        return super()._record(marks, tab, facts)

    def annotations(self) -> list[Mark]:
        """Those that the review did not add, worst first."""
        with self.current():
            return [self.latest(mark) for mark in self._worst_first]

    def unchecked(self) -> list[Mark]:
        with self.current():
            return [mark for mark in self._worst_first if mark.item not in self._decided.get(mark.image, ())]

    def source_point(self, mark: Mark) -> tuple[float, float]:
        """x, y of the point that an annotation was made for; the centre of any other mark."""
        record = self._records.get((mark.image, mark.item))
        return coco_records.point_of(record) if record else mark.point

    def sync(self) -> set[str]:
        """Take in the changes to the log and to the file, and bring the file up to date."""
        with self.lock:
            touched = super().sync() if self._stamp == _stamp(self.path) else None
            if touched is not None and not touched:
                return touched
            with writing(self.path):
                if touched is None or self._stamp != _stamp(self.path):
                    touched = self._read()
                self._stamp = ()  # so that a write that fails is tried again
                if self._update(touched):
                    write_json(self.path, self._document())
                self._stamp = _stamp(self.path)
            return touched

    # From the file

    def _read(self) -> set[str]:
        """Start again from the file, and return every frame that it or the log has something about."""
        coco = read_json(self.path)
        try:
            newer = (coco.get("info") or {}).get("mmhandfish_format", 0) > COCO_VERSION
            written = [] if newer else self._parse(coco)
            json.dumps(coco, allow_nan=False)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{self.path}: not a COCO file from `convert` or `annotate`: {cause}") from None
        if newer:
            raise InputError(f"{self.path}: written by a newer mmhandfish; upgrade to review it")
        if self.queue is not None:
            self.queue = Queue(self.queue.scan, self.frames)
        self._forget()
        touched = super().sync()
        newer_marks = [mark for mark in written if mark.verdict and not self._logged(mark)]
        self.decisions.record({self._subject(m.image, m.item): self._adopted(m) for m in newer_marks}, NOBODY)
        self._note(self._entries)
        return touched | super().sync() | set(self._entries)

    def _parse(self, coco: dict[str, Any]) -> list[Mark]:
        """Index the file, and return its annotations as marks."""
        names = {entry["id"]: str(entry["file_name"]) for entry in coco["images"]}
        labels = {category["id"]: str(category["name"]) for category in coco["categories"]}
        self._coco, self.info = coco, coco.get("info") or {}
        self._entries = {names[entry["id"]]: entry for entry in coco["images"]}
        self._categories = {labels[category["id"]]: category for category in coco["categories"]}
        if len(self._entries) < len(coco["images"]) or len(self._categories) < len(coco["categories"]):
            raise ValueError("it lists an image or a class twice; go on from it with `annotate --from`")
        listed = pd.DataFrame(coco["images"], pd.Index(self._entries, object), ["width", "height", "content"])
        offered = pd.Index(dict.fromkeys([*self.names, *self._entries]), object)  # a frame keeps its number
        self.frames = FrameIndex(self.images or self._find_images(), listed.reindex(offered))

        self._records: dict[tuple[str, str], Record] = {}
        self._items: dict[str, set[str]] = defaultdict(set)
        seen, written = Counter[Any](), []
        for record in coco["annotations"]:
            image, label, point = (
                names[record["image_id"]],
                labels[record["category_id"]],
                coco_records.point_of(record),
            )
            old_key = migration.file_key(image, label, point)
            seen.update([old_key, (image, point)])
            item = record.get("added") and record.get("review", {}).get("item")
            if not item or item in self._items[image]:
                item = coco_records.row_item(point, seen[image, point])
            self._old_items[f"{old_key}{seen[old_key]}"] = item
            self._records[image, item] = record
            self._items[image].add(item)
            written.append(mark_of(record, image, label, item))

        self._unreviewed: dict[tuple[str, str], Record] = {}
        self._marks: dict[str, dict[str, Mark]] = defaultdict(dict)
        for mark in written:
            if mark.item.startswith(ROW):
                self._keep_unreviewed(mark)
        given = [self._marks[image][item] for image, item in self._unreviewed]
        self._worst_first = sorted(given, key=lambda mark: mark.quality or 0)
        return written

    def _keep_unreviewed(self, mark: Mark) -> None:
        record = self._records[mark.image, mark.item]
        before = coco_records.unreviewed(record)
        if mark.verdict and "original" not in record.get("review", {}):  # version 1 kept that in the log alone
            for value in self.decisions.history(self._subject(mark.image, mark.item)):
                if "unreviewed" in value:
                    ids = {name: record[name] for name in ("id", "image_id", "point_id", "source") if name in record}
                    before = value["unreviewed"] | ids
        label = coco_records.original_label(record, mark.label)
        self._unreviewed[mark.image, mark.item] = before
        self._marks[mark.image][mark.item] = mark_of(before, mark.image, label, mark.item) if mark.verdict else mark

    def _find_images(self) -> Path | None:
        """The folder that the file names, else one beside the file that holds all its images."""
        if isinstance(named := self.info.get("images"), str) and Path(named).exists():
            return Path(named)
        near = self.path.parent / "images", self.path.parent
        return next((folder for folder in near if all(frame_exists(folder / name) for name in self._entries)), None)

    def _logged(self, mark: Mark) -> bool:
        """Whether the log has this decision. If not, it was made in a copy of the file, which is newer."""
        if _gist(mark) == _gist(self.latest(mark)):
            return True
        history = self.decisions.history(self._subject(mark.image, mark.item))
        return any(value["verdict"] and _gist(Mark.from_value("", "", value)) == _gist(mark) for value in history)

    def _adopted(self, mark: Mark) -> dict[str, Any]:
        given = self._given_marks(mark.image).get(mark.item, mark)
        return replace(mark, original=Original(given.label, given.place, given.outline)).to_value()

    # Into the file

    def _update(self, images: Iterable[str]) -> bool:
        """Make the entries of these frames, and the classes, agree with the log. Return whether any did not."""
        classes = list(self._categories)
        for item, entry in self._facts[CLASS].items():
            if entry.value:
                self._category_id(item.removeprefix(CLASS))
        changed = [self._update_frame(image) for image in sorted(set(images) - {""})]
        for name, category in list(self._categories.items()):
            if self._withdrawn(name) and all(r["category_id"] != category["id"] for r in self._records.values()):
                del self._categories[name]
        return any(changed) or classes != list(self._categories)

    def _withdrawn(self, label: str) -> bool:
        """Whether a class was renamed, or added and undone."""
        entry = self._facts[CLASS].get(CLASS + label)
        return not entry.value if entry else CLASS + label in self._undone

    def _update_frame(self, image: str) -> bool:
        decided, repeats, changed = self._decided.get(image, {}), self.repeats(image), False
        for item in sorted({*self._items[image], *decided}):
            changed |= self._update_record(image, item, None if item in repeats else decided.get(item))
        finished = self.is_finished(image) and all(mark.verdict != "unsure" for mark in decided.values())
        if image in self._facts[FINISHED] and finished != self._given_finished(image):
            self._entry(image)["finished"], changed = finished, True
        if "content" in self._entries.get(image, {}) and not self._items[image] and not self._given_finished(image):
            del self._entries[image]
            return True
        return changed

    def _update_record(self, image: str, item: str, mark: Mark | None) -> bool:
        record, given = self._records.get((image, item)), self._given_marks(image).get(item)
        wanted = mark or given if given or (mark and mark.verdict == "yes") else None
        if wanted is None:
            self._items[image].discard(item)
            return self._records.pop((image, item), None) is not None
        category = self._category_id(wanted.label)
        written = record and (record["category_id"], _gist(mark_of(record, image, wanted.label, item)))
        if written == (category, _gist(wanted)):
            return False
        if given is None:
            number = record["id"] if record else _next_id(self._records.values())
            fields = {"id": number, "image_id": self._entry(image)["id"], "point_id": number} | coco_records.added(
                wanted
            )
        else:
            before = self._unreviewed[image, item]
            fields = coco_records.reviewed(before, given, mark) if mark else before
        self._records[image, item] = fields | {"category_id": category}
        self._items[image].add(item)
        return True

    def _entry(self, image: str) -> Record:
        """The frame's entry under `images`, which is made if need be."""
        if image not in self._entries:
            width, height = self.frames.size(image)
            entry = {"id": _next_id(self._entries.values()), "file_name": image, "width": width, "height": height}
            self._entries[image] = entry | {"finished": False, "content": self.frames.content(image)}
        return self._entries[image]

    def _category_id(self, label: str) -> Any:
        if label not in self._categories:
            self._categories[label] = {"id": _next_id(self._categories.values()), "name": label}
        return self._categories[label]["id"]

    def _document(self) -> dict[str, Any]:
        return self._coco | {
            "images": list(self._entries.values()),
            "annotations": list(self._records.values()),
            "categories": list(self._categories.values()),
        }


def _gist(mark: Mark) -> tuple[Any, ...]:
    return mark.verdict, mark.label, mark.place, mark.outline


def _next_id(records: Iterable[Record]) -> int:
    return max((record["id"] for record in records if isinstance(record.get("id"), int)), default=0) + 1


def _stamp(path: Path) -> tuple[int, ...]:
    return path.stat().st_ino, *stamp(path)
