"""How well, how fast and in how much memory points become boxes.

python tools/benchmarks/point_to_box.py accuracy DATA [--work DIR] [--only SET ...]
python tools/benchmarks/point_to_box.py release DATA CHECKOUT [--points N]
python tools/benchmarks/point_to_box.py speed DATA [--sample N] [--checkpoint sam_vit_b_01ec64.pth]
python tools/benchmarks/point_to_box.py memory DATA
python tools/benchmarks/point_to_box.py weights DATA [--work DIR]
"""

import os
import resource
import runpy
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import cv2
import numpy as np
import pandas as pd
import typer
from pycocotools.mask import iou
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from mmhandfish.annotations import BOX, Annotations, load_annotations
from mmhandfish.cli import run
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.labelling.answers import Answers
from mmhandfish.labelling.converter import DEFAULT_MODEL
from mmhandfish.labelling.outlines import box_ious
from mmhandfish.labelling.outlining import Outliner
from mmhandfish.labelling.quality import POOR_QUALITY
from mmhandfish.labelling.selection import WEIGHTS, cue_table, learn_habits
from mmhandfish.utils.files import read_json
from mmhandfish.utils.images import list_images, read_image, write_image

OFFICIAL = Path(__file__).parents[2] / "tests" / "labelling" / "official.py"
SETS = {
    "cucumbers": "seafloor/novel_200",
    "brittle": "brittle/novel_50",
    "deepsea": "deepsea/novel_50",
    "fish": "fish/truth",
    "base": "seafloor/base",
}
# What the weights are fitted on, and how far a simulated click may lie from the middle, as a share of the box.
TUNING = {"seafloor/val_all_classes": 0.1, "brittle/val": 0.05, "deepsea/val": 0.2, "deepsea/base": 0.2}
SHARPNESS = 1.5  # the fit spreads plausibility over all good candidates; choosing one does better with less spread

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)


def points(data: Path, stem: str) -> Annotations:
    return load_annotations(data / f"{stem}_points.csv", (data / stem).parent / "images")


