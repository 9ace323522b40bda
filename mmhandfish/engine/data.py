"""The sets that a run trains on, and the COCO files in which it keeps them."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.engine.anonymous import without_places
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.runs.samples import AS_SEEN
from mmhandfish.utils.files import fingerprint, write_json
from mmhandfish.utils.images import content_id
from mmhandfish.utils.progress import say


@dataclass(frozen=True)
class TrainingData:
    """The sets of annotations. Once they are written, each one's `source` is its file in the run."""

    novel: Annotations
    base: Annotations | None = None
    empty: Annotations | None = None  # frames that hold no novel animal, and need no outlines
    confirmed: list[Annotations] = field(default_factory=list)  # in reviewed scans
    rejected: list[Annotations] = field(default_factory=list)  # and the frames that a review found empty
    test: Annotations | None = None  # what an experiment scores its cells on
    mistakes: list[Annotations] = field(default_factory=list)  # that a draft of the detector made
    suspects: list[Annotations] = field(default_factory=list)  # weak detections in a survey that nobody labelled

    def mapped(self, change: Callable[[str, Annotations], Annotations]) -> TrainingData:
        """The same with `change(name, annotations)` for each set. The names are like "base" and "confirmed_1"."""
        novel = change("novel", self.novel)
        base, empty, test = (
            found and change(name, found)
            for name, found in (("base", self.base), ("empty", self.empty), ("test", self.test))
        )
        confirmed, rejected, mistakes, suspects = (
            [change(f"{name}_{number}", found) for number, found in enumerate(getattr(self, name), 1)]
            for name in ("confirmed", "rejected", "mistakes", "suspects")
        )
        return TrainingData(novel, base, empty, confirmed, rejected, test, mistakes, suspects)

    def named(self) -> dict[str, Annotations]:
        """The sets that are there, by the names of `mapped`."""
        sets: dict[str, Annotations] = {}
        self.mapped(sets.setdefault)
        return sets


def choose_sets(
    novel: Annotations,
    base: Annotations | None,
    reviewed: Sequence[tuple[Annotations, Annotations]] = (),
    outlines: bool = True,
    base_limit: int | None = None,
) -> TrainingData:
    """What a recipe will train on. It needs `outlines` or only boxes, and can use `base_limit` base animals."""
    for annotations in filter(None, (novel, base)):
        say(annotations.summary())
    empty = _empty_frames(novel)
    if base and base_limit and len(base.rows) > base_limit and _lacks_shapes(base, outlines):
        whole, base = base, base.subset(covering_frames(base, base_limit))
        say(f"{base.source}: training needs only the {len(base.rows)} animals in {len(base.frames)} of these frames")
        spare = whole.frames[whole.frames["finished"] & ~whole.frames.index.isin(base.frames.index)]
        empty = pd.concat([empty, spare[~spare.index.isin(empty.index)]])
    confirmed = [_of_classes(animals, novel.classes) for animals, _ in reviewed]
    searched = [animals.subset(_empty_frames(animals).index) for animals, _ in reviewed]
    return TrainingData(
        novel,
        base,
        replace(novel, frames=empty, rows=novel.rows[:0]) if len(empty) else None,
        [animals for animals in confirmed if len(animals.rows)],
        [negatives for negatives in (*(mistakes for _, mistakes in reviewed), *searched) if len(negatives.frames)],
    )


def _empty_frames(annotations: Annotations) -> pd.DataFrame:
    frames = annotations.frames
    return frames[frames["finished"] & ~frames.index.isin(annotations.rows["image"])]


def covering_frames(annotations: Annotations, limit: int) -> list[str]:
    """Frames with about `limit` annotations in all, each taken for the class that has the fewest so far.

    Every class gets one. Frames are taken whole, as an animal that was left out of one would become background.
    """
    rows = annotations.rows.iloc[np.random.default_rng(0).permutation(len(annotations.rows))]
    labels_in = rows.groupby("image")["label"].agg(list).to_dict()
    waiting = {label: list(frames) for label, frames in rows.groupby("label")["image"].unique().items()}
    counts, chosen = Counter(dict.fromkeys(waiting, 0)), []
    while waiting and (counts.total() < limit or 0 in counts.values()):
        label = min(waiting, key=counts.__getitem__)
        frame = waiting[label].pop()
        if frame in labels_in:
            counts.update(labels_in.pop(frame))
            chosen.append(frame)
        if not waiting[label]:
            del waiting[label]
    return chosen


def _of_classes(animals: Annotations, classes: list[str]) -> Annotations:
    """A review's animals of a run's classes."""
    known = animals.rows["label"].isin(classes)
    for label, count in animals.rows["label"][~known].value_counts().items():
        say(f"{animals.source}: {count} confirmed as {label} are left out, as that is not a class of this run")
    return replace(animals, rows=animals.rows[known], classes=classes).subset(animals.rows["image"][known])


def content_of(annotations: Annotations) -> str:
    """A fingerprint of the pictures, which tells a second dive with the first one's file names."""
    assert annotations.images
    return fingerprint([content_id(annotations.images / name) for name in annotations.frames.index])


def outlining_seconds(sets: TrainingData, folder: Path, converter: SAMPointToBox, outlines: bool) -> float:
    """How long `write_sets` is expected to take."""
    return sum(
        _for_set(name, converter).expected_seconds(_anonymous(found), folder / f"{name}.json")
        for name, found in sets.named().items()
        if _is_learnt(name) and _lacks_shapes(found, outlines)
    )


def write_sets(sets: TrainingData, folder: Path, converter: SAMPointToBox, outlines: bool) -> TrainingData:
    """Make `folder` hold the sets, with a box for each animal to learn, and an outline too if `outlines`."""

    def write(name: str, annotations: Annotations) -> Annotations:
        path, annotations = folder / f"{name}.json", _anonymous(annotations)
        if not (_is_learnt(name) and _lacks_shapes(annotations, outlines)):
            return stored(annotations, path)
        _for_set(name, converter).convert(annotations, path, overwrite=True, anonymous=True)
        converted = load_annotations(path, annotations.images)
        return converted if name.startswith("confirmed") else learnable(converted)

    for path in folder.glob("*"):  # such as base.report.html and .base.json.candidates
        if path.name.lstrip(".").split(".")[0] not in (*sets.named(), "mmhandfish"):
            remove = shutil.rmtree if path.is_dir() else Path.unlink
            remove(path)
    return sets.mapped(write)


def learnable(annotations: Annotations) -> Annotations:
    """Without the classes that have no annotation."""
    annotations.require_rows()
    used = set(annotations.rows["label"])
    return replace(annotations, classes=[name for name in annotations.classes if name in used])


def stored(annotations: Annotations, path: Path) -> Annotations:
    write_json(path, annotations.to_coco())
    return replace(annotations, source=path)


def _anonymous(annotations: Annotations) -> Annotations:
    stripped = without_places(annotations)
    return replace(stripped, info=stripped.info | {"content": content_of(annotations)})


def _for_set(name: str, converter: SAMPointToBox) -> SAMPointToBox:
    """Unless an effort was asked for, the common species get the least."""
    is_spared = name == "base" and converter.effort == "auto"
    return SAMPointToBox(converter.model, "fast", converter.device) if is_spared else converter


def _is_learnt(name: str) -> bool:
    return name.startswith(("novel", "base", "confirmed"))


def _lacks_shapes(annotations: Annotations, outlines: bool) -> bool:
    needed = "outline" if outlines and not annotations.info.get(AS_SEEN) else "x1"
    return bool(annotations.rows[needed].isna().any())
