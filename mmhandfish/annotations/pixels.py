"""Check every row's geometry against its image, and give it the point and box that it lacks."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import BOX
from mmhandfish.annotations.geometry import clip_outline, inner_point, outline_box
from mmhandfish.utils.errors import InputError


def wrong_units(rows: pd.DataFrame, units: str, source: Path) -> np.ndarray:
    """The stray rows of fractions in a file of pixels. A file that is mostly in the other unit is refused."""
    columns = [rows[name].to_numpy() for name in ("x", "y", *BOX)]
    largest = np.fmax.reduce([column for column in columns if not np.isnan(column).all()] or columns[:1])
    if units == "fractions":
        suspect, fix = largest > 2, "pixels, where fractions of the image are expected. For a table, use --format table"
    else:
        suspect, fix = (
            largest <= 1,
            "fractions of the image, where pixels are expected. For a table, use --format fractions",
        )
        suspect[suspect] = np.any([column[suspect] % 1 > 0 for column in columns], axis=0)
    if suspect.sum() > (largest <= 2 if units == "fractions" else largest > 1).sum():
        raise InputError(f"{source}: row {rows['row'][suspect.argmax()]}: the positions look like {fix}")
    return suspect & (units == "pixels")


def complete_shapes(rows: pd.DataFrame, limits: np.ndarray, usable: np.ndarray) -> list[tuple[np.ndarray, str]]:
    """Give outlines a box and boxes a point, within the (n, 2) image sizes. Returns the rows that fail, and why."""
    malformed, empty = np.zeros((2, len(rows)), bool)
    shaped = np.flatnonzero((rows["x1"].notna() | rows["outline"].notna()).to_numpy() & usable)
    if len(shaped):
        points, boxes = rows[["x", "y"]].to_numpy(copy=True), rows[BOX].to_numpy(copy=True)
        outlines = rows["outline"].to_numpy(copy=True)
        outlined = shaped[pd.notna(outlines[shaped])]
        for i in outlined:
            try:
                extent = outline_box(outlines[i])
                outlines[i] = clip_outline(outlines[i], extent, limits[i])
            except ValueError, TypeError, KeyError, OverflowError:
                outlines[i], malformed[i] = None, True
            else:
                boxes[i] = extent if np.isnan(boxes[i]).any() else boxes[i]

        dots = shaped[(boxes[shaped, :2] == boxes[shaped, 2:]).all(axis=1) & boxes[shaped].any(axis=1)]
        points[dots] = np.where(np.isnan(points[dots]), boxes[dots, :2], points[dots])  # a point, as a box of no size
        corners = np.sort(boxes[shaped].reshape(-1, 2, 2), axis=1).clip(0, limits[shaped, None])
        boxes[shaped], empty[shaped] = corners.reshape(-1, 4), ~(corners[:, 0] < corners[:, 1]).all(axis=1)
        boxes[empty], outlines[empty] = np.nan, None
        pointless = np.isnan(points).any(axis=1)
        points[pointless] = (boxes[pointless, :2] + boxes[pointless, 2:]) / 2
        for i in outlined[pointless[outlined]]:
            try:
                points[i] = inner_point(outlines[i], tuple(boxes[i])) if outlines[i] else points[i]
            except ValueError:
                malformed[i] = True
        rows[["x", "y"]], rows[BOX], rows["outline"] = points, boxes, pd.Series(outlines, dtype=object)

    x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
    unplaced = np.isnan(x) | np.isnan(y)
    return [
        (malformed, "the outline is malformed"),
        (unplaced & empty, "the box or outline has no area inside the image"),
        (unplaced, "no position (a whole-frame label)"),
        ((x < 0) | (y < 0) | (x > limits[:, 0]) | (y > limits[:, 1]), "the point is outside the image"),
    ]
