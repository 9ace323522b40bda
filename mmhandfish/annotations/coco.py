"""The one place where COCO files are assembled. `Annotations.to_coco` is the usual way in."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any, TextIO

from mmhandfish.annotations.columns import BOX
from mmhandfish.annotations.geometry import outline_area

COCO_VERSION = 1  # of the keys that we add to COCO files
Record = Mapping[str, Any]


def coco_file(frames: Iterable[Record], rows: Iterable[Record], classes: Sequence[str], info: Record) -> dict[str, Any]:
    """A COCO file whose `images` and `annotations` are iterators, to be read in that order.

    Args:
        frames: `image`, and those columns of `Annotations.frames` that have a value.
        rows: `image`, `label`, and those columns of `Annotations.rows` that have a value. In both, `extra` holds
            further COCO keys; without an `id` there, records are numbered from 1.
    """
    image_ids: dict[str, Any] = {}
    category_ids = {name: number for number, name in enumerate(classes, 1)}

    def images() -> Iterator[dict[str, Any]]:
        for number, frame in enumerate(frames, 1):
            image = {"id": number, **frame.get("extra", {}), "file_name": frame["image"]}
            image_ids[frame["image"]] = image["id"]
            yield image | {key: value for key, value in frame.items() if key not in ("image", "extra")}

    def annotations() -> Iterator[dict[str, Any]]:
        for number, row in enumerate(rows, 1):
            owners = {"image_id": image_ids[row["image"]], "category_id": category_ids[row["label"]]}
            yield {"id": number, **_annotation(row), **owners}

    return {
        "info": {**info, "mmhandfish_format": COCO_VERSION},
        "images": images(),
        "annotations": annotations(),
        "categories": [{"id": number, "name": name} for name, number in category_ids.items()],
    }


def _annotation(row: Record) -> dict[str, Any]:
    x1, y1, x2, y2 = (row[name] for name in (BOX if "x1" in row else ("x", "y", "x", "y")))
    width, height = round(x2 - x1, 6), round(y2 - y1, 6)
    record = {"iscrowd": 0, **row.get("extra", {}), "bbox": [x1, y1, width, height], "area": round(width * height, 6)}
    if "outline" in row:
        record |= {"segmentation": row["outline"], "area": outline_area(row["outline"])}
    if "x" in row:
        record["point"] = [row["x"], row["y"]]
    return record | {key: row[key] for key in ("score", "point_id") if key in row}


def stream_json(file: TextIO, document: Record) -> None:
    """Write a JSON object. Those of its values that are iterators come last, as lists that are never held in memory."""
    lists = {key: value for key, value in document.items() if isinstance(value, Iterator)}
    file.write(json.dumps({key: value for key, value in document.items() if key not in lists})[:-1])
    for key, items in lists.items():
        file.write(f',\n"{key}": [')
        separator = "\n"
        for batch in batched(items, 1000, strict=False):
            file.write(separator + json.dumps(batch, allow_nan=False, separators=(",", ":"))[1:-1])
            separator = ",\n"
        file.write("]")
    file.write("}\n")
