"""From annotations to a run: outline, pre-train, fine-tune. Each step resumes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from mmhandfish.annotations import Annotations, load_annotations
from mmhandfish.engine.anonymous import options_without_paths
from mmhandfish.engine.data import TrainingData, choose_sets, content_of, outlining_seconds, write_sets
from mmhandfish.engine.estimate import training_seconds
from mmhandfish.engine.folder import DATA, claimed_run
from mmhandfish.engine.inputs import read_sets, read_survey, read_truth
from mmhandfish.engine.recipes import RECIPES, SHRUNK, Recipe
from mmhandfish.engine.report import write_report
from mmhandfish.engine.stages import stored_settings
from mmhandfish.engine.steps import adapt_step, train_steps
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.runs.description import WEIGHTS, Run
from mmhandfish.runs.samples import ANIMALS, AS_SEEN, SAMPLES
from mmhandfish.utils.devices import choose_device
from mmhandfish.utils.errors import InputError
from mmhandfish.utils.files import digest, fingerprint
from mmhandfish.utils.progress import duration, say
from mmhandfish.utils.ranks import rank_and_size

SOON = 20  # s of outlining that can pass before training gives its own expected time


class _Job(NamedTuple):
    """What a run learns from, and is scored on."""

    plan: Recipe
    rare: Annotations
    common: Annotations | None
    reviewed: Sequence[tuple[Annotations, Annotations]]
    truth: Annotations | None = None
    survey: Annotations | None = None
    weights: Path | None = None  # of a finished run, which then only adapts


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
    survey: str | Path | None = None,
    earlier: str | Path | None = None,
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
        survey: The unlabelled images or videos that will be searched, whose false alarms it then learns.
        earlier: A run whose outlines and training are taken over, as far as its data and settings were the same.
        recipe: One of `recipes.RECIPES`, or a config file.
        cfg_options: Dotted config overrides. A key that starts with `pretrain.` or `finetune.` is for that stage.
        device: "cpu", "mps", "cuda" or "cuda:N". By default a GPU, if there is one.
        overwrite: Replace a finished run that had other data or settings, and files that `fit` did not make.
    """
    choose_device(device)
    plan = Recipe.named(recipe, {"randomness.seed": seed, **(cfg_options or {})}, with_base=bool(base or base_classes))
    rare, common = read_sets(novel, base, images, targets, base_classes, format)
    truth = read_truth(val, images, targets, rare) if val else None
    if survey and not plan.declared.adapt:
        raise InputError(f"the recipe {recipe} cannot learn from a survey; default and fast can")
    job = _Job(plan, rare, common, reviewed, truth, read_survey(Path(survey)) if survey else None)
    return _fit(job, Path(out), converter, device, overwrite, Path(earlier) if earlier else None)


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
    continued = {"model": {**earlier.model, "_delete_": True}, "view": asdict(earlier.view)}
    plan = Recipe.named(
        settings["recipe"], {**settings["options"], **continued, **(cfg_options or {})}, with_base=False
    )
    kept = load_annotations(run / SAMPLES / ANIMALS, run / SAMPLES)
    return _fit(_Job(plan, kept, None, reviewed, weights=run / WEIGHTS), Path(out), None, device, overwrite)


def _fit(
    job: _Job,
    out: Path,
    converter: SAMPointToBox | None,
    device: str | None,
    overwrite: bool,
    earlier: Path | None = None,
) -> Path:
    plan, rare, common, reviewed, truth, survey, weights = job
    if rank_and_size()[1] > 1:
        raise InputError("`fit` is one process. To train on several GPUs, use tools/dist_train.sh")
    if reviewed and not plan.declared.partial_frames:
        raise InputError("this recipe learns from whole frames, which a review does not label in full")
    converter = converter or SAMPointToBox(device=device)
    given = [annotations for annotations in (rare, common, *chain(*reviewed)) if annotations]
    cocos = [annotations.to_coco() for annotations in given]
    further = [*([survey.info] if survey else []), *([digest(weights)] if weights else [])]
    request = {
        "key": fingerprint([cocos, plan.name, plan.options, converter.model, converter.effort, *further]),
        "content": fingerprint(list(map(content_of, given))),
        "recipe": plan.name,
        "options": options_without_paths(plan.options),
    }
    inputs = [path for found in (*given, truth, survey) if found for path in (found.source, found.images)]
    with claimed_run(out, request, [*inputs, *plan.stages.values()], overwrite) as folder:
        if folder.is_as_requested and not overwrite:
            say(f"{out}: this run is already finished")
        else:
            work = folder.start(earlier)
            sets = choose_sets(rare, common, reviewed, plan.declared.outlines, plan.declared.base_limit)
            _say_expected_time(plan, sets, work / DATA, converter, device)
            data = write_sets(sets, work / DATA, converter, plan.declared.outlines)
            if weights:
                folder.finish(work, adapt_step(plan, data, weights, work, device))
            else:
                folder.finish(work, train_steps(plan, data, survey, work, device))
        whole_frames = [found for found in given if len(found.rows) and not found.info.get(AS_SEEN)]
        write_report(folder.outputs, (whole_frames or given)[0], truth, device)
    return out


def _say_expected_time(
    plan: Recipe, sets: TrainingData, folder: Path, converter: SAMPointToBox, device: str | None
) -> None:
    if plan.name in SHRUNK and choose_device(device).type == "cpu":
        say(f"{plan.name} is made for a GPU, and this is a CPU. `--recipe {SHRUNK[plan.name]}` is shrunk for one")
    outlining = outlining_seconds(sets, folder, converter, plan.declared.outlines)
    if outlining > SOON:
        training = training_seconds(plan, sets.novel, sets.base, device)
        say(
            f"Expected time: {duration(outlining + training)} in all, "
            f"of which {duration(outlining)} for outlining and {duration(training)} for training"
        )
