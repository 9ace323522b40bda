"""The images that a source names: which they are, where they are stored and how large they are."""

from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import FRAMES, SIZE, with_columns
from mmhandfish.annotations.matching import REFERENCE, as_path, match_images
from mmhandfish.annotations.numbers import not_numbers
from mmhandfish.annotations.sizes import image_sizes
from mmhandfish.annotations.tables import as_text, run_starts
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import list_images


def distinct_frames(rows: pd.DataFrame, listed: pd.DataFrame | None, source: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """The distinct images, from the source's own list or else from its rows, and each row's position among them.

    An image's `typo` says which part of its position is no number, and so is missing.
    """
    names = list(dict.fromkeys(["row", *REFERENCE, *FRAMES, "date"]))
    if listed is not None:
        frames = pd.concat([listed, pd.DataFrame({"row": [0], "image": [""]})])
        frames = frames.astype({"image": "str"}).drop_duplicates("image")
        frame_of = pd.Index(frames["image"]).get_indexer(with_columns(rows, ["image"], source)["image"])
    else:
        # An image's rows mostly follow each other, so only the first of each run is looked at.
        keys = [name for name in REFERENCE if name == "image" or name in rows]
        starts = np.any([run_starts(column) for _, column in rows.reindex(columns=keys).items()], axis=0)
        runs = with_columns(rows.filter(keys)[starts], keys, source).groupby(keys, sort=False).ngroup().to_numpy()
        frame_of = runs[starts.cumsum() - 1]
        frames = rows.filter(names)[np.diff(np.maximum.accumulate(frame_of), prepend=-1) > 0]
    typed, frames = frames.reset_index(drop=True), with_columns(frames, names, source)
    frames["typo"] = ""
    for name in typed.columns.intersection(["lat", "lon", "depth", "altitude"]):
        if (absent := frames[name].isna() & (frames["typo"] == "")).any():
            text = as_text(typed.loc[absent, name])
            text = text[not_numbers(text.to_frame(name), frames.loc[absent, [name]])]
            frames.loc[text.index, "typo"] = f"{name} is '" + text + "'; give decimal degrees or metres"
    frames["image"] = frames["image"].mask(frames["image"] == "", frames["url"])
    undated = frames["time"].str.fullmatch(r"(\d\d?:.*)?")
    frames["time"] = frames["time"].mask(undated, (frames.pop("date") + " " + frames["time"]).str.strip())
    return frames, frame_of


def locate(frames: pd.DataFrame, units: str, source: Path, images: Path | None) -> tuple[pd.Series, np.ndarray]:
    """Each frame's path (missing if not found), and (n, 2) widths and heights: NaN if unknown, 0 if unreadable."""
    stated = frames[SIZE].to_numpy(float, copy=True)
    stated[~(stated > 0)] = np.nan
    if images is None:
        if units != "pixels" and len(frames):
            raise InputError(f"{source}: positions are fractions of each image's size: give the images with --images")
        names = frames["image"].map(as_path).astype("str")
        repeated = names.duplicated(keep=False) & (frames["deployment"] != "")
        return names.mask(repeated, frames["deployment"] + "/" + names).mask(names == ""), stated

    matches = match_images(frames, list_images(images), source)
    names, size = pd.Series(matches, dtype="str"), np.full_like(stated, np.nan)
    size[names.notna()] = image_sizes(images, list(filter(None, matches)))
    readable = np.flatnonzero(size[:, 0] > 0)
    ratio = stated[readable] / size[readable]
    differs = abs(ratio[:, 0] / ratio[:, 1] - 1) > 0.01 if units == "stated" else (abs(ratio - 1) > 0).any(axis=1)
    for i in readable[differs]:
        raise InputError(
            f"{source}: {names[i]} is {size[i, 0]:.0f}×{size[i, 1]:.0f} px, but was annotated as "
            f"{stated[i, 0]:.0f}×{stated[i, 1]:.0f}. Use the images that were annotated, neither resized nor rotated"
        )
    return names, size
