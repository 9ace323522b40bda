"""COCO files, with the keys that our own commands add."""

from pathlib import Path
from typing import Any

import pandas as pd

from mmhandfish.annotations.model import COCO_VERSION, POSITION
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.errors import InputError

FRAME_KEYS = ["width", "height", *POSITION]
ROW_KEYS = {"image_id", "category_id", "bbox", "area", "segmentation", "score", "point", "point_id"}


def read_coco(path: Path, coco: dict[str, Any]) -> Reading:
    info = coco["info"] if isinstance(coco.get("info"), dict) else {}
    if info.get("mmhandfish_format", COCO_VERSION) > COCO_VERSION:
        raise InputError(f"{path}: written by a newer mmhandfish; upgrade to read it")
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    categories = {category["id"]: category for category in coco.get("categories", [])}
    frames = [
        {"row": number, "image": image["file_name"], **{key: image.get(key) for key in FRAME_KEYS}}
        | {"extra": {key: value for key, value in image.items() if key not in ("file_name", *FRAME_KEYS)}}
        for number, image in enumerate(coco["images"], 1)
    ]
    rows = []
    for number, annotation in enumerate(coco.get("annotations", []), 1):
        category = categories.get(annotation["category_id"], {})
        row = {
            "row": number,
            "point_id": annotation.get("point_id", annotation.get("id")),
            "image": names.get(annotation["image_id"]),
            "label": category.get("name"),
            "outline": annotation.get("segmentation") or None,
            "score": annotation.get("score"),
            "extra": {key: value for key, value in annotation.items() if key not in ROW_KEYS},
        }
        if annotation.get("point"):
            row["x"], row["y"] = annotation["point"]
        if annotation.get("bbox"):
            x, y, width, height = annotation["bbox"]
            if width or height or "x" not in row:
                row |= {"x1": x, "y1": y, "x2": x + width, "y2": y + height}
        rows.append(row)
    classes = list(dict.fromkeys(category["name"] for category in categories.values()))
    exhaustive = bool(info.get("exhaustive", True))
    return Reading("coco", pd.DataFrame(rows), pd.DataFrame(frames), exhaustive=exhaustive, classes=classes, info=info)
