"""Read any annotation file into `Annotations`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations.columns import PLACE, ROWS, SIZE, frame_table, with_columns
from mmhandfish.annotations.frames import merged_frames, stated_frames
from mmhandfish.annotations.locating import NOT_FOUND, UNREADABLE, locate_frames
from mmhandfish.annotations.model import Annotations
from mmhandfish.annotations.pixels import complete_shapes, wrong_units
from mmhandfish.annotations.placing import place_rows
from mmhandfish.annotations.readers import read_source
from mmhandfish.annotations.readers.reading import MACHINE_GUESS, NEEDS_REVIEW, Reading
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.progress import say

SEAFLOOR = r"(?i)(?:^|>) *(?:physical|abiotic|substrate|sand|mud|silt|rock|rubble) *(?:>|$)"


def load_annotations(
    path: Path | str, images: Path | str | None = None, *, format: str | None = None, labels: Sequence[str] = ()
) -> Annotations:
    """Read `path`, match its rows to the files under `images`, and apply the label rules of `Annotations.select`.

    Rows that cannot be used are listed in `skipped`. Input that could be read in two ways raises `InputError`.
    """
    reading = read_source(Path(path), format)
    return _resolve(reading, Path(path), Path(images) if images else reading.images).select(labels)


class _Skips:
    """The first reason, if any, why each row cannot be used."""

    def __init__(self, problems: pd.Series) -> None:
        self.usable = (problems == "").to_numpy(copy=True)
        self.reasons = [problems[~self.usable]]

    def add(self, unusable: np.ndarray, reason: str) -> None:
        index = np.flatnonzero(unusable & self.usable)
        self.usable[index] = False
        self.reasons.append(pd.Series(reason, index, dtype="str"))

    def table(self, numbers: pd.Series) -> pd.DataFrame:
        reasons = pd.concat(self.reasons).sort_index()
        return pd.DataFrame({"row": numbers[reasons.index], "reason": reasons}).drop_duplicates(ignore_index=True)


def _resolve(reading: Reading, source: Path, images: Path | None) -> Annotations:
    rows = with_columns(reading.rows, [*ROWS, "problem"], source)
    stated, frame_of = stated_frames(reading.rows, reading.frames, source)
    if images is None and reading.units != "pixels" and len(stated):
        raise InputError(f"{source}: positions are fractions of each image's size: give the images with --images")
    found = locate_frames(stated, images, source)
    if images is None:
        found[SIZE] = stated[SIZE].where(stated[SIZE] > 0)
    has_shape = (rows["x"].notna() | rows["x1"].notna() | rows["outline"].notna()).to_numpy()

    skips = _Skips(rows["problem"])
    skips.add(wrong_units(rows, reading.units, source), "the position looks like fractions, not pixels")
    for problem in filter(None, found["problem"].unique()):
        skips.add((found["problem"] == problem).to_numpy()[frame_of], problem)
    skips.add((rows["label"] == "").to_numpy(), "no label")
    place_rows(rows, frame_of, stated, found, reading, source)
    for unusable, reason in complete_shapes(rows, found[SIZE].fillna(np.inf).to_numpy()[frame_of], skips.usable):
        skips.add(unusable, reason)
    rows["image"], rows["point_id"] = found["image"].array.take(frame_of), _point_ids(rows)
    if not pd.Index(rows["point_id"]).is_unique:
        repeated = rows[skips.usable].duplicated(["point_id", "image", "label", "x", "y"])
        skips.add(repeated.reindex(rows.index, fill_value=False).to_numpy(), "the same id and label as an earlier row")

    kept = _with_sightings(rows[ROWS], reading)[skips.usable].reset_index(drop=True)
    if reading.tracked:  # Two moments of a track may fall on one frame.
        kept = kept.drop_duplicates(["point_id", "image", "label"], ignore_index=True)
    classes = list(dict.fromkeys([*reading.classes, *sorted(kept["label"].unique())]))
    lost = rows[~skips.usable]
    was_animal = has_shape[~skips.usable] | (lost["problem"] != "") | lost["label"].isin(classes)
    shown = (found["problem"] == "") & ~found["image"].isin(_emptied(lost["image"][was_animal], kept))
    doubtful = lost["image"][lost["problem"].isin([MACHINE_GUESS, NEEDS_REVIEW])]
    stated.loc[found["image"].isin(doubtful.unique()), "finished"] = False

    sampled = _is_sample(rows, frame_of, has_shape) if reading.sampled is None else reading.sampled
    frames = _frames(stated.assign(**found[["image", *SIZE]])[shown], source)
    return Annotations(
        source,
        reading.format,
        images,
        kept,
        frame_table(frames, reading.finished and not sampled),
        skips.table(rows["row"]),
        classes,
        sampled,
        found["wanted"][found["problem"].isin([NOT_FOUND, UNREADABLE])].unique().tolist(),
        reading.info,
    )


def _emptied(images: pd.Series, kept: pd.DataFrame) -> pd.Series:
    """Those of the `images` that lost an animal and have none left. They must not pass for empty seafloor."""
    return images[~images.isin(kept["image"].unique())].drop_duplicates() if len(images) else images


def _frames(stated: pd.DataFrame, source: Path) -> pd.DataFrame:
    """One row for each frame. A doubtful position does not stop the annotations from being used, and is named."""
    if len(typos := stated[stated["typo"] != ""]):
        row, typo = typos[["row", "typo"]].iloc[0]
        say(f"{source}: row {row}: {typo}. {len(typos)} images are read without such a value")
    frames, conflict = merged_frames(stated, PLACE)
    if conflict:
        say(f"{source}: {conflict}. Each image takes its first")
    return frames


def _with_sightings(rows: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Put the number of each row's track, or of its `sighting`, in `extra`."""
    if reading.tracked:
        sightings = rows["point_id"]
    elif "sighting" in reading.rows:
        sightings = pd.to_numeric(reading.rows["sighting"], errors="coerce").round().astype("Int64")
    else:
        return rows
    pairs = zip(rows["extra"], sightings.to_numpy(object, na_value=None), strict=True)
    extra = [extra if number is None else (extra or {}) | {"sighting": number} for extra, number in pairs]
    return rows.assign(extra=pd.Series(extra, dtype=object))


def _point_ids(rows: pd.DataFrame) -> pd.Series:
    """The source's ids, as integers if they all are; the row number where there is none."""
    ids = rows["point_id"]
    if ids.isna().all():
        return rows["row"]
    ids = ids.astype("str").fillna("")
    if not ids.str.isdecimal().all():
        ids = ids.str.removesuffix(".0").mask(ids == "", rows["row"].astype("str"))
    return ids.astype("int64[pyarrow]").astype(int) if ids.str.fullmatch(r"0|[1-9]\d{0,17}").all() else ids


def _is_sample(rows: pd.DataFrame, frame_of: np.ndarray, has_shape: np.ndarray) -> bool:
    """Whether these are sample points: some label bare seafloor, or most frames have the same five or more."""
    counts = np.bincount(frame_of[has_shape | (rows["problem"] != "").to_numpy()])
    counts = counts[counts > 0]
    usual = np.bincount(counts, minlength=1).argmax()
    if len(counts) >= 3 and usual >= 5 and np.mean(counts == usual) >= 0.8:
        return True
    names = rows[["label", "lineage"]] if has_shape.all() else rows.loc[has_shape, ["label", "lineage"]]
    return any(pd.Series(values.unique()).str.contains(SEAFLOOR).any() for _, values in names.items())
