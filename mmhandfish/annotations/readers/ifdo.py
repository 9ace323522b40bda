"""iFDO: image FAIR digital objects."""

from pathlib import Path
from typing import Any

import pandas as pd

from mmhandfish.annotations.readers.reading import Reading, record
from mmhandfish.annotations.readers.shapes import shape_columns


def read_ifdo(path: Path, document: dict[str, Any]) -> Reading:
    with record(path, "the iFDO header"):
        header = document.get("image-set-header") or {}
        names = _label_names(header)
        items = document["image-set-items"].items()
    rows: list[dict[str, Any]] = []
    frames = []
    for number, (image, item) in enumerate(items, 1):
        with record(path, f"item '{image}'"):
            item = (item[0] if isinstance(item, list) else item) or {}
            frames.append({"row": number, "image": image, **_position(header | item)})
            own_names = _label_names(item)
            for annotation in item.get("image-annotations") or []:
                coordinates = [
                    [c["x"], c["y"]] if isinstance(c, dict) else c for c in annotation.get("coordinates") or []
                ]
                shape = shape_columns(annotation.get("shape") or _implied_shape(coordinates), coordinates)
                labels = {str(label["label"]): label.get("confidence") for label in annotation.get("labels") or []}
                for key, score in (labels or {"": None}).items():  # Annotators who agree count once.
                    label = own_names.get(key) or names.get(key, key)
                    rows.append({"row": len(rows) + 1, "image": image, "label": label, "score": score, **shape})
    return Reading("ifdo", pd.DataFrame(rows), pd.DataFrame(frames), sampled=None)


def _label_names(fields: dict[str, Any]) -> dict[str, str]:
    return {str(label["id"]): label["name"] for label in fields.get("image-annotation-labels") or []}


def _implied_shape(coordinates: list[Any]) -> str:
    """Version 1 names no shape: the number of coordinates tells."""
    count = sum(len(part) if isinstance(part, list) else 1 for part in coordinates)
    return {0: "whole-image", 2: "single-pixel", 3: "circle", 8: "rectangle"}.get(count, "polygon")


def _position(fields: dict[str, Any]) -> dict[str, Any]:
    event, elevation = fields.get("image-event"), fields.get("image-altitude-meters")
    return {
        "lat": fields.get("image-latitude"),
        "lon": fields.get("image-longitude"),
        "depth": fields.get("image-depth") if elevation is None else -float(elevation),
        "altitude": fields.get("image-meters-above-ground"),
        "time": fields.get("image-datetime"),
        "deployment": event.get("name") if isinstance(event, dict) else event,
    }
