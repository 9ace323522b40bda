"""Logs of version 1, which knew a picture only by its name and its size in bytes."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from mmhandfish.review import coco_records
from mmhandfish.review.decisions import Subject, Upgrade
from mmhandfish.review.frames import FrameIndex
from mmhandfish.review.marks import Mark, Original, detection_item
from mmhandfish.review.queue import Queue
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.names import locate

SIZE = "size "  # starts what stands for a content id until the picture is recognised


def scan_upgrade() -> Upgrade:
    """What turns the entries of a scan's log, in order, into version 2."""
    first: dict[str, str] = {}

    def upgrade(key: str, value: Any, time: str) -> tuple[Subject, Any]:
        label, place, size = value["label"], tuple(value["place"]), value["file"][1]
        mark = Mark(value["image"], label, place, value["score"], value["verdict"], original=Original(label, place, []))
        item = f"added {key}" if mark.score is None else detection_item(label, place)
        decided = first.setdefault(key, _iso(time))
        return Subject(mark.image, f"{SIZE}{size}" if size else "", item), replace(mark, decided=decided).to_value()

    return upgrade


def recognise_by_size(values: Mapping[Subject, Any], frames: FrameIndex, queue: Queue) -> dict[Subject, Subject]:
    """The subjects with a content id, for those whose picture still has its name and its size.

    Uncompressed frames all have one size. After a new scan, such a frame must also hold a box that was decided on.
    """
    pictures = defaultdict(list)
    for subject in values:
        if subject.content.startswith(SIZE) and subject.image in frames.numbers:
            pictures[subject.image, subject.content].append(subject)
    recognised: dict[Subject, Subject] = {}
    for (image, size), subjects in pictures.items():
        if _size(frames, image) != size or not frames.matches(image):
            continue
        number = frames.number(image)
        neighbours = [name for name in frames.names[max(number - 1, 0) : number + 2] if name != image]
        telling = not frames.recorded(image) or all(_size(frames, name) != size for name in neighbours)
        if telling or any(queue.ranks_of(image, subject.item) for subject in subjects):
            recognised |= {subject: subject._replace(content=frames.content(image)) for subject in subjects}
    return recognised


def _size(frames: FrameIndex, image: str) -> str | None:
    try:
        return f"{SIZE}{locate(frames.path(image))[0].stat().st_size}"
    except InputError, OSError:
        return None


def file_upgrade(items: Mapping[str, str], frames: Callable[[], FrameIndex]) -> Upgrade:
    """What turns the entries of a conversion's log, in order, into version 2.

    `items` has the file's annotations by `file_key`. An entry was a whole annotation. One that was not reviewed
    preceded the first decision, and is kept whole as `unreviewed`.
    """
    unreviewed: dict[str, coco_records.Record] = {}

    def upgrade(key: str, record: Any, time: str) -> tuple[Subject, Any]:
        (image, label, x, y), end = json.JSONDecoder().raw_decode(key)
        content = frames().content(image) if image in frames().numbers else ""
        subject = Subject(image, content, items.get(key) or coco_records.row_item((x, y), int(key[end:])))
        if not record.get("reviewed"):
            unreviewed[key] = record
            return subject, {"verdict": None, "unreviewed": record}
        given = coco_records.mark_of(unreviewed.get(key) or coco_records.unreviewed(record), image, label, subject.item)
        mark = coco_records.mark_of(record, image, label, subject.item)
        return subject, replace(
            mark, original=Original(label, given.place, given.outline), decided=_iso(time)
        ).to_value()

    return upgrade


def file_key(image: str, label: str, point: tuple[float, float]) -> str:
    """An annotation's key in version 1, before the number that told equal ones apart."""
    return json.dumps([image, label, *point])


def _iso(time: str) -> str:
    return time.replace(" ", "T") + "Z"
