"""COCO files, with the keys that our own commands add."""

from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.annotations.coco import COCO_VERSION
from mmhandfish.annotations.columns import POSITION
from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.readers.reading import Reading, record, whole_file_reader
from mmhandfish.annotations.readers.shapes import key_points, rotated_box
from mmhandfish.utils.errors import InputError

FRAME_KEYS = ["width", "height", *POSITION, "finished"]
ROW_KEYS = {"image_id", "category_id", "bbox", "area", "segmentation", "score", "point", "point_id"}


def _read(part: Part) -> Reading:
    path, coco = part.path, part.document
    with record(path, "the COCO file"):
        info = coco["info"] if isinstance(coco.get("info"), dict) else {}
        exhaustive = bool(info.get("exhaustive", True))
        newer = info.get("mmhandfish_format", COCO_VERSION) > COCO_VERSION
        images, annotations = list(coco["images"]), list(coco.get("annotations") or [])
    if newer:
        raise InputError(f"{path}: written by a newer mmhandfish; upgrade to read it")
    with record(path, "a category"):
        categories = {str(category["id"]): _category(category) for category in coco.get("categories") or []}

    frames: dict[str, dict[str, Any]] = {}
    for number, image in enumerate(images, 1):
        with record(path, f"image {number}"):
            frame = {"row": number, "image": str(image["file_name"]), **_frame(image)}
            if frames.setdefault(str(image["id"]), frame)["image"] != frame["image"]:
                raise ValueError(f"another image has its id, {image['id']}")

    rows = []
    for number, annotation in enumerate(annotations, 1):
        with record(path, f"annotation {number}"):
            owner = frames.get(str(annotation["image_id"]), {})
            category = categories.get(str(annotation["category_id"]), {"problem": "its category_id is not listed"})
            if annotation.get("rejected") and owner.get("finished") is True:
                continue  # deleted by the person who marked everything in the frame
            row = {"row": number, "image": owner.get("image"), **category, **_annotation(annotation)}
            rows.append(row if owner else row | {"problem": "its image_id is not listed"})
    return Reading(
        "coco",
        pd.DataFrame(rows),
        pd.DataFrame(frames.values()),
        upright=_is_upright(info, annotations),
        finished=exhaustive,
        sampled=bool(info.pop("sample_points", not exhaustive)),
        classes=list(dict.fromkeys(category["label"] for category in categories.values() if category["label"])),
        info=info,
    )


def _is_upright(info: dict[str, Any], annotations: list[dict[str, Any]]) -> bool | None:
    """Our own files are in stored pixels, and CVAT's, which say what is occluded, are upright."""
    if "mmhandfish_format" in info or "mmhandfish" in str(info.get("description")):
        return False
    attributes = (annotation.get("attributes") for annotation in annotations)
    return any(isinstance(each, dict) and "occluded" in each for each in attributes) or None


def _category(category: dict[str, Any]) -> dict[str, Any]:
    name, parent = "" if category["name"] is None else str(category["name"]).strip(), category.get("supercategory")
    return {"label": name, "lineage": f"{parent} > {name}" if parent and parent not in (name, "none") else ""}


def _frame(image: dict[str, Any]) -> dict[str, Any]:
    extra = {key: value for key, value in image.items() if key != "file_name" and key not in FRAME_KEYS}
    spelt_out = {name: image[key] for name, key in (("lat", "latitude"), ("lon", "longitude")) if key in image}
    return spelt_out | {key: image[key] for key in FRAME_KEYS if key in image} | {"extra": extra}


def _annotation(annotation: dict[str, Any]) -> dict[str, Any]:
    outline = annotation.get("segmentation") or None
    row: dict[str, Any] = {
        "point_id": annotation.get("point_id", annotation.get("id")),
        "outline": [outline] if isinstance(outline, list) and not isinstance(outline[0], list) else outline,
        "score": annotation.get("score"),
        "extra": {key: value for key, value in annotation.items() if key not in ROW_KEYS},
    }
    if annotation.get("point"):
        row["x"], row["y"] = map(float, annotation["point"])
    x, y, width, height = map(float, annotation.get("bbox") or (0, 0, 0, 0))
    joints = np.reshape(annotation.get("keypoints") or [], (-1, 3))
    visible = joints[joints[:, 2] > 0, :2]
    if width < 0 or height < 0:
        row["problem"] = "rejected in review" if annotation.get("rejected") else "the box has a negative size"
    elif width or height:
        row |= rotated_box([x, y, x + width, y + height], 0 if outline else _take_rotation(row["extra"]))
    elif len(visible) and "x" not in row:
        row |= key_points(visible.tolist())
    elif annotation.get("bbox") and not (outline or "x" in row):
        row |= rotated_box([x, y, x, y], 0)
    return row


def _take_rotation(extra: dict[str, Any]) -> float:
    """CVAT's rotation of a box, in radians. It is taken out of `extra`, so that the box is turned only once."""
    attributes = extra.get("attributes")
    return np.radians(float(attributes.pop("rotation", 0) or 0)) if isinstance(attributes, dict) else 0


READER = whole_file_reader("coco", lambda part: part.has_key("images"), _read, shared=True)
