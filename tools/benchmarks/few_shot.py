"""How well detectors that were trained from points find the rare animal.

python tools/benchmarks/few_shot.py DATA WORK [ROW ...]

Each row is trained and scored once and kept in WORK, so rows can run side by side. Finished rows are printed.
"""

import resource
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import torch
import typer

from mmhandfish.annotations import load_annotations
from mmhandfish.annotations.model import BOX
from mmhandfish.cli import run
from mmhandfish.engine.fit import fit
from mmhandfish.evaluation import Evaluation, evaluate
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.labelling.outlines import box_ious
from mmhandfish.review.loop import reviewed_sets
from mmhandfish.review.scans import ScanReview
from mmhandfish.survey.detector import load_detector
from mmhandfish.survey.scan import scan
from mmhandfish.utils.files import read_json, write_json
from mmhandfish.utils.images import read_image, write_image

DECISIONS = 200
ON_THE_ANIMAL = 0.3  # IoU from which the simulated reviewer says yes; a lesser overlap is unsure
WELL_BOXED = 0.5
# The paper's FCOS on a CPU's budget. Small frames buy more iterations, and the animal is as large as for the default.
BASELINE = {"view.short_side": 384, "amp": "auto", "pretrain.optim_wrapper.optimizer.lr": 0.002}
BASELINE |= {"finetune.train_dataloader.dataset.trust_points": True}  # the very boxes that the default learns
BASELINE_RATES = 0.0005, 0.002, 0.008


def figures(scores: Evaluation) -> dict[str, Any]:
    return {"AP50": scores.ap50, "COCO AP": scores.ap, "Frames found": scores.frames_found}


