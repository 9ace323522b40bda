"""The columns of `Annotations.rows` and `Annotations.frames`, and their types."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.numbers import to_degrees, to_numbers, to_seconds, without_thousands
from mmhandfish.annotations.tables import cell_text

BOX = ["x1", "y1", "x2", "y2"]
SIZE = ["width", "height"]
PLACE = ["lat", "lon", "depth", "altitude"]
POSITION = [*PLACE, "time", "deployment"]
ROWS = ["row", "point_id", "image", "label", "x", "y", *BOX, "outline", "score", "lineage", "extra"]
FRAMES = [*SIZE, *POSITION, "finished", "extra"]

TEXT = {"image", "url", "about", "deployment", "label", "lineage", "problem", "time", "date"}
OBJECTS = {"outline", "extra", "point_id", "finished"}
HEMISPHERES = {"lat": "lat_side", "lon": "lon_side"}  # the columns that may hold N or S, and E or W
LIMITS = {"lat": 90, "lon": 360, "depth": 11_000}  # Larger values are no position.
WHOLE = {"frame", *SIZE}
BELIEVABLE = LIMITS | {"frame": 10**7, "seconds": 86_400, "width": 50_000, "height": 50_000}


def with_columns(table: pd.DataFrame, names: list[str], source: Path) -> pd.DataFrame:
    """The table with exactly these columns. Where missing, text is "", objects are None and numbers are NaN."""
    table = table.reset_index(drop=True)
    return pd.DataFrame({name: _column(table, name, source) for name in names}, table.index, copy=False)


def _column(table: pd.DataFrame, name: str, source: Path) -> pd.Series:
    if name not in table:
        if name in OBJECTS:
            return pd.Series(np.full(len(table), None), dtype=object)
        return pd.Series("" if name in TEXT else 0 if name == "row" else np.nan, table.index)
    values = table[name]
    if name in ("row", "point_id"):
        return values
    if name in TEXT:
        return values.fillna("") if values.dtype == "str" else cell_text(values)
    if name in OBJECTS:
        return values.astype(object).where(values.notna(), None)
    if not pd.api.types.is_numeric_dtype(values):
        text = table[["row"]].assign(**{name: cell_text(values)})
        if name in WHOLE:
            text[name] = without_thousands(text[name])
        values = to_numbers(text, [name], source, BELIEVABLE.get(name, 0))[name]
        if name in HEMISPHERES:
            sides = cell_text(table[HEMISPHERES[name]]) if HEMISPHERES[name] in table else None
            values = to_degrees(text[name], sides, values)
        elif name == "seconds":
            values = values.fillna(to_seconds(text[name]))
    return values.astype(float).mask(values.abs() > LIMITS.get(name, 1e12))


def frame_table(frames: pd.DataFrame, finished: bool) -> pd.DataFrame:
    """`Annotations.frames`, from the result of `with_columns`. Frames that do not say are `finished` or not."""
    frames = frames.drop_duplicates("image").set_index("image")[FRAMES]
    frames[SIZE] = frames[SIZE].round().astype("Int64")
    frames[["time", "deployment"]] = frames[["time", "deployment"]].replace("", np.nan)
    return frames.assign(finished=frames["finished"].fillna(finished).astype(bool))
