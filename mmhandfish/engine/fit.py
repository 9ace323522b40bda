"""From annotations to a run: outline, pre-train, fine-tune. Each step resumes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.engine.anonymous import options_without_paths
from mmhandfish.engine.data import TrainingData, choose_sets, content_of, outlining_seconds, write_sets
from mmhandfish.engine.estimate import training_seconds
from mmhandfish.engine.folder import DATA, claimed_run
from mmhandfish.engine.inputs import read_sets, read_truth
from mmhandfish.engine.progress_hook import ProgressHook
from mmhandfish.engine.recipes import RECIPES, Recipe
from mmhandfish.engine.report import write_report
from mmhandfish.engine.stages import stored_settings, train_stage
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.runs.description import WEIGHTS, Run
from mmhandfish.runs.samples import ANIMALS, AS_SEEN, SAMPLES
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
    choose_device(device)
    plan = Recipe.named(recipe, {"randomness.seed": seed, **(cfg_options or {})}, with_base=bool(base or base_classes))
    rare, common = read_sets(novel, base, images, targets, base_classes, format)
    truth = read_truth(val, images, targets, rare) if val else None
    return _fit(plan, rare, common, reviewed, truth, Path(out), converter, device, overwrite)


def refit(
    run: str | Path,
    reviewed: Sequence[tuple[Annotations, Annotations]],
    out: str | Path,
    *,
    cfg_options: Mapping[str, Any] | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Go on training a run with reviewed scans, and return the new run folder `out`.

    It needs none of the first annotations: the run's samples stand in for them.
    """
    run = Path(run)
    earlier, settings = Run.load(run), stored_settings(run)
    if settings.get("recipe") not in RECIPES or not (run / SAMPLES / ANIMALS).is_file():
        raise InputError(f"{run}: this run cannot be continued. Give its annotations to `mmhandfish fit --reviewed`")
    continued = {
        "model": {**earlier.model, "_delete_": True},
        "view": asdict(earlier.view),
        "load_from": str((run / WEIGHTS).resolve()),
        "custom_hooks": [],  # which would reset the head
    }
    plan = Recipe.named(
        settings["recipe"], {**settings["options"], **continued, **(cfg_options or {})}, with_base=False
    )
    kept = load_annotations(run / SAMPLES / ANIMALS, run / SAMPLES)
    return _fit(plan, kept, None, reviewed, None, Path(out), None, device, overwrite)


def _fit(
    plan: Recipe,
    rare: Annotations,
    common: Annotations | None,
    reviewed: Sequence[tuple[Annotations, Annotations]],
    truth: Annotations | None,
    out: Path,
    converter: SAMPointToBox | None,
    device: str | None,
    overwrite: bool,
) -> Path:
    if rank_and_size()[1] > 1:
        raise InputError("`fit` is one process. To train on several GPUs, use tools/dist_train.sh")
    if reviewed and not plan.declared.partial_frames:
        raise InputError("this recipe learns from whole frames, which a review does not label in full")
    converter = converter or SAMPointToBox(device=device)
    given = [annotations for annotations in (rare, common, *chain(*reviewed)) if annotations]
    cocos = [annotations.to_coco() for annotations in given]
    request = {
        "key": fingerprint([cocos, plan.name, plan.options, converter.model, converter.effort]),
        "content": fingerprint(list(map(content_of, given))),
        "recipe": plan.name,
        "options": options_without_paths(plan.options),
    }
    inputs = [path for found in (*given, truth) if found for path in (found.source, found.images)]
    with claimed_run(out, request, [*inputs, *plan.stages.values()], overwrite) as folder:
        if folder.is_as_requested and not overwrite:
            say(f"{out}: this run is already finished")
        else:
            work = folder.start()
            sets = choose_sets(rare, common, reviewed, plan.declared.outlines, plan.declared.base_limit)
            _say_expected_time(plan, sets, work / DATA, converter, device)
            data = write_sets(sets, work / DATA, converter, plan.declared.outlines)
            folder.finish(work, _train(plan, data, work, device))
        whole_frames = [found for found in given if len(found.rows) and not found.info.get(AS_SEEN)]
        write_report(folder.outputs, (whole_frames or given)[0], truth, device)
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