class Benchmark:
    def __init__(self, data: Path, work: Path, baseline_iterations: tuple[int, int]) -> None:
        self.data, self.images, self.work = data / "seafloor", data / "seafloor/images", work
        self.baseline_iterations = baseline_iterations
        self.rows: dict[str, Callable[[str], dict[str, Any]]] = {
            **{f"default-{seed}": partial(self.train, seed=seed) for seed in range(3)},
            "fast": partial(self.train, recipe="fast"),
            **{f"examples-{n}": partial(self.train, novel=f"novel_{n}", like="default-0") for n in (100, 200)},
            "starfish": self.starfish,
            **{f"reviewed-{seed}": partial(self.reviewed, seed=seed) for seed in range(2)},
            "reviewed-drawn": partial(self.reviewed, seed=0, draws=True),
            "paper-fcos": self.baseline,
            **{f"default-{seed}-half": self.in_pytorch for seed in range(3)},
            **{f"large-{runtime}": partial(self.large, runtime=runtime) for runtime in ("auto", "half")},
            "large-one-look": partial(self.large, looks_again=False),
            "paper-fcos-float": self.in_pytorch,
        }

    def outlined(self, name: str) -> Path:
        """What `fit` would make of the points itself, made once for all rows."""
        points = load_annotations(self.data / f"{name}_points.csv", self.images)
        SAMPointToBox().convert(points, self.work / f"{name}.json")
        return self.work / f"{name}.json"

    def fit(self, row: str, novel: str | Path = "novel_50", like: str = "", **settings: Any) -> Path:
        """With `like`, that row's pre-training is reused."""
        out = self.work / row
        if like:
            weights = str(self.work / like / "pretrain/model.safetensors")
            settings["cfg_options"] = {"pretrain.train_cfg.max_iters": 1, "finetune.load_from": weights}
        settings.setdefault("base", self.outlined("base"))
        return fit(novel if isinstance(novel, Path) else self.outlined(novel), self.images, out, **settings)

    def score(self, run: Path, truth: str = "test", labels: tuple[str, ...] = (), runtime: str = "auto") -> Evaluation:
        annotations = load_annotations(self.data / f"{truth}.json", self.images, labels=labels)
        scan(load_detector(run, runtime=runtime), self.images, run / truth, frames=annotations)
        return evaluate(annotations, run / truth)

    def train(self, row: str, truth: str = "test", **settings: Any) -> dict[str, Any]:
        self.outlined("base")
        started = time.perf_counter()
        run = self.fit(row, **settings)
        minutes = (time.perf_counter() - started) / 60
        scores = self.score(run, truth, tuple(settings.get("targets", ())))
        return figures(scores) | {
            "Minutes": minutes,
            "Threads": torch.get_num_threads(),
            "GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        }

    def in_pytorch(self, row: str) -> dict[str, Any]:
        """Another row's weights without the 8-bit model."""
        trained, _, runtime = row.rpartition("-")
        return figures(self.score(self.work / trained, runtime=runtime))

    def mosaics(self) -> Path:
        """The test frames, pasted four by three into pictures as large as those that are timed, once for all rows."""
        folder = self.work / "large"
        if (folder / "truth.json").exists():
            return folder
        coco = read_json(self.data / "test.json")
        frames, side = coco["images"], coco["images"][0]["width"]
        places = {frame["id"]: divmod(number, 12) for number, frame in enumerate(frames)}
        coco["images"] = []
        for number, start in enumerate(range(0, len(frames), 12)):
            cells = [read_image(self.images / frame["file_name"]) for frame in frames[start : start + 12]]
            cells += [np.zeros_like(cells[0])] * (12 - len(cells))
            write_image(folder / f"{number}.png", np.vstack([np.hstack(cells[n : n + 4]) for n in (0, 4, 8)]))
            coco["images"].append({"id": number, "file_name": f"{number}.png", "width": 4 * side, "height": 3 * side})
        for animal in coco["annotations"]:
            animal["image_id"], cell = places[animal["image_id"]]
            animal["bbox"] = np.add(animal["bbox"], (cell % 4 * side, cell // 4 * side, 0, 0)).tolist()
        write_json(folder / "truth.json", coco)
        return folder

    def large(self, row: str, runtime: str = "auto", looks_again: bool = True) -> dict[str, Any]:
        """The first seed on the mosaics, with each frame at the size that it has alone."""
        folder, detector = self.mosaics(), load_detector(self.work / "default-0", runtime=runtime)
        if not looks_again:
            detector.network.model.promising = None
        side = detector.view.short_side
        detector.view = replace(detector.view, short_side=side and 3 * side)
        scan(detector, folder, self.work / row)
        scores = evaluate(folder / "truth.json", self.work / row)
        return {"AP50": scores.ap50, "COCO AP": scores.ap}

    def starfish(self, row: str) -> dict[str, Any]:
        """Starfish points in random base frames, 50 at least. The frames without a starfish are the base set."""
        base = load_annotations(self.outlined("base"), self.images)
        counts = base.rows.query("label == 'starfish'")["image"].value_counts().sort_index()
        counts = counts.sample(frac=1, random_state=0)
        chosen = counts.index[counts.cumsum() - counts < 50]
        write_json(self.work / "starfish.json", base.subset(chosen).to_coco())
        classes = {"targets": ["starfish"], "base_classes": ["echinus", "scallop"]}
        return self.train(row, "test_all_classes", novel=self.work / "starfish.json", **classes)

    def reviewed(self, row: str, seed: int, draws: bool = False) -> dict[str, Any]:
        """That seed's best detections in the validation frames are judged by their true boxes, then learnt.

        A reviewer who `draws` is stricter, and boxes each animal that the frame's best detection does not fit.
        """
        before, folder = self.work / f"default-{seed}", self.work / f"{row}-scan"
        self.score(before, "val")
        shutil.rmtree(folder, ignore_errors=True)
        review = ScanReview(shutil.copytree(before / "val", folder, ignore=shutil.ignore_patterns("*.sqlite")))
        truth = load_annotations(self.data / "val.json").rows

        def decisions() -> Iterator[object]:
            drawn: dict[str, np.ndarray] = {}
            for mark in review.ranked(0, DECISIONS):
                animals = truth.loc[truth["image"] == mark.image, BOX].to_numpy(float)
                ious = box_ious(np.array(mark.place), animals)
                hit = (ious >= (WELL_BOXED if draws else ON_THE_ANIMAL)) & ~drawn.get(mark.image, np.False_)
                yield review.decide([mark], "yes" if hit.any() else "unsure" if ious.any() else "no")
                if draws and mark.image not in drawn:
                    drawn[mark.image] = ~hit
                    yield from (review.add(mark.image, mark.label, box.tolist()) for box in animals[~hit])

        list(islice(decisions(), DECISIONS))
        return self.train(row, like=before.name, seed=seed, reviewed=[reviewed_sets(folder)])

    def baseline(self, row: str) -> dict[str, Any]:
        """Each rate fine-tunes for a tenth of the iterations, and the best on the validation frames for all of them."""
        pretraining, finetuning = self.baseline_iterations

        def settings(rate: float, iterations: int) -> dict[str, Any]:
            lengths = {"pretrain.train_cfg.max_iters": pretraining, "finetune.train_cfg.max_iters": iterations}
            options = BASELINE | lengths | {"finetune.optim_wrapper.optimizer.lr": rate}
            return {"recipe": "paper-fcos", "cfg_options": options, "overwrite": True}

        trials = self.work / f"{row}-trials.json"
        tried: dict[str, float] = read_json(trials) if trials.exists() else {}
        for rate in (rate for rate in BASELINE_RATES if str(rate) not in tried):
            tried[str(rate)] = self.score(self.fit(row, **settings(rate, finetuning // 10)), "val").ap50
            write_json(trials, tried)
        return self.train(row, **settings(float(max(tried, key=tried.__getitem__)), finetuning))


def main(
    data: Path,
    work: Path,
    rows: Annotated[list[str] | None, typer.Argument(help="Default: all.")] = None,
    baseline_iterations: Annotated[tuple[int, int], typer.Option(help="Twice the default's time.")] = (1000, 3400),
) -> None:
    benchmark = Benchmark(data, work, baseline_iterations)
    results = {row: work / "results" / f"{row}.json" for row in benchmark.rows}
    for row in rows or results:
        if not results[row].exists():
            write_json(results[row], benchmark.rows[row](row))
    table = {row: read_json(path) for row, path in results.items() if path.exists()}
    print(pd.DataFrame(table).T.round(1).to_markdown())


if __name__ == "__main__":
    run(partial(typer.run, main))
