"""A mark as an annotation in a COCO file, and back."""

import json
from typing import Any

import numpy as np

from mmhandfish.annotations.geometry import outline_area
from mmhandfish.review.marks import Mark, Verdict

Record = dict[str, Any]
ROW = "row "  # starts the item of an annotation that the review did not add
SHAPE = ("bbox", "segmentation", "area")
MODELS = ("quality", "alternatives")  # what a model thinks of its outline, which a person's word replaces
OURS = ("reviewed", "rejected", "review")
VERDICTS: dict[str, Verdict] = {
    "accepted": "yes",
    "corrected": "yes",
    "rejected": "no",
    "unsure": "unsure",
    "deleted": "deleted",
}


def row_item(point: tuple[float, float], number: int) -> str:
    """The `Mark.item` of a frame's `number`th annotation at this point. Converting again does not change it."""
    return f"{ROW}{json.dumps(point)}{number}"


def point_of(record: Record) -> tuple[float, float]:
    """x, y of the point that the annotation was made for."""
    left, top, width, height = map(float, record["bbox"])
    x, y = (record.get("source") or {}).get("point") or record.get("point") or (left + width / 2, top + height / 2)
    return float(x), float(y)


def _review(record: Record) -> Record:
    return record.get("review", {}) if record.get("reviewed") else {}


def _only(record: Record, names: tuple[str, ...]) -> Record:
    return {name: record[name] for name in names if name in record}


def _without(record: Record, names: tuple[str, ...]) -> Record:
    return {name: value for name, value in record.items() if name not in names}


def _shape(record: Record) -> Record:
    """A rejected annotation keeps its shape aside."""
    return _review(record).get("shape") or _only(record, SHAPE)


def unreviewed(record: Record) -> Record:
    """The annotation as it was before its review, as far as it tells."""
    if not record.get("reviewed"):
        return record
    original = _review(record).get("original", _only(_review(record), MODELS))
    shape = {} if "bbox" in original else _shape(record)
    return _without(record, (*OURS, *SHAPE, *MODELS)) | shape | _without(original, ("label",))


def original_label(record: Record, label: str) -> str:
    """The class of an annotation that now has `label`, before its review."""
    if not record.get("reviewed"):
        return label
    return str((record.get("source") or _review(record).get("original") or {}).get("label", label))


def mark_of(record: Record, image: str, label: str, item: str) -> Mark:
    """A run-length mask is shown by its box alone."""
    review, shape = _review(record), _shape(record)
    x, y, width, height = map(float, shape["bbox"])
    place = (x, y, x + width, y + height) if width > 0 or height > 0 else point_of(record)
    outline = shape.get("segmentation")
    return Mark(
        image,
        label,
        tuple(round(value, 2) for value in place),
        review.get("score"),
        VERDICTS[review.get("verdict", "accepted")] if record.get("reviewed") else None,
        item=item,
        outline=[] if not isinstance(outline, list) else [outline] if outline and np.isscalar(outline[0]) else outline,
        prompt=review.get("prompt"),
        quality=float({"quality": 1, **record, **review}["quality"]),
        reviewer=review.get("by", ""),
        decided=review.get("time", ""),
    )


def verdict_word(mark: Mark) -> str | None:
    """The mark's verdict as the file has it."""
    if mark.verdict == "yes":
        return "corrected" if mark.reshaped or (mark.original and mark.original.label != mark.label) else "accepted"
    return "rejected" if mark.verdict == "no" else mark.verdict


def _shape_of(mark: Mark) -> Record:
    (x1, y1), (x2, y2) = mark.place[:2], mark.place[-2:]
    area = outline_area(mark.outline) if mark.outline else (x2 - x1) * (y2 - y1)
    shape = {"bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)], "area": round(area, 2)}
    return shape | ({"segmentation": mark.outline} if mark.outline else {})


def _reviewed(mark: Mark, **more: Any) -> Record:
    review = {"verdict": verdict_word(mark), "prompt": mark.prompt, "by": mark.reviewer, "time": mark.decided}
    return {"reviewed": True, "quality": 1.0, "review": review | more}


def reviewed(record: Record, given: Mark, mark: Mark) -> Record:
    """An unreviewed annotation, which is the mark `given`, under the decision `mark`."""
    reshaped = (mark.place, mark.outline) != (given.place, given.outline)
    replaced = (*MODELS, *SHAPE, "box_from_point") if reshaped else MODELS
    original = {"label": given.label} | _only(record, replaced)
    shape, point = _shape_of(mark) if reshaped else _only(record, SHAPE), record.get("point") or point_of(record)
    kept = _without(record, (*SHAPE, *replaced)) | {"point": list(point)}
    if mark.verdict == "yes":
        return kept | shape | _reviewed(mark, quality=given.quality, original=original)
    # The entry stays, so that a new conversion leaves the point alone. Readers skip a box of negative size.
    gone = {"bbox": [*point, -1, -1], "area": 0, "rejected": True}
    return kept | gone | _reviewed(mark, quality=given.quality, original=original, shape=shape)


def added(mark: Mark) -> Record:
    """The annotation of a confirmed animal that the file did not have, without its ids."""
    clicks = (mark.prompt or {}).get("positive") or [mark.point]
    found = {} if mark.score is None else {"score": mark.score}
    fields = {"iscrowd": 0, "added": True, "point": list(clicks[0])}
    return fields | _shape_of(mark) | _reviewed(mark, item=mark.item, **found)
