"""How a review of a conversion outlives the next conversion into the same file.

The source table says which rows exist and what they are called; the review says what they look like. Each annotation
has the `source` label and point that it was made from, so a change on either side can be told from the other.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

Coco = dict[str, Any]
Record = dict[str, Any]  # an image, annotation or category in it
SET_ASIDE = "set_aside"  # the file's key for reviewed annotations whose rows are gone, in case those come back


class Reviewed(NamedTuple):
    """A reviewed annotation, with its image's entry and its class's name."""

    image: Record
    label: str
    record: Record

    @property
    def source(self) -> Record:
        """Its row's `label` and `point`. Release 0.1 did not store them, and its review could change neither."""
        source = self.record.get("source")
        return source if isinstance(source, dict) else {"label": self.label, "point": self.record.get("point")}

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


def mark_sources(coco: Coco, pictures: Mapping[str, str]) -> None:
    """Note in a new conversion what its source says, and the content ids of its `pictures`.

    A review of the source belongs to that file: here its boxes are the user's own.
    """
    labels = {category["id"]: category["name"] for category in coco["categories"]}
    for record in coco["annotations"]:
        record["source"] = {"label": labels[record["category_id"]], "point": record["point"]}
        if record.get("reviewed") or _is_moved(record):
            for key in ("reviewed", "review", "added", "box_from_point", "alternatives"):
                record.pop(key, None)
    for image in coco["images"]:
        image["converted"] = {"picture": pictures.get(image["file_name"]), "finished": _is_finished(image, coco)}


def has_loose_edits(coco: Coco) -> bool:
    """Whether a box of a conversion was drawn or moved without being marked as reviewed, so that it would be lost."""
    records = [record for record in coco["annotations"] if not record.get("reviewed")]
    return len({"source" in record for record in records}) > 1 or any(map(_is_moved, records))


def _is_moved(record: Record) -> bool:
    match record:
        case {"alternatives": [[*chosen, _], *_], "bbox": box}:
            return bool(box != chosen)
    return False


def _is_finished(image: Record, coco: Coco) -> bool:
    return bool(image.get("finished", coco["info"].get("exhaustive", True)))


def keep_reviewed(earlier: Coco, coco: Coco) -> int:
    """Put the review of an earlier output into `coco`, and return how many annotations are newly set aside.

    A reviewed annotation replaces the new one for its row. What the review added is kept, if its picture is the same.
    """
    images, labels = {i["id"]: i for i in earlier["images"]}, {c["id"]: c["name"] for c in earlier["categories"]}
    aside = [Reviewed(**entry) for entry in earlier.get(SET_ASIDE, [])]
    waiting = [
        Reviewed(images[record["image_id"]], labels[record["category_id"]], record)
        for record in earlier["annotations"]
        if record.get("reviewed") is True
    ]
    merger, waiting = _Merger(coco), [*waiting, *aside]
    waiting = [old for old in waiting if not merger.add(old)]
    for same_row in (_same_source, _same_point, merger.moved_point):
        waiting = [old for old in waiting if old.record.get("added") or not merger.replace(old, same_row)]
    for image in filter(merger.is_same_picture, earlier["images"]):
        finished = _is_finished(image, earlier)
        if finished != image.get("converted", {}).get("finished", _is_finished({}, earlier)):
            merger.image(image)["finished"] = finished
    if waiting:
        coco[SET_ASIDE] = [old._asdict() for old in waiting]
    return sum(old not in aside for old in waiting)


def _same_source(old: Reviewed, new: Record) -> bool:
    return bool(old.source == new["source"])


def _same_point(old: Reviewed, new: Record) -> bool:
    return bool(old.source["point"] == new["point"])


class _Merger:
    """Puts reviewed annotations into a new conversion, with their images and classes if it lacks them."""

    def __init__(self, coco: Coco) -> None:
        self.coco = coco
        self.images = {image["file_name"]: image for image in coco["images"]}
        self.categories = {category["name"]: category for category in coco["categories"]}
        self.unreviewed = defaultdict(list)
        for record in coco["annotations"]:
            self.unreviewed[record["image_id"]].append(record)

    def is_same_picture(self, entry: Record) -> bool:
        """False if another picture now has the name of an earlier file's image, as when a camera's numbers restart."""
        pictures = [
            image.get("converted", {}).get("picture") for image in (entry, self.images.get(entry["file_name"], {}))
        ]
        return None in pictures or pictures[0] == pictures[1]

    def moved_point(self, old: Reviewed, new: Record) -> bool:
        """Whether a row's point moved within its animal. An id is not enough: it may be a row number, which shifts."""
        same_id = new["point_id"] == old.record.get("point_id")
        return same_id and old.holds(new["point"]) and self.is_same_picture(old.image)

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

    def add(self, old: Reviewed) -> bool:
        """Put `old` in, if it is one that the review added to this picture."""
        if not (old.record.get("added") and self.is_same_picture(old.image)):
            return False
        owners = {"image_id": self.image(old.image)["id"], "category_id": self._category_id(old.label)}
        _append(self.coco["annotations"], old.record | owners)
        return True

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
