"""Divide annotated frames into sets."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.groups import frame_groups
from mmhandfish.splits.balance import balanced_choice, distance
from mmhandfish.splits.folder import claim_split, other_parts
from mmhandfish.splits.neighbours import BLOCKS, near, seconds, stretches, video_seconds
from mmhandfish.utils.errors import InputError

GROUPS = ("auto", "deployment", "time", "image")
SHARE_TOLERANCE = 0.05
MAX_ONE_SIDED = 0.1  # the share of annotations whose class a grouping may leave on one side only


@dataclass
class Split:
    """`parts` has "train" and "val", and "test" and "train_50" and so on if they were asked for."""

    parts: dict[str, Annotations]
    group: str  # what was kept together
    left_out: list[str]  # frames next to a frame of another part
    whole: Annotations

    def counts(self) -> pd.DataFrame:
        """Annotations, by class and part."""
        counts = {name: part.rows["label"].value_counts() for name, part in self.parts.items()}
        return pd.DataFrame(counts).reindex(self.parts["train"].classes).fillna(0).astype(int)

    @property
    def distance(self) -> float:
        """The Jensen-Shannon distance between the class shares of training and validation."""
        return distance(*self.counts()[["train", "val"]].to_numpy().T)

    def summary(self) -> str:
        counts = self.counts()
        shares = (counts / counts.sum().clip(lower=1)).map("{:7.1%}".format)
        table = counts.astype(str) + " " + shares
        table.loc["(images)"] = [f"{len(part.frames)}{'':8}" for part in self.parts.values()]
        lines = [table.rename_axis(None).to_string(), f"Kept together: each {self.group}"]
        lines.append(f"Jensen-Shannon distance between train and val: {self.distance:.4f}")
        if self.left_out:
            lines.append(f"Left out, being neighbours of a frame in another part: {len(self.left_out)} images")
        for name in ("train", "val"):
            if absent := counts.index[(counts[name] == 0) & counts.any(axis=1)].tolist():
                lines.append(f"Not in {name}: {', '.join(absent)}")
        return "\n".join(lines)

    def write(self, out: Path | str, overwrite: bool = False) -> None:
        """Write NAME.json for each part. With `overwrite`, an earlier split's other parts are removed."""
        with claim_split(out, self.parts, self.whole, overwrite) as outputs:
            with ExitStack() as together:
                for name, part in self.parts.items():
                    text = json.dumps(part.to_coco(), allow_nan=False)
                    together.enter_context(outputs.write(f"{name}.json")).write_bytes(text.encode())
            for path in other_parts(outputs.folder, self.parts, self.whole):
                outputs.remove(path.name)


