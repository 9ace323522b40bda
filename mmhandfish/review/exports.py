"""The confirmed animals of a scan, for spreadsheets, maps and Squidle+."""

import json
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from mmhandfish.annotations.model import BOX
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.results.reading import load_scan
from mmhandfish.results.sightings import group_sightings
from mmhandfish.review.loop import confirmed_set
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.files import atomic

COLUMNS = ["sighting", "label", "image", "x", "y", *BOX, "score", "origin", "lat", "lon"]
POINT_REACH = 0.025  # of a frame's width: the half side that a bare point is given, to match it across frames


def sightings_table(review: ScanReview) -> pd.DataFrame:
    """One row per animal and frame. Rows that are likely to be one animal share a `sighting` number."""
    records = []
    for mark in review.animals():
        box, origin = mark.place if len(mark.place) == 4 else [None] * 4, "added" if mark.score is None else "scan"
        frame = review.frame(mark.image)
        records.append([0, mark.label, mark.image, *mark.point, *box, mark.score, origin, frame["lat"], frame["lon"]])
    table, scan = pd.DataFrame(records, columns=COLUMNS), load_scan(review.path)
    scan.images = review.images
    return table.assign(sighting=group_sightings(scan, table)).sort_values("sighting", kind="stable")


def _csv(review: ScanReview) -> bytes:
    text = without_formulas(sightings_table(review)).to_csv(index=False, lineterminator="\n")
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")  # Excel needs the mark to read accents


def _geojson(review: ScanReview) -> bytes:
    """An animal whose frame has no position is a feature without a geometry, so none goes missing."""
    table = sightings_table(review).astype(object)
    features = []
    for row in table.where(table.notna(), None).to_dict("records"):
        lat, lon = row.pop("lat"), row.pop("lon")
        geometry = None if lat is None else {"type": "Point", "coordinates": [lon, lat]}
        features.append({"type": "Feature", "geometry": geometry, "properties": row})
    return json.dumps({"type": "FeatureCollection", "features": features}, allow_nan=False).encode()


def _coco(review: ScanReview) -> bytes:
    return json.dumps(confirmed_set(review).to_coco(), allow_nan=False).encode()


EXPORTS: dict[str, Callable[[ScanReview], bytes]] = {
    "confirmed.csv": _csv,
    "confirmed.geojson": _geojson,
    "confirmed.json": _coco,
}


def write_exports(review: ScanReview) -> list[Path]:
    """Write each of `EXPORTS` beside the scan."""
    for name, export in EXPORTS.items():
        with atomic(review.beside(name)) as temporary:
            temporary.write_bytes(export(review))
    return [review.beside(name) for name in EXPORTS]
