"""Annotations marked `"reviewed": true` outlive every later conversion."""

from collections import defaultdict
from typing import Any

Coco = dict[str, Any]


def keep_reviewed(earlier: Coco, coco: Coco) -> None:
    """Put the reviewed annotations of an earlier output into `coco`, with their images and classes if it lacks them.

    Each replaces the annotation made for the same point, or for the same `point_id` if that point is in its box.
    An id alone is not enough: it may be a row number, which changes when the user inserts a row.
    """
    images, categories = ({item["id"]: item for item in earlier.get(key, [])} for key in ("images", "categories"))
    image_ids = {image["file_name"]: image["id"] for image in coco["images"]}
    category_ids = {category["name"]: category["id"] for category in coco["categories"]}
    made = defaultdict(list)
    for annotation in coco["annotations"]:
        made[annotation["image_id"]].append(annotation)

    for kept in earlier.get("annotations", []):
        if kept.get("reviewed") is not True:
            continue
        image, category = images[kept["image_id"]], categories[kept["category_id"]]
        if image["file_name"] not in image_ids:
            image_ids[image["file_name"]] = _append(coco["images"], image)
        if category["name"] not in category_ids:
            category_ids[category["name"]] = _append(coco["categories"], category)
        kept = kept | {"image_id": image_ids[image["file_name"]], "category_id": category_ids[category["name"]]}
        rivals = made[kept["image_id"]]
        same = [new for new in rivals if new["point"] == kept.get("point")]
        same += [new for new in rivals if new["point_id"] == kept.get("point_id") and _holds(kept, new["point"])]
        if same:
            replaced = same[0]
            rivals.remove(replaced)
            kept |= {"id": replaced["id"], "point_id": replaced["point_id"]}
            replaced.clear()
            replaced.update(kept)
        else:
            _append(coco["annotations"], kept)


def _holds(annotation: dict[str, Any], point: list[float]) -> bool:
    x, y, width, height = annotation["bbox"]
    return x <= point[0] <= x + width and y <= point[1] <= y + height


def _append(records: list[dict[str, Any]], record: dict[str, Any]) -> int:
    """Add a copy under a new id, and return that."""
    number = max((other["id"] for other in records if isinstance(other["id"], int)), default=0) + 1
    records.append(record | {"id": number})
    return number
