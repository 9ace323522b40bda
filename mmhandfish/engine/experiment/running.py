"""Run the cells of a grid, sharing pre-training, on as many GPUs as are given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from mmengine.config import Config

from mmhandfish.engine import runner
from mmhandfish.engine.data import read_sets, read_truth, stored, write_sets
from mmhandfish.engine.experiment.grid import MASKS, Cell, Grid
from mmhandfish.engine.experiment.table import write_table
from mmhandfish.engine.progress_hook import ProgressHook
from mmhandfish.engine.recipes import Recipe
from mmhandfish.engine.stages import train_stage
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.runs.description import DESCRIPTION, WEIGHTS
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint, read_json, write_json

RESULT_VERSION = 1


@dataclass(frozen=True)
class Job:
    cfg: Config
    folder: Path
    key: str
    start: Path | None = None  # the pre-trained weights


def experiment(
    novel: Path,
    base: Path,
    test: Path,
    images: Path,
    out: Path,
    *,
    grid: Grid | None = None,
    gpus: Sequence[int] = (),
    targets: Sequence[str] = (),
    base_classes: Sequence[str] = (),
    cfg_options: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Train and score every cell of `grid`, write the table into `out`, and return one row per cell.

    The smaller novel sets are nested in the larger, and the same for every seed. Call it again to resume, or with
    another grid: cells that were finished with the same data and settings are kept.
    """
    grid, options = grid or Grid(), cfg_options or {}
    if not all(0 <= gpu < torch.cuda.device_count() for gpu in gpus):
        raise InputError(f"--gpus: this machine has {torch.cuda.device_count()} CUDA GPUs, numbered from 0")
    cells = grid.cells()
    named = {name: Recipe.named(name, options) for name in grid.recipes}
    recipes = {cell: _with_settings(named[cell.recipe], cell) for cell in cells}
    rare, common = read_sets(novel, base, images, targets, base_classes)
    truth = read_truth(test, images, targets, rare)
    if shared := set(truth.frames.index) & {name for sets in (rare, common) if sets for name in sets.frames.index}:
        raise InputError(f"{test}: {min(shared)} is also a training image")
    order = np.random.default_rng(0).permutation(sorted(set(rare.rows["image"])))
    if max(grid.sizes) > len(order):
        raise InputError(f"{novel}: {len(order)} images are too few for a size of {max(grid.sizes)}; set --sizes")

    data = write_sets(rare, common, out / "data", SAMPointToBox(), outlines=True)
    data = replace(data, test=stored(truth, out / "data" / "test.json"))
    subsets = {n: stored(data.novel.subset(order[:n]), out / "data" / f"novel_{n}.json") for n in grid.sizes}

    gpu = torch.cuda.is_available()
    pretraining: dict[Path, Job] = {}
    jobs = []
    for cell, recipe in recipes.items():
        before = None
        if cell.pretrained:
            folder = out / "pretrain" / f"{Path(cell.recipe).stem}_seed{cell.seed}"
            if folder not in pretraining:
                pretraining[folder] = Job(recipe.config("pretrain", data, gpu), folder, recipe.key("pretrain", data))
            before = pretraining[folder]
        shown = replace(data, novel=subsets[cell.size])
        key = recipe.key("finetune", shown, after=before.key if before else "")
        start = before.folder / WEIGHTS if before else None
        jobs.append(Job(recipe.config("finetune", shown, gpu), out / "cells" / cell.name, key, start))

    with _workers(gpus) as each:
        list(each(_train, pretraining.values()))
        rows = []
        for cell, scores in zip(cells, each(_score, jobs), strict=True):
            rows.append(cell._asdict() | scores)
            write_table(out, pd.DataFrame(rows))
    return pd.DataFrame(rows)


def _with_settings(recipe: Recipe, cell: Cell) -> Recipe:
    """The recipe with the cell's settings. One that a recipe or an option would leave without effect is refused."""
    if cell.pretrained and "pretrain" not in recipe.stages:
        raise InputError(f"the recipe {cell.recipe} has no pre-training with these settings: give --pretraining no")
    own: dict[str, Any] = {"randomness.seed": cell.seed}
    if "copy_paste" in recipe.settings:
        own["finetune.copy_paste.novel_mask"], own["finetune.copy_paste.base_mask"] = MASKS[cell.masks]
    elif cell.masks != "none":
        raise InputError(f"the recipe {cell.recipe} has no copy-paste: give --masks none")
    for key in recipe.options:
        if key.endswith(("randomness.seed", "copy_paste.novel_mask", "copy_paste.base_mask")):
            raise InputError(f"--cfg-options: the experiment varies {key} itself: use --seeds and --masks")
    return replace(recipe, options={**recipe.options, **own})


def _train(job: Job) -> Path:
    return train_stage(job.cfg, job.folder, job.key, job.start, ProgressHook(job.folder.name))


def _score(job: Job) -> dict[str, float]:
    """A cell keeps its scores and logs. Its weights go, since the paper's grid would leave 35 GB of them."""
    result = job.folder.with_name(f"{job.folder.name}_{fingerprint([RESULT_VERSION, job.key])}.json")
    if not result.exists():
        weights = _train(job)
        job.cfg.work_dir, job.cfg.quiet = str(job.folder / "test"), True
        scores = runner.test(job.cfg, str(weights)) | {"iterations": job.cfg.train_cfg.max_iters}
        write_json(result, {"version": RESULT_VERSION, "scores": scores})
        (job.folder / DESCRIPTION).unlink()
        weights.unlink()
    return read_json(result)["scores"]


@contextmanager
def _workers(gpus: Sequence[int]) -> Iterator[Callable]:
    """A `map` that runs on one process per GPU, or in this process if none is named."""
    if not gpus:
        yield map
        return
    context = get_context("spawn")
    free = context.SimpleQueue()
    for gpu in gpus:
        free.put(gpu)
    pool = ProcessPoolExecutor(len(gpus), context, _claim_gpu, (free,))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _claim_gpu(free: Any) -> None:
    if torch.cuda.is_available():
        torch.cuda.set_device(free.get())