def split_annotations(
    annotations: Annotations,
    *,
    val: float = 0.2,
    recent: float = 0,
    shots: Sequence[int] = (),
    group: str = "auto",
    gap: float = 10,
    seed: int = 0,
) -> Split:
    """Split the frames so that training and validation have the same class shares and no neighbours in common.

    Args:
        val: The validation set: a share of the frames that the test set leaves, or from 1 up a number of frames.
        recent: The test set of the most recent frames, as a share or a number.
        shots: Sizes of nested subsets of the training frames that have annotations.
        group: What stays together. "auto" takes the first of deployment, time and image that allows a good split.
        gap: Frames of a deployment that are at most this many seconds apart are neighbours.
    """
    source, frames = annotations.source, annotations.frames.sort_index()
    if group not in GROUPS:
        raise InputError(f"unknown group '{group}'. The groups are: {', '.join(GROUPS)}")
    if not (0 < val < np.inf and 0 <= recent < np.inf and gap >= 0 and seed >= 0 and min(shots, default=1) > 0):
        raise InputError("--val and --shots must be above 0, and --recent, --gap and --seed must not be negative")
    dives = pd.Series(frame_groups(frames, "dive"), frames.index, dtype="str")
    times = seconds(frames["time"], source) if recent else pd.Series(np.nan, frames.index)
    # A bare date says nothing about neighbours.
    timed = frames["time"].str.contains(r"\d:\d|\dT\d|^\d{5}[.,]\d|^\d{9}", na=False) & (group != "image")
    clock = times.where(timed) if recent else seconds(frames["time"].where(timed), source)
    if clock.nunique() < min(len(frames), 5):
        clock[:] = np.nan
    if gap and (clock.dropna() % 60 == 0).all():  # Spreadsheets drop the seconds.
        gap = max(gap, 60)
    clock = clock if group == "image" else clock.fillna(video_seconds(frames.index))

    is_test = _most_recent(times, _number(recent, len(frames)), source) if recent else np.zeros(len(frames), bool)
    if group == "deployment":
        is_test = dives.isin(dives[is_test]).to_numpy()
    rest = ~is_test & ~near(dives, clock, is_test, gap)
    wanted = _number(val, rest.sum())
    if wanted >= rest.sum():
        raise InputError(f"{source}: {rest.sum()} images are too few for {wanted} in validation and one in training")

    rng = np.random.default_rng(seed)
    is_val = np.zeros(len(frames), bool)
    groupings = _groupings(frames[rest], dives[rest], clock[rest], group, gap)
    kept_together, is_val[rest] = _validation(annotations, frames.index[rest], groupings, wanted, rng)
    is_train = rest & ~is_val & ~near(dives, clock, is_val, gap)
    if not is_train.any():
        raise InputError(f"{source}: every frame is within {gap:g} s of a validation frame; try a smaller --gap")

    names = {"train": frames.index[is_train], "val": frames.index[is_val]}
    if recent:
        names["test"] = frames.index[is_test]
    annotated = rng.permutation(names["train"][names["train"].isin(annotations.rows["image"].unique())])
    for size in sorted(shots):
        if size > len(annotated):
            raise InputError(f"{source}: {len(annotated)} annotated training images are too few for --shots {size}")
        names[f"train_{size}"] = annotated[:size]
    left_out = frames.index[~(is_train | is_val | is_test)].tolist()
    parts = {name: annotations.subset(images) for name, images in names.items()}
    return Split(parts, kept_together, left_out, annotations)


def _number(size: float, total: int) -> int:
    return max(1, round(size * total if size < 1 else size))


def _most_recent(times: pd.Series, number: int, source: Path) -> np.ndarray:
    if times.isna().any():
        raise InputError(f"{source}: {times.isna().idxmax()} has no time, so the most recent images cannot be told")
    return (times.rank(method="first") > len(times) - number).to_numpy()


def _groupings(
    frames: pd.DataFrame, dives: pd.Series, clock: pd.Series, group: str, gap: float
) -> Iterator[tuple[str, np.ndarray]]:
    """The ways to number the frames' units that `group` allows, safest first."""
    named = frames["deployment"].nunique() > 1
    if group in ("auto", "deployment"):
        unnamed = "video or folder" if video_seconds(frames.index).notna().any() else "folder"
        yield "deployment" if named else unnamed, pd.factorize(dives)[0]
    if group in ("auto", "time") and clock.notna().any():
        yield "stretch of time", stretches(dives, clock, gap)
        yield "stretch of time", stretches(dives, clock, gap, np.ceil(len(frames) / BLOCKS))
    elif group == "image" or (group == "auto" and not named):
        yield "image", np.arange(len(frames))


def _validation(
    annotations: Annotations,
    images: pd.Index,
    groupings: Iterator[tuple[str, np.ndarray]],
    wanted: int,
    rng: np.random.Generator,
) -> tuple[str, np.ndarray]:
    """The first grouping that gives a good split, else the last, and which of `images` it puts in validation."""
    rows = annotations.rows[annotations.rows["image"].isin(images)]
    frame_of, class_of = images.get_indexer(rows["image"]), pd.factorize(rows["label"], sort=True)[0]
    result = None
    for name, units in groupings:
        if units.max() == 0:
            continue
        shape = units.max() + 1, class_of.max(initial=0) + 1
        counts = sparse.csr_array((np.ones(len(rows)), (units[frame_of], class_of)), shape)
        chosen = balanced_choice(counts, np.bincount(units), wanted, rng)
        result = name, chosen[units]
        held, total = chosen @ counts, counts.sum(axis=0)
        one_sided = total[(held == 0) | (held == total)].sum() / max(len(rows), 1)
        if abs(chosen[units].sum() - wanted) <= SHARE_TOLERANCE * len(images) and one_sided <= MAX_ONE_SIDED:
            break
    if result is None:
        raise InputError(f"{annotations.source}: that --group needs two deployments or folders, or the frames' times")
    return result
