"""The result files that other programs read. Each is written a row at a time.

`sightings` maps a detection's id to the number of its likely sighting.
"""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TextIO

from mmhandfish.results.store import Store
from mmhandfish.utils.files import as_text

MAX_FEATURES = 100_000
COLUMNS = ("rank", "score", "label", "image", "x1", "y1", "x2", "y2", "sighting", "lat", "lon", "id")


def _write_object(file: TextIO, values: Mapping[str, Any], **lists: Iterable[dict]) -> None:
    """A JSON object of `values`, followed by `lists`, which are never held in memory."""
    file.write(json.dumps(values)[:-1])
    for key, items in lists.items():
        file.write(f',\n"{key}": [')
        separator, remaining = "\n", iter(items)
        while batch := list(islice(remaining, 1000)):
            file.write(separator + json.dumps(batch, allow_nan=False, separators=(",", ":"))[1:-1])
            separator = ",\n"
        file.write("]")
    file.write("}\n")


def write_coco(file: TextIO, store: Store, sightings: Mapping[int, int], info: Mapping[str, Any]) -> None:
    ids = {name: number for number, name in enumerate(store.classes, 1)}

    def annotations() -> Iterator[dict]:
        for row in store.detections():
            width, height = round(row.x2 - row.x1, 2), round(row.y2 - row.y1, 2)
            yield {
                "id": row.id,
                "image_id": row.frame,
                "category_id": ids[row.label],
                "bbox": [row.x1, row.y1, width, height],
                "area": round(width * height, 2),
                "iscrowd": 0,
                "score": row.score,
            } | ({"sighting": sightings[row.id]} if row.id in sightings else {})

    images = (
        {"id": frame.id, "file_name": frame.name, "width": frame.width, "height": frame.height}
        | ({} if frame.lat is None else {"lat": frame.lat, "lon": frame.lon})
        for frame in store.frames()
    )
    categories = [{"id": number, "name": name} for name, number in ids.items()]
    _write_object(file, {"info": info, "categories": categories}, images=images, annotations=annotations())


def write_ranked(file: TextIO, store: Store, sightings: Mapping[int, int]) -> None:
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    for rank, row in enumerate(store.detections(ranked=True), 1):
        label, name = as_text(row.label), as_text(row.name)
        writer.writerow((rank, row.score, label, name, *row[4:8], sightings.get(row.id), row.lat, row.lon, row.id))


def write_geojson(file: TextIO, store: Store, sightings: Mapping[int, int]) -> None:
    """One point for each of the best detections whose frame has a position."""
    features = (
        {
            "type": "Feature",
            "id": row.id,
            "geometry": {"type": "Point", "coordinates": [row.lon, row.lat]},
            "properties": {
                "rank": rank,
                "score": row.score,
                "label": row.label,
                "image": row.name,
                "sighting": sightings.get(row.id),
            },
        }
        for rank, row in enumerate(store.detections(ranked=True), 1)
        if row.lat is not None
    )
    _write_object(file, {"type": "FeatureCollection"}, features=islice(features, MAX_FEATURES))


def write_viame(file: TextIO, store: Store) -> None:
    file.write("# id,image,frame,left,top,right,bottom,confidence,length,class,score\n")
    writer = csv.writer(file, lineterminator="\n")
    for row in store.detections():
        name = as_text(row.name, "./")  # still the same path
        writer.writerow((row.id, name, row.frame - 1, *row[4:8], row.score, -1, as_text(row.label), row.score))
