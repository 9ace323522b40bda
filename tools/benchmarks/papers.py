"""The papers' detectors on ResNet-18: whether each can learn, how it generalises, and the handfish paper's claims.

python tools/benchmarks/papers.py DATA --out DIR --novel NOVEL.json --base BASE.json

`learn` trains each shipped pipeline on 20 frames and scores those frames. `generalise` trains configs/small on all
four classes. `claims` is the paper's FCOS with and without pre-training and copy-paste, on the conversions NOVEL and
BASE. Every run goes through tools/train.py. A result goes into DIR/results.jsonl as it comes, and is not run again.
"""

import json
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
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
from mmhandfish.utils.config import CONFIGS, load_config
from mmhandfish.utils.files import write_json
from mmhandfish.utils.journal import append_line, read_lines

TOOLS = Path(__file__).parents[1]
SHIPPED = {
    "yolov3": "coral/yolov3_r50_tiled.py",
    "fcos": "fcos/fcos_r50_fpn_pretrain.py",
    "retinanet": "coral/retinanet_r50_fpn.py",
    "faster-rcnn": "faster_rcnn/faster-rcnn_r50_fpn_pretrain.py",
}
ITERATIONS = {"learn": 1200, "generalise": 6000, "pretrain": 800, "finetune": 500}
FROM_SMALL = ("model", "optim_wrapper", "param_scheduler")
WHOLE_FRAMES = {"view.short_side": 512, "train_dataloader.batch_size": 3}
CLAIMS = {"neither": (False, None), "pre-training": (True, None), "both": (True, "outline")}
READING = Lock()  # MMEngine reads configs in one thread at a time


@dataclass(frozen=True)
class Bench:
    data: Path
    out: Path
    length: float
    weights: str

    def train(self, name: str, path: str, detector: str, iterations: int, options: dict[str, Any]) -> dict[str, Any]:
        """Train the config at `path` with the network and optimiser of the small `detector`, as `out`/`name`."""
        with READING:
            small = load_config(
                CONFIGS / f"small/{detector}_r18.py", {"model.backbone.init_cfg.checkpoint": self.weights}
            )
            settings: dict[str, Any] = {key: {**small[key], "_delete_": True} for key in FROM_SMALL}
            settings |= {"amp": "auto", "images": str(self.data / "images"), "work_dir": str(self.out / name)}
            settings |= {f"{job}_dataloader.num_workers": 0 for job in ("train", "test")}
            settings["train_cfg.max_iters"] = max(2, round(iterations * self.length))
            cfg = load_config(CONFIGS / path, settings | options)
            Config(cfg.to_dict(), format_python_code=False).dump(self.out / f"{name}.py")
        seconds = self.call(name, TOOLS / "train.py", self.out / f"{name}.py", "--resume")
        return {"iterations": cfg.train_cfg.max_iters, **seconds}

    def test(self, name: str) -> float:
        """The AP50 that tools/test.py prints."""
        folder = self.out / name
        self.call(name, TOOLS / "test.py", f"{folder}.py", folder / "model.safetensors", "--out", folder / "boxes.pkl")
        return float(Path(f"{folder}.log").read_text().rpartition("\nAP50 ")[2].split()[0])

    def scan(self, name: str, truth: Path) -> dict[str, float]:
        """The mean AP50 of a scan of the truth's frames, and each class's."""
        folder, main = self.out / name, "from mmhandfish.cli import main; main()"
        where = self.data / "images", "--frames", truth, "--out", folder / "scan"
        self.call(name, "-c", main, "scan", folder, *where, "--runtime", "half", "--scale", "1")
        scores = evaluate(truth, folder / "scan")
        return {"AP50": scores.ap50} | {each.name: each.ap50 for each in scores.classes}

    def call(self, name: str, *arguments: object) -> dict[str, int]:
        """Run Python with one thread, and return the seconds that it took."""
        started = time.monotonic()
        with (self.out / f"{name}.log").open("a") as log:
            command, environment = [sys.executable, *map(str, arguments)], os.environ | {"OMP_NUM_THREADS": "1"}
            process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{name} failed: see {log.name}")
        return {"seconds": round(time.monotonic() - started), "cpu_seconds": round(usage.ru_utime + usage.ru_stime)}


def twenty_frames(bench: Bench) -> Path:
    """The 20 training frames with the most classes."""
    everything = load_annotations(bench.data / "train_all_classes.json")
    variety = everything.rows.groupby("image")["label"].nunique().sort_values(ascending=False, kind="stable")
    write_json(bench.out / "twenty.json", everything.subset(variety.index[:20]).to_coco())
    return bench.out / "twenty.json"