@app.command()
def accuracy(
    data: Path,
    work: Annotated[Path | None, typer.Option(help="Keep the conversions here, to resume or look at them.")] = None,
    effort: str = "auto",
    only: Annotated[list[str] | None, typer.Option(help=f"Some of {', '.join(SETS)}.")] = None,
) -> None:
    """Boxes from points against the boxes that people drew."""
    lines = []
    with TemporaryDirectory() as temporary:
        for name in only or SETS:
            stem, started = SETS[name], time.process_time()
            coco = SAMPointToBox(effort=effort).convert(points(data, stem), (work or Path(temporary)) / f"{name}.json")
            made = {str(a["point_id"]): a for a in coco["annotations"]}
            pairs = [(made[str(a["id"])], a) for a in read_json(data / f"{stem}.json")["annotations"]]
            ious = np.array([iou([ours["bbox"]], [true["bbox"]], [0])[0, 0] for ours, true in pairs])
            quality, hit = np.array([ours["quality"] for ours, _ in pairs]), ious >= 0.5
            worst, poor = np.argsort(quality, kind="stable")[: len(pairs) // 5], quality < POOR_QUALITY
            lines.append(
                f"| {name} | {len(pairs)} | {hit.mean():.1%} | {ious.mean():.2f} "
                f"| {(~hit[worst]).sum() / (~hit).sum():.0%} | {poor.mean():.0%} | {hit[~poor].mean():.1%} "
                f"| {time.process_time() - started:.0f} |"
            )
    print(
        "| Set | Points | IoU ≥ 0.5 | Mean IoU | Failures in the worst fifth | Poor | IoU ≥ 0.5 of the rest | CPU s |"
    )
    print("|---|---|---|---|---|---|---|---|", *lines, sep="\n")


@app.command()
def release(
    data: Path, checkout: Path, count: Annotated[int, typer.Option("--points", help="Of novel_50.")] = 10
) -> None:
    """Processor time of the whole `convert` command, against another checkout of mmhandfish."""
    seconds = []
    with TemporaryDirectory() as temporary:
        table = Path(temporary, "points.csv")
        pd.read_csv(data / "seafloor/novel_50_points.csv").head(count).to_csv(table, index=False)
        for number, code in enumerate([checkout, Path(__file__).parents[2]]):
            command = ["convert", table, "--images", (data / "seafloor/images").resolve(), "--out", f"{number}.json"]
            before = sum(os.times()[2:4])
            subprocess.run(
                [sys.executable, "-c", "from mmhandfish.cli import main; main()", *map(str, command)],
                cwd=temporary,
                env=os.environ | {"PYTHONPATH": str(code.resolve())},
                check=True,
            )
            seconds.append(sum(os.times()[2:4]) - before)
    print("| Points | CPU s there | CPU s here | Ratio |\n|---|---|---|---|")
    print(f"| {count} | {seconds[0]:.0f} | {seconds[1]:.0f} | {seconds[0] / seconds[1]:.1f}× |")


@app.command()
def speed(
    data: Path,
    sample: Annotated[int, typer.Option(help="Images on which ViT-B is timed; 0 runs it on the whole job.")] = 8,
    checkpoint: Annotated[Path | None, typer.Option(help="Default: facebook/sam-vit-base, keys renamed.")] = None,
) -> None:
    """The whole job of base and novel_50, against `segment-anything` ViT-B used as its README shows."""
    jobs = [points(data, f"seafloor/{name}") for name in ("base", "novel_50")]
    frames = [(data / "seafloor/images" / name, rows) for job in jobs for name, rows in job.rows.groupby("image")]
    with TemporaryDirectory() as temporary:
        started = time.perf_counter()
        for number, job in enumerate(jobs):
            SAMPointToBox().convert(job, Path(temporary) / f"{number}.json")
        ours = time.perf_counter() - started

    import torch
    from segment_anything import SamPredictor, sam_model_registry

    model = sam_model_registry["vit_b"]()
    model.load_state_dict(
        torch.load(checkpoint, weights_only=True) if checkpoint else runpy.run_path(str(OFFICIAL))["official_weights"]()
    )
    predictor = SamPredictor(model.to("cuda" if torch.cuda.is_available() else "cpu"))
    predictor.set_image(read_image(frames[0][0]), "BGR")  # warm-up, which our side does not get
    timed = frames[:: -(-len(frames) // sample)] if sample else frames
    started = time.perf_counter()
    for path, rows in timed:
        predictor.set_image(read_image(path), "BGR")
        for point in rows[["x", "y"]].to_numpy(float):
            predictor.predict(point[None], np.ones(1))
    theirs = (time.perf_counter() - started) * len(frames) / len(timed)

    print(f"| {len(frames)} images, {torch.get_num_threads()} threads | Seconds | s per image | Ratio |")
    print("|---|---|---|---|")
    scaled = f", scaled from {len(timed)} images" if len(timed) < len(frames) else ""
    print(f"| `segment-anything` ViT-B{scaled} | {theirs:.0f} | {theirs / len(frames):.2f} | 1× |")
    print(
        f"| `convert`, with model loading and report | {ours:.0f} | {ours / len(frames):.2f} | {theirs / ours:.1f}× |"
    )


@app.command()
def memory(data: Path, effort: str = "auto") -> None:
    """Peak memory with 1,000 random points, 10 of them of a rare class, on an AUV frame enlarged to 12 megapixels."""
    size, frame = (4112, 3008), data / "auv_frames" / list_images(data / "auv_frames")[0]
    x, y = np.random.default_rng(0).uniform(0, size, (1000, 2)).T
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_image(folder / "frame.jpg", cv2.resize(read_image(frame), size))
        table = pd.DataFrame({"image": "frame.jpg", "label": ["rare"] * 10 + ["common"] * 990, "x": x, "y": y})
        table.to_csv(folder / "points.csv", index=False)
        coco = SAMPointToBox(effort=effort).convert(load_annotations(folder / "points.csv", folder), folder / "a.json")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print("| Frame | Points outlined | Peak memory |\n|---|---|---|")
    print(f"| 4112×3008 | {len(coco['annotations'])} | {peak:.2f} GB |")


@app.command()
def weights(data: Path, work: Path | None = None, most: int = 60) -> None:
    """Fit `selection.WEIGHTS` to people's boxes, on `most` simulated clicks of each class. Tasks count equally."""
    classes, rng = [], np.random.default_rng(0)
    with TemporaryDirectory() as temporary:
        for stem, stray in TUNING.items():
            truth = load_annotations(data / f"{stem}.json", images := (data / stem).parent / "images")
            rows = truth.rows.sample(frac=1, random_state=0).groupby("label").head(most)
            low, high = np.split(boxes := rows[BOX].to_numpy(float), 2, axis=1)
            x, y = (low + (high - low) * rng.uniform(0.5 - stray, 0.5 + stray, low.shape)).T
            clicks = Annotations.from_rows(rows[["image", "label"]].assign(x=x, y=y), truth.frames.reset_index())
            outliner = Outliner(clicks, Answers(DEFAULT_MODEL, None, images, work or Path(temporary)), "auto")
            for found in outliner.scouted().values():
                ious = [box_ious(evidence.boxes, boxes[task.row]) for task, evidence in found.items()]
                classes.append(([*found.values()], ious, 1 / len(rows) / len(TUNING)))
    for _ in range(2):  # the classes' habits depend on the weights
        examples = []
        for evidence, ious, share in classes:
            habits = learn_habits(evidence, aimed=True)
            examples += [(cue_table(one, habits), fit, share) for one, fit in zip(evidence, ious, strict=True)]
        WEIGHTS.update(zip(WEIGHTS, (SHARPNESS * softmax_regression(examples)).round(1).tolist(), strict=True))
    print(WEIGHTS)


def softmax_regression(examples: list[tuple[np.ndarray, np.ndarray, float]]) -> np.ndarray:
    """Weights that favour the candidates of high IoU, given each point's (n, cues) table, (n,) IoUs and importance."""
    scale = np.vstack([cues - cues.mean(0) for cues, _, _ in examples]).std(0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = 2e-3 * weights @ weights, 4e-3 * weights
        for cues, ious, share in examples:
            logs, wanted = log_softmax(cues @ (weights / scale)), softmax(np.log(ious**4 + 1e-4))
            value -= share * ious.max() * wanted @ logs
            gradient += share * ious.max() * (np.exp(logs) - wanted) @ cues / scale
        return value, gradient

    return minimize(loss, np.zeros(len(scale)), jac=True, method="L-BFGS-B").x / scale


if __name__ == "__main__":
    run(app)
