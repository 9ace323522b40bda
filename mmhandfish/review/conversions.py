"""Decisions about a conversion's outlines. Each goes into the log first, and then into the COCO file itself."""

import json
from collections import Counter
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from mmhandfish.annotations.geometry import outline_area
from mmhandfish.annotations.model import COCO_VERSION
from mmhandfish.review.decisions import Decisions
from mmhandfish.review.ranking import stamp_of
from mmhandfish.review.scans import checked_place
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import read_json, write_json

Verdict = Literal["accepted", "corrected", "rejected"]
SHAPE = ("bbox", "segmentation", "area")
IDS = ("id", "image_id", "category_id", "point_id")  # a new conversion may change these
FILE = "file"  # the tab of log entries that came from the COCO file, which nobody can undo


class Item(NamedTuple):
    """One annotation. `record` is its entry in the COCO file."""

    key: str
    image: str
    size: tuple[int, int]  # the image's width and height
    label: str
    point: tuple[float, float]
    record: dict[str, Any]

    @property
    def review(self) -> dict[str, Any]:
        return self.record.get("review", {}) if self.record.get("reviewed") else {}

    @property
    def verdict(self) -> Verdict | None:
        return self.review.get("verdict", "accepted") if self.record.get("reviewed") else None

    @property
    def quality(self) -> float:
        """The model's, so that the list keeps its order during a review."""
        return float(self.review.get("quality", self.record.get("quality", 1)))

    @property
    def shape(self) -> dict[str, Any]:
        """`bbox`, and `segmentation` and `area` if it has them. A rejected annotation keeps these aside."""
        return self.review.get("shape") or {name: self.record[name] for name in SHAPE if name in self.record}

    @property
    def content(self) -> dict[str, Any]:
        return {name: value for name, value in self.record.items() if name not in IDS} | {"point": list(self.point)}


