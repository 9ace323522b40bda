"""The frames that a source names, and what it says of each."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import FRAMES, HEMISPHERES, PLACE, with_columns
from mmhandfish.annotations.matching import REFERENCE
from mmhandfish.annotations.numbers import not_numbers
from mmhandfish.annotations.tables import cell_text, run_starts
from mmhandfish.annotations.times import iso_times, unix_seconds

STATED = [*dict.fromkeys([*REFERENCE, "about", "frame", "seconds", *FRAMES, "date"])]


def stated_frames(rows: pd.DataFrame, listed: pd.DataFrame | None, source: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Each distinct statement about a frame, and each row's position among them. One frame may have several.

    Args:
        listed: The frames that the source lists apart from its rows, which then only name them.
    """
    columns = ["row", *STATED, *HEMISPHERES.values()]
    given = rows.filter(columns).drop(columns=["row", "extra"], errors="ignore")
    # A frame's rows mostly follow each other, so only the first of each run is looked at.
    starts = np.any([np.arange(len(rows)) == 0, *(run_starts(values) for _, values in given.items())], axis=0)
    firsts = given[starts].assign(row=rows.get("row", pd.Series(0, rows.index))[starts])
    stated = pd.concat([listed, firsts], ignore_index=True)
    keys = given.columns.union(stated.columns.intersection(["image", "frame"])).tolist()
    groups = stated.groupby(keys, sort=False, dropna=False).ngroup().to_numpy() if keys else np.arange(len(stated))
    frames = typed_frames(stated.take(np.unique(groups, return_index=True)[1]), source)
    return frames, groups[len(stated) - len(firsts) :][starts.cumsum() - 1]


def typed_frames(text: pd.DataFrame, source: Path) -> pd.DataFrame:
    """`row` and the `STATED` columns, with a `typo` that says which part of a position is no number, and so missing."""
    text, frames = text.reset_index(drop=True), with_columns(text, ["row", *STATED], source)
    frames["typo"] = ""
    for name in text.columns.intersection(PLACE):
        cells = cell_text(text.loc[frames[name].isna() & (frames["typo"] == ""), name])
        cells = cells[not_numbers(cells.to_frame(name), frames.loc[cells.index, [name]])]
        frames.loc[cells.index, "typo"] = f"{name} is '" + cells + "'; give decimal degrees or metres"
    frames["lon"] = wrapped(frames["lon"])
    frames.loc[(frames["lat"] == 0) & (frames["lon"] == 0), ["lat", "lon"]] = np.nan  # a receiver without a fix
    frames["image"] = frames["image"].mask(frames["image"] == "", frames["url"])
    date, time = frames.pop("date"), frames["time"]
    if (date != "").any():
        day = date.str.removesuffix(" 00:00:00")  # as a workbook holds a date
        counted = day.str.fullmatch(r"\d{5}")  # as a spreadsheet shows one without its format
        day[counted] = iso_times(unix_seconds(day[counted], source).to_numpy()).str[:10].array
        frames["time"] = time.mask(time.str.fullmatch(r"(\d\d?:.*)?"), (day + " " + time).str.strip())
    return frames


def wrapped(lon: pd.Series) -> pd.Series:
    """Longitudes from -180 to 180."""
    return lon.mask(lon.abs() > 180, ((lon + 180) % 360 - 180).round(10))


def merged_frames(frames: pd.DataFrame, compared: list[str]) -> tuple[pd.DataFrame, str | None]:
    """One row for each `image`, with the first value that any gives; and the first disagreement in `compared`."""
    if frames["image"].is_unique:
        return frames, None
    frames = frames.assign(**{name: frames[name].replace("", np.nan) for name in ("time", "deployment")})
    groups, conflict = frames.groupby("image", sort=False), None
    for name in compared:
        first = groups[name].transform("first")
        differing = frames[frames[name].notna() & (frames[name] != first)]
        if len(differing) and not conflict:
            other = differing.iloc[0]
            one = frames[(frames["image"] == other["image"]) & frames[name].notna()].iloc[0]
            conflict = f"rows {one['row']} and {other['row']} give {one['image']} two values of {name}"
            conflict += f", {one[name]} and {other[name]}"
    return groups.first().reset_index(), conflict
