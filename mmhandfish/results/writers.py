"""CSV, COCO and GeoJSON files of a scan's table. Each is written a part at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish import __version__
from mmhandfish.annotations import BOX
from mmhandfish.annotations.coco import coco_file, stream_json
from mmhandfish.annotations.tables import without_formulas
from mmhandfish.results.scan import FORMAT_VERSION, NUMBERS, PART, TEXTS, Scan

DESCRIPTION = "Detections by mmhandfish"


def records(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Each row as plain Python values, with None for the missing ones."""
    for start in range(0, len(table), PART):
        columns = [table[name].iloc[start : start + PART].to_numpy(object, na_value=None) for name in table]
        yield from (dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True))


def is_ascii(table: pd.DataFrame) -> bool:
    """Whether all of the table's text is plain ASCII."""
    return all(texts.dropna().str.isascii().all() for _, texts in table.select_dtypes("str").items())


def write_csv(path: Path, parts: Iterable[pd.DataFrame], ascii_only: bool) -> None:
    """Write the parts of a table as one file, in which no cell is a formula.

    Excel needs a byte-order mark to read accents. Some scripts trip over it, so a file that is `ascii_only` has none.
    """
    with path.open("w", encoding="utf-8" if ascii_only else "utf-8-sig", newline="") as file:
        for number, part in enumerate(parts):
            without_formulas(part).to_csv(file, index=False, header=number == 0, lineterminator="\n")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """`write_csv` for a whole table."""
    write_csv(path, [table], is_ascii(table))


def write_geojson(path: Path, parts: Iterable[pd.DataFrame]) -> None:
    """A point for each row, at its `lat` and `lon`. A row without them is a feature without a geometry."""

    def features() -> Iterator[dict[str, Any]]:
        for part in parts:
            for row in records(part):
                lat, lon = row.pop("lat"), row.pop("lon")
                point = None if lat is None or lon is None else {"type": "Point", "coordinates": [lon, lat]}
                named = {"id": row.pop("id")} if "id" in row else {}
                yield {"type": "Feature", **named, "geometry": point, "properties": row}

    with path.open("w", encoding="utf-8", newline="") as file:
        stream_json(file, {"type": "FeatureCollection", "features": features()})


def write_coco(path: Path, scan: Scan) -> None:
    def frames() -> Iterator[dict[str, Any]]:
        table = scan.frames[[*NUMBERS, *TEXTS]].astype({"width": int, "height": int}).reset_index()
        for frame, motion in zip(records(table), scan.motion.reshape(-1, 6), strict=True):
            extra = {} if np.isnan(motion[0]) else {"extra": {"motion": motion.tolist()}}
            yield {key: value for key, value in frame.items() if value is not None} | extra

    def detections() -> Iterator[dict[str, Any]]:
        for part in scan.tables(np.arange(len(scan.scores))):
            for row in records(part[["image", "label", *BOX, "score", "sighting"]]):
                yield row | {"extra": {"sighting": row["sighting"]}} if row["sighting"] else row

    info = {
        **scan.info,
        "format_version": FORMAT_VERSION,
        "images": scan.images and str(scan.images),
        "failed": scan.failed,
    }
    with path.open("w", encoding="utf-8", newline="") as file:
        stream_json(
            file,
            coco_file(frames(), detections(), scan.classes, {"description": f"{DESCRIPTION} {__version__}"} | info),
        )
