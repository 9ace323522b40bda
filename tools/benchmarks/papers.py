"""The papers' detectors on ResNet-18: whether each can learn, and how it generalises beside the default recipe.

python tools/benchmarks/papers.py DATA --out DIR

`learn` trains each shipped pipeline on 20 frames, and scores those frames through tools/test.py and `scan`.
`generalise` runs `fit` on all four classes, and scans other frames; those scans are then fused as ensembles.
A result goes into DIR/results.jsonl as it comes, and is not run again.
"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from mmengine.config import Config

from mmhandfish.annotations import BOX, load_annotations
from mmhandfish.cli import run
from mmhandfish.evaluation import evaluate
from mmhandfish.results.fuse import fuse
from mmhandfish.results.scan import DETECTIONS
from mmhandfish.utils.config import CONFIGS, load_config
from mmhandfish.utils.files import write_json
from mmhandfish.utils.journal import append_line, read_lines

TOOLS = Path(__file__).parents[1]
COMMAND = "-c", "from mmhandfish.cli import main; main()"
SHIPPED = {
    "fcos": "fcos/fcos_r50_fpn_pretrain.py",
    "faster-rcnn": "faster_rcnn/faster-rcnn_r50_fpn_pretrain.py",
    "retinanet": "coral/retinanet_r50_fpn.py",
    "yolov3": "coral/yolov3_r50_tiled.py",
}
DETECTORS = *SHIPPED, "default", "retinanet+rd", "retinanet+fusion"
ENSEMBLES = [
    *((["retinanet", "yolov3"], method) for method in ("union", "nms", "wbf")),
    ([*SHIPPED], "wbf"),
    (["default", "fcos"], "wbf"),
    (["default", *SHIPPED], "wbf"),
]
FROM_SMALL = ("model", "optim_wrapper", "param_scheduler")
LEARNING_ITERATIONS = {"fcos": 700, "faster-rcnn": 1200, "retinanet": 1000, "yolov3": 900}
SMALLEST = 12  # px across, as the detector sees it: `learn` takes no frame with a smaller animal
READING = Lock()  # MMEngine reads configs in one thread at a time


@dataclass(frozen=True)
class Bench:
    """One run, in `folder`, on the frames of `data`."""

    data: Path
    folder: Path
    iterations: int | None = None
    side: int = 0  # the short side at which `learn` shows frames

    def call(self, *arguments: object) -> float:
        """Run Python with one thread, and return the processor minutes that it took."""
        with Path(f"{self.folder}.log").open("a") as log:
            command, environment = [sys.executable, *map(str, arguments)], os.environ | {"OMP_NUM_THREADS": "1"}
            process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{self.folder.name} failed: see {log.name}")
        return (usage.ru_utime + usage.ru_stime) / 60

    def found(self, truth: Path) -> Path:
        return Path(f"{self.folder}.{truth.stem}")

    def scan(self, truth: Path) -> dict[str, Any]:
        where = self.data / "images", "--frames", truth, "--out", self.found(truth)
        minutes = self.call(*COMMAND, "scan", self.folder, *where, "--runtime", "half", "--scale", "1")
        return scored(truth, self.found(truth)) | {"scan minutes": minutes}


def scored(truth: Path, found: Path) -> dict[str, Any]:
    """The mean AP50, and each class's."""
    scores = evaluate(truth, found)
    return {"AP50": scores.ap50} | {each.name: each.ap50 for each in scores.classes}


def twenty_frames(bench: Bench) -> Path:
    """The 20 training frames with the most classes, of those whose animals stay visible at the bench's size."""
    everything = load_annotations(bench.data / "train_all_classes.json")
    rows, path = everything.rows, bench.folder.with_name(f"twenty_{bench.side}.json")
    sizes = np.sqrt((rows["x2"] - rows["x1"]) * (rows["y2"] - rows["y1"])).groupby(rows["image"]).min()
    visible = sizes * bench.side / everything.frames.loc[sizes.index, "height"] >= SMALLEST
    variety = rows.groupby("image")["label"].nunique()[visible].sort_values(ascending=False, kind="stable")
    write_json(path, everything.subset(variety.index[:20]).to_coco())
    return path


