"""From what a reader found to `Annotations`: match the images, convert to pixels, and set aside unusable rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from mmhandfish.annotations.geometry import clean_outline, clip_outline, inner_point, outline_box
from mmhandfish.annotations.matching import as_path, match_images
from mmhandfish.annotations.model import BOX, POSITION, Annotations
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.annotations.sizes import image_sizes
from mmhandfish.errors import InputError
from mmhandfish.images import list_images

REFERENCE = ["image", "url", "deployment"]
SIZE = ["width", "height"]
ROWS = ["row", "point_id", "image", "label", "x", "y", *BOX, "outline", "score", "lineage", "extra"]
TEXT = {*REFERENCE, "label", "lineage", "problem", "time"}
OBJECTS = {"outline", "extra", "point_id"}


def resolve(reading: Reading, source: Path, images: Path | None) -> Annotations:
    rows = _with_columns(reading.rows, [*ROWS, "problem"])
    frames, frame_of = _frames(reading)
    stated = frames[SIZE].to_numpy(float)
    frames["name"], size = _locate(frames, reading, source, images)

    reasons = (
        rows["problem"].to_numpy(object, copy=True) if (rows["problem"] != "").any() else np.full(len(rows), "", object)
    )
    usable = (rows["problem"] == "").to_numpy(copy=True)

    def skip(unusable: np.ndarray, reason: str) -> None:
        reasons[unusable & usable] = reason
        usable[unusable] = False

    unnamed, found = (frames["image"] == "").to_numpy(), frames["name"].notna().to_numpy()
    readable = found & (size[:, 0] != 0)
    skip(unnamed[frame_of], "no image name")
    skip(~found[frame_of], "image not found")
    skip(~readable[frame_of], "image not readable")
    skip((rows["label"] == "").to_numpy(), "no label")

    if reading.units != "pixels":
        _scale(rows, (size if reading.units == "fractions" else size / stated)[frame_of])
    limits = np.where(size > 0, size, np.inf)[frame_of]
    for unusable, reason in _complete_shapes(rows, limits, usable):
        skip(unusable, reason)

    rows["image"] = frames["name"].array.take(frame_of)
    rows["point_id"] = _point_ids(rows)
    rows["row"] = rows["row"].astype(int)
    skipped = pd.DataFrame({"row": rows["row"][~usable], "reason": reasons[~usable]}).reset_index(drop=True)
    rows = (rows[ROWS] if usable.all() else rows.loc[usable, ROWS]).reset_index(drop=True)
    missing = frames["image"][~readable & ~unnamed].unique().tolist()
    frames[SIZE] = pd.DataFrame(size, columns=SIZE).round().astype("Int64")
    frames = (
        frames[readable].drop_duplicates("name").set_index("name").rename_axis("image")[[*SIZE, *POSITION, "extra"]]
    )
    frames[["time", "deployment"]] = frames[["time", "deployment"]].replace("", np.nan)
    classes = reading.classes or sorted(rows["label"].unique())
    return Annotations(
        source, reading.format, images, rows, frames, skipped, classes, reading.exhaustive, missing, reading.info
    )


def _with_columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Exactly these columns: text is "" where missing, objects are None, and numbers NaN."""
    columns = {}
    for name in names:
        if name in TEXT:
            blank = pd.array(pa.repeat(pa.scalar("", pa.large_string()), len(table)), dtype="str")
            columns[name] = table[name].astype("str").fillna("") if name in table else pd.Series(blank, table.index)
        elif name not in table:
            columns[name] = pd.Series(np.full(len(table), None if name in OBJECTS else np.nan), table.index)
        elif name == "point_id":
            columns[name] = table[name]
        elif name in OBJECTS:
            columns[name] = table[name].astype(object).where(table[name].notna(), None)
        else:
            columns[name] = pd.to_numeric(table[name], errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)
    return pd.DataFrame(columns, copy=False).reset_index(drop=True)


def _frames(reading: Reading) -> tuple[pd.DataFrame, np.ndarray]:
    """The distinct images that the source names, and each row's position among them."""
    columns = ["row", *REFERENCE, *SIZE, "lat", "lon", "depth", "altitude", "time", "extra"]
    if reading.frames is not None:
        frames = _with_columns(pd.concat([reading.frames, pd.DataFrame({"image": [""]})]), columns)
        frames = frames.drop_duplicates("image", ignore_index=True)
        return frames, pd.Index(frames["image"]).get_indexer(_with_columns(reading.rows, ["image"])["image"])
    keys = _with_columns(reading.rows, [name for name in REFERENCE if name == "image" or name in reading.rows])
    frame_of = keys.groupby(list(keys), sort=False).ngroup().to_numpy()
    first = np.flatnonzero(np.diff(np.maximum.accumulate(frame_of), prepend=-1))
    return _with_columns(reading.rows.drop(columns="extra", errors="ignore").iloc[first], columns), frame_of


