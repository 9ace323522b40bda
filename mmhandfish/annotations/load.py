"""Read any annotation file into `Annotations`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import ROWS, SIZE, frame_table, with_columns
from mmhandfish.annotations.frames import distinct_frames, locate
from mmhandfish.annotations.model import Annotations
from mmhandfish.annotations.pixels import complete_shapes, scale, wrong_units
from mmhandfish.annotations.readers import read_source
from mmhandfish.annotations.readers.reading import Reading
from mmhandfish.utils.progress import say

SEAFLOOR = r"(?i)(?:^|>) *(?:physical|abiotic|substrate|sand|mud|silt|rock|rubble) *(?:>|$)"


def load_annotations(
    path: Path | str, images: Path | str | None = None, *, format: str | None = None, labels: Sequence[str] = ()
) -> Annotations:
    """Read `path`, match its rows to the files under `images`, and apply the label rules of `Annotations.select`.

    Rows that cannot be used are listed in `skipped`. Input that could be read in two ways raises `InputError`.
    """
    path, images = Path(path), Path(images) if images else None
    reading = read_source(path, format)
    if images is None and reading.format == "cpce":
        images = path if path.is_dir() else path.parent
    return _resolve(reading, path, images).select(labels)


class _Verdicts:
    """The first reason, if any, why each row cannot be used."""

    def __init__(self, problems: pd.Series) -> None:
        self.usable = (problems == "").to_numpy(copy=True)
        self.reasons = [problems[~self.usable]]

    def skip(self, unusable: np.ndarray, reason: str) -> None:
        index = np.flatnonzero(unusable & self.usable)
        self.usable[index] = False
        self.reasons.append(pd.Series(reason, index, dtype="str"))

    def skipped(self, numbers: pd.Series) -> pd.DataFrame:
        reasons = pd.concat(self.reasons).sort_index()
        return pd.DataFrame({"row": numbers[reasons.index], "reason": reasons}).reset_index(drop=True)


def _resolve(reading: Reading, source: Path, images: Path | None) -> Annotations:
    rows = with_columns(reading.rows, [*ROWS, "problem"], source)
    frames, frame_of = distinct_frames(reading.rows, reading.frames, source)
    if (typos := frames.loc[frames["typo"] != "", ["row", "typo"]]).size:
        say(f"{source}: row {typos.iloc[0, 0]}: {typos.iloc[0, 1]}. {len(typos)} images are read without such a value")
    names, size = locate(frames, reading.units, source, images)
    unnamed, found = (frames["image"] == "").to_numpy(), names.notna().to_numpy()
    readable = found & (size[:, 0] != 0)
    placed = (rows["x"].notna() | rows["x1"].notna() | rows["outline"].notna() | (rows["problem"] != "")).to_numpy()

    verdicts = _Verdicts(rows["problem"])
    verdicts.skip(wrong_units(rows, reading.units, source), "the position looks like fractions, not pixels")
    verdicts.skip(unnamed[frame_of], "no image name")
    verdicts.skip(~found[frame_of], "image not found")
    verdicts.skip(~readable[frame_of], "image not readable")
    verdicts.skip((rows["label"] == "").to_numpy(), "no label")
    if reading.units != "pixels":
        scale(rows, (size if reading.units == "fractions" else size / frames[SIZE].to_numpy()).take(frame_of, axis=0))
    for unusable, reason in complete_shapes(
        rows, np.where(size > 0, size, np.inf).take(frame_of, axis=0), verdicts.usable
    ):
        verdicts.skip(unusable, reason)
    rows["image"], rows["point_id"] = names.array.take(frame_of), _point_ids(rows)
    if not pd.Index(rows["point_id"]).is_unique:
        repeated = rows[verdicts.usable].duplicated(["point_id", "image", "label", "x", "y"])
        verdicts.skip(
            repeated.reindex(rows.index, fill_value=False).to_numpy(), "the same id and label as an earlier row"
        )

    usable = verdicts.usable
    kept = (rows[ROWS] if usable.all() else rows.loc[usable, ROWS]).reset_index(drop=True)
    classes = reading.classes or sorted(kept["label"].unique())
    shown = readable.copy()
    if not usable.all():
        # A frame whose animals were all skipped must not pass for empty seafloor.
        shown[frame_of[~usable & (placed | rows["label"].isin(classes).to_numpy())]] = False
        shown[frame_of[usable]] = True
    missing = frames["image"][~readable & ~unnamed].unique().tolist()
    sampled = _is_sample(rows, frame_of[placed]) if reading.sampled is None else reading.sampled
    frames = frame_table(frames.assign(image=names, width=size[:, 0], height=size[:, 1])[shown], not sampled)
    skipped = verdicts.skipped(rows["row"])
    return Annotations(source, reading.format, images, kept, frames, skipped, classes, sampled, missing, reading.info)


def _point_ids(rows: pd.DataFrame) -> pd.Series:
    """The source's ids, as integers if they all are; the row number where there is none."""
    ids = rows["point_id"]
    if ids.isna().all():
        return rows["row"]
    ids = ids.astype("str").fillna("")
    if not ids.str.isdecimal().all():
        ids = ids.str.removesuffix(".0").mask(ids == "", rows["row"].astype("str"))
    return ids.astype("int64[pyarrow]").astype(int) if ids.str.fullmatch(r"0|[1-9]\d{0,17}").all() else ids


def _is_sample(rows: pd.DataFrame, frame_of: np.ndarray) -> bool:
    """Whether these are sample points: some label bare seafloor, or most frames have the same five or more."""
    counts = np.bincount(frame_of)
    counts = counts[counts > 0]
    usual = np.bincount(counts, minlength=1).argmax()
    if len(counts) >= 3 and usual >= 5 and np.mean(counts == usual) >= 0.8:
        return True
    return any(pd.Series(rows[name].unique()).str.contains(SEAFLOOR).any() for name in ("label", "lineage"))
