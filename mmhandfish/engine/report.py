"""What `fit` leaves to look at: loss curves, a picture of predictions, and validation figures."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mmhandfish.annotations import BOX, Annotations
from mmhandfish.detections import Detections
from mmhandfish.detections.view import resize
from mmhandfish.engine.revision import detect
from mmhandfish.engine.stages import STEPS
from mmhandfish.evaluation import Evaluation, evaluate
from mmhandfish.results.scan import DETECTIONS, Scan
from mmhandfish.results.writers import write_coco
from mmhandfish.survey.detector import load_detector
from mmhandfish.utils.drawing import MAGENTA, contact_sheet, draw_boxes
from mmhandfish.utils.files import atomic
from mmhandfish.utils.images import read_image, write_image
from mmhandfish.utils.outputs import Outputs
from mmhandfish.utils.progress import say

LOSSES, PREDICTIONS, VALIDATION = "loss.png", "predictions.jpg", "val"
PICTURED_FRAMES = 8
CELL = 480  # px


def write_report(outputs: Outputs, training: Annotations, truth: Annotations | None, device: str | None) -> None:
    """Write what is missing of the report on the run in `outputs`, and score the run on `truth`."""
    run = outputs.folder
    if not (run / LOSSES).exists():
        with outputs.write(LOSSES) as temporary:
            plot_losses([run / stage for stage in STEPS if (run / stage).is_dir()]).savefig(temporary)
    if truth or not (run / PREDICTIONS).exists():
        detector = load_detector(run, device=device, runtime="half")  # choosing a faster one takes longer than this
        annotations = truth or training
        occupied = annotations.rows["image"].unique()
        pictured = occupied[:: math.ceil(len(occupied) / PICTURED_FRAMES)]
        found = detect(detector, truth or training.subset(pictured), "Trying the detector")
        with outputs.write(PREDICTIONS) as temporary:
            pictures = [_drawn(annotations, name, found[name], detector.classes) for name in pictured]
            write_image(temporary, contact_sheet(pictures, cell=CELL))
        if truth:
            _say_scores(_validate(truth, found, detector.classes, outputs.subfolder(VALIDATION)))
    say(f"The run is in {run}. Look at {run / PREDICTIONS} and {run / LOSSES}")


def _validate(truth: Annotations, found: dict[str, Detections], classes: list[str], folder: Path) -> Evaluation:
    """Write the detections and their evaluation, without the frames' positions or folder."""
    frame = np.repeat(range(len(found)), [len(detections.scores) for detections in found.values()])
    joined = Detections.joined(list(found.values()))
    scan = Scan(folder / DETECTIONS, classes, truth.frames[["width", "height"]], frame, *joined)
    with atomic(scan.source) as temporary:
        write_coco(temporary, scan)
    named = replace(truth, source=Path(truth.source.name))  # which the stored warnings give
    return evaluate(named, scan, folder, overwrite=True)


def _say_scores(scores: Evaluation) -> None:
    figures = f"AP50 {scores.ap50:.1f}, centre AP {scores.centre_ap:.1f}"
    if scores.frames_found is not None:
        figures += f", {scores.frames_found:.0f}% of frames found at 5% false alarms"
    say(f"Validation: {figures}")
    if scores.suggested_threshold is not None:
        say(f"Suggested threshold (best F1): {scores.suggested_threshold:.2f}")


def read_losses(work_dir: Path) -> pd.DataFrame:
    """The logged losses by iteration, over all the times that training was resumed."""
    lines = [
        line for path in sorted(work_dir.glob("*/vis_data/scalars.json")) for line in path.read_text().splitlines()
    ]
    log = pd.DataFrame([json.loads(line) for line in lines if line.endswith("}")], columns=None if lines else ["step"])
    return log.drop_duplicates("step", keep="last").set_index("step").sort_index().filter(like="loss")


def plot_losses(work_dirs: Sequence[Path]) -> Figure:
    figure = Figure(figsize=(6 * len(work_dirs), 4), layout="constrained")
    for axes, folder in zip(figure.subplots(1, len(work_dirs), squeeze=False)[0], work_dirs, strict=True):
        if not (losses := read_losses(folder)).empty:
            axes.plot(losses, label=list(losses))
            axes.legend()
        axes.set(title=folder.name, xlabel="iteration", ylim=0)
    return figure


def _drawn(annotations: Annotations, name: str, found: Detections, classes: Sequence[str]) -> np.ndarray:
    """A frame with its boxes or points in magenta, and in yellow as many of the best detections, plus one."""
    assert annotations.images
    image, rows = read_image(annotations.images / name), annotations.rows[annotations.rows["image"] == name]
    scale = CELL / max(image.shape[:2])
    image = resize(image, (round(image.shape[1] * scale), round(image.shape[0] * scale)))
    dots = rows[["x", "y", "x", "y"]].to_numpy(float) * scale + (-2, -2, 2, 2)
    image = draw_boxes(image, np.where(rows[BOX].isna(), dots, rows[BOX] * scale), colour=MAGENTA)
    best = (-found.scores).argsort()[: len(rows) + 1]
    captions = [f"{classes[found.labels[index]]} {found.scores[index]:.2f}" for index in best]
    return draw_boxes(image, found.boxes[best] * scale, captions)
