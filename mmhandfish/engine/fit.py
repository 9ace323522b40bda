"""From annotations to a run: outline, pre-train, fine-tune. Each step resumes."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from mmhandfish.annotations import Annotations
from mmhandfish.engine.data import TrainingData, choose_sets, content_of, outlining_seconds, write_sets
from mmhandfish.engine.estimate import training_seconds
from mmhandfish.engine.folder import DATA, claimed_run
from mmhandfish.engine.inputs import read_sets, read_truth
from mmhandfish.engine.progress_hook import ProgressHook
from mmhandfish.engine.recipes import RECIPES, Recipe
from mmhandfish.engine.report import write_report
from mmhandfish.engine.stages import train_stage
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.utils.config import load_config
from mmhandfish.utils.devices import choose_device
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import fingerprint
from mmhandfish.utils.progress import duration, say
from mmhandfish.utils.ranks import rank_and_size

NAMES = {"pretrain": "Pre-training", "finetune": "Training"}
SOON = 20  # s of outlining that can pass before training gives its own expected time


def fit(
    novel: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    base: str | Path | None = None,
    targets: Sequence[str] = (),
    base_classes: Sequence[str] = (),
    val: str | Path | None = None,
    reviewed: Sequence[tuple[Annotations, Annotations]] = (),
    recipe: str | Path = "default",
    seed: int = 0,
    cfg_options: Mapping[str, Any] | None = None,
    format: str | None = None,
    converter: SAMPointToBox | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Train a detector of the classes in `novel`, and return the run folder `out`. Call it again to resume.

    Args:
        base: Annotations of common species, for pre-training and as negatives.
        targets, base_classes: Label rules that pick the novel and the base classes. `novel` may hold both.
        val: Annotations of other frames, on which the run is scored and a threshold suggested.
        reviewed: Confirmed animals and rejected boxes of reviewed scans, from `review.loop.reviewed_sets`.
        recipe: One of `recipes.RECIPES`, or a config file.
        cfg_options: Dotted config overrides. A key that starts with `pretrain.` or `finetune.` is for that stage.
        device: "cpu", "mps", "cuda" or "cuda:N". By default a GPU, if there is one.
        overwrite: Replace a finished run that had other data or settings, and files that `fit` did not make.
    """
    if rank_and_size()[1] > 1:
        raise InputError("`fit` is one process. To train on several GPUs, use tools/dist_train.sh")
    choose_device(device)
    out, images = Path(out), Path(images)
    options = {"randomness.seed": seed, **(cfg_options or {})}
    plan = Recipe.named(recipe, options, with_base=bool(base or base_classes))
    if reviewed and not plan.declared.partial_frames:
        raise InputError(f"the recipe {recipe} learns from whole frames, which a review does not label in full")
    converter = converter or SAMPointToBox()
    rare, common = read_sets(novel, base, images, targets, base_classes, format)
    truth = read_truth(val, images, targets, rare) if val else None

    given = [annotations for annotations in (rare, common, *chain(*reviewed)) if annotations]
    name = recipe if recipe in RECIPES else fingerprint(load_config(recipe).to_dict())
    request = {
        "key": fingerprint([[found.to_coco() for found in given], name, options, converter.model, converter.effort]),
        "content": fingerprint(list(map(content_of, given))),
        "recipe": name,
    }
    inputs = [novel, base, val, images, *plan.stages.values(), *(found.images for found in given)]
    with claimed_run(out, request, inputs, overwrite) as folder:
        if folder.is_as_requested and not overwrite:
            say(f"{out}: this run is already finished")
        else:
            work = folder.start()
            sets = choose_sets(rare, common, reviewed, plan.declared.outlines, plan.declared.base_limit)
            _say_expected_time(plan, sets, work / DATA, converter, device)
            data = write_sets(sets, work / DATA, converter, plan.declared.outlines)
            folder.finish(work, _train(plan, data, work, device))
        write_report(folder.outputs, rare, truth, device)
    return out


def _say_expected_time(
    plan: Recipe, sets: TrainingData, folder: Path, converter: SAMPointToBox, device: str | None
) -> None:
    outlining = outlining_seconds(sets, folder, converter, plan.declared.outlines)
    if outlining > SOON:
        training = training_seconds(plan, sets.novel, sets.base, device)
        say(
            f"Expected time: {duration(outlining + training)} in all, "
            f"of which {duration(outlining)} for outlining and {duration(training)} for training"
        )


def _train(plan: Recipe, data: TrainingData, work: Path, device: str | None) -> list[str]:
    """Train the stages in subfolders of `work`, and return their names."""
    configs = {stage: plan.config(stage, data, choose_device(device).type != "cpu") for stage in plan.stages}
    if configs["finetune"].get("load_from"):  # weights of the user's own stand in for pre-training
        configs.pop("pretrain", None)
    weights, key = None, ""
    for position, (stage, cfg) in enumerate(configs.items(), 1):
        key = plan.key(stage, data, after=key)
        later = sum(other.train_cfg.get("max_iters", 0) for other in list(configs.values())[position:])
        progress = ProgressHook(NAMES[stage], later)
        weights = train_stage(cfg, work / stage, key, weights, progress, run=work, device=device)
    return list(configs)