def learning_config(bench: Bench, detector: str, frames: Path) -> Config:
    """The shipped config, with the network and optimiser of the small recipe."""
    small = load_config(CONFIGS / f"small/{detector}_r18.py", {"base_file": None})
    files = ["novel_file", "test_file"] if SHIPPED[detector].startswith("coral") else ["base_file"]
    options: dict[str, Any] = {key: {**small[key], "_delete_": True} for key in FROM_SMALL}
    options["view.short_side"] = bench.side
    if detector == "yolov3":  # so that a frame has several tiles
        options |= {"view.tile": bench.side * 9 // 10, "view.overlap": bench.side // 4}
    iterations, batch = bench.iterations or LEARNING_ITERATIONS[detector], 4 if detector == "yolov3" else 2
    options |= dict.fromkeys(files, str(frames)) | {"images": str(bench.data / "images"), "work_dir": str(bench.folder)}
    options |= {f"{job}_dataloader.num_workers": 0 for job in ("train", "test")}
    options |= {"train_cfg.max_iters": iterations, "train_dataloader.batch_size": batch, "amp": "auto"}
    return Config(load_config(CONFIGS / SHIPPED[detector], options).to_dict(), format_python_code=False)


def learn(bench: Bench, detector: str) -> dict[str, Any]:
    config, boxes = f"{bench.folder}.py", bench.folder / "boxes.pkl"
    with READING:
        frames = twenty_frames(bench)
        learning_config(bench, detector, frames).dump(config)
    minutes = bench.call(TOOLS / "train.py", config, "--resume")
    bench.call(TOOLS / "test.py", config, bench.folder / "model.safetensors", "--out", boxes)
    tested = float(Path(f"{bench.folder}.log").read_text().rpartition("\nAP50 ")[2].split()[0])
    result = {"minutes": minutes, "AP50 of test.py": tested, **bench.scan(frames)}
    scanned, gaps = pd.read_csv(bench.found(frames) / "detections.csv"), []
    for sample in pickle.loads(boxes.read_bytes()):
        found, theirs = sample["pred_instances"], scanned[scanned["image"] == Path(sample["img_path"]).name][BOX]
        gaps += [np.abs(theirs - box).max(axis=1).min() for box in found["bboxes"][found["scores"] > 0.3].numpy()]
    return result | {"median px between test.py and scan": float(np.median(gaps)) if gaps else None}


def generalise(bench: Bench, detector: str) -> dict[str, Any]:
    training = bench.data / "train_all_classes.json", "--images", bench.data / "images", "--out", bench.folder
    name, _, enhancement = detector.partition("+")
    recipe = f"small-{name}" if name in SHIPPED else name
    options = {"train_cfg.max_iters": bench.iterations, "view.enhancement": enhancement}
    given = [f"--cfg-options={key}={value}" for key, value in options.items() if value]
    minutes = bench.call(*COMMAND, "fit", *training, "--recipe", recipe, *given)
    return {"minutes": minutes, **bench.scan(bench.data / "test_all_classes.json")}


def ensembles(data: Path, out: Path) -> Iterator[dict[str, Any]]:
    """Those of `ENSEMBLES` whose detectors have been scanned."""
    truth = data / "test_all_classes.json"
    for detectors, method in ENSEMBLES:
        scans = [Bench(data, out / f"generalise_{each}").found(truth) for each in detectors]
        if all((scan / DETECTIONS).exists() for scan in scans):
            fused = fuse(scans, out / "ensemble", method=method)
            yield {"run": f"{method} of {', '.join(detectors)}", **scored(truth, fused.out)}


PARTS: dict[str, Callable[[Bench, str], dict[str, Any]]] = {"generalise": generalise, "learn": learn}


def main(
    data: Path,
    out: Annotated[Path, typer.Option(help="Folder for the runs and results.jsonl.")],
    parts: str = ",".join(PARTS),
    detectors: Annotated[str, typer.Option(help="The papers', or recipes; NAME+rd enhances.")] = ",".join(DETECTORS),
    iterations: Annotated[int | None, typer.Option(help="In place of each run's own.")] = None,
    side: Annotated[int, typer.Option(help="The short side at which `learn` shows frames.")] = 320,
    processes: int = os.cpu_count() or 1,
) -> None:
    results = out / "results.jsonl"
    out.mkdir(parents=True, exist_ok=True)
    done = {row["run"] for _, _, row in read_lines(results)}

    def record(part: str, detector: str) -> None:
        name = "_".join(map(str, filter(None, (part, detector, iterations, part == "learn" and f"{side}px"))))
        if name not in done and (part != "learn" or detector in SHIPPED):
            bench = Bench(data.resolve() / "seafloor", out.resolve() / name, iterations, side)
            append_line(results, row := {"run": name, **PARTS[part](bench, detector)})
            print(json.dumps(row), flush=True)

    with ThreadPoolExecutor(processes) as pool:
        jobs = [pool.submit(record, part, each) for part in parts.split(",") for each in detectors.split(",")]
    rows = [*(row for _, _, row in read_lines(results)), *ensembles(data / "seafloor", out)]
    print(pd.DataFrame(rows).round(1).fillna("").to_markdown(index=False))
    for job in jobs:
        job.result()


if __name__ == "__main__":
    run(partial(typer.run, main))
