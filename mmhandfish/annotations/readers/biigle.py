"""BIIGLE's CSV reports of images and videos, and its full report. It ignores EXIF orientation."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mmhandfish.annotations.readers.layout import FRAME, Layout, aliases, json_cell
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.annotations.readers.shapes import shape_columns
from mmhandfish.annotations.readers.tracks import Track, track_rows
from mmhandfish.annotations.tables import cell_text

CSV_COLUMNS = FRAME | aliases(
    image="filename videofilename",
    image_id="imageid videoid",
    label="labelname",
    shape="shapename",
    points="points",
    key_frames="frames",
    point_id="annotationid",
    lineage="labelhierarchy",
    attributes="attributes",
)
FULL_COLUMNS = aliases(
    image="imagefilename", point_id="annotationid", shape="annotationshape", x="xradius", y="y", labels="labels"
)


def _csv(rows: pd.DataFrame, source: Path) -> Reading:
    rows = rows.assign(image=cell_text(rows["image"]))
    if "image_id" in rows and "file" in rows:  # Two volumes of a project may each have an IMG_0001.jpg.
        namesakes = rows.groupby("image")["image_id"].transform("nunique") > 1
        volumes = rows.groupby("image_id")["file"].transform("first").str.replace(r"^\d+[-_]", "", regex=True)
        rows["deployment"] = volumes.where(namesakes, "")
    if "attributes" in rows:
        cells = rows["attributes"].fillna("")
        known = pd.DataFrame.from_dict({text: _attributes(json_cell(text)) for text in cells.unique()}, orient="index")
        rows = rows.assign(**known.dropna(axis=1, how="all").reindex(cells).set_axis(rows.index))
    if "key_frames" not in rows:
        return Reading("biigle", _with_shapes(rows, list(map(json_cell, rows["points"]))), sampled=None)

    columns = rows.drop(columns=["shape", "points", "key_frames"]).to_dict("records")
    times = map(json_cell, cell_text(rows["key_frames"]))
    table, followed = track_rows(
        list(map(Track, columns, rows["shape"], map(json_cell, rows["points"]), times, strict=True))
    )
    return Reading("biigle", table, finished=followed, tracked=True)


def _attributes(attributes: Any) -> dict[str, float]:
    """Size, altitude and depth. BIIGLE's `gps_altitude` is negative below the surface; a video's values are lists."""
    fields = attributes if isinstance(attributes, dict) else {}
    metadata = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    values = [
        fields.get("width"),
        fields.get("height"),
        metadata.get("distance_to_ground"),
        metadata.get("gps_altitude"),
    ]
    width, height, altitude, elevation = (
        pd.to_numeric(value, errors="coerce") if isinstance(value, int | float | str) else np.nan for value in values
    )
    return {"width": width, "height": height, "altitude": altitude, "depth": -elevation if elevation < 0 else np.nan}


def _with_shapes(rows: pd.DataFrame, coordinates: list[Any]) -> pd.DataFrame:
    shapes = pd.DataFrame(list(map(shape_columns, rows["shape"], coordinates, strict=True)), rows.index)
    if "problem" in shapes:
        rows["problem"] = shapes.pop("problem").fillna(rows["problem"])
    return rows.join(shapes)


def _full(rows: pd.DataFrame, source: Path) -> Reading:
    """An annotation has a line for each vertex, and its labels' paths in one cell."""
    starts = cell_text(rows["image"]) != ""
    vertices = np.split(rows[["x", "y"]].to_numpy(), np.flatnonzero(starts))[1:]
    rows = _with_shapes(rows[starts].drop(columns=["x", "y"]), [values[~np.isnan(values)] for values in vertices])
    rows = rows.assign(lineage=[cell.split(" ,") for cell in rows["labels"]]).explode("lineage", ignore_index=True)
    rows["label"] = rows["lineage"].astype("str").str.replace(".* > ", "", regex=True)
    return Reading("biigle", rows, sampled=None)


CSV_REPORT = Layout("biigle", CSV_COLUMNS, ["image", "label", "shape", "points"], _csv, shared=True)
FULL_REPORT = Layout("biigle", FULL_COLUMNS, ["image", "shape", "x", "y", "labels"], _full, shared=True)