class ConversionReview:
    """The review of a COCO file from `convert`. It needs no server.

    Example:
        review = ConversionReview(Path("novel.json"))
        worst, *others = review.items()
        review.correct(worst, (410, 220, 520, 300))
        review.decide(others[0], "rejected")
    """

    def __init__(self, path: Path, images: Path | None = None) -> None:
        self.path = path
        self.decisions = Decisions(path.with_suffix(".review.sqlite"))
        self.names: list[str] = []  # only ever grows, so a frame keeps its number if the file is converted again
        self.numbers: dict[str, int] = {}
        self._stamp, self._revision = "", -1
        self.items()
        self.images = images or self._find_images()

    def _find_images(self) -> Path | None:
        """The folder that the file names, else one beside the file that holds all its images."""
        if isinstance(named := self.info.get("images"), str) and Path(named).is_dir():
            return Path(named)
        near = self.path.parent / "images", self.path.parent
        return next((folder for folder in near if all((folder / name).is_file() for name in self.names)), None)

    def items(self) -> list[Item]:
        """Worst first. This also brings the file up to date with the log, after a kill or a new conversion."""
        with self.decisions.lock:
            if (stamp := stamp_of(self.path)) != self._stamp:
                self._read()
                self._stamp, self._revision = stamp, -1
            if (revision := self.decisions.revision()) != self._revision:
                self._apply_log()
                self._revision = revision
            return list(self._items.values())

    def find(self, key: str) -> Item:
        self.items()
        if key not in self._items:
            raise InputError(f"{self.path}: no annotation {key}")
        return self._items[key]

    def decide(self, item: Item, verdict: Literal["accepted", "rejected"], *, tab: str = "python") -> None:
        """Accept the outline as it is now, or keep it out of training."""
        with self.decisions.lock:
            item = self.find(item.key)
            prompt = item.review.get("prompt")
            if verdict == "rejected":
                # The entry stays, so that a new conversion leaves the point alone. Readers skip a box of negative size.
                gone = {"bbox": [*item.point, -1, -1], "area": 0, "rejected": True}
                self._store(item, gone, {"verdict": verdict, "prompt": prompt, "shape": item.shape}, tab)
            elif verdict != "accepted":
                raise InputError(f"unknown verdict {verdict!r}: choose accepted or rejected")
            elif item.verdict in (None, "rejected"):
                self._store(
                    item, item.shape, {"verdict": verdict if prompt is None else "corrected", "prompt": prompt}, tab
                )

    def correct(
        self,
        item: Item,
        box: tuple[float, ...],
        outline: list[float] | None = None,
        *,
        prompt: dict[str, Any] | None = None,
        tab: str = "python",
    ) -> None:
        """Give an annotation the box x1, y1, x2, y2 and the polygon x, y, x, y, …. `prompt` is kept for the page."""
        if len(box) != 4 or (outline and (len(outline) < 6 or len(outline) % 2 or not np.isfinite(outline).all())):
            raise InputError(f"{self.path}: a box is four numbers, and an outline at least three pairs")
        x1, y1, x2, y2 = checked_place(box, *item.size)
        shape: dict[str, Any] = {"bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]}
        shape["area"] = round(outline_area([outline]) if outline else (x2 - x1) * (y2 - y1), 2)
        if outline:
            shape["segmentation"] = [list(outline)]
        with self.decisions.lock:
            self._store(self.find(item.key), shape, {"verdict": "corrected", "prompt": prompt or {}}, tab)

    def undo(self, *, tab: str = "python") -> Item | None:
        """Take back the tab's last decision, and return the annotation that it was about."""
        with self.decisions.lock:
            undone = self.decisions.undo(tab)
            return next((item for item in self.items() if item.key in undone), None)

    def _store(self, item: Item, fields: dict[str, Any], review: dict[str, Any], tab: str) -> None:
        if item.content != self.decisions.current().get(item.key):
            self.decisions.record({item.key: item.content}, FILE)  # what an undo goes back to
        kept = {name: value for name, value in item.content.items() if name not in (*SHAPE, "rejected")}
        seen = {"reviewed": True, "quality": 1.0, "review": review | {"quality": item.quality}}
        self.decisions.record({item.key: kept | fields | seen}, tab)
        self.items()

    def _apply_log(self) -> None:
        changed = False
        for key, value in self.decisions.current().items():
            item = self._items.get(key)
            if item is None or item.content == value:
                continue
            if item.verdict and item.content not in self.decisions.history(key):
                self.decisions.record({key: item.content}, FILE)  # reviewed in a copy of the file, which is newer
            elif item.verdict or value.get("reviewed"):
                ids = {name: item.record[name] for name in IDS if name in item.record}
                self._items[key], changed = item._replace(record=ids | value), True
        if changed:
            self._stamp = ""  # so that a write that fails is tried again
            write_json(self.path, self._coco | {"annotations": [self._items[key].record for key in self._file_order]})
            self._stamp = stamp_of(self.path)

    def _read(self) -> None:
        coco = read_json(self.path)
        try:
            info = coco.get("info") or {}
            newer = info.get("mmhandfish_format", 0) > COCO_VERSION
            items = [] if newer else _items_of(coco)
            worst_first = sorted(items, key=lambda item: item.quality)
            json.dumps(coco, allow_nan=False)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{self.path}: not a COCO file from `convert`: {cause}") from None
        if newer:
            raise InputError(f"{self.path}: written by a newer mmhandfish; upgrade to review it")
        self._coco, self.info, self._file_order = coco, info, [item.key for item in items]
        self._items = {item.key: item for item in worst_first}
        for item in items:
            if self.numbers.setdefault(item.image, len(self.names)) == len(self.names):
                self.names.append(item.image)


def _items_of(coco: dict[str, Any]) -> list[Item]:
    images, labels = {i["id"]: i for i in coco["images"]}, {c["id"]: str(c["name"]) for c in coco["categories"]}
    items, seen = [], Counter[str]()
    for record in coco["annotations"]:
        image, label = images[record["image_id"]], labels[record["category_id"]]
        left, top, width, height = map(float, record["bbox"])
        x, y = map(float, record.get("point") or (left + width / 2, top + height / 2))
        name, size = str(image["file_name"]), (int(image["width"]), int(image["height"]))
        key = json.dumps([name, label, x, y])
        seen[key] += 1
        items.append(Item(f"{key}{seen[key]}", name, size, label, (x, y), record))
    return items
