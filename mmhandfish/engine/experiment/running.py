"""Run the cells of a grid, sharing pre-training, on as many GPUs as are given."""

import os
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

from mmhandfish.engine import testing
from mmhandfish.engine.data import TrainingData, choose_sets, stored, write_sets
from mmhandfish.engine.experiment.grid import MASKS, Cell, Grid
from mmhandfish.engine.experiment.table import FILES, write_table
from mmhandfish.engine.folder import move_foreign_aside
from mmhandfish.engine.inputs import read_sets, read_truth
from mmhandfish.engine.progress_hook import ProgressHook
from mmhandfish.engine.recipes import Recipe
from mmhandfish.engine.stages import KEY, train_stage
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.runs.description import DESCRIPTION, WEIGHTS
from mmhandfish.utils.devices import choose_device
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint, read_json, write_json
from mmhandfish.utils.outputs import claim

RESULT_VERSION = 1
DATA, PRETRAINING, CELLS = FOLDERS = "data", "pretrain", "cells"


@dataclass(frozen=True)
class Job:
    """One stage to train, in a folder two levels below the experiment's."""

    cfg: Config
    folder: Path
    key: str
    device: str | None
    start: Path | None = None  # the pre-trained weights


def experiment(
    novel: str | Path,
    base: str | Path,
    test: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    grid: Grid | None = None,
    gpus: Sequence[int] = (),
    targets: Sequence[str] = (),
    base_classes: Sequence[str] = (),
    cfg_options: Mapping[str, Any] | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Train and score every cell of `grid`, write the table into `out`, and return one row per cell.

    The smaller novel sets are nested in the larger, and the same for every seed. Call it again to resume, or with
    another grid: cells that were finished with the same data and settings are kept.
    """
    grid, out = grid or Grid(), Path(out)
    if gpus and device:
        raise InputError("give --gpus or --device, not both")
    if not all(0 <= gpu < torch.cuda.device_count() for gpu in gpus):
        raise InputError(f"--gpus: this machine has {torch.cuda.device_count()} CUDA GPUs, numbered from 0")
    choose_device(device)
    named = {name: Recipe.named(name, cfg_options) for name in grid.recipes}
    recipes = {cell: _with_settings(named[cell.recipe], cell) for cell in grid.cells()}
    rare, common = read_sets(novel, base, images, targets, base_classes)
    truth = read_truth(test, images, targets, rare)
    if shared := set(truth.frames.index) & {name for found in (rare, common) if found for name in found.frames.index}:
        raise InputError(f"{test}: {min(shared)} is also a training image")
    order = np.random.default_rng(0).permutation(sorted(set(rare.rows["image"])))
    if max(grid.sizes) > len(order):
        raise InputError(f"{novel}: {len(order)} images are too few for a size of {max(grid.sizes)}; set --sizes")

    names, inputs = [*FILES, *FOLDERS], [novel, base, test, images]
    rule = claim(out, names, kind="experiment", inputs=inputs, overwrite=overwrite, recognise=_is_ours)
    with rule as outputs, _workers(gpus) as each:
        move_foreign_aside(outputs, FOLDERS)
        for name in FOLDERS:
            outputs.subfolder(name)
        sets = replace(choose_sets(rare, common), test=truth)
        data = write_sets(sets, out / DATA, SAMPointToBox(device=device), outlines=True)
        subsets = {n: stored(data.novel.subset(order[:n]), out / DATA / f"novel_{n}.json") for n in grid.sizes}
        pretraining: dict[str, Job] = {}
        for cell, recipe in recipes.items():
            if cell.pretrained and cell.pretraining not in pretraining:
                folder = out / PRETRAINING / cell.pretraining
                pretraining[cell.pretraining] = _job(recipe, "pretrain", data, folder, device)

        def finetuning(cell: Cell) -> Job:
            before = pretraining[cell.pretraining] if cell.pretrained else None
            shown = replace(data, novel=subsets[cell.size])
            return _job(recipes[cell], "finetune", shown, out / CELLS / cell.name, device, before)

        list(each(_train, pretraining.values()))
        rows = []
        for cell, scores in zip(recipes, each(_score, map(finetuning, recipes)), strict=True):
            rows.append(cell._asdict() | scores)
            write_table(outputs, pd.DataFrame(rows))
    return pd.DataFrame(rows)


def _is_ours(path: Path) -> bool:
    """Whether `path` lies in an experiment that has no ledger."""
    return any(path.parent.glob(f"{CELLS}/*_seed*/{KEY}")) or any(path.parent.glob(f"{PRETRAINING}/*_seed*/{KEY}"))


def _with_settings(recipe: Recipe, cell: Cell) -> Recipe:
    """The recipe with the cell's settings. One that a recipe or an option would leave without effect is refused."""
    if cell.pretrained and "pretrain" not in recipe.stages:
        raise InputError(f"the recipe {cell.recipe} has no pre-training: give --pretraining no")
    own: dict[str, Any] = {"randomness.seed": cell.seed}
    if "copy_paste" in recipe.settings:
        own["finetune.copy_paste.novel_mask"], own["finetune.copy_paste.base_mask"] = MASKS[cell.masks]
    elif cell.masks != "none":
        raise InputError(f"the recipe {cell.recipe} has no copy-paste: give --masks none")
    for key in recipe.options:
        if key.endswith(("randomness.seed", "copy_paste.novel_mask", "copy_paste.base_mask")):
            raise InputError(f"--cfg-options: the experiment varies {key} itself: use --seeds and --masks")
    return recipe.with_options(own)


def _job(
    recipe: Recipe, stage: str, data: TrainingData, folder: Path, device: str | None, before: Job | None = None
) -> Job:
    cfg = recipe.config(stage, data, choose_device(device).type != "cpu")
    if not before:
        return Job(cfg, folder, recipe.key(stage, data), device)
    if cfg.get("load_from"):
        raise InputError("the recipe's `load_from` would stand in for pre-training: give --pretraining no")
    return Job(cfg, folder, recipe.key(stage, data, after=before.key), device, before.folder / WEIGHTS)


def _train(job: Job) -> Path:
    progress, run = ProgressHook(job.folder.name), job.folder.parents[1]
    return train_stage(job.cfg, job.folder, job.key, job.start, progress, run=run, device=job.device)


def _score(job: Job) -> dict[str, float | None]:
    """A cell keeps its scores and logs. Its weights go, since the paper's grid would leave 35 GB of them."""
    result = job.folder.with_name(f"{job.folder.name}_{fingerprint([RESULT_VERSION, job.key])}.json")
    if not result.exists():
        weights = _train(job)
        job.cfg.work_dir, job.cfg.quiet = str(job.folder / "test"), True
        scores = testing.test(job.cfg, weights, device=job.device) | {"iterations": job.cfg.train_cfg.get("max_iters")}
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
    os.environ["LOCAL_RANK"] = str(free.get())  # by which `choose_device` gives this process its GPU
