"""What a detector adds to its own training data: better boxes for the clicks, and its false alarms."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mmhandfish.annotations import BOX, Annotations, load_annotations
from mmhandfish.detections import Detections, Detector
from mmhandfish.engine.data import TrainingData, stored
from mmhandfish.labelling.outlines import box_ious
from mmhandfish.labelling.quality import POOR_QUALITY
from mmhandfish.survey.detector import load_detector
from mmhandfish.utils.images import read_image
from mmhandfish.utils.progress import progress, say

FRAMES = 200  # of the training frames are searched
MISTAKES, SUSPECTS, OF_A_FRAME = 150, 300, 4  # the most boxes that are kept: of those frames, a survey, and one frame
LIKELY = 0.2  # the score from which a detection in a survey is too often an animal to be called background
RARE = 0.2  # the largest share of frames with such a detection, in a survey that is learnt from
AGREED = 0.5  # IoU with the draft's box, from which a doubtful box is trusted


def revised(data: TrainingData, draft: Path, device: str | None) -> TrainingData:
    """`data` after the run `draft` has searched its frames. The new sets are kept in that folder."""
    boxes, mistakes = draft / "novel.json", draft / "mistakes.json"
    if not boxes.exists():
        frames = _searched(data)
        found = detect(load_detector(draft, device=device, runtime="half"), frames, "Searching the training frames")
        novel = with_chosen_boxes(data.novel, found)
        stored(false_alarms(replace(frames, rows=novel.rows), found, MISTAKES), mistakes)
        stored(novel, boxes)
    novel, alarms = (load_annotations(path, data.novel.images) for path in (boxes, mistakes))
    return replace(data, novel=novel, mistakes=[alarms] if len(alarms.rows) else [])


def surveyed(data: TrainingData, survey: Annotations, run: Path, device: str | None) -> TrainingData:
    """`data` with the weaker detections of `run` in the frames of a `survey`, to be learnt as background.

    The stronger ones may be animals, and are left alone. Learning those as background, or as animals, does harm.
    Where the animal is common, many of the weaker ones are animals too, so none is taken.
    """
    path = run / f"suspects_{survey.info['content']}.json"
    if not path.exists():
        found = detect(load_detector(run, device=device, runtime="half"), survey, "Searching the survey")
        survey = replace(survey, classes=data.novel.classes)
        best = false_alarms(survey, found, OF_A_FRAME * len(found)).rows
        likely = best[best["score"] >= LIKELY]
        is_rare = likely["image"].nunique() <= RARE * len(found)
        stored(false_alarms(replace(survey, rows=likely), found, SUSPECTS if is_rare else 0), path)
    if (suspects := load_annotations(path, survey.images)).rows.empty:
        say(f"{survey.source}: nothing in it is safe to learn as background. That needs an animal that few frames hold")
        return data
    return replace(data, suspects=[suspects])


def detect(detector: Detector, annotations: Annotations, doing: str) -> dict[str, Detections]:
    """The detections in each of the frames. `doing` names the progress bar."""
    assert annotations.images
    found = {}
    with progress(doing, len(annotations.frames)) as advance:
        for name, altitude in annotations.frames["altitude"].items():
            found[name] = detector(read_image(annotations.images / name), altitude)
            advance()
    return found


def _searched(data: TrainingData) -> Annotations:
    """Some frames, without their rows: novel ones first, and then those that are known to hold no novel animal."""
    tables = [found.frames.query("finished") for found in (data.base, data.empty) if found]
    others = [pd.concat(tables).sample(frac=1, random_state=0)] if tables else []
    frames = pd.concat([data.novel.frames.sample(frac=1, random_state=0), *others])
    return replace(data.novel, frames=frames[~frames.index.duplicated()].head(FRAMES), rows=data.novel.rows[:0])


def with_chosen_boxes(novel: Annotations, found: Mapping[str, Detections]) -> Annotations:
    """A poor outline's box becomes a mean of its `alternatives`, weighed by their fit to the detection at its click.

    The draft was not taught those boxes, so it judges by the other animals. A good outline is better than its guess.
    """
    rows = novel.rows.copy()
    for row in rows[rows["image"].isin(found)].itertuples():
        boxes, scores, labels = found[row.image]
        there = ((boxes[:, :2] <= (row.x, row.y)) & ((row.x, row.y) <= boxes[:, 2:])).all(axis=1)
        there &= labels == novel.classes.index(row.label)
        extra = row.extra or {}
        if not (there.any() and extra.get("alternatives") and extra.get("quality", 1) < POOR_QUALITY):
            continue
        seen, offered = boxes[there][scores[there].argmax()], np.array(extra["alternatives"], float)
        corners = np.hstack([offered[:, :2], offered[:, :2] + offered[:, 2:4]])
        box = np.average(corners, axis=0, weights=box_ious(seen, corners) ** 4 * np.sqrt(offered[:, 4]) + 1e-12)
        rows.loc[row.Index, BOX] = box.round(1)
        if box_ious(seen, box) >= AGREED:
            rows.at[row.Index, "extra"], rows.at[row.Index, "outline"] = extra | {"quality": POOR_QUALITY}, None
    return replace(novel, rows=rows)


def false_alarms(known: Annotations, found: Mapping[str, Detections], most: int) -> Annotations:
    """The `most` best detections that touch none of the `known` animals, in the finished frames.

    The animals of those frames come along as `iscrowd` rows, so that no crop of one is taken for background.
    """
    rows = []
    for name in known.frames.index[known.frames["finished"]]:
        animals, some = known.rows.loc[known.rows["image"] == name, BOX].to_numpy(float), found[name]
        apart = some.only(box_ious(some.boxes[:, None], animals).sum(axis=1) == 0)
        for box, score, label in zip(*apart.only(np.argsort(-apart.scores)[:OF_A_FRAME]), strict=True):
            corners = dict(zip(BOX, box.tolist(), strict=True))
            rows.append({"image": name, "label": known.classes[label], "score": float(score), **corners})
    rows = sorted(rows, key=lambda row: -row["score"])[:most]
    there = known.subset(row["image"] for row in rows)
    rows += [row | {"extra": {"iscrowd": 1}} for row in there.rows[["image", "label", *BOX]].to_dict("records")]
    frames = there.frames.reset_index(names="image").assign(finished=False)
    return Annotations.from_rows(rows, frames, images=known.images, classes=known.classes, info=known.info)
