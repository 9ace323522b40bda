"""iFDO: image FAIR digital objects."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.annotations.containers import Part
from mmhandfish.annotations.readers.reading import MACHINE_GUESS, Reading, record, whole_file_reader
from mmhandfish.annotations.readers.shapes import shape_columns
from mmhandfish.annotations.readers.tracks import Track, track_rows
from mmhandfish.utils.names import is_video


def _read(part: Part) -> Reading:
    with record(part.path, "the iFDO header"):
        header = part.document.get("image-set-header") or {}
        names, machines = _label_names(header), _machines(header)
        items = (part.document["image-set-items"] or {}).items()
    rows: list[dict[str, Any]] = []
    tracks: list[Track] = []
    frames = []
    for number, (image, item) in enumerate(items, 1):
        with record(part.path, f"item '{image}'"):
            entries = [entry for entry in (item if isinstance(item, list) else [item]) if entry] or [{}]
            if not is_video(image):
                frames.append({"row": number, "image": image, **_position(header | entries[0])})
            own_names = _label_names(entries[0])
            for annotation in (each for entry in entries for each in entry.get("image-annotations") or []):
                shape, coordinates = _shape(annotation)
                for key, columns in _labels(annotation, machines).items():
                    columns |= {"image": image, "label": own_names.get(key) or names.get(key, key)}
                    if annotation.get("frames"):
                        columns["row"] = len(rows) + len(tracks) + 1
                        tracks.append(Track(columns, shape, coordinates, annotation["frames"]))
                    else:
                        for each in _shapes(shape, coordinates):
                            rows.append({"row": len(rows) + len(tracks) + 1} | each | columns)
    if not tracks:
        return Reading("ifdo", pd.DataFrame(rows), pd.DataFrame(frames), sampled=None)
    moments, followed = track_rows(tracks)
    table = pd.concat([pd.DataFrame(rows), moments], ignore_index=True)
    return Reading("ifdo", table, pd.DataFrame(frames), finished=followed, tracked=True)


def _id(value: Any) -> str:
    """An id is the same as "7", 7 and 7.0, which a table of numbers makes of it."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _label_names(fields: dict[str, Any]) -> dict[str, str]:
    return {_id(label["id"]): label["name"] for label in fields.get("image-annotation-labels") or []}


def _machines(header: dict[str, Any]) -> set[str]:
    """The ids of the annotators that are programs."""
    creators = [creator for creator in header.get("image-annotation-creators") or [] if isinstance(creator, dict)]
    return {_id(creator.get("id")) for creator in creators if str(creator.get("type")).lower() == "ai"}


def _labels(annotation: dict[str, Any], machines: set[str]) -> dict[str, dict[str, Any]]:
    """The columns for each of an annotation's label ids. Annotators who agree count once."""
    labels = annotation.get("labels") or [{"label": ""}]
    people = {_id(label["label"]) for label in labels if _id(label.get("annotator")) not in machines}
    return {
        _id(label["label"]): {"score": label.get("confidence")}
        | ({} if _id(label["label"]) in people else {"problem": MACHINE_GUESS})
        for label in labels
    }


def _shape(annotation: dict[str, Any]) -> tuple[str, list[Any]]:
    """The shape's name and coordinates. Version 1 names no shape: the number of coordinates tells."""
    coordinates = [[c["x"], c["y"]] if isinstance(c, dict) else c for c in annotation.get("coordinates") or []]
    one_frame = coordinates[:1] if annotation.get("frames") else coordinates
    count = sum(len(part) if isinstance(part, list) else 1 for part in one_frame)
    implied = {0: "whole-image", 2: "single-pixel", 3: "circle", 8: "rectangle"}.get(count, "polygon")
    return annotation.get("shape") or implied, coordinates


def _shapes(shape: str, coordinates: list[Any]) -> Iterator[dict[str, Any]]:
    """One annotation may hold several single pixels."""
    several = shape == "single-pixel" and len(coordinates) > 1 and all(np.size(each) == 2 for each in coordinates)
    return (shape_columns(shape, each) for each in (coordinates if several else [coordinates]))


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


READER = whole_file_reader("ifdo", lambda part: part.has_key("image-set-items"), _read)
