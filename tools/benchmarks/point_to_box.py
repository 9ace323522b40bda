"""How well, how fast and in how much memory points become boxes.

python tools/benchmarks/point_to_box.py accuracy DATA [--work DIR]
python tools/benchmarks/point_to_box.py speed DATA [--sample N] [--checkpoint sam_vit_b_01ec64.pth]
python tools/benchmarks/point_to_box.py memory DATA
"""

import resource
import runpy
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

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.cli import run
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.labelling.quality import POOR_QUALITY
from mmhandfish.utils.files import read_json
from mmhandfish.utils.images import list_images, read_image, write_image

OFFICIAL = Path(__file__).parents[2] / "tests" / "labelling" / "official.py"
SETS = {"novel_200": "seafloor/novel_200", "fish": "fish/truth", "base": "seafloor/base"}

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)


def points(data: Path, stem: str) -> Annotations:
    return load_annotations(data / f"{stem}_points.csv", (data / stem).parent / "images")


@app.command()
def accuracy(
    data: Path,
    work: Annotated[Path | None, typer.Option(help="Keep the conversions here, to resume or look at them.")] = None,
    effort: str = "auto",
) -> None:
    """Boxes from points against the boxes that people drew."""
    lines = []
    with TemporaryDirectory() as temporary:
        for name, stem in SETS.items():
            coco = SAMPointToBox(effort=effort).convert(points(data, stem), (work or Path(temporary)) / f"{name}.json")
            made = {str(a["point_id"]): a for a in coco["annotations"]}
            pairs = [(made[str(a["id"])], a) for a in read_json(data / f"{stem}.json")["annotations"]]
            ious = np.array([iou([ours["bbox"]], [true["bbox"]], [0])[0, 0] for ours, true in pairs])
            quality, hit = np.array([ours["quality"] for ours, _ in pairs]), ious >= 0.5
            worst, poor = np.argsort(quality, kind="stable")[: len(pairs) // 5], quality < POOR_QUALITY
            lines.append(
                f"| {name} | {len(pairs)} | {hit.mean():.1%} | {ious.mean():.2f} "
                f"| {(~hit[worst]).sum() / (~hit).sum():.0%} | {poor.mean():.0%} | {hit[~poor].mean():.1%} |"
            )
    print("| Set | Points | IoU ≥ 0.5 | Mean IoU | Failures in the worst fifth | Poor | IoU ≥ 0.5 of the rest |")
    print("|---|---|---|---|---|---|---|", *lines, sep="\n")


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


if __name__ == "__main__":
    run(app)
