"""From annotations to a run: convert, pre-train, fine-tune. Each step resumes."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmhandfish.datasets.survey import load_complete
from mmhandfish.engine.config import walk
from mmhandfish.engine.data import read_sets, write_sets
from mmhandfish.engine.progress_hook import ProgressHook
from mmhandfish.engine.recipes import Recipe, adapt, options_for
from mmhandfish.engine.report import write_report
from mmhandfish.engine.runner import train
from mmhandfish.errors import InputError
from mmhandfish.files import fingerprint, read_json, write_json
from mmhandfish.labelling import SAMPointToBox
from mmhandfish.models.checkpoints import load_file
from mmhandfish.models.run import DESCRIPTION, WEIGHTS, Run
from mmhandfish.progress import say
from mmhandfish.survey.scan import rank_and_size

KEY = "settings.json"  # the fingerprint of what a folder was made from
# Settings that say where and how quietly to work, not what to learn.
INCIDENTAL = (
    "work_dir",
    "load_from",
    "ann_file",
    "img",
    "images",
    "base_file",
    "novel_file",
    "test_file",
    "num_workers",
)


def fit(
    novel: Path,
    images: Path,
    out: Path,
    *,
    base: Path | None = None,
    targets: Sequence[str] = (),
    base_classes: Sequence[str] = (),
    val: Path | None = None,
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
        cfg_options: Dotted config overrides. A key that starts with `pretrain.` or `finetune.` is for that stage.
        overwrite: Replace a finished run in `out` that was made from other data or settings.
    """
    if rank_and_size()[1] > 1:
        raise InputError("`fit` is one process. To train on several GPUs, use tools/dist_train.sh")
    options = {"randomness.seed": seed, **(cfg_options or {})}
    configs = Recipe.named(recipe).configs(options)
    converter = converter or SAMPointToBox()
    rare, common = read_sets(novel, base, images, targets, base_classes, format)
    truth = val and load_complete(val, images, labels=targets)
    if truth and not set(truth.rows["label"]) & set(rare.classes):
        raise InputError(f"{val}: no annotation of {', '.join(rare.classes)} to validate on")
    if common and "pretrain" not in configs:
        raise InputError(f"the recipe {recipe} has one stage, and no use for base classes")
    if not common:
        configs.pop("pretrain", None)

    key = fingerprint([rare.to_coco(), common and common.to_coco(), recipe, options, converter.model, converter.effort])
    if _stored_key(out) != key:
        if (out / DESCRIPTION).exists() and not overwrite:
            raise InputError(f"{out}: holds a run of other data or settings. Choose another --out, or --overwrite")
        if _stored_key(out) is None and any((out / name).exists() for name in ("data", *configs)):
            raise InputError(f"{out}: not a run, and `fit` would write into its folders. Choose another --out")
        (out / DESCRIPTION).unlink(missing_ok=True)
        write_json(out / KEY, {"key": key})

    data = write_sets(rare, common, images, out / "data", converter, outlines="copy_paste" in configs["finetune"])
    configs = {stage: adapt(cfg, stage, data, options_for(stage, options)) for stage, cfg in configs.items()}
    weights, key = None, ""
    for position, (stage, cfg) in enumerate(configs.items(), 1):
        sets = [data.base] if stage == "pretrain" else [data.base, data.novel]
        key = fingerprint([key, _essentials(cfg), *(annotations.to_coco() for annotations in sets if annotations)])
        cfg.load_from = options_for(stage, options).get("load_from", weights and str(weights))
        later = sum(other.train_cfg.max_iters for other in list(configs.values())[position:])
        weights = _train_stage(cfg, out / stage, key, ProgressHook(stage, later))

    Run.load(out / "finetune").save(out, load_file(str(weights)))
    write_report(out, list(configs), data.novel, truth)
    return out


def _stored_key(folder: Path) -> str | None:
    return read_json(folder / KEY).get("key") if (folder / KEY).is_file() else None


def _essentials(cfg: Config) -> dict:
    settings = cfg.to_dict()
    for parent, name, _ in list(walk(settings)):
        if name in INCIDENTAL:
            parent[name] = None
    return settings


def _train_stage(cfg: Config, folder: Path, key: str, progress: ProgressHook) -> Path:
    """The stage's final weights. Work that was done under another `key` is never continued."""
    if _stored_key(folder) != key:
        if folder.exists():
            say(f"{folder.name}: the data or settings have changed, so it starts afresh")
            shutil.rmtree(folder)
        write_json(folder / KEY, {"key": key})
    if not (folder / DESCRIPTION).exists():
        cfg.work_dir, cfg.resume, cfg.quiet = str(folder), True, True
        with progress:
            train(cfg, [progress])
    for checkpoint in folder.glob("*iter_*.pth"):
        checkpoint.unlink()
    return folder / WEIGHTS
