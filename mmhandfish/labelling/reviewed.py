"""How a review of a conversion outlives the next conversion into the same file.

The source table says which rows exist and what they are called; the review says what they look like. Each annotation
has the `source` label and point that it was made from, so a change on either side can be told from the other.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

Coco = Record = dict[str, Any]
SET_ASIDE = "set_aside"  # the file's key for reviewed annotations whose rows are gone, in case those come back
REVIEW_KEYS = "reviewed", "review", "added"


class Reviewed(NamedTuple):
    """A reviewed annotation, with its image's entry and its class's name."""

    image: Record
    label: str
    record: Record

    @property
    def source(self) -> Record:
        """Its row's `label` and `point`. Release 0.1 did not store them, and its review could change neither."""
        return self.record.get("source") or {"label": self.label, "point": self.record.get("point")}

    def holds(self, point: list[float]) -> bool:
        """Whether an x, y point is in its box. A rejected annotation keeps that in its review."""
        review = self.record.get("review") or {}
        x, y, width, height = (review.get("shape") or self.record)["bbox"]
        return bool(x <= point[0] <= x + width and y <= point[1] <= y + height)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Hold this while reading, changing and writing a conversion: a review and `convert` may both be at it."""
    with FileLock(path.with_name(f".{path.name}.lock")):
        yield


def mark_sources(coco: Coco) -> None:
    """Note in a new conversion what its source says. A review of the source belongs to that file, not to this one."""
    labels = {category["id"]: category["name"] for category in coco["categories"]}
    for record in coco["annotations"]:
        record["source"] = {"label": labels[record["category_id"]], "point": record["point"]}
        for key in (*REVIEW_KEYS, "box_from_point", "alternatives") if record.get("reviewed") else ():
            record.pop(key, None)
    for image in coco["images"]:
        image.pop("source", None)
        if "finished" in image:
            image["source"] = {"finished": image["finished"]}


def keep_reviewed(earlier: Coco, coco: Coco) -> int:
    """Put the review of an earlier output into `coco`, and return how many annotations are newly set aside.

    A reviewed annotation replaces the new one for its row. One that the review added is kept.
    """
    images, labels = {i["id"]: i for i in earlier["images"]}, {c["id"]: c["name"] for c in earlier["categories"]}
    waiting = [
        Reviewed(images[record["image_id"]], labels[record["category_id"]], record)
        for record in earlier["annotations"]
        if record.get("reviewed") is True
    ]
    aside = [Reviewed(**entry) for entry in earlier.get(SET_ASIDE, [])]
    merged = _Merger(coco)
    added, waiting = [old for old in waiting if old.record.get("added")], [*waiting, *aside]
    waiting = [old for old in waiting if not old.record.get("added")]
    for same_row in (_same_source, _same_point, _moved_point):
        waiting = [old for old in waiting if not merged.replace(old, same_row)]
    for old in added:
        merged.add(old)
    for image in earlier["images"]:
        default = earlier["info"].get("exhaustive", True)
        if image.get("finished", default) != image.get("source", {}).get("finished", default):
            merged.image(image)["finished"] = image.get("finished", default)
    if waiting:
        coco[SET_ASIDE] = [old._asdict() for old in waiting]
    return sum(old not in aside for old in waiting)


def _same_source(old: Reviewed, new: Record) -> bool:
    return bool(old.source == new["source"])


def _same_point(old: Reviewed, new: Record) -> bool:
    return bool(old.source["point"] == new["point"])


def _moved_point(old: Reviewed, new: Record) -> bool:
    """An id alone is not enough: it may be a row number, which changes when the user inserts a row."""
    return new["point_id"] == old.record.get("point_id") and old.holds(new["point"])


class _Merger:
    """Puts reviewed annotations into a new conversion, with their images and classes if it lacks them."""

    def __init__(self, coco: Coco) -> None:
        self.coco = coco
        self.images = {image["file_name"]: image for image in coco["images"]}
        self.categories = {category["name"]: category for category in coco["categories"]}
        self.unreviewed = defaultdict(list)
        for record in coco["annotations"]:
            self.unreviewed[record["image_id"]].append(record)

    def replace(self, old: Reviewed, same_row: Callable[[Reviewed, Record], bool]) -> bool:
        """Put `old` in the place of its row's new annotation, if there is one. A new label in the table wins."""
        image = self.images.get(old.image["file_name"])
        rivals = self.unreviewed[image["id"]] if image else []
        new = next((record for record in rivals if same_row(old, record)), None)
        if new is None:
            return False
        rivals.remove(new)
        kept = old.record | {key: new[key] for key in ("id", "image_id", "category_id", "point", "point_id", "source")}
        if new["source"]["label"] == old.source["label"]:
            kept["category_id"] = self._category_id(old.label)
        new.clear()
        new.update(kept)
        return True

    def add(self, old: Reviewed) -> None:
        owners = {"image_id": self.image(old.image)["id"], "category_id": self._category_id(old.label)}
        _append(self.coco["annotations"], old.record | owners)

    def image(self, entry: Record) -> Record:
        """The new file's entry for an earlier one's image."""
        if entry["file_name"] not in self.images:
            # Its other animals are no longer listed, so the rest of it is no background.
            self.images[entry["file_name"]] = _append(self.coco["images"], entry | {"finished": False})
        return self.images[entry["file_name"]]

    def _category_id(self, name: str) -> Any:
        if name not in self.categories:
            self.categories[name] = _append(self.coco["categories"], {"name": name})
        return self.categories[name]["id"]


def _append(records: list[Record], record: Record) -> Record:
    """Add a copy under a new id, and return it."""
    number = max((other["id"] for other in records if isinstance(other["id"], int)), default=0) + 1
    records.append(record | {"id": number})
    return records[-1]
