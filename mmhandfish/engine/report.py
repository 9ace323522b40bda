"""What `fit` leaves to look at: loss curves, a picture of predictions, and validation figures."""

import json
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from mmhandfish.annotations import Annotations
from mmhandfish.annotations.model import BOX
from mmhandfish.detections import Detector
from mmhandfish.detections.view import resize
from mmhandfish.evaluation import evaluate
from mmhandfish.survey.detector import load_detector
from mmhandfish.survey.scan import scan
from mmhandfish.utils.drawing import MAGENTA, contact_sheet, draw_boxes
from mmhandfish.utils.files import atomic
from mmhandfish.utils.images import read_image, write_image
from mmhandfish.utils.progress import say

PICTURED_FRAMES = 12
CELL = 480  # px


def write_report(run: Path, stages: Sequence[str], training: Annotations, truth: Annotations | None) -> None:
    plot_losses(run / "loss.png", [run / stage for stage in stages])
    detector = load_detector(run)
    draw_predictions(run / "predictions.jpg", detector, truth or training)
    if truth and truth.images and (found := scan(detector, truth.images, run / "val", frames=truth)):
        scores = evaluate(truth, found.path, run / "val")
        say(f"Validation: AP50 {scores.ap50:.1f}, {scores.frames_found:.0f}% of frames found at 5% false alarms")
        if scores.suggested_threshold is not None:
            say(f"Suggested threshold (best F1): {scores.suggested_threshold:.2f}")
    say(f"The run is in {run}. Look at {run / 'predictions.jpg'} and {run / 'loss.png'}")


def read_losses(work_dir: Path) -> pd.DataFrame:
    """The logged losses by iteration, over all the times that training was resumed."""
    lines = [
        line for path in sorted(work_dir.glob("*/vis_data/scalars.json")) for line in path.read_text().splitlines()
    ]
    log = pd.DataFrame([json.loads(line) for line in lines if line.endswith("}")], columns=None if lines else ["step"])
    return log.drop_duplicates("step", keep="last").set_index("step").sort_index().filter(like="loss")


def plot_losses(path: Path, work_dirs: Sequence[Path]) -> None:
    figure = Figure(figsize=(6 * len(work_dirs), 4), layout="constrained")
    for axes, folder in zip(figure.subplots(1, len(work_dirs), squeeze=False)[0], work_dirs, strict=True):
        if not (losses := read_losses(folder)).empty:
            axes.plot(losses, label=list(losses))
            axes.legend()
        axes.set(title=folder.name, xlabel="iteration", ylim=0)
    with atomic(path) as temporary:
        figure.savefig(temporary)


def draw_predictions(path: Path, detector: Detector, annotations: Annotations) -> None:
    """Annotated frames with their boxes in magenta, and in yellow as many of the best detections, plus one."""
    assert annotations.images
    frames = list(annotations.rows.groupby("image"))
    pictures = []
    for name, rows in frames[:: -(-len(frames) // PICTURED_FRAMES)]:
        image = read_image(annotations.images / name)
        found = detector(image, annotations.frames.loc[name, "altitude"])
        best = (-found.scores).argsort()[: len(rows) + 1]
        scale = CELL / max(image.shape[:2])
        image = resize(image, (round(image.shape[1] * scale), round(image.shape[0] * scale)))
        image = draw_boxes(image, rows[BOX].dropna().to_numpy() * scale, colour=MAGENTA)
        captions = [f"{detector.classes[found.labels[i]]} {found.scores[i]:.2f}" for i in best]
        pictures.append(draw_boxes(image, found.boxes[best] * scale, captions))
    write_image(path, contact_sheet(pictures, cell=CELL))