def _locate(frames: pd.DataFrame, reading: Reading, source: Path, images: Path | None) -> tuple[pd.Series, np.ndarray]:
    """Each frame's path (missing if not found) and its (n, 2) width and height: NaN if unknown, 0 if unreadable."""
    stated = frames[SIZE].to_numpy(float, copy=True)
    stated[~(stated > 0)] = np.nan
    if images is None:
        if reading.units == "stated" or (reading.units == "fractions" and np.isnan(stated).any()):
            raise InputError(f"{source}: {reading.format} positions depend on each image's size: give --images")
        names = frames["image"].map(as_path).astype("str")
        repeated = names.duplicated(keep=False) & (frames["deployment"] != "")
        return names.mask(repeated, frames["deployment"] + "/" + names).mask(names == ""), stated

    names = pd.Series(match_images(frames, list_images(images), source), dtype="str")
    size = np.full_like(stated, np.nan)
    size[names.notna()] = np.reshape(image_sizes(images, names.dropna().tolist()), (-1, 2))
    if reading.units == "pixels":
        for index in np.flatnonzero((abs(stated - size) > 0).any(axis=1) & (size[:, 0] > 0))[:1]:
            raise InputError(
                f"{source}: {names[index]} is {size[index, 0]:.0f}×{size[index, 1]:.0f} px, but the annotations were "
                f"made on {stated[index, 0]:.0f}×{stated[index, 1]:.0f} px. Use the images that were annotated"
            )
    return names, size


def _scale(rows: pd.DataFrame, factors: np.ndarray) -> None:
    """Multiply each row's coordinates by its (n, 2) x and y factors."""
    for name in ("x", "y", *BOX):
        rows[name] *= factors[:, "xy".index(name[0])]
    outlines = rows["outline"].to_numpy(copy=True)
    for i in np.flatnonzero(pd.notna(outlines)):
        outlines[i] = [(np.reshape(polygon, (-1, 2)) * factors[i]).ravel().tolist() for polygon in outlines[i]]
    rows["outline"] = outlines


def _complete_shapes(rows: pd.DataFrame, limits: np.ndarray, usable: np.ndarray) -> list[tuple[np.ndarray, str]]:
    """Give outlines a box and boxes a point, within the (n, 2) image sizes. Returns the rows that fail, and why."""
    points, boxes = rows[["x", "y"]].to_numpy(copy=True), rows[BOX].to_numpy(copy=True)
    outlines = rows["outline"].to_numpy(copy=True)
    has_point = ~np.isnan(points).any(axis=1)
    outlined = np.flatnonzero(pd.notna(outlines) & usable)
    for i in outlined:
        extent = outline_box(outlines[i])
        outlines[i] = clean_outline(outlines[i])
        if np.isnan(boxes[i]).any():
            boxes[i] = extent
        if outlines[i] and (min(extent) < 0 or extent[2] > limits[i, 0] or extent[3] > limits[i, 1]):
            outlines[i] = clip_outline(outlines[i], *np.minimum(limits[i], extent[2:]))

    has_box, empty = ~np.isnan(boxes).any(axis=1), np.zeros(len(rows), bool)
    corners = np.sort(boxes[has_box].reshape(-1, 2, 2), axis=1).clip(0, limits[has_box, None])
    boxes[has_box] = corners.reshape(-1, 4)
    empty[has_box] = (corners[:, 0] == corners[:, 1]).any(axis=1)
    boxes[empty | ~has_box], outlines[empty] = np.nan, None
    points[~has_point] = (boxes[~has_point, :2] + boxes[~has_point, 2:]) / 2
    for i in outlined[~has_point[outlined]]:
        if outlines[i]:
            points[i] = inner_point(outlines[i], tuple(boxes[i]))

    rows[["x", "y"]], rows[BOX], rows["outline"] = points, boxes, outlines
    return [
        (~has_point & ~has_box, "no position (a whole-frame label)"),
        (~has_point & empty, "the box has no area inside the image"),
        (((points < 0) | (points > limits)).any(axis=1), "the point is outside the image"),
    ]


def _point_ids(rows: pd.DataFrame) -> pd.Series:
    """The source's ids, as integers if they all are; the row number where there is none."""
    ids, numbers = rows["point_id"], rows["row"].astype(int)
    if ids.isna().all():
        return numbers
    ids = ids.astype("str").str.removesuffix(".0")
    ids = ids.mask(ids.isna() | (ids == ""), numbers.astype("str"))
    return ids.astype("int64[pyarrow]").astype(int) if ids.str.fullmatch(r"0|[1-9]\d{0,17}").all() else ids
