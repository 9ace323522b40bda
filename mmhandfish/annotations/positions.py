"""Where and when each frame was taken, from a Squidle+ media export or any table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import POSITION
from mmhandfish.annotations.containers import open_document, open_texts
from mmhandfish.annotations.frames import distinct_frames
from mmhandfish.annotations.matching import match_images
from mmhandfish.annotations.readers.tabular import FRAME
from mmhandfish.annotations.tables import Table, find_columns
from mmhandfish.utils.errors import InputError

COLUMNS = FRAME | {
    "image": [*FRAME["image"], "key", "name", "pathbest", "frame"],
    "media_id": ["pointmediaid", "mediaid"],
}


def read_positions(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """`lat`, `lon`, `depth`, `altitude`, `time` (text), `deployment` and Squidle+'s `media_id`, indexed by `names`.

    `names` are POSIX paths under an image folder. What the table does not give for a frame is missing.
    """

    def is_header(headings: list[str]) -> bool:
        found = find_columns(headings, COLUMNS)
        return "image" in found and len(set(found.values())) > 1

    parts = []
    for text in open_texts(path, open_document(path)):
        if table := Table.find(path, text, is_header):
            from_squidle = "key" in table.headings or "pathbest" in table.headings
            parts.append(table.read(COLUMNS | {"media_id": [*COLUMNS["media_id"], *["id"] * from_squidle]}))
    if not parts:
        raise InputError(f"{path}: no header with an image column and one of: {', '.join(POSITION)}")
    rows = pd.concat(parts, ignore_index=True).fillna("")
    for row, problem in rows.loc[rows["problem"] != "", ["row", "problem"]].to_numpy():
        raise InputError(f"{path}: row {row}: {problem}")

    frames, frame_of = distinct_frames(rows, None, path)
    first = rows.take(np.unique(frame_of, return_index=True)[1]).reset_index(drop=True)
    frames["media_id"] = pd.to_numeric(first.get("media_id", np.nan), errors="coerce")
    frames["image"] = pd.Series(match_images(frames, names, path), dtype="str")
    matched = frames["image"].notna()
    if names and not matched.any():
        raise InputError(f"{path}: no row names any of the frames, such as {names[0]}")
    for row, typo in frames.loc[(frames["typo"] != "") & matched, ["row", "typo"]].to_numpy():
        raise InputError(f"{path}: row {row}: {typo}")
    frames = frames[matched].drop_duplicates("image").set_index("image")[[*POSITION, "media_id"]]
    frames[["time", "deployment"]] = frames[["time", "deployment"]].replace("", np.nan)
    return frames.reindex(pd.Index(names, name="image", dtype="str")).astype({"media_id": "Int64"})
