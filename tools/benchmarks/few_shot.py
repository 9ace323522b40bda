"""How well detectors that were trained from points find the rare animal, on each task's test frames.

python tools/benchmarks/few_shot.py DATA WORK [ROW ...]

A row is TASK-CLICKS-RECIPE-SEED, such as deepsea-50-default-0. These start from that first seed's run and scan:

- TASK-half and TASK-twice: on frames of another footprint;
- TASK-survey: `fit --survey` on the test frames, without their labels;
- TASK-reviewed-N and TASK-again-N: `fit --reviewed` and the page's Train again, after 200 verdicts on half number N of
  the test frames. They are scored on the other half, whose videos are others.

Each is made once and kept in WORK, so rows can run side by side.
"""

import shutil
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

from mmhandfish import evaluate, fit, load_detector, scan
from mmhandfish.annotations import BOX, Annotations, load_annotations
from mmhandfish.cli import run
from mmhandfish.detections.view import resize
from mmhandfish.engine.fit import refit
from mmhandfish.labelling.outlines import box_ious
from mmhandfish.review.loop import reviewed_sets
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.files import read_json, write_json, write_text
from mmhandfish.utils.images import read_image, write_image

TASKS = "seafloor", "deepsea", "brittle"
FIRST = "{}-50-default-0"
KINDS = "50-default-0", "50-default-1", "50-default-2", "10-default-0", "10-instant-0"
LATER = "survey", "reviewed-0", "reviewed-1", "again-0", "again-1"
ROWS = [*(f"{task}-{kind}" for kind in (*KINDS, *LATER) for task in TASKS), "seafloor-half", "seafloor-twice"]
VERDICTS, YES_FROM = 200, 0.3  # the simulated reviewer confirms a box from that IoU


def clicks_file(task: Path, clicks: int, work: Path) -> Path:
    """The task's own file of so many clicks, or else the first of its 50."""
    if (own := task / f"novel_{clicks}_points.csv").exists():
        return own
    path = work / f"{task.name}_{clicks}_points.csv"
    write_text(path, pd.read_csv(task / "novel_50_points.csv").head(clicks).to_csv(index=False))
    return path


def figures(trained: Path, truth: Annotations, out: Path) -> dict[str, Any]:
    assert truth.images
    found = scan(load_detector(trained), truth.images, out, frames=truth)
    assert found
    scores = evaluate(truth, found.path)
    return {
        "AP50": scores.ap50,
        "COCO AP": scores.ap,
        "Centre AP": scores.centre_ap,
        "Frames found": scores.frames_found,
        "With a box": scores.centred,
    }


def timed_fit(task: Path, work: Path, row: str, clicks: int = 50, recipe: str = "default", **more: Any) -> dict:
    base, started = task / "base_points.csv", time.process_time()
    more["base"] = base if base.exists() and recipe != "instant" else None
    fit(clicks_file(task, clicks, work), task / "images", work / row, recipe=recipe, **more)
    return {"Processor minutes": (time.process_time() - started) / 60}


def trained_row(task: Path, work: Path, row: str) -> dict[str, Any]:
    _, clicks, recipe, seed = row.split("-")
    minutes = timed_fit(task, work, row, int(clicks), recipe, seed=int(seed))
    return figures(work / row, load_annotations(task / "test.json", task / "images"), work / f"{row}-scan") | minutes


def survey_row(task: Path, work: Path, row: str) -> dict[str, Any]:
    truth, folder = load_annotations(task / "test.json", task / "images"), work / f"{row}-frames"
    folder.mkdir(exist_ok=True)
    for name in truth.frames.index:
        shutil.copy(task / "images" / name, folder)
    minutes = timed_fit(task, work, row, survey=folder, earlier=work / FIRST.format(task.name))
    return figures(work / row, truth, work / f"{row}-scan") | minutes


