"""Where and when each frame was taken, from a table that names the frames or from a log of times."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import PLACE, POSITION
from mmhandfish.annotations.containers import open_parts
from mmhandfish.annotations.frames import merged_frames, typed_frames
from mmhandfish.annotations.logs import MAX_GAP, Log
from mmhandfish.annotations.matching import match_references
from mmhandfish.annotations.readers.navigation import position_rows
from mmhandfish.annotations.readers.reading import numbered_on
from mmhandfish.annotations.times import dashed
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.images import SUFFIXES
from mmhandfish.utils.names import is_video, split_frame


def read_positions(
    path: Path | str,
    names: Sequence[str],
    times: Callable[[str], datetime | None] | None = None,
    *,
    time_zone: str | None = None,
    clock_offset: float = 0.0,
    max_gap: float = MAX_GAP,
) -> pd.DataFrame:
    """`lat`, `lon`, `depth`, `altitude`, `time` (text), `deployment` and Squidle+'s `media_id`, indexed by `names`.

    What the file does not give for a frame is missing.

    Args:
        path: A table with a row for each image or video, or a log in CSV or GPX, which is interpolated.
        names: The frames' POSIX paths under an image folder.
        times: When a frame was taken, by the camera's clock. It is asked only for a log.
        time_zone: That clock's, such as "Australia/Hobart" or "+10". It replaces any that `times` states.
        clock_offset: Seconds to add to that clock.
        max_gap: Seconds between two fixes of a log beyond which the frames between them get no position.
    """
    path, index = Path(path), pd.Index(names, name="image", dtype="str")
    tables = [rows for part in open_parts(path) if (rows := position_rows(part)) is not None]
    if not tables:
        raise InputError(f"{path}: no header with an image or time column and one of: {', '.join(PLACE)}")
    text = numbered_on(tables).fillna("").reset_index(drop=True)
    rows = typed_frames(text, path).assign(media_id=pd.to_numeric(text.get("media_id", np.nan), errors="coerce"))
    rows["typo"] = rows["typo"].mask(text["problem"] != "", text["problem"])
    if rows["depth"].max() <= 0:  # Some vehicles count upwards.
        rows["depth"] = rows["depth"].abs()
    named = rows.assign(image=_named_files(rows, list(names), path), time=dashed(rows["time"])).dropna(subset="image")
    in_videos = named[named["image"].map(is_video).astype(bool)]
    is_timeline = (in_videos.groupby("image")["time"].nunique() > 1).any()
    of_other_frames = (rows["url"] != "").any() or rows["image"].str.lower().str.endswith(SUFFIXES).any()

    if len(named) and not is_timeline:
        table = _by_name(named, index, path)
    elif times and (rows.empty or (rows["time"] != "").any()) and (is_timeline or not of_other_frames):
        rows.loc[text["problem"] != "", PLACE] = np.nan
        table = Log.of(rows, path).place(list(map(times, names)), time_zone, clock_offset, max_gap)
    elif len(names):
        raise InputError(f"{path}: no row names any of the frames, such as {names[0]}")
    else:
        table = pd.DataFrame()
    return table.set_axis(index).reindex(columns=[*POSITION, "media_id"]).astype({"media_id": "Int64"})


def _named_files(rows: pd.DataFrame, names: list[str], path: Path) -> pd.Series:
    """The frame, or else the whole video, that each row names."""
    matches = match_references(rows, names, path)
    videos = list(dict.fromkeys(file for file, seconds in map(split_frame, names) if seconds is not None))
    return matches.fillna(match_references(rows[matches.isna()], videos, path)) if videos else matches


def _by_name(named: pd.DataFrame, names: pd.Index, path: Path) -> pd.DataFrame:
    if len(typos := named[named["typo"] != ""]):
        raise InputError(f"{path}: row {typos['row'].iloc[0]}: {typos['typo'].iloc[0]}")
    frames, conflict = merged_frames(named, POSITION)
    if conflict:
        raise InputError(f"{path}: {conflict}. Keep one row, or give each image its folder")
    frames = frames.set_index("image")[[*POSITION, "media_id"]].replace("", np.nan)
    of_video = frames.assign(time=np.nan).reindex([split_frame(name)[0] for name in names]).set_axis(names)
    return frames.reindex(names).fillna(of_video)
