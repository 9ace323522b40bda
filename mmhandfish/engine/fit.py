"""From annotations to a run: convert, pre-train, fine-tune. Each step resumes."""

import shutil
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from mmhandfish.annotations import Annotations
from mmhandfish.engine.data import add_reviewed, read_sets, read_truth, write_sets
from mmhandfish.engine.progress_hook import ProgressHook
from mmhandfish.engine.recipes import Recipe
from mmhandfish.engine.report import write_report
from mmhandfish.engine.stages import store_key, stored_key, train_stage
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.runs.checkpoints import load_file
from mmhandfish.runs.description import DESCRIPTION, Run
from mmhandfish.runs.samples import SAMPLES
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint
from mmhandfish.utils.ranks import rank_and_size

NAMES = {"pretrain": "Pre-training", "finetune": "Training"}


def fit(
    novel: Path,
    images: Path,
    out: Path,
    *,
    base: Path | None = None,
    targets: Sequence[str] = (),
    base_classes: Sequence[str] = (),
    val: Path | None = None,
    reviewed: Sequence[tuple[Annotations, Annotations]] = (),
    recipe: str = "default",
    seed: int = 0,
    cfg_options: Mapping[str, Any] | None = None,
    format: str | None = None,
    converter: SAMPointToBox | None = None,
    overwrite: bool = False,
) -> Path:
    """Train a detector of the classes in `novel`, and return the run folder `out`. Call it again to resume.

    Args:
        base: Annotations of common species, for pre-training and as negatives.
        targets, base_classes: Label rules that pick the novel and the base classes. `novel` may hold both.
        val: Annotations of other frames, on which the run is scored and a threshold suggested.
        reviewed: Confirmed animals and rejected boxes of reviewed scans, from `review.loop.reviewed_sets`.
        cfg_options: Dotted config overrides. A key that starts with `pretrain.` or `finetune.` is for that stage.
        overwrite: Replace a finished run in `out` that was made from other data or settings.
    """
    if rank_and_size()[1] > 1:
        raise InputError("`fit` is one process. To train on several GPUs, use tools/dist_train.sh")
    options = {"randomness.seed": seed, **(cfg_options or {})}
    plan = Recipe.named(recipe, options, with_base=bool(base or base_classes))
    converter = converter or SAMPointToBox()
    rare, common = read_sets(novel, base, images, targets, base_classes, format)
    truth = read_truth(val, images, targets, rare) if val else None
    if reviewed and not plan.declared.partial_frames:
        raise InputError(f"the recipe {recipe} learns from whole frames, which a review does not label in full")

    given = [annotations.to_coco() for annotations in (rare, common, *chain(*reviewed)) if annotations]
    key = fingerprint([given, recipe, options, converter.model, converter.effort])
    if stored_key(out) != key:
        if (out / DESCRIPTION).exists() and not overwrite:
            raise InputError(f"{out}: holds a run of other data or settings. Choose another --out, or --overwrite")
        if stored_key(out) is None and any((out / name).exists() for name in ("data", SAMPLES, *plan.stages)):
            raise InputError(f"{out}: not a run, and `fit` would write into its folders. Choose another --out")
        (out / DESCRIPTION).unlink(missing_ok=True)
        store_key(out, key)

    data = write_sets(rare, common, out / "data", converter, outlines=plan.declared.outlines)
    if reviewed:
        data = add_reviewed(data, reviewed, out / "data", converter)
    configs = {stage: plan.config(stage, data, torch.cuda.is_available()) for stage in plan.stages}
    weights, key = None, ""
    for position, (stage, cfg) in enumerate(configs.items(), 1):
        key = plan.key(stage, data, after=key)
        later = sum(other.train_cfg.max_iters for other in list(configs.values())[position:])
        weights = train_stage(cfg, out / stage, key, weights, ProgressHook(NAMES[stage], later))

    shutil.rmtree(out / SAMPLES, ignore_errors=True)
    shutil.copytree(out / "finetune" / SAMPLES, out / SAMPLES)
    Run.load(out / "finetune").save(out, load_file(str(weights)))
    write_report(out, list(configs), data.novel, truth)
    return out