def reviewed_row(task: Path, work: Path, row: str) -> dict[str, Any]:
    truth, first = load_annotations(task / "test.json", task / "images"), work / FIRST.format(task.name)
    names = truth.frames.index
    videos = [name.partition("_frame")[0] if "_frame" in name else name[:4] for name in names]
    is_judged = pd.factorize(pd.Series(videos), sort=True)[0] % 2 == int(row[-1])
    judged, others = truth.subset(names[is_judged]), truth.subset(names[~is_judged])

    review = ScanReview(shutil.copytree(f"{first}-scan", work / f"{row}-review", dirs_exist_ok=True))
    for mark in [mark for mark in review.ranked(0, 20 * VERDICTS) if mark.image in judged.frames.index][:VERDICTS]:
        animals = judged.rows.loc[judged.rows["image"] == mark.image, BOX].to_numpy(float)
        review.decide([mark], "yes" if (box_ious(np.array(mark.place), animals) >= YES_FROM).any() else "no")
    reviewed, started = [reviewed_sets(work / f"{row}-review")], time.process_time()
    if "again" in row:
        refit(first, reviewed, work / row)
    else:
        timed_fit(task, work, row, reviewed=reviewed, earlier=first)
    more = {"Processor minutes": (time.process_time() - started) / 60}
    more["AP50 before"] = evaluate(others, f"{first}-scan").ap50
    return figures(work / row, others, work / f"{row}-scan") | more


def footprint_row(task: Path, work: Path, row: str) -> dict[str, Any]:
    """Frames of the same size that show half or twice as wide a piece of seafloor: quarters, or 2×2 mosaics."""
    truth, folder = load_annotations(task / "test.json", task / "images"), work / f"{row}-frames"
    names, frames, rows = list(truth.frames.index), [], []
    side = int(truth.frames["width"].iloc[0])
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * side // 2
    for number, start in enumerate(range(0, len(names), 4 if row.endswith("twice") else 1)):
        if row.endswith("twice"):
            parts = [(name, 0.5, corner) for name, corner in zip(names[start : start + 4], corners, strict=False)]
            picture = np.zeros((side, side, 3), np.uint8)
            for name, _, (x, y) in parts:
                small = resize(read_image(task / "images" / name), (side // 2, side // 2))
                picture[y : y + side // 2, x : x + side // 2] = small
        else:
            x, y = corner = corners[number % 4]
            parts = [(names[start], 2.0, -2 * corner)]
            quarter = read_image(task / "images" / names[start])[y : y + side // 2, x : x + side // 2]
            picture = resize(quarter, (side, side))
        write_image(folder / f"{number}.jpg", picture)
        frames.append({"image": f"{number}.jpg", "width": side, "height": side})
        for name, zoom, shift in parts:
            for box in truth.rows.loc[truth.rows["image"] == name, BOX].to_numpy(float) * zoom + np.tile(shift, 2):
                cut = box.clip(0, side)
                if np.prod(cut[2:] - cut[:2]) > np.prod(box[2:] - box[:2]) / 2:
                    rows.append(
                        {"image": f"{number}.jpg", "label": truth.classes[0], **dict(zip(BOX, cut, strict=True))}
                    )
    moved = Annotations.from_rows(rows, frames, source=folder, images=folder)
    return figures(work / FIRST.format(task.name), moved, work / f"{row}-scan")


MAKERS = {"half": footprint_row, "twice": footprint_row, "survey": survey_row}
MAKERS |= {"reviewed": reviewed_row, "again": reviewed_row}


def main(
    data: Path, work: Path, rows: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None
) -> None:
    for row in rows or ROWS:
        if not (result := work / "results" / f"{row}.json").exists():
            task, kind, *_ = row.split("-")
            write_json(result, MAKERS.get(kind, trained_row)(data / task, work, row))
    table = {path.stem: read_json(path) for path in sorted(work.glob("results/*.json"))}
    print(pd.DataFrame(table, dtype=float).T.round(1).to_markdown())


if __name__ == "__main__":
    run(partial(typer.run, main))