def learn(bench: Bench, name: str, detector: str, frames: Path) -> dict[str, Any]:
    files = ["novel_file", "test_file"] if SHIPPED[detector].startswith("coral") else ["base_file"]
    options = WHOLE_FRAMES | dict.fromkeys(files, str(frames))
    result = bench.train(name, SHIPPED[detector], detector, ITERATIONS["learn"], options)
    result |= {"AP50 of test.py": bench.test(name), **bench.scan(name, frames)}
    scanned, gaps = pd.read_csv(bench.out / name / "scan" / "detections.csv"), []
    for sample in pickle.loads((bench.out / name / "boxes.pkl").read_bytes()):
        found, theirs = sample["pred_instances"], scanned[scanned["image"] == Path(sample["img_path"]).name][BOX]
        gaps += [np.abs(theirs - box).max(axis=1).min() for box in found["bboxes"][found["scores"] > 0.3].numpy()]
    return result | {"median px between test.py and scan": float(np.median(gaps)) if gaps else None}


def generalise(bench: Bench, name: str, detector: str) -> dict[str, Any]:
    options = {"novel_file": str(bench.data / "train_all_classes.json")}
    result = bench.train(name, f"small/{detector}_r18.py", detector, ITERATIONS["generalise"], options)
    return result | bench.scan(name, bench.data / "test_all_classes.json")


def pretrain(bench: Bench, name: str, options: dict[str, Any]) -> dict[str, Any]:
    return bench.train(name, SHIPPED["fcos"], "fcos", ITERATIONS["pretrain"], options)


def finetune(bench: Bench, name: str, options: dict[str, Any], pretraining: Future | None) -> dict[str, Any]:
    if pretraining:
        pretraining.result()
    result = bench.train(name, "fcos/fcos_r50_fpn_finetune.py", "fcos", ITERATIONS["finetune"], options)
    return result | {"AP50": bench.test(name)}


def main(
    data: Path,
    out: Annotated[Path, typer.Option(help="Folder for the runs and results.jsonl.")],
    parts: str = "generalise,learn,claims",
    detectors: str = ",".join(SHIPPED),
    novel: Annotated[Path | None, typer.Option(help="The conversion of novel_50_points.csv.")] = None,
    base: Annotated[Path | None, typer.Option(help="The conversion of base_points.csv.")] = None,
    seeds: int = 3,
    length: Annotated[float, typer.Option(help="Multiplies every run's iterations.")] = 1.0,
    weights: Annotated[str, typer.Option(help="ResNet-18's first weights.")] = "hf://timm/resnet18.tv_in1k",
    processes: int = os.cpu_count() or 1,
) -> None:
    if "claims" in parts and not (novel and base):
        raise typer.BadParameter("the claims need --novel and --base")
    bench, results = Bench(data.resolve() / "seafloor", out.resolve(), length, weights), out / "results.jsonl"
    frames, done = twenty_frames(bench), {row["run"] for _, _, row in read_lines(results)}

    def record(job: Callable[..., dict[str, Any]], name: str, *arguments: Any) -> None:
        if name not in done:
            append_line(results, row := {"run": name, **job(bench, name, *arguments)})
            print(json.dumps(row), flush=True)

    with ThreadPoolExecutor(processes) as pool:

        def submit(job: Callable[..., dict[str, Any]], name: str, *arguments: Any) -> Future:
            return pool.submit(record, job, name, *arguments)

        jobs = []
        if "generalise" in parts:
            jobs += [submit(generalise, f"generalise_{each}", each) for each in detectors.split(",")]
        if "learn" in parts:
            jobs += [submit(learn, f"learn_{each}", each, frames) for each in detectors.split(",")]
        if "claims" in parts and novel and base:
            files = {"novel_file": novel.resolve(), "base_file": base.resolve(), "test_file": bench.data / "test.json"}
            shared = WHOLE_FRAMES | {key: str(path) for key, path in files.items()}
            first = [submit(pretrain, f"pretrain_{seed}", shared | {"randomness.seed": seed}) for seed in range(seeds)]
            for claim, (pretrained, mask) in CLAIMS.items():
                for seed in range(seeds):
                    start = str(bench.out / f"pretrain_{seed}" / "model.safetensors") if pretrained else None
                    options = shared | {"randomness.seed": seed, "load_from": start, "copy_paste.base_mask": mask}
                    jobs.append(submit(finetune, f"{claim}_{seed}", options, first[seed] if pretrained else None))
    print(pd.DataFrame(row for _, _, row in read_lines(results)).round(1).fillna("").to_markdown(index=False))
    for job in jobs:
        job.result()


if __name__ == "__main__":
    run(partial(typer.run, main))
